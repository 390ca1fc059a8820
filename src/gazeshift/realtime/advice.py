"""What is wrong with a picture or with the profile's fit, and what to do about it on the page."""

from collections.abc import Sequence
from math import sqrt

import numpy as np

from gazeshift.samples import EyeSample, Reason, Sample
from gazeshift.tracking.webcam.reading import Sighting

_DARK_BELOW = 40  # The intensity that a hundredth of the picture passes.
_WASHED_OUT_ABOVE = 245  # Its median.
_SMALL_PUPIL_SHARE = 0.05  # Of the view's side. An eye that fills the view has twice that, even in bright light.
_UNCLEAR_EDGE = 0.25  # Of `pupil_confidence`.
_DARK_FACE_BELOW, _WASHED_OUT_FACE_ABOVE = 50, 250  # The median of the eyes' surroundings, in their brightest colour.
_SMALL_EYE_PX = 16
_NEAREST_CM = 30
_EDGE_SHARE = 0.2  # Of the picture's side. A head that moves from there soon leaves it.

_FOR_PICTURE: dict[Reason, str] = {
    "no_eye": (
        "No eye is in view. Aim the camera at the eye or, if the eye is small in the picture, crop around it. "
        "If it shows your whole face, choose it as a webcam."
    ),
    "blink": "The eye seems shut. If it is open, it may be too small: crop around it, or aim the camera at it.",
    "frozen": "The picture does not change. Unplug this camera and plug it in again.",
}
_FOR_FACE: dict[Reason, str] = {
    "no_face": (
        "No face is followed. Sit in front of the camera, with your whole face upright in the picture. "
        "If you are in view, press Follow the nearest face."
    ),
    "no_eye": "The eyes cannot be read. Face the camera, and come closer.",
}
_FOR_PROFILE: dict[Reason, str] = {
    "misfit": (
        "The profile does not fit the eyes in view. Recentre if the headset has moved, swap left and right if the "
        "cameras are exchanged, or choose your own profile."
    ),
    "disagree": "The two eyes disagree. Recentre, or calibrate again.",
}


def picture_advice(view: np.ndarray, recent: Sequence[EyeSample]) -> str | None:
    """`view` is an eye's cropped picture. Only what holds in most of its `recent` samples counts, so no blink does."""
    median, bright = np.percentile(view[::4, ::4], [50, 99])
    if bright < _DARK_BELOW:
        return "The picture is too dark. Check that the infrared lights are on and aimed at the eye."
    if median > _WASHED_OUT_ABOVE:
        return "The picture is washed out. Dim the infrared lights, or shorten the camera's exposure."
    advice = _for_usual_reason(recent, _FOR_PICTURE)
    diameters_px = [eye.pupil_diameter_px for eye in recent if eye.pupil_diameter_px]
    if advice is None and diameters_px and np.median(diameters_px) < _SMALL_PUPIL_SHARE * sqrt(view.size):
        return "The eye is too small. Crop around it, or move the camera closer."
    edges = [eye.pupil_confidence for eye in recent if eye.pupil_confidence is not None]
    if advice is None and edges and np.median(edges) < _UNCLEAR_EDGE:
        return "The pupil has no clear edge, so the eye is too small or blurred. Crop around it, or focus the camera."
    return advice


def face_advice(sighting: Sighting, recent: Sequence[Sample]) -> str | None:
    image, face = sighting.image, sighting.face
    assert image is not None
    if face is None and np.percentile(image[::8, ::8], 99) < _DARK_BELOW:
        return "The picture is too dark. Uncover the camera, or switch on a light."
    advice = _for_usual_reason(recent, _FOR_FACE)
    if advice or face is None:
        return advice
    landmarks = face.landmarks
    intensity = np.median(landmarks.eye_crops(image, (12, 12), eye_widths=2).max(axis=-1))
    from_middle = np.abs(landmarks.eyes_px[:, :2].mean(axis=0) / face.size_wh - 0.5).max()
    faults = [
        (intensity < _DARK_FACE_BELOW, "Your face is too dark. Light it from the front, with no window behind you."),
        (intensity > _WASHED_OUT_FACE_ABOVE, "Your face is washed out. Dim the light, or turn away from it."),
        (landmarks.eye_width_px < _SMALL_EYE_PX, "Your eyes are small in the picture. Come closer."),
        (face.eye_position_mm[2] / 10 < _NEAREST_CM, "You are very close. Sit back as you do when you work."),
        (from_middle > 0.5 - _EDGE_SHARE, "Your eyes are near the picture's edge. Aim the camera at them."),
    ]
    return next((text for applies, text in faults if applies), None)


def profile_advice(recent: Sequence[Sample]) -> str | None:
    """One eye that the profile does not fit is enough, although the other may still give gaze."""
    series: list[Sequence[Sample | EyeSample]] = [recent]
    series += [[sample.eyes[eye] for sample in recent if eye in sample.eyes] for eye in ("left", "right")]
    return next(filter(None, (_for_usual_reason(samples, _FOR_PROFILE) for samples in series)), None)


def _for_usual_reason(samples: Sequence[Sample | EyeSample], advice: dict[Reason, str]) -> str | None:
    reasons = [sample.reason for sample in samples]
    return next((text for reason, text in advice.items() if 2 * reasons.count(reason) > len(reasons)), None)
