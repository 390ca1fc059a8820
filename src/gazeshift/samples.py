"""What the tracker gives for each frame."""

from typing import NamedTuple


class EyeSample(NamedTuple):
    """One eye. A value that is not known is None, never NaN."""

    frame: int  # In this eye's own video.
    yaw_deg: float | None
    pitch_deg: float | None
    valid: bool
    confidence: float
    openness: float  # From 0, shut, to 1.
    blink: bool
    pupil_diameter_px: float | None  # As if the eye looked into the camera.
    pupil_x_px: float | None  # In the cropped and turned view.
    pupil_y_px: float | None


class Sample(NamedTuple):
    frame: int
    time_s: float
    yaw_deg: float | None  # Positive is to the wearer's right. None unless `valid`.
    pitch_deg: float | None  # Positive is up.
    valid: bool
    confidence: float  # From 0 to 1. It is 0.5 for an expected error of 3°.
    eyes: dict[str, EyeSample]  # An absent eye, or one whose frame is damaged, is left out.
