"""Blinks, and lids on their way down or up, which drag the pupil's estimate by several degrees.

Lids may rest at any height, so both are judged from where they last rested. A slight fall counts only if the match to
the face falls with it.
"""

from dataclasses import dataclass
from itertools import islice
from math import hypot, inf

from gazeshift.tracking.validity.pupil import BLINK_BELOW
from gazeshift.tracking.validity.reading import History, Reading, since

_OPEN_AGAIN = 0.5  # Of the resting or usual openness. A blink is then over, whether or not the pupil shows.
_SLIT_BELOW = 0.33  # Of the resting one, even if some of the pupil shows,
_CLEAR_SPREAD = 0.07  # unless it is as clear as this, in iris diameters.
_FLICKER_S = 0.05  # Lids that seem to part for less than this stayed shut.
_SETTLING_S = 0.2  # A lowered lid moves for this long,
_STEP_S = 0.14  # and for this long after each step
_OPENNESS_STEP, _FIT_STEP = 0.06, 0.01
_LONGEST_S = 0.6  # up to this. After that it is a squint.
_SETTLED_OPENNESS = 0.85  # Of the resting one.
_CLEARED_OPENNESS = 0.7  # A lid that has risen this far after a blink, and off the pupil, hardly drags it.
_LOWERED_FIT, _NEARLY_UP_FIT = 0.96, 0.975  # Of the fit at rest.
_CLEAR_FALL = 0.28  # Of openness.
_SLIGHT_FALL = 0.03
_RESTING_S = 0.3  # How fast the resting lid follows the present one.
_SACCADE_DEG = 10.0  # A lid that falls with a larger move of gaze goes with the eye, and has not dragged it.
_UNNOTICED_S = 0.07  # A lid drags for about this long before it shows.
_DRAG_DEG = 1.0


@dataclass
class _Rest:
    openness: float
    fit: float
    since_s: float
    last: Reading

    def is_above(self, reading: Reading, fit_share: float) -> bool:
        has_fallen = reading.openness < self.openness - min(abs(1 - self.openness), _OPENNESS_STEP) - 0.002
        return has_fallen and (reading.fit < fit_share * self.fit or reading.openness < self.openness - _CLEAR_FALL)


class Lids:
    def __init__(self, history: History) -> None:
        self._history = history
        self._last: Reading | None = None
        self._rest: _Rest | None = None
        self._earlier_rest: _Rest | None = None
        self._shut_s = -inf  # When the eye last was.
        self._step: Reading | None = None  # The last of a moving lid.
        self._moving_since_s = self._moving_until_s = 0.0

    def judge(self, reading: Reading) -> None:
        if self._last is not None and abs(reading.time_s - self._last.time_s) > _LONGEST_S:
            self._last = self._rest = self._earlier_rest = self._step = None
        was_shut = self._last is not None and self._last.blink
        resting = self._rest.openness if self._rest else 0
        usual = max(resting, reading.is_calibrated)
        is_low = reading.openness < usual * (_OPEN_AGAIN if was_shut else BLINK_BELOW)
        is_slit = reading.openness < _SLIT_BELOW * resting and reading.spread > _CLEAR_SPREAD
        if reading.is_shut or is_slit or (is_low and not reading.pupil_seen):
            if not was_shut:
                self._close(reading.time_s)
            reading.blink, self._shut_s = True, reading.time_s
            self._start_moving(reading)
        elif self._step is None:
            reading.lid_moves = self._begins_to_fall(reading)
        else:
            reading.lid_moves = self._goes_on_moving(reading, self._step)
        self._last = reading

    def _begins_to_fall(self, reading: Reading) -> bool:
        rest, last = self._rest, self._last
        if rest is None or last is None:
            self._come_to_rest(reading)
        elif not rest.is_above(reading, _LOWERED_FIT):
            share = min(abs(reading.time_s - last.time_s) / _RESTING_S, 1)
            rest.openness += share * (reading.openness - rest.openness)
            rest.fit += share * (reading.fit - rest.fit)
            rest.last = reading
        elif _distance_deg(reading, last) > _SACCADE_DEG:
            self._come_to_rest(reading)
        else:
            self._start_moving(reading)
            return True
        return False

    def _goes_on_moving(self, reading: Reading, step: Reading) -> bool:
        time_s = reading.time_s
        if abs(reading.openness - step.openness) > _OPENNESS_STEP or abs(reading.fit - step.fit) > _FIT_STEP:
            self._step, self._moving_until_s = reading, max(self._moving_until_s, time_s + _STEP_S)
        settled = _SETTLED_OPENNESS * min(self._rest.openness if self._rest else 1, 1)
        is_after_blink = self._moving_since_s == self._shut_s
        is_rising = is_after_blink and reading.openness < settled
        if is_after_blink and not is_rising and self._has_looked_away(reading):
            self._come_to_rest(reading)
            return False
        if not (is_rising or (self._rest and self._rest.is_above(reading, _NEARLY_UP_FIT))):
            self._step = None
            return False
        if self._moving_since_s <= time_s <= min(self._moving_until_s, self._moving_since_s + _LONGEST_S):
            return not (is_after_blink and reading.openness > _CLEARED_OPENNESS and reading.diameter_px > 0)
        self._come_to_rest(reading)
        return False

    def _has_looked_away(self, reading: Reading) -> bool:
        """Eyes often jump during a blink, and the lid then rests at another height."""
        return self._rest is not None and _distance_deg(reading, self._rest.last) > _SACCADE_DEG

    def _start_moving(self, reading: Reading) -> None:
        self._step, self._moving_since_s, self._moving_until_s = reading, reading.time_s, reading.time_s + _SETTLING_S

    def _come_to_rest(self, reading: Reading) -> None:
        self._earlier_rest, self._rest = self._rest, _Rest(reading.openness, reading.fit, reading.time_s, reading)
        self._step = None

    def _close(self, time_s: float) -> None:
        """Now that the eye has shut, amend the frames before."""
        if time_s - self._shut_s < 2 * _FLICKER_S and self._last and self._last.time_s - self._shut_s < _FLICKER_S:
            for reading in since(self._history, self._shut_s):
                reading.blink = True
            return
        if self._rest and self._earlier_rest and time_s - self._rest.since_s < _SETTLING_S:
            self._rest = self._earlier_rest  # What seemed a new rest was a part of this fall.
        earlier = islice(reversed(self._history), 1, None)
        noticed = next((one for one in earlier if one.has_gaze and not one.lid_moves), None)
        if noticed and time_s - noticed.time_s < _LONGEST_S + _SETTLING_S:
            unnoticed_s = max(_UNNOTICED_S, (time_s - noticed.time_s) / 2)
            *falling, before = since(self._history, noticed.time_s - unnoticed_s)
            for reading in falling:
                reading.lid_moves |= _DRAG_DEG < _distance_deg(reading, before) < _SACCADE_DEG


def mark_falling_together(left: History, right: History, time_s: float) -> None:
    """Two lids mostly fall together. So when one is seen to start, a slight fall of the other counts too."""
    for own, other in ((left, right), (right, left)):
        if len(own) > 1 and len(other) > 1 and own[-1].time_s == other[-1].time_s == time_s:
            has_begun = other[-1].lid_moves and other[-1].fits and not (other[-2].lid_moves or other[-2].blink)
            own[-1].lid_moves |= has_begun and own[-1].openness < own[-2].openness - _SLIGHT_FALL


def _distance_deg(one: Reading, other: Reading) -> float:
    return hypot(one.yaw_deg - other.yaw_deg, one.pitch_deg - other.pitch_deg)
