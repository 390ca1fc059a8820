"""The `live` and `cameras` commands."""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Option

import gazeshift
from gazeshift.cli.face_options import CameraCm, FovDeg, face_from
from gazeshift.cli.options import Crop, Mirror, MirrorEye, Rotate, SideBySide, Swap, framing_from, model_framing

_CAMERA_HELP = "A USB camera's index or name, an http address, a serial port such as COM4, or a video file."


def live(
    left: Annotated[str | None, Option(metavar="CAMERA", help=_CAMERA_HELP)] = None,
    right: Annotated[str | None, Option(metavar="CAMERA", help="With no camera, the last ones are used.")] = None,
    face: Annotated[str | None, Option(metavar="CAMERA", help="A webcam that shows your face, such as 0.")] = None,
    camera_cm: CameraCm = None,
    fov_deg: FovDeg = None,
    profile: Annotated[Path | None, Option(help="The profile to use and to save to. By default, the last.")] = None,
    osc: Annotated[
        list[str] | None, Option(metavar="KIND[@HOST:PORT]", help="Send to vrchat, etvr or babble. May be repeated.")
    ] = None,
    osc_listen: Annotated[
        int | None, Option(metavar="PORT", help="Where a recentre arrives: 9001 with --osc, and 0 for nowhere.")
    ] = None,
    oscquery: Annotated[
        bool, Option("--oscquery", help="Let VRChat find a port for that, and leave 9001 free.")
    ] = False,
    smoothing: Annotated[
        float | None, Option(metavar="HZ", help="The OSC filter's cutoff at rest: the page's, or 1. 0 turns it off.")
    ] = None,
    lsl: Annotated[bool, Option("--lsl", help="Offer a Lab Streaming Layer stream.")] = False,
    lsl_name: Annotated[str, Option(help="That stream's name.")] = "GazeShift",
    record: Annotated[Path | None, Option(metavar="FOLDER", help="Record the cameras from the start.")] = None,
    page: Annotated[bool, Option(help="Serve the page for previews and calibration.")] = True,
    browser: Annotated[bool, Option(help="Open the page in a browser, when run in a terminal.")] = True,
    websocket: Annotated[bool, Option("--websocket", help="Serve JSON samples even with --no-page.")] = False,
    host: Annotated[str, Option(help="The address to listen on. Beyond loopback, nothing is encrypted.")] = "127.0.0.1",
    port: Annotated[int | None, Option(help="By default 7361 or, if that is busy, any.")] = None,
    allow_origin: Annotated[list[str] | None, Option(metavar="ORIGIN", help="Let a web app read samples.")] = None,
    model: Annotated[Path | None, Option(help="The model for the next calibration.")] = None,
    recipe: Annotated[str, Option(metavar="NAME|FILE.toml", help="What the page trains with.")] = "fast",
    home: Annotated[Path | None, Option(help="For settings and profiles. By default GAZESHIFT_HOME.")] = None,
    usb_mode: Annotated[str | None, Option(metavar="WxH@FPS", help="Ask USB cameras for this size and rate.")] = None,
    loop: Annotated[bool, Option("--loop", help="Play video files again and again.")] = False,
    seconds: Annotated[float | None, Option(help="Stop after this long.")] = None,
    crop: Crop = None,
    rotate: Rotate = None,
    mirror: Mirror = False,
    mirror_eye: MirrorEye = None,
    side_by_side: SideBySide = False,
    swap: Swap = False,
) -> None:
    """Track eye cameras or a webcam, calibrate in a browser, and send gaze to other programs."""
    framing = None
    if crop or rotate or mirror or mirror_eye:
        framing = framing_from(model_framing(model), crop, rotate, mirror, mirror_eye, False, False)

    webcam = face_from(face is not None, camera_cm, fov_deg)

    def announce(address: str | None) -> None:
        if address is not None:
            print(address, flush=True)

    os.environ.setdefault("OPENCV_LOG_LEVEL", "ERROR")  # It would warn at each try to open a busy camera.
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Close the recording as Ctrl-C does.
    with suppress(KeyboardInterrupt):  # The usual way to stop.
        gazeshift.live(
            left,
            right,
            face=face,
            webcam=None if isinstance(webcam, bool) else webcam,
            profile=profile,
            model=model,
            framing=framing,
            side_by_side=side_by_side,
            swap=swap,
            usb_mode=usb_mode,
            loop=loop,
            osc=osc or (),
            osc_listen=osc_listen,
            oscquery=oscquery,
            smoothing_hz=smoothing,
            lsl=lsl,
            lsl_name=lsl_name,
            record=record,
            page=page,
            browser=browser and _is_at_desktop(),
            remember=True,
            websocket=websocket,
            host=host,
            port=port,
            allow_origins=allow_origin or (),
            recipe=recipe,
            home=home,
            seconds=seconds,
            on_ready=announce,
        )


def cameras() -> None:
    """List the USB cameras and serial ports that `live` can use."""
    found = gazeshift.cameras()
    for camera in found:
        print(f"{camera.camera:<16} {camera.kind:<7} {camera.description}")
    hint = "A Wi-Fi camera goes by its address, such as http://openiristracker.local/."
    print(hint if found else f"No USB camera or serial port was found. {hint}", file=sys.stderr)


def _is_at_desktop() -> bool:
    """With no desktop, a text browser would take over the terminal."""
    has_desktop = sys.platform != "linux" or "DISPLAY" in os.environ or "WAYLAND_DISPLAY" in os.environ
    return has_desktop and sys.stdout.isatty()
