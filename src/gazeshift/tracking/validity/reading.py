"""What the graph measured of one eye in one frame, and the marks that the rules put on it."""

from collections import deque
from collections.abc import Iterator, Sequence
from math import sqrt

import numpy as np

from gazeshift.samples import Reason
from gazeshift.tracking.profile import HALF_CONFIDENCE_DEG, EyeSettings
from gazeshift.tracking.pupil_edge import Ellipse

LOOK_AHEAD_S = 10.0
MOST_FRAMES_AHEAD = 2500
SHUT_BELOW = 0.1
_FORMAT_1_SHUT_BELOW = 0.35  # Those profiles read a shut eye as about 0.16.
_PLACED_SPREAD = 0.3  # In iris diameters.
LID_RANGE = 0.25  # Of the gap ahead: the most by which gaze changes it.
# The network leans towards the usual gap. This power, fitted on simulated wearers, undoes that for the table.
OPENNESS_POWER = 1.25


def expected_error_deg(confidence: float) -> float:
    return HALF_CONFIDENCE_DEG * sqrt(1 / confidence - 1)


def usual_openness(weights: Sequence[float], yaw_deg: float, pitch_deg: float) -> float:
    """Return what the graph reads for this wearer's resting lids, which follow the eye up and down."""
    ahead, by_yaw, by_pitch = weights
    return ahead + min(max(by_yaw * yaw_deg + by_pitch * pitch_deg, -LID_RANGE * ahead), LID_RANGE * ahead)


class Reading:
    def __init__(
        self, number: int, time_s: float, values: Sequence[float], thumbnail: np.ndarray, settings: EyeSettings
    ) -> None:
        """`values` are the profile's `EYE_VALUES`, and `number` is the frame's in this eye's own video."""
        self.number, self.time_s, self.thumbnail = number, time_s, thumbnail
        (
            self.yaw_deg,
            self.pitch_deg,
            self.has_gaze,
            self.confidence,
            self.openness,
            self.diameter_px,
            self.pupil_seen,
            self.pupil_x,
            self.pupil_y,
            match,
            *later,
        ) = values
        self.finds_pupil = settings.finds_pupil
        self.covariance_px, self.slip_deg = later[:3] if self.finds_pupil else [], later[3:5]
        self.ellipse: Ellipse | None = None
        self.steadying_deg = 0.0, 0.0  # What `SlipFilter` has added to gaze.
        self.openness /= usual_openness(settings.usual_openness, self.yaw_deg, self.pitch_deg)
        self.linear_openness = self.openness**OPENNESS_POWER if later else self.openness
        self.is_shut = self.openness < (SHUT_BELOW if later else _FORMAT_1_SHUT_BELOW)
        self.spread = later[5] if later else float(not self.pupil_seen)
        # Between narrow lids, the pupil's place is often known though it is too unsure for gaze.
        self.is_placed = self.spread < _PLACED_SPREAD and not self.is_shut
        self.is_calibrated, self.to_camera = settings.error_deg is not None, settings.to_camera
        self.fit = match / settings.usual_match if settings.usual_match > 0 else float(self.is_calibrated)
        # A profile of eye crops has no face to match, and gives a constant openness if it cannot read their lids.
        self.reads_lids = not (self.openness == 1 and settings.usual_match == 1)
        self.in_view = self.fits = True
        self.frozen = self.blink = self.lid_moves = self.disagrees = False

    def pupil_px(self, view_wh: Sequence[int]) -> tuple[float, float]:
        return ((self.pupil_x + 1) * view_wh[0] - 1) / 2, ((self.pupil_y + 1) * view_wh[1] - 1) / 2

    @property
    def gives_axis(self) -> bool:
        """The optical axis needs no calibration, and no agreement with the other eye."""
        is_sound = self.in_view and self.fits and not (self.frozen or self.blink or self.lid_moves)
        return is_sound and self.to_camera is not None and self.confidence > 0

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
