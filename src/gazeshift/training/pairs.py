"""Pairs of frames of one eye in one recording, so that gaze is what differs between them."""

import numpy as np


class PairSampler:
    def __init__(self, clips: np.ndarray, times_s: np.ndarray, window_s: float) -> None:
        """Partners lie within `window_s` of each other, which keeps slip and changing light out of a pair."""
        self._order = np.lexsort((times_s, clips))
        clock_s = (clips * (float(times_s.max()) + 2 * window_s + 1) + times_s.astype(float))[self._order]
        self._first = np.searchsorted(clock_s, clock_s - window_s)
        self._end = np.searchsorted(clock_s, clock_s + window_s, side="right")

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return 2 * count row numbers. The partner of each lies `count` places on, wrapping around."""
        one = rng.integers(len(self._order), size=count)
        other = rng.integers(self._first[one], self._end[one])
        return self._order[np.r_[one, other]]
