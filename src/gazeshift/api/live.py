"""Track eye cameras or a webcam as they run, and send gaze to other programs."""

import asyncio
import time
import webbrowser
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from os import PathLike
from pathlib import Path
from threading import Event, Thread

from gazeshift.errors import SettingsError
from gazeshift.outputs.osc import split_destination
from gazeshift.realtime import startup
from gazeshift.realtime.health import log_counts
from gazeshift.realtime.home import Home
from gazeshift.realtime.runner import Runner
from gazeshift.realtime.session import CameraOptions, LiveSession
from gazeshift.realtime.web.access import Access
from gazeshift.realtime.web.server import Server
from gazeshift.samples import Sample
from gazeshift.sources.cameras.naming import FoundCamera, find_cameras
from gazeshift.sources.framing import Framing
from gazeshift.tracking.webcam.settings import Webcam

FilePath = str | PathLike[str]


def cameras() -> list[FoundCamera]:
    """List the USB cameras and serial ports, without opening any. The network is not searched.

    Returns:
        Each one's name as `live` takes it, its kind and its description.
    """
    return find_cameras()


def live(
    left: FilePath | int | None = None,
    right: FilePath | int | None = None,
    *,
    face: FilePath | int | None = None,
    webcam: Webcam | None = None,
    profile: FilePath | None = None,
    model: FilePath | None = None,
    framing: Framing | None = None,
    side_by_side: bool = False,
    swap: bool = False,
    usb_mode: str | None = None,
    loop: bool = False,
    osc: str | Sequence[str] = (),
    osc_listen: int | None = None,
    oscquery: bool = False,
    smoothing_hz: float | None = None,
    lsl: bool = False,
    lsl_name: str = "GazeShift",
    record: FilePath | None = None,
    page: bool = True,
    browser: bool = False,
    websocket: bool = False,
    remember: bool = False,
    host: str = "127.0.0.1",
    port: int | None = None,
    allow_origins: Sequence[str] = (),
    recipe: FilePath = "fast",
    home: FilePath | None = None,
    seconds: float | None = None,
    stop: Event | None = None,
    on_sample: Callable[[Sample], object] | None = None,
    on_ready: Callable[[str | None], object] | None = None,
) -> None:
    """Track until `seconds` pass, `stop` is set, the video files end, or Ctrl-C raises KeyboardInterrupt.

    Args:
        left: A USB camera's index or name, an http address, a serial port or a video file.
        right: The same. With no camera at all, those that the page last used.
        face: The same, for a webcam that shows a face, in place of eye cameras.
        webcam: That webcam's place and field of view, for the next calibration.
        profile: The profile to track with, which calibrating and recentring replace. By default, the page's last.
        model: A folder from `train`, for the next calibration.
        framing: Crop, rotation and mirroring, for the next calibration.
        side_by_side: The one camera shows both eyes.
        swap: The cameras have been exchanged since calibration.
        usb_mode: The size and rate to ask of USB cameras, such as "400x400@120".
        loop: Play video files again and again.
        osc: Where to send an avatar's eyes: "vrchat", "etvr" or "babble", each with an optional "@HOST:PORT".
        osc_listen: The port on which OSC can recentre and recalibrate; 0 for none. By default it is 9001, and only
            with `osc` and without OSCQuery.
        oscquery: Let VRChat find a port for that by mDNS.
        smoothing_hz: The OSC filter's cutoff at rest, 1 by default. 0 turns it off.
        lsl: Offer a Lab Streaming Layer stream.
        lsl_name: That stream's name.
        record: A new folder in which to record the cameras from the start.
        page: Serve the page for previews, calibration and outputs.
        browser: Open the page in the user's browser.
        websocket: Serve JSON samples even without the page.
        remember: Also use the outputs and the avatar's settings that were chosen on the page, as the command does.
        host: The address to listen on.
        port: The port to listen on. By default 7361 or, if that is busy, any.
        allow_origins: Web apps that may read samples, such as "http://localhost:5173".
        recipe: What the page trains with.
        home: The folder for settings, profiles, recordings and models. By default GAZESHIFT_HOME, or the user's data.
        seconds: Stop after this long.
        stop: Stop when another thread sets it.
        on_sample: Gets each unfiltered sample on the tracking thread, so frames are skipped while it works.
        on_ready: Gets the address of the page with its key, or else that of the WebSocket, or else None.

    Raises:
        SettingsError: An argument is invalid, or `port` is busy.
        ModelError: `profile` or `model` is damaged or, without the page, the profile is not for these cameras or
            the networks for a face cannot be downloaded.
        RecordingError: A video file cannot be read.
        OutputError: `record` or `home` cannot be written.
    """
    if seconds is not None and not seconds > 0:
        raise SettingsError(f"--seconds must be a positive number, got {seconds}.")
    session = LiveSession(
        Home(home),
        None if profile is None else Path(profile).absolute(),
        CameraOptions(usb_mode, loop, webcam or Webcam()),
        startup.checked_recipe(recipe),
    )
    startup.check_profile(session, is_named=profile is not None, page=page)
    swap |= framing is not None and framing.swap
    side_by_side |= startup.implies_side_by_side(left, right, framing, session.profiles.profile if profile else None)
    rig = startup.choose_rig(session, left, right, face, side_by_side=side_by_side, swap=swap, page=page)
    startup.choose_pending(session, rig, None if model is None else Path(model).absolute(), framing, page=page)
    runner = Runner(session, osc_listen, wants_default_port=bool(osc))
    access = Access(host, session.home.key() if page else None, allow_origins)
    destinations = [split_destination(text) for text in ([osc] if isinstance(osc, str) else osc)]
    if lsl:
        destinations.append(("lsl", lsl_name))
    if websocket:
        destinations.append(("websocket", ""))

    with ExitStack() as stack:
        stack.enter_context(session.outputs.sending())
        startup.open_outputs(session, destinations, smoothing_hz, remember=remember, page=page)
        server = address = None
        if page or session.outputs.websocket:
            server = stack.enter_context(closing(Server(host, port, access, has_page=page)))
            address = server.page_address if page else server.samples_address
        if on_sample is not None:
            stack.enter_context(session.loop.samples.added(on_sample))
        stack.enter_context(closing(session))
        if record is not None:
            session.start_recording(Path(record))
        stack.callback(lambda: log_counts(session.loop.rig))
        stack.enter_context(session.loop).use_rig(rig)
        if page:
            session.remember_cameras(rig.swap != swap)
            session.trainer.take_up()
        startup.announce(
            session, server.samples_address if server else None, is_heard=bool(page or record or on_sample)
        )

        def ready() -> None:
            if on_ready is not None:
                on_ready(address)
            if server and page and browser:
                Thread(target=webbrowser.open, args=(server.browser_address,), daemon=True).start()

        def should_stop() -> bool:
            return time.perf_counter() > end_s or (stop is not None and stop.is_set())

        end_s = time.perf_counter() + (seconds or float("inf"))
        oscquery |= remember and session.settings.oscquery
        asyncio.run(runner.run(server, ready, should_stop, oscquery=oscquery))
