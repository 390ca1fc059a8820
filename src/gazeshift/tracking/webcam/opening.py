"""Open a recording of a face, and tell when a face was given as an eye, or an eye as a face."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from gazeshift.core.downloads import fetch, find
from gazeshift.errors import CalibrationError, GazeShiftError, ModelError, RecordingError, SettingsError
from gazeshift.faces.published import FACE_FILES, YUNET
from gazeshift.sources.framing import Framing, View, resized
from gazeshift.sources.opening import Source, open_recording
from gazeshift.sources.recording import ONE_EYE, Recording
from gazeshift.tracking.model import Model
from gazeshift.tracking.validity.pupil import shows_pupil

_GLANCE_FRAMES, _SEARCH_FRAMES = 5, 100
_EYE_SHARE = 0.3
_AS_EYES = "Leave out --face, and any profile that was made with it."


def open_face(source: Source, framing: Framing, fps: float | None) -> Recording:
    """Open a recording in colour, and refuse one of eye cameras."""
    if framing.side_by_side or framing.swap or framing.right not in (framing.left, View()):
        raise SettingsError("A face is one picture, so --side-by-side, --swap and settings for one eye do not apply.")
    recording = open_recording(source, framing, fps, colour=True)
    if set(recording.sizes_wh) != {ONE_EYE}:
        raise RecordingError(f"{recording.name} is from eye cameras, and shows no face. {_AS_EYES}")
    framing.left.size_wh(recording.sizes_wh[ONE_EYE])
    fetch(*FACE_FILES)  # All at once, so that a user with no network learns of them in one message.
    # The model of eyes also finds pupils in an empty room, so a face that comes late must not be missed.
    seems_an_eye = not _shows_a_face(recording) and shows_an_eye(Model(), [*_samples(recording)])
    if seems_an_eye and not _shows_a_face(recording, _SEARCH_FRAMES):
        raise RecordingError(f"{recording.name} seems to show one eye close up, and no face. {_AS_EYES}")
    return recording


def face_advice(source: Source, framing: Framing | None) -> str | None:
    """Say so if a recording that was taken for an eye shows a face. Nothing is downloaded for it."""
    try:
        if find(YUNET) is None:
            return None
        recording = open_recording(source, framing, colour=True)
        if set(recording.sizes_wh) != {ONE_EYE} or not _shows_a_face(recording):
            return None
    except GazeShiftError:  # The first fault is the one to tell.
        return None
    return f"{recording.name} shows a face, not one eye close up. Give --face, or a profile that was made with it."


@contextmanager
def naming_a_face(source: Source, framing: Framing | None) -> Iterator[None]:
    """Replace an error that arose because a face was taken for an eye with one that says so."""
    try:
        yield
    except (CalibrationError, ModelError, SettingsError) as error:
        if advice := face_advice(source, framing):
            raise type(error)(advice) from error
        raise


def _samples(recording: Recording, count: int = _GLANCE_FRAMES) -> Iterator[np.ndarray]:
    frames = np.unique(np.linspace(0, len(recording) - 1, count).astype(int))
    for frame_set in recording.frame_sets(frames):
        for _, image in frame_set.eyes.values():
            if image is not None:
                yield np.ascontiguousarray(recording.framing.left.apply(image))


def _shows_a_face(recording: Recording, count: int = _GLANCE_FRAMES) -> bool:
    from gazeshift.faces.detector import FaceDetector  # Eye cameras start faster without it.

    detector = FaceDetector(*fetch(YUNET))
    return any(detector.detect(image) for image in _samples(recording, count))


def shows_an_eye(starter: Model, views: Sequence[np.ndarray]) -> bool:
    """Say whether a good part of these RGB pictures, all of one size, seem to show an eye close up."""
    if not views:
        return False
    height, width = views[0].shape[:2]
    images = np.array([resized(np.atleast_3d(view)[..., 0], starter.settings.input_wh) for view in views])
    return bool(shows_pupil(starter.encode(images, width / height)[1]).mean() > _EYE_SHARE)
