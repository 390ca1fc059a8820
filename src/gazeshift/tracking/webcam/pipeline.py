"""From a webcam's frames to samples."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from math import radians

import numpy as np

from gazeshift.core.screen import Screen
from gazeshift.errors import CalibrationError, ModelError
from gazeshift.faces.face import Face
from gazeshift.faces.networks import FaceNetworks
from gazeshift.geometry import to_angles
from gazeshift.samples import EyeSample, Sample
from gazeshift.sources.framing import to_rgb
from gazeshift.sources.recording import ONE_EYE, Recording
from gazeshift.tracking.profile import HALF_CONFIDENCE_DEG, Profile
from gazeshift.tracking.webcam.geometry import Pose, camera_place_cm, drawn_in
from gazeshift.tracking.webcam.graph import EYES, by_eye, eye_crops
from gazeshift.tracking.webcam.reading import FaceReader, Sighting
from gazeshift.tracking.webcam.settings import FaceSettings

_UNCALIBRATED_ERROR_DEG = 6.0
_LEAST_ERROR_DEG = 1.0  # A calibration that seems better than this was lucky, or the head stood very still.
_DOUBT_ERRORS = 2
_MOST_WANDER_DEG = 3.0


class FacePipeline:
    """With a screen, gaze is the angle of the point on it from the `Screen`'s own seat, wherever the head is.

    With none, it is the direction in which the person looks, against the camera's axis.
    """

    def __init__(self, profile: Profile, face: FaceSettings, screen: Screen | None) -> None:
        self._profile, self._settings, self._screen = profile, face, screen
        self._view = profile.settings.framing.left
        settings = profile.settings
        self._error_deg = (
            max(settings.error_deg, _LEAST_ERROR_DEG) if settings.is_calibrated else _UNCALIBRATED_ERROR_DEG
        )
        self._confidence = 1 / (1 + (self._error_deg / HALF_CONFIDENCE_DEG) ** 2)
        self._last_face: Face | None = None
        self._last_gaze_deg: tuple[float, float] | None = None

    @cached_property
    def _reader(self) -> FaceReader:
        return self.new_reader()

    def new_reader(self, networks: FaceNetworks | None = None) -> FaceReader:
        return FaceReader(self._settings.webcam, self._view, self._settings.person, networks)

    def names(self, sizes_wh: Mapping[str, tuple[int, int]], subject: str) -> dict[str, str]:
        """Refuse pictures that the profile does not fit. Another resolution will do, if it shows the same view."""
        if set(sizes_wh) != {ONE_EYE}:
            raise ModelError(f"{self._profile.name} is for a face, but {subject} is from eye cameras.")
        (width, height), known_wh = sizes_wh[ONE_EYE], self._settings.frame_wh
        self._view.size_wh((width, height))
        if known_wh not in (None, (width, height)):
            assert known_wh is not None
            if self._view.crop or abs(width / height - known_wh[0] / known_wh[1]) > 0.01:
                raise ModelError(
                    f"{self._profile.name} is for frames of {known_wh[0]}x{known_wh[1]}, but {subject} has "
                    f"{width}x{height}. Calibrate again with this camera."
                )
        return {eye: eye for eye in EYES}

    def update(
        self,
        images: Mapping[str, np.ndarray],
        numbers: Mapping[str, int] | None,
        frame: int,
        time_s: float,
        camera_s: float,
    ) -> Sample:
        image = None
        if images:
            self.names({source: (one.shape[1], one.shape[0]) for source, one in images.items()}, "the frame")
            image = to_rgb(images[ONE_EYE])
        return self.sample(self._reader.read(frame, camera_s, image), time_s)

    def track(self, recording: Recording) -> Iterator[Sample]:
        return (self.sample(sighting, sighting.time_s) for sighting in self._reader.read_all(recording))

    def recentred(self, recording: Recording, frames: np.ndarray) -> Profile:
        """Return a profile for which these frames look at the middle of the screen."""
        screen = self._screen
        if screen is None or not self._profile.settings.is_calibrated:
            raise CalibrationError("Recentring needs a calibrated profile.")
        middle_cm, camera_cm = np.divide(screen.size_cm, 2), camera_place_cm(self._settings.webcam, screen)
        misses_deg = []
        for sighting in self._reader.read_all(recording, frames):
            if sighting.face and sighting.image is not None and sighting.reason is None:
                pose = Pose.of(sighting.face)
                corrected_deg = self._corrected_deg(sighting.image, sighting.face, pose)
                misses_deg.append(pose.angles_deg(middle_cm, camera_cm) - corrected_deg)
        advice = "Face the camera, and look at the middle of the screen."
        if len(misses_deg) < len(frames) / 2:
            raise CalibrationError(
                f"Cannot recentre: the eyes are seen open in only {len(misses_deg)} of {len(frames)} frames. {advice}"
            )
        miss_deg = np.median(misses_deg, axis=0)
        if (wander_deg := np.median(np.linalg.norm(misses_deg - miss_deg, axis=1))) > _MOST_WANDER_DEG:
            raise CalibrationError(f"Cannot recentre: gaze wandered by {wander_deg:.1f}°. {advice}")
        face = replace(self._settings, offset_deg=tuple((self._settings.offset_deg + miss_deg).tolist()))
        return self._profile.with_settings(replace(self._profile.settings, face=face))

    def _corrected_deg(self, image: np.ndarray, face: Face, pose: Pose) -> np.ndarray:
        settings = self._settings
        [correction_deg] = self._profile.run(by_eye(eye_crops(image, face)[None]))
        rough_deg = pose.gaze_deg * settings.gaze_gain + pose.head_deg * settings.head_gain
        return rough_deg + correction_deg + settings.offset_deg

    def _gaze_deg(self, image: np.ndarray, face: Face) -> tuple[float, float] | None:
        """Return None if the gaze points away from the screen."""
        pose, screen = Pose.of(face), self._screen
        corrected_deg = self._corrected_deg(image, face, pose)
        if screen is None:
            gaze_deg = to_angles(-pose.direction(corrected_deg))
        else:
            point_cm = pose.point_cm(corrected_deg, camera_place_cm(self._settings.webcam, screen))
            point_cm = drawn_in(point_cm, screen, pose.eyes_cm[2] * radians(_DOUBT_ERRORS * self._error_deg))
            gaze_deg = screen.to_angles(point_cm / screen.size_cm * screen.size_px)
        return tuple(gaze_deg.tolist()) if np.isfinite(gaze_deg).all() else None

    def _steady_gaze_deg(self, image: np.ndarray, face: Face) -> tuple[float, float] | None:
        """The follower repeats its answers while the eyes' picture stays as it was, and then so does this."""
        last = self._last_face
        if last is None or last.relative_gaze is not face.relative_gaze or last.landmarks is not face.landmarks:
            self._last_face, self._last_gaze_deg = face, self._gaze_deg(image, face)
        return self._last_gaze_deg

    def sample(self, sighting: Sighting, time_s: float) -> Sample:
        frame, _, image, face = sighting
        reason = sighting.reason
        both = EyeSample(frame, None, None, False, 0.0, None, None, None, None, None, None, reason or "no_eye")
        if face is None or image is None:
            eyes = {} if image is None else dict.fromkeys(EYES, both)
            return Sample(frame, time_s, None, None, False, 0.0, eyes, None, reason)
        if reason is None and (gaze_deg := self._steady_gaze_deg(image, face)):
            yaw_deg, pitch_deg = gaze_deg
            both = EyeSample(
                frame, yaw_deg, pitch_deg, True, self._confidence, None, None, None, None, None, self._error_deg
            )
        openness = face.openness.tolist()[::-1]  # The person's left eye is on the picture's right.
        eyes = {
            eye: both._replace(openness=share, blink=bool(face.is_blink))
            for eye, share in zip(EYES, openness, strict=True)
        }
        gaze = both.yaw_deg, both.pitch_deg, both.valid, both.confidence
        return Sample(frame, time_s, *gaze, eyes, both.expected_error_deg, both.reason)
