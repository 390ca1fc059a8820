"""Drive the tracker from an experiment's own loop."""

import atexit
import logging
import sys
import time
from collections.abc import Sequence
from concurrent.futures import wait
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from math import isfinite
from os import PathLike
from pathlib import Path
from threading import Event, Lock
from typing import Self, cast

import numpy as np

from gazeshift.core.screen import DESK_DISTANCE_CM, Screen
from gazeshift.errors import RecordingError, SettingsError
from gazeshift.realtime import startup
from gazeshift.realtime.background import Background
from gazeshift.realtime.experiment_recording import ExperimentRecording
from gazeshift.realtime.health import why_not_ready
from gazeshift.realtime.home import Home
from gazeshift.realtime.runner import Runner
from gazeshift.realtime.session import CameraOptions, LiveSession
from gazeshift.realtime.target_sequence import Place, check_sequence
from gazeshift.realtime.web.access import Access
from gazeshift.realtime.web.server import Server
from gazeshift.realtime.window_targets import Show, chosen_sequence, reach_deg, show_targets
from gazeshift.samples import Sample
from gazeshift.sources.framing import Framing
from gazeshift.tracking.sampling import on_screen
from gazeshift.tracking.webcam.settings import Webcam

log = logging.getLogger(__name__)

FilePath = str | PathLike[str]

_HOST = "127.0.0.1"
_CAMERA_PATIENCE_S = 15.0
_RATE_FRAMES = 30  # By then, a camera's rate is known.
# A caller that spins in Python, as timing loops do, keeps the other threads waiting this long at every turn.
_SWITCH_INTERVAL_S = 0.0002
_NO_FRAME = Sample(0, 0.0, None, None, False, 0.0, {}, reason="no_frame")


