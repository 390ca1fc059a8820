"""Place a camera's own timestamps on this computer's clock."""

from collections import deque

_WINDOW_S = 2.0
_RESET_S = 0.5
_LEAST_STEP_S = 1e-6


class CameraClock:
    """Frames arrive late by varying amounts, never early, so the quickest recent one gives the clocks' offset."""

    def __init__(self) -> None:
        self.faults = 0  # Timestamps that did not rise.
        self.resets = 0  # Those that fell far.
        self._offsets: deque[tuple[float, float]] = deque()  # Arrivals and offsets, both rising.
        self._device_s: float | None = None
        self._placed_s = float("-inf")

    def place(self, device_s: float | None, arrival_s: float) -> float:
        """Return a frame's time. It always rises, whatever the device says."""
        time_s = arrival_s
        if device_s is not None:
            offsets, offset_s = self._offsets, arrival_s - device_s
            if self._device_s is not None and device_s <= self._device_s:
                self.faults += 1
                self.resets += device_s < self._device_s - _RESET_S
                offsets.clear()
            while offsets and offsets[-1][1] >= offset_s:
                offsets.pop()
            offsets.append((arrival_s, offset_s))
            while offsets[0][0] < arrival_s - _WINDOW_S:
                offsets.popleft()
            self._device_s, time_s = device_s, device_s + offsets[0][1]
        self._placed_s = max(time_s, self._placed_s + _LEAST_STEP_S)
        return self._placed_s
