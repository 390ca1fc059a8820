"""The streaming tracker that files, cameras and the Python API all run."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np

from gazeshift.core.screen import DESK_DISTANCE_CM, Screen
from gazeshift.errors import RecordingError, SettingsError
from gazeshift.geometry import USUAL_IRIS_MM
from gazeshift.samples import Sample
from gazeshift.sources.framing import Framing
from gazeshift.sources.opening import Source, open_recording
from gazeshift.sources.recording import ONE_EYE, Recording, split_side_by_side
from gazeshift.tables.timestamps import TimestampSource, with_timestamps
from gazeshift.tracking.eye_pipeline import EyePipeline
from gazeshift.tracking.profile import Profile
from gazeshift.tracking.sampling import on_screen
from gazeshift.tracking.webcam.opening import open_face
from gazeshift.tracking.webcam.settings import Webcam

if TYPE_CHECKING:
    from gazeshift.tracking.webcam.pipeline import FacePipeline

_RECENTRE_S = 1.0
_IRISES_MM = 2, 30  # From a mouse's to a horse's.


class Tracker:
    """Turns frames of eyes, or of a face, into gaze. Use each tracker from one thread.

    Args:
        profile: The wearer's calibration.
        swap: The eyes' sources have been exchanged since calibration.
        screen: Give `x_px` and `y_px` on this screen. By default, on the one that the profile was calibrated on.
        iris_mm: The diameter of the wearer's iris, which is the scale of `pupil_diameter_mm`.

    Attributes:
        profile: The profile in use, which `recentre` replaces.
        eyes: The profile's eyes: "left" and "right", or a lone "eye".
        screen: The screen in use, or None.
    """

    def __init__(
        self, profile: Profile, *, swap: bool = False, screen: Screen | None = None, iris_mm: float = USUAL_IRIS_MM
    ) -> None:
        settings = profile.settings
        if not _IRISES_MM[0] <= iris_mm <= _IRISES_MM[1]:
            raise SettingsError("The iris must be from {} to {} mm across, got {:g}.".format(*_IRISES_MM, iris_mm))
        self._iris_mm = iris_mm
        if swap and settings.face:
            raise SettingsError("A face is one picture, so --swap does not apply.")
        self.screen = _seated(screen, profile) if screen else profile.screen
        self.framing = replace(settings.framing, swap=settings.framing.swap != swap)
        self.eyes = tuple(settings.eyes)
        self._period_s = profile.frame_period_s
        self._frames_seen = 0
        self._started_s: float | None = None
        self._use(profile)

    @classmethod
    def load(
        cls,
        profile: str | PathLike[str],
        *,
        swap: bool = False,
        screen: Screen | None = None,
        iris_mm: float = USUAL_IRIS_MM,
    ) -> "Tracker":
        """Return a tracker for the profile in a file.

        Args:
            profile: A file that `calibrate` wrote.
            swap: The eyes' sources have been exchanged since calibration.
            screen: Give `x_px` and `y_px` on this screen, in place of the profile's.
            iris_mm: The diameter of the wearer's iris, which is the scale of `pupil_diameter_mm`.

        Raises:
            GazeShiftError: The file is missing, damaged or no profile.
        """
        return cls(Profile.load(profile), swap=swap, screen=screen, iris_mm=iris_mm)

    @classmethod
    def for_face(
        cls, screen: Screen | None = None, webcam: Webcam | None = None, framing: Framing | None = None
    ) -> "Tracker":
        """Return a tracker that gives a rough gaze from pictures of a face, with no calibration.

        Args:
            screen: Give `x_px` and `y_px` on this screen. It needs no distance.
            webcam: The camera's place and field of view.
            framing: How to crop, turn and mirror the pictures.

        Returns:
            The tracker. Its first frame opens the published networks, and downloads any that are not at hand.
        """
        from gazeshift.tracking.webcam.graph import uncalibrated_profile

        return cls(uncalibrated_profile(webcam or Webcam(), framing), screen=screen)

    def update(
        self,
        image: np.ndarray | None = None,
        *,
        left: np.ndarray | None = None,
        right: np.ndarray | None = None,
        time_s: float | None = None,
        frames: Mapping[str, int] | None = None,
    ) -> Sample:
        """Track one frame, at once. It cannot look ahead as `track` does.

        Args:
            image: One eye, two side by side, or a face. Images are grey or BGR, of 8 or 16 bits.
            left: The left camera's image, in place of `image`. Leave out an eye that has none.
            right: The right camera's.
            time_s: When the frame was taken. Without it, the sample's time counts from the first call, and blinks are
                timed as if frames came at the rate of the calibration.
            frames: Each camera's own frame number, under "left" and "right". A number that has not changed says that
                this image is only paired again with the other camera's new one.

        Returns:
            The frame's sample.

        Raises:
            GazeShiftError: The profile is for other eyes, or for frames of another size.
        """
        images: Mapping[str, np.ndarray | None] = {"left": left, "right": right}
        if image is not None:
            images = split_side_by_side(image) if self.framing.side_by_side else {ONE_EYE: image}
        shown = {source: one for source, one in images.items() if one is not None}
        frame = self._frames_seen
        camera_s = frame * self._period_s if time_s is None else time_s
        if time_s is None:
            self._started_s = self._started_s or time.perf_counter()
            time_s = time.perf_counter() - self._started_s
        sample = self._pipeline.update(shown, frames, frame, time_s, camera_s)
        self._frames_seen += 1
        return on_screen(sample, self.screen)

    def track(
        self, recording: Source | Recording, fps: float | None = None, *, timestamps: TimestampSource | None = None
    ) -> Iterator[Sample]:
        """Track a whole recording. Memory stays flat, and a long one uses several cores.

        Args:
            recording: Anything that `gazeshift.track` takes as one recording.
            fps: The frame rate, in place of the recording's own.
            timestamps: One time for each frame, in place of the recording's clock.

        Returns:
            A sample for every frame, in order.

        Raises:
            GazeShiftError: The recording cannot be read, or the profile is for other eyes or another frame size.
        """
        samples = self._pipeline.track(self.open(recording, fps, timestamps))
        return samples if self.screen is None else (on_screen(sample, self.screen) for sample in samples)

    def recentre(
        self,
        recording: Source | Recording,
        fps: float | None = None,
        start_s: float = 0,
        *,
        timestamps: TimestampSource | None = None,
    ) -> None:
        """Correct `profile`, in memory, from one second of looking straight ahead, at the middle of any screen.

        Args:
            recording: A recording or an array of frames, with every eye of the profile.
            fps: The frame rate, in place of the recording's own.
            start_s: When that second begins.
            timestamps: One time for each frame, in place of the recording's clock.

        Raises:
            GazeShiftError: An eye is missing, shut or wandering, or the face is not the calibrated one. The profile
                then stays as it was.
        """
        opened = self.open(recording, fps, timestamps)
        frames = np.flatnonzero((opened.times_s >= start_s) & (opened.times_s < start_s + _RECENTRE_S))
        if not len(frames):
            raise RecordingError(f"{opened.name} has no frames at {start_s:g} s.")
        self._use(self._pipeline.recentred(opened, frames))

    def open(
        self, recording: Source | Recording, fps: float | None = None, timestamps: TimestampSource | None = None
    ) -> Recording:
        """Open a recording as this profile frames it, and refuse one that it does not fit."""
        if not isinstance(recording, Recording):
            opener = open_face if self.profile.settings.face else open_recording
            recording = opener(with_timestamps(recording, timestamps), self.framing, fps)
        self.names(recording)
        return recording

    def names(self, recording: Recording) -> dict[str, str]:
        """Return the name that samples give to each of a recording's eyes."""
        return self._pipeline.names(recording.sizes_wh, recording.name)

    def _use(self, profile: Profile) -> None:
        self.profile = profile
        self._pipeline: EyePipeline | FacePipeline
        if profile.settings.face is None:
            self._pipeline = EyePipeline(profile, self.framing, self._iris_mm)
        else:
            from gazeshift.tracking.webcam import pipeline  # Eye cameras start faster without it.

            self._pipeline = pipeline.FacePipeline(profile, profile.settings.face, self.screen)


def _seated(screen: Screen, profile: Profile) -> Screen:
    """Return the screen with a distance. For a face, that only sets the seat from which angles are given."""
    if profile.settings.face is None or screen.distance_cm is not None:
        return replace(screen, distance_cm=screen.known_distance_cm())
    return replace(screen, distance_cm=profile.screen.distance_cm if profile.screen else DESK_DISTANCE_CM)
