"""Take the noise out of the slip estimate, and leave the eye's own motion as it is.

A headset mostly sits still, so an estimate that changes only a little is averaged over time. A larger change passes at
once: the filtered slip is never more than half of `_NOISE_DEG` from the measured one.
"""

from math import exp

from gazeshift.tracking.validity.reading import Reading

_NOISE_DEG = 0.2
_MEMORY_S = 0.4


class SlipFilter:
    def __init__(self) -> None:
        self._last: Reading | None = None

    def steady(self, reading: Reading) -> None:
        """Correct the gaze of one eye's next reading."""
        last = self._last
        if not reading.has_gaze or (last and last.number == reading.number):
            return
        self._last = reading
        if last is not None:
            across_deg = last.slip_yaw_deg + last.steadying_deg[0] - reading.slip_yaw_deg
            up_deg = last.slip_pitch_deg + last.steadying_deg[1] - reading.slip_pitch_deg
            kept = exp(-abs(reading.time_s - last.time_s) / _MEMORY_S)
            kept /= 1 + (across_deg**2 + up_deg**2) / _NOISE_DEG**2
            reading.steadying_deg = kept * across_deg, kept * up_deg
            reading.yaw_deg += kept * across_deg
            reading.pitch_deg += kept * up_deg
