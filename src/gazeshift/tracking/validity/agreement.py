"""Whether two eyes look where one person's eyes can look at one time.

They may converge by a lot, but diverge and differ in height only a little. When they stay apart, one video is late or
wrong, and nothing tells which. Such videos also pass through likely vergences by chance, so neither counts until the
eyes have moved together again.
"""

from math import hypot, inf

from gazeshift.tracking.validity.reading import LOOK_AHEAD_S, Reading, expected_error_deg, new_history, since

_MOST_CONVERGENCE_DEG = 35.0  # At 10 cm.
_MOST_DIVERGENCE_DEG = 9.0  # From targets at 40 cm to the horizon.
_MOST_HEIGHT_DEG = 3.0
_ERRORS_ALLOWED = 3.0  # Times the expected error of the difference, on top of those.
_SURER = 2.5  # An eye whose expected error is this many times the other's takes the blame alone.
_APART_S = 0.15
_CLOSE_DEG = 4.0
_CLOSE_S = 2.0  # Lying close for this long is as good as one move together.
_WIDE_DEG = 4.0
_OUT_OF_STEP_S = 0.05  # Cameras that merely run freely differ by less.
_QUICKEST_VERGENCE_S = 0.7  # There and back.
_MOVE_DEG = 4.0
_ALIKE = 0.3  # Of a move that both eyes make.
_MOST_MOVES = 8  # Two moves together mend the first parting, and each later one needs twice as many.

_Pair = tuple[Reading, Reading]


class Agreement:
    def __init__(self) -> None:
        self._last: _Pair | None = None
        self._doubtful = new_history()  # The readings that the other eye did not confirm.
        self._close_s = -inf  # When the eyes last lay close,
        self._not_close_s = -inf  # and when they last did not.
        self._wide_s = 0.0  # For how long they have been wide apart since they last lay close.
        self._parted_s: float | None = None
        self._moves_from: _Pair | None = None
        self._moves_owed = 0
        self._moves_asked = 1

    def judge(self, left: Reading | None, right: Reading | None, time_s: float) -> None:
        seen = [eye for eye in (left, right) if eye is not None]
        if left and right and left.reason in (None, "disagree") and right.reason in (None, "disagree"):
            self._compare(left, right, time_s)
        elif any(map(_is_known_bad, seen)):
            self._moves_owed, self._parted_s = 0, None
            self._doubtful.clear()
        else:
            self._doubtful += seen
        if self._moves_owed and time_s - self._not_close_s > _CLOSE_S * self._moves_asked:
            self._moves_owed = 0
        if self._moves_owed:
            for eye in seen:
                eye.disagrees = True

    def _compare(self, left: Reading, right: Reading, time_s: float) -> None:
        last, self._last = self._last, (left, right)
        convergence_deg, height_deg = left.yaw_deg - right.yaw_deg, abs(left.pitch_deg - right.pitch_deg)
        if abs(convergence_deg) < _CLOSE_DEG and height_deg < _MOST_HEIGHT_DEG:
            self._meet(time_s)
        else:
            self._not_close_s = time_s
            self._doubtful += left, right
            left_deg, right_deg = expected_error_deg(left.confidence), expected_error_deg(right.confidence)
            allowed_deg = _ERRORS_ALLOWED * hypot(left_deg, right_deg)
            if last and hypot(convergence_deg, height_deg) - allowed_deg > _WIDE_DEG:
                self._wide_s += min(time_s - max(last[0].time_s, last[1].time_s), _OUT_OF_STEP_S)
            # Cameras that are not in step catch a saccade at different places.
            saccade_deg = max(hypot(*_move_deg(last[0], left)), hypot(*_move_deg(last[1], right))) if last else 0
            is_level = height_deg < _MOST_HEIGHT_DEG + allowed_deg + saccade_deg
            # Eyes seldom reach this limit, so they seldom do so with a large error as well.
            most_divergence_deg = hypot(_MOST_DIVERGENCE_DEG, allowed_deg) + saccade_deg
            if not (is_level and -most_divergence_deg < convergence_deg < _MOST_CONVERGENCE_DEG):
                self._part(left, right, left_deg / right_deg, time_s)
                return
        self._parted_s = None
        if self._moves_owed:
            self._count_moves(left, right)

    def _meet(self, time_s: float) -> None:
        """Vergence is slow, so eyes that were wide apart for only a moment were one behind the other."""
        if self._wide_s > _OUT_OF_STEP_S and self._not_close_s - self._close_s < _QUICKEST_VERGENCE_S:
            for reading in since(self._doubtful, self._close_s):
                reading.disagrees = True
            if self._wide_s > _APART_S:
                self._distrust(time_s)
        self._close_s, self._wide_s = time_s, 0.0

    def _part(self, left: Reading, right: Reading, error_ratio: float, time_s: float) -> None:
        left.disagrees, right.disagrees = error_ratio > 1 / _SURER, error_ratio < _SURER
        if not (left.disagrees and right.disagrees):
            return
        self._moves_from = None
        if self._parted_s is None:
            self._parted_s = time_s
        if self._moves_owed or time_s - self._parted_s > _APART_S:
            self._distrust(time_s)

    def _distrust(self, time_s: float) -> None:
        if not self._moves_owed:
            self._moves_asked = min(2 * self._moves_asked, _MOST_MOVES)
            for reading in since(self._doubtful, time_s - LOOK_AHEAD_S):
                reading.disagrees = True
        self._moves_owed = self._moves_asked

    def _count_moves(self, left: Reading, right: Reading) -> None:
        if self._moves_from is None:
            self._moves_from = left, right
            return
        left_deg, right_deg = _move_deg(self._moves_from[0], left), _move_deg(self._moves_from[1], right)
        if (size_deg := max(hypot(*left_deg), hypot(*right_deg))) > _MOVE_DEG:
            self._moves_from = left, right
            if hypot(left_deg[0] - right_deg[0], left_deg[1] - right_deg[1]) < _ALIKE * size_deg:
                self._moves_owed -= 1


def _move_deg(start: Reading, end: Reading) -> tuple[float, float]:
    return end.yaw_deg - start.yaw_deg, end.pitch_deg - start.pitch_deg


def _is_known_bad(eye: Reading) -> bool:
    """A face counts as a misfit until it has been judged, which a lowered lid puts off."""
    return eye.reason in ("frozen", "no_eye") or (eye.reason == "misfit" and eye.has_gaze > 0 and not eye.lid_moves)