class Experiment:
    """Tracks in the background while your own loop draws. Use it in a `with` block, or call `close`.

    It returns once the cameras give frames. Nothing listens or sends, unless you ask for the page.

    Args:
        left: A USB camera's index or name, an http address, a serial port or a video file.
        right: The same. With no camera at all, those that the page last used.
        profile: The participant's profile, which `calibrate` creates or replaces.
        face: A webcam that shows a face, in place of eye cameras. It needs `screen`, but not its distance.
        webcam: That webcam's place and field of view, for the next calibration.
        screen: The screen of the experiment. With it, targets are in its pixels, and samples have `x_px` and `y_px`.
        model: A folder from `train`, for the next calibration.
        framing: Crop, rotation and mirroring, for the next calibration.
        side_by_side: The one camera shows both eyes.
        swap: The cameras have been exchanged since calibration.
        usb_mode: The size and rate to ask of USB cameras, such as "400x400@120".
        loop: Play video files again and again.
        page: Serve the page for previews and calibration, to this computer only.
        home: Where a calibration's pictures are kept. By default GAZESHIFT_HOME, or the user's data.

    Attributes:
        origin_s: The value of `time.perf_counter()` at which the experiment's clock is 0. `record` moves it.
        page_address: Where to open the page, or None.

    Raises:
        SettingsError: An argument is invalid.
        ModelError: `profile` or `model` is damaged, or the networks for a face cannot be downloaded.
        RecordingError: A camera gives no frames.
        OutputError: `profile` cannot be written.
    """

    def __init__(
        self,
        left: FilePath | int | None = None,
        right: FilePath | int | None = None,
        *,
        profile: FilePath,
        face: FilePath | int | None = None,
        webcam: Webcam | None = None,
        screen: Screen | None = None,
        model: FilePath | None = None,
        framing: Framing | None = None,
        side_by_side: bool = False,
        swap: bool = False,
        usb_mode: str | None = None,
        loop: bool = False,
        page: bool = False,
        home: FilePath | None = None,
    ) -> None:
        if screen is not None and face is not None:
            screen = replace(screen, distance_cm=screen.distance_cm or DESK_DISTANCE_CM)
        if screen is not None:
            screen.known_distance_cm()  # Refuse it now, not at the first valid frame.
        options = CameraOptions(usb_mode, loop, webcam or Webcam(), screen)
        session = LiveSession(Home(home), Path(profile).absolute(), options, "fast")
        # As on the page, a profile can be created here.
        startup.check_profile(session, is_named=True, page=True)
        swap |= framing is not None and framing.swap
        side_by_side |= startup.implies_side_by_side(left, right, framing, session.profiles.profile)
        rig = startup.choose_rig(session, left, right, face, side_by_side=side_by_side, swap=swap, page=page)
        startup.choose_pending(session, rig, None if model is None else Path(model).absolute(), framing, page=True)

        self.origin_s = session.loop.origin_s
        self._session, self._screen = session, screen
        self._recording: ExperimentRecording | None = None
        self._sample, self._sample_lock = _NO_FRAME, Lock()
        self._closed = Event()
        with ExitStack() as stack:
            stack.callback(sys.setswitchinterval, sys.getswitchinterval())
            sys.setswitchinterval(_SWITCH_INTERVAL_S)
            server = None
            if page:
                stack.enter_context(session.outputs.sending())
                access = Access(_HOST, session.home.key(), ())
                server = stack.enter_context(closing(Server(_HOST, None, access, has_page=True)))
            self.page_address = None if server is None else server.page_address
            stack.enter_context(session.loop.samples.added(lambda _: self._renew_sample()))
            stack.enter_context(session.loop).use_rig(rig)
            self._background = stack.enter_context(closing(Background()))
            stack.callback(self._background.call, session.close)
            runner = Runner(session, 0, wants_default_port=False)
            self._running = self._background.submit(
                runner.run(server, lambda: None, self._closed.is_set, oscquery=False)
            )
            stack.callback(wait, [self._running])
            stack.callback(self._closed.set)
            stack.callback(self.stop)
            if rig.cameras:
                self._wait_for_tracking()
            self._stack = stack.pop_all()
        atexit.register(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def sample(self) -> Sample:
        """The newest sample, unfiltered, with `time_s` on the experiment's clock. It never waits.

        Raises:
            GazeShiftError: Tracking has failed, or the experiment is closed.
        """
        self._require_running()
        return self._sample

    @property
    def is_calibrated(self) -> bool:
        """Whether the profile gives gaze for these cameras."""
        return self._session.loop.gives_gaze

    def now_s(self) -> float:
        """Return the time on the clock of samples, marks and the gaze table. It restarts at each `record`."""
        return time.perf_counter() - self.origin_s

    def calibrate(self, show: Show, targets: int | Sequence[Place] = 9) -> float:
        """Calibrate in your own window, and save the profile. An exception in `show` leaves the profile as it was.

        Args:
            show: Draws one target and flips the window. It is called many times for each target, with x and y in the
                screen's pixels or, without a screen, with yaw and pitch in degrees.
            targets: A grid of 3, 5, 9 or 17, or your own places, in the units of `show`.

        Returns:
            The expected error in degrees.

        Raises:
            GazeShiftError: A recording is running, a camera stalled, or the eyes did not follow the targets.
        """
        session, profiles = self._session, self._session.profiles
        sequence = chosen_sequence(targets, self._screen, session.loop.rig.subject.most_reach_deg)
        self._wait_for_tracking()
        session.home.create()
        show_targets(session, self._background, sequence, self._screen, show, is_check=False)
        if profiles.path in profiles.candidates:  # The old profile's lower error was of another sitting.
            self._background.call(partial(profiles.adopt, profiles.path))
            log.warning("An experiment uses the new calibration all the same.")
        self._wait_for_tracking()
        assert profiles.profile is not None
        return profiles.profile.settings.error_deg

    def check(self, show: Show) -> float:
        """Measure accuracy at eight new targets.

        Args:
            show: As for `calibrate`.

        Returns:
            The mean error in degrees, over the targets at which there was gaze.

        Raises:
            GazeShiftError: A recording is running, or there is no calibration or no gaze.
        """
        self._wait_for_tracking()
        most_deg = self._session.loop.rig.subject.most_reach_deg
        sequence = check_sequence(reach_deg(self._screen), np.random.default_rng(), most_deg)
        show_targets(self._session, self._background, sequence, self._screen, show, is_check=True)
        return cast(dict[str, float], self._session.profiles.check)["mean_deg"]

    def record(self, folder: FilePath) -> None:
        """Start to record. The experiment's clock restarts at the first frame.

        Args:
            folder: A new or empty folder, for the videos, gaze.csv, marks.csv and a copy of the profile.

        Raises:
            GazeShiftError: The folder holds files, a recording is running, or there is no calibration.
        """

        def start() -> None:
            self._recording = ExperimentRecording(self._session, Path(folder).absolute(), self._screen)
            self.origin_s = self._recording.origin_s
            self._renew_sample()

        self._wait_for_tracking()
        self._background.call(start)

    def mark(self, label: str, time_s: float | None = None) -> float:
        """Add a row to marks.csv.

        Args:
            label: What begins now, such as a trial's name.
            time_s: When it began, on the clock of `now_s`, if not now.

        Returns:
            The mark's time.

        Raises:
            GazeShiftError: Nothing is being recorded, or the recording has failed.
        """
        time_s = self.now_s() if time_s is None else float(time_s)
        if not isfinite(time_s):
            raise SettingsError(f"A mark's time_s must be a finite number, got {time_s}.")
        if self._recording is None:
            raise SettingsError(f"The mark {label!r} has no recording to go into. Call record() first.")
        self._recording.mark(time_s, str(label))
        return time_s

    def stop(self) -> None:
        """Finish the recording, if there is one. Tracking goes on.

        Raises:
            OutputError: Not all could be written. What was written is kept.
        """

        def finish() -> None:
            recording, self._recording = self._recording, None
            if recording is not None:
                recording.close()
                recording.require_sound()

        if not self._closed.is_set():
            self._background.call(finish)

    def close(self) -> None:
        """Finish the recording and release the cameras. Python does so at its exit, if you have not.

        Raises:
            OutputError: As for `stop`.
        """
        atexit.unregister(self.close)
        self._stack.close()

    def _renew_sample(self) -> None:
        """Do ahead of time all that reading the sample needs. The lock keeps one on the old clock from coming last."""
        loop = self._session.loop
        with self._sample_lock:
            sample = loop.sample or _NO_FRAME
            time_s = sample.time_s + loop.origin_s - self.origin_s
            self._sample = on_screen(sample._replace(time_s=time_s), self._screen)

    def _require_running(self) -> None:
        if self._closed.is_set():
            raise SettingsError("This experiment is closed. Start another.")
        if self._running.done():
            self._running.result()

    def _wait_for_tracking(self) -> None:
        """Return once every camera's frames are tracked with the present profile."""
        loop, give_up_s = self._session.loop, time.perf_counter() + _CAMERA_PATIENCE_S
        while True:
            self._require_running()
            problem = why_not_ready(loop.rig)
            has_rates = all(camera.frame_count >= _RATE_FRAMES for camera in loop.rig.cameras.values())
            if not problem and has_rates and loop.recent_samples():
                return
            if self._running.done() or time.perf_counter() > give_up_s:
                raise RecordingError(
                    problem or "The cameras give too few usable frames. Check their light and their crop."
                )
            time.sleep(0.005)
