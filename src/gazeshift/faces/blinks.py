"""Telling blinks. The mesh's lids close only part of the way, but to the gaze network a blink is a sharp look down."""

from collections import deque
from math import hypot
from statistics import median

import numpy as np

_USUAL_GAP_FRAMES = 150
_MIN_USUAL_GAP = 0.2  # In eye widths. Eyes that were only ever seen narrower are not open.
_SHUT_OPENNESS = 0.6
_BASELINE_S, _MIN_BASELINE_FRAMES = 0.3, 3
_STEADY_RAD = np.radians(1.2)
_ONSET_RAD, _END_RAD = np.radians(3), np.radians(1.5)  # How far below its baseline the gaze lies.
_ONSET_GAP_SHARE = 0.95
_MAX_BLINK_S = 0.3  # Gaze that stays down for longer is a look down.


class BlinkDetector:
    def __init__(self) -> None:
        self._gaps: deque[float] = deque(maxlen=_USUAL_GAP_FRAMES)
        self._recent: deque[tuple[float, float, float, float]] = deque()  # Time, gaze's x and y, and lid gap.
        self._onset: tuple[float, float] | None = None  # Its time, and gaze's y before it.

    @property
    def is_amid_blink(self) -> bool:
        return self._onset is not None

    def update(self, time_s: float, lid_gaps: np.ndarray, gaze: np.ndarray) -> tuple[np.ndarray, bool]:
        """Return each eye's openness, from 0 to 1, and whether the eyes blink or are shut. Gaze's y points down."""
        gap, (x, y, _) = sum(lid_gaps.tolist()) / 2, gaze.tolist()
        self._gaps.append(gap)
        usual_gap = max(median(self._gaps), _MIN_USUAL_GAP)
        if self._onset is None:
            self._onset = self._find_onset(time_s, y, gap)
        elif y - self._onset[1] < _END_RAD:
            self._onset = None
        elif time_s - self._onset[0] > _MAX_BLINK_S:
            self._onset = None
            self._recent.clear()
        if self._onset is None:
            self._recent.append((time_s, x, y, gap))
        return np.minimum(lid_gaps / usual_gap, 1), self.is_amid_blink or gap < _SHUT_OPENNESS * usual_gap

    def _find_onset(self, time_s: float, y: float, gap: float) -> tuple[float, float] | None:
        while len(self._recent) > _MIN_BASELINE_FRAMES and time_s - self._recent[0][0] > _BASELINE_S:
            self._recent.popleft()
        if len(self._recent) < _MIN_BASELINE_FRAMES or time_s - self._recent[-1][0] > _BASELINE_S:
            return None
        _, xs, ys, gaps = zip(*self._recent, strict=True)
        x_before, y_before = median(xs), median(ys)
        if y - y_before < _ONSET_RAD or gap > _ONSET_GAP_SHARE * median(gaps):
            return None
        # Without a steady gaze before it, as among separate photographs, a look down says nothing.
        spread = median(hypot(x - x_before, y - y_before) for x, y in zip(xs, ys, strict=True))
        return (time_s, y_before) if spread < _STEADY_RAD else None
