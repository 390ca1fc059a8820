"""What the tracker gives for each frame."""

from typing import Literal, NamedTuple

# From the furthest from giving gaze to the nearest.
Reason = Literal[
    "no_frame", "frozen", "no_face", "no_eye", "misfit", "blink", "uncalibrated", "lid", "pupil", "disagree"
]


class EyeSample(NamedTuple):
    """One eye in one frame. A value that is not known is None, never NaN.

    Attributes:
        frame: The index in this eye's own video.
        yaw_deg: This eye's gaze, positive to the wearer's right. None unless `valid`. A face's eyes share one gaze.
        pitch_deg: Positive is up.
        valid: Whether this eye gives gaze.
        confidence: From 0 to 1, as in `Sample`.
        openness: The gap between the lids: 0 is shut, 1 the wearer's usual at this gaze, and more is wide. None if no
            eye is in view, or the profile cannot read lids.
        blink: Whether the eye is shut. None where `openness` is.
        pupil_diameter_px: As if the eye looked into the camera. None if too little of the pupil's edge shows.
        pupil_x_px: In the cropped and turned view.
        pupil_y_px: Positive is down.
        expected_error_deg: How far off this eye's gaze should be, on average.
        reason: Why it gives no gaze. None if `valid`.
        pupil_diameter_mm: The pupil's true size, by that of the iris. None if the profile has not measured the iris,
            or `pupil_confidence` is under 0.62.
        pupil_major_px: The long axis of the pupil's ellipse, as the camera sees it.
        pupil_minor_px: The short axis.
        pupil_angle_deg: Of the long axis, clockwise from the picture's x axis, from -90 to 90.
        pupil_confidence: The share of that ellipse that lies on the pupil's edge, from 0 to 1.
        axis_x: The eye's optical axis, a unit vector in its camera's frame. Positive is to the view's right.
        axis_y: Positive is down the view.
        axis_z: Positive is away from the camera, so an eye that looks into it has about -1.
    """

    frame: int
    yaw_deg: float | None
    pitch_deg: float | None
    valid: bool
    confidence: float
    openness: float | None
    blink: bool | None
    pupil_diameter_px: float | None
    pupil_x_px: float | None
    pupil_y_px: float | None
    expected_error_deg: float | None = None
    reason: Reason | None = None
    pupil_diameter_mm: float | None = None
    pupil_major_px: float | None = None
    pupil_minor_px: float | None = None
    pupil_angle_deg: float | None = None
    pupil_confidence: float | None = None
    axis_x: float | None = None
    axis_y: float | None = None
    axis_z: float | None = None


class Sample(NamedTuple):
    """One row of the gaze table.

    Attributes:
        frame: Counts from 0.
        time_s: From the start.
        yaw_deg: Positive is to the wearer's right. None unless `valid`.
        pitch_deg: Positive is up.
        valid: Whether the frame gives gaze.
        confidence: 1 / (1 + (`expected_error_deg` / 3°)²), or 0 unless `valid`.
        eyes: By "left", "right" or a lone "eye". An absent eye, or one whose frame is damaged, is left out.
        expected_error_deg: How far off the gaze should be, on average.
        reason: Why there is no gaze. None if `valid`.
        x_px: Gaze on the screen, from its left edge. It may lie beyond the edges. None if no screen is known.
        y_px: From its top edge.
        vergence_deg: The angle between two valid eyes' lines of sight. Positive is converging.
        depth_m: How far away those lines meet. None where the vergence is too small for its error.
    """

    frame: int
    time_s: float
    yaw_deg: float | None
    pitch_deg: float | None
    valid: bool
    confidence: float
    eyes: dict[str, EyeSample]
    expected_error_deg: float | None = None
    reason: Reason | None = None
    x_px: float | None = None
    y_px: float | None = None
    vergence_deg: float | None = None
    depth_m: float | None = None
