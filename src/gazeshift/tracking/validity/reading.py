"""What the graph measured of one eye in one frame, and the marks that the rules put on it."""

from collections import deque
from collections.abc import Iterator, Sequence
from math import sqrt

import numpy as np

from gazeshift.samples import Reason
from gazeshift.tracking.profile import FIRST_VALUES, HALF_CONFIDENCE_DEG, EyeSettings
from gazeshift.tracking.pupil_edge import Ellipse

LOOK_AHEAD_S = 10.0
MOST_FRAMES_AHEAD = 2500
SHUT_BELOW = 0.06
_FORMAT_1_SHUT_BELOW = 0.35  # Those profiles read a shut eye as about 0.16.
_PLACED_SPREAD, _NARROW_PLACED_SPREAD = 0.15, 0.3  # In iris diameters.
_NARROW = 0.6
_PUPIL_SEEN = FIRST_VALUES.index("pupil_seen")
LID_RANGE = 0.25  # Of the gap ahead: the most by which gaze changes it.


def expected_error_deg(confidence: float) -> float:
    return HALF_CONFIDENCE_DEG * sqrt(1 / confidence - 1)


def usual_openness(weights: Sequence[float], yaw_deg: float, pitch_deg: float) -> float:
    """Return what the graph reads for this wearer's resting lids, which follow the eye up and down."""
    ahead, by_yaw, by_pitch = weights
    return ahead + min(max(by_yaw * yaw_deg + by_pitch * pitch_deg, -LID_RANGE * ahead), LID_RANGE * ahead)


class Reading:
    # The marks, until a rule changes them.
    in_view = fits = True
    frozen = blink = lid_moves = disagrees = False
    ellipse: Ellipse | None = None
    steadying_deg = 0.0, 0.0  # What `SlipFilter` has added to gaze.

    def __init__(
        self, number: int, time_s: float, values: Sequence[float], thumbnail: np.ndarray, settings: EyeSettings
    ) -> None:
        """`values` are the profile's `EYE_VALUES`, and `number` is the frame's in this eye's own video."""
        self.number, self.time_s, self.thumbnail, self.settings = number, time_s, thumbnail, settings
        shut_below = SHUT_BELOW
        if len(values) == len(FIRST_VALUES):  # Format version 1 has no outline, slip or spread.
            values, shut_below = (*values, 0, 0, 0, 0, 0, 1 - values[_PUPIL_SEEN]), _FORMAT_1_SHUT_BELOW
        (
            self.yaw_deg,
            self.pitch_deg,
            self.has_gaze,
            self.confidence,
            openness,
            self.diameter_px,
            self.pupil_seen,
            self.pupil_x,
            self.pupil_y,
            match,
            *self.covariance_px,
            self.slip_yaw_deg,
            self.slip_pitch_deg,
            self.spread,
        ) = values
        self.openness = openness / usual_openness(settings.usual_openness, self.yaw_deg, self.pitch_deg)
        self.is_shut = self.openness < shut_below
        # Between narrow lids, the pupil's place is often known though it is too unsure for gaze.
        most_spread = _NARROW_PLACED_SPREAD if self.openness < _NARROW else _PLACED_SPREAD
        self.is_placed = self.spread < most_spread and not self.is_shut
        self.is_calibrated = settings.error_deg is not None
        self.fit = match / settings.usual_match if settings.usual_match > 0 else float(self.is_calibrated)

    @property
    def reads_lids(self) -> bool:
        """A profile of eye crops has no face to match, and gives a constant openness if it cannot read their lids."""
        return not (self.openness == 1 and self.settings.usual_match == 1)

    def pupil_px(self, view_wh: Sequence[int]) -> tuple[float, float]:
        return ((self.pupil_x + 1) * view_wh[0] - 1) / 2, ((self.pupil_y + 1) * view_wh[1] - 1) / 2

    @property
    def gives_axis(self) -> bool:
        """The optical axis needs no calibration, and no agreement with the other eye."""
        is_sound = self.in_view and self.fits and not (self.frozen or self.blink or self.lid_moves)
        return is_sound and self.settings.to_camera is not None and self.confidence > 0

    @property
    def reason(self) -> Reason | None:
        """Why this reading gives no gaze, or None if it does."""
        if self.frozen:
            return "frozen"
        if not self.in_view:
            return "no_eye"
        if self.blink:
            return "blink"
        if not self.is_calibrated:
            return "uncalibrated"
        if not self.fits:
            return "misfit"
        if self.lid_moves:
            return "lid"
        if not (self.has_gaze and self.confidence > 0):  # Also catches NaN.
            return "pupil"
        return "disagree" if self.disagrees else None


History = deque[Reading]


def new_history() -> History:
    return deque(maxlen=MOST_FRAMES_AHEAD)


def since(history: History, start_s: float) -> Iterator[Reading]:
    """Yield the readings from the newest back to `start_s`."""
    for reading in reversed(history):
        if reading.time_s < start_s:
            return
        yield reading
