"""From judged readings to the sample that users get."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, get_args

from gazeshift.core.screen import Screen
from gazeshift.geometry import CORNEA_MAGNIFICATION
from gazeshift.samples import EyeSample, Reason, Sample
from gazeshift.tracking.axis import Vergence, gaze_vector, optical_axis
from gazeshift.tracking.profile import EyeSettings
from gazeshift.tracking.pupil_edge import Ellipse
from gazeshift.tracking.validity.reading import Reading, expected_error_deg

_REASONS = get_args(Reason)
_DOUBTFUL_EDGE, _SURE_EDGE = 0.2, 0.45  # Of an ellipse's confidence.
_LEAST_EDGE_PX = 10.0  # A smaller pupil seldom has a clear edge, and a rough size is better than none.
_REFRACTION_POWER, _USUAL_DEPTH_POWER = 0.14, 0.254  # Of the axes' ratio, fitted to the simulator's optics.
_NO_GAZE, _NO_POINT, _NO_SHAPE = (None, None, False, 0.0), (None, None, None), (None,) * 5

Number = float | None


class EyeScale(NamedTuple):
    view_wh: tuple[int, int]
    pupil_mm_per_px: float | None = None
    depth_weights: list[float] | None = None


def eye_scale(view_wh: tuple[int, int], settings: EyeSettings, iris_mm: float) -> EyeScale:
    mm_per_px = iris_mm / settings.iris_px / CORNEA_MAGNIFICATION if settings.iris_px else None
    return EyeScale(view_wh, mm_per_px, settings.depth_weights)


def to_sample(
    frame: int,
    time_s: float,
    readings: Mapping[str, Reading],
    fused: Sequence[float],
    scales: Mapping[str, EyeScale],
    vergence: Vergence,
) -> Sample:
    """`fused` begins with the graph's `GAZE_VALUES`. It knows nothing of validity, so it serves only two valid eyes."""
    eyes = {eye: _eye_sample(reading, scales[eye]) for eye, reading in readings.items()}
    valid = [eye for eye in eyes.values() if eye.valid]
    if len(valid) == 1:
        eye = valid[0]
        return Sample(frame, time_s, eye.yaw_deg, eye.pitch_deg, True, eye.confidence, eyes, eye.expected_error_deg)
    if valid:
        yaw_deg, pitch_deg, _, confidence = fused[:4]
        for reading in readings.values():
            yaw_deg, pitch_deg = yaw_deg + reading.steadying_deg[0] / 2, pitch_deg + reading.steadying_deg[1] / 2
        gaze = frame, time_s, yaw_deg, pitch_deg, True, confidence, eyes, expected_error_deg(confidence)
        vergence_deg, depth_m, has_depth = vergence.of(readings["left"], readings["right"])
        return Sample(*gaze, vergence_deg=vergence_deg, depth_m=depth_m if has_depth else None)
    # The eye that came nearest to giving gaze speaks for the row.
    reason = max((eye.reason for eye in eyes.values()), key=_REASONS.index, default="no_frame")
    return Sample(frame, time_s, None, None, False, 0.0, eyes, None, reason)  # type: ignore[arg-type]


def on_screen(sample: Sample, screen: Screen | None) -> Sample:
    """Return the sample with `x_px` and `y_px`, if it has gaze that meets the screen's plane."""
    if screen is None or sample.yaw_deg is None or sample.pitch_deg is None:
        return sample
    point_px = screen.point_px(sample.yaw_deg, sample.pitch_deg)
    return sample if point_px is None else sample._replace(x_px=point_px[0], y_px=point_px[1])


def _eye_sample(reading: Reading, scale: EyeScale) -> EyeSample:
    reason = reading.reason
    if reason in ("frozen", "no_eye"):
        return EyeSample(reading.number, None, None, False, 0.0, None, None, None, None, None, None, reason)
    gaze = _NO_GAZE if reason else (reading.yaw_deg, reading.pitch_deg, True, reading.confidence)
    error_deg = None if reason else expected_error_deg(reading.confidence)
    settings = reading.settings
    openness = reading.openness if settings.finds_pupil else None
    lids = (openness, reading.blink) if reading.reads_lids else (None, None)
    has_pupil = settings.finds_pupil and reading.is_placed and not reading.blink
    direction = gaze_vector(reading.yaw_deg, reading.pitch_deg)
    pupil, shape = _pupil(reading, direction, scale) if has_pupil else (_NO_POINT, _NO_SHAPE)
    to_camera = settings.to_camera if reading.gives_axis else None
    axis = optical_axis(direction, to_camera) if to_camera else _NO_POINT
    return EyeSample._make((reading.number, *gaze, *lids, *pupil, error_deg, reason, *shape, *axis))


def _pupil(
    reading: Reading, direction: Sequence[float], scale: EyeScale
) -> tuple[tuple[Number, Number, Number], tuple]:
    """Return the diameter, x and y, and then the five fields from `pupil_diameter_mm` on."""
    x_px, y_px = reading.pupil_px(scale.view_wh)
    ellipse = reading.ellipse
    if ellipse is None:
        return (reading.diameter_px or None, x_px, y_px), _NO_SHAPE
    if ellipse.major_px < _LEAST_EDGE_PX and ellipse.confidence < _SURE_EDGE and reading.pupil_seen:
        return (ellipse.major_px, x_px, y_px), (None, None, None, None, ellipse.confidence)
    # The centre passes gradually from the network's to the edge's, so that it never jumps.
    share = min(max((ellipse.confidence - _DOUBTFUL_EDGE) / (_SURE_EDGE - _DOUBTFUL_EDGE), 0), 1)
    x_px, y_px = x_px + share * (ellipse.x_px - x_px), y_px + share * (ellipse.y_px - y_px)
    if share < 1 or not reading.diameter_px:
        return (None, x_px, y_px), (None, None, None, None, ellipse.confidence)
    diameter_px = _head_on_px(ellipse, direction, scale.depth_weights)
    return (diameter_px, x_px, y_px), (scale.pupil_mm_per_px and scale.pupil_mm_per_px * diameter_px, *ellipse[2:])


def _head_on_px(ellipse: Ellipse, direction: Sequence[float], depth_weights: list[float] | None) -> float:
    """A pupil that looks aside is further from the camera, and the cornea magnifies it more."""
    slant = ellipse.major_px / ellipse.minor_px
    if depth_weights is None:
        return ellipse.major_px * slant ** (_USUAL_DEPTH_POWER - _REFRACTION_POWER)
    (right, up, forward), (by_right, by_up, by_forward, at_centre) = direction, depth_weights
    depth = at_centre + right * by_right + up * by_up + forward * by_forward
    return ellipse.major_px * depth / slant**_REFRACTION_POWER
