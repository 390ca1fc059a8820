"""From samples to the pose of an avatar's eyes, which must always look somewhere."""

from typing import NamedTuple

from gazeshift.errors import SettingsError
from gazeshift.outputs.one_euro import Angles, OneEuro
from gazeshift.samples import Sample
from gazeshift.sources.recording import OTHER_EYE

DEFAULT_CUTOFF_HZ = 1.0
_REOPENING_S = 0.06  # The first frames after a blink still have the lid across the pupil.
_SLOW_LID_PER_S = 2.0  # Openness that falls no faster is following the gaze, or squinting.
_CLOSING_DROP = 0.12
_BOTH = "both"


class Pose(NamedTuple):
    gaze_deg: Angles | None  # None until gaze has been seen.
    eyes_deg: dict[str, Angles]  # Both sides, or empty.
    openness: dict[str, float]  # Both sides.


class Avatar:
    """Smooths gaze and holds it through blinks. An eye that is shut or absent follows the other."""

    def __init__(self, cutoff_hz: float = DEFAULT_CUTOFF_HZ) -> None:
        """`cutoff_hz` is the filter's cutoff at rest; 0 turns the filter off."""
        if not 0 <= cutoff_hz <= 1000:
            raise SettingsError(f"--smoothing must be from 0 (off) to 1000 Hz, got {cutoff_hz}.")
        self._cutoff_hz = cutoff_hz
        self._filters: dict[str, OneEuro] = {}
        self._blinked_s: dict[str, float] = {}
        self._lid_levels: dict[str, tuple[float, float]] = {}  # Recent openness, and when.
        self._held: dict[str, Angles] = {}
        self._frames: dict[str, tuple[str, int]] = {}  # The eye and frame that each side last followed.

    def pose(self, sample: Sample) -> Pose:
        if not sample.eyes:  # A gap.
            self._filters.clear()
            self._frames.clear()
        seen: dict[str, Angles] = {}
        for side, eye in sample.eyes.items():
            if self._is_closing(side, eye.openness, sample.time_s) or eye.blink:
                self._blinked_s[side] = sample.time_s
            is_settled = not 0 <= sample.time_s - self._blinked_s.get(side, float("inf")) < _REOPENING_S
            if is_settled and eye.yaw_deg is not None and eye.pitch_deg is not None:
                seen[side] = (eye.yaw_deg, eye.pitch_deg)
        if seen:
            self._follow(sample, seen)

        # With no camera the lids open, so that a fault never shows as a blink.
        lids = {side: min(max(eye.openness, 0.0), 1.0) for side, eye in sample.eyes.items()}
        openness = {side: lids.get(side, lids.get(other, 1.0)) for side, other in OTHER_EYE.items()}
        return Pose(self._held.get(_BOTH), {k: v for k, v in self._held.items() if k != _BOTH}, openness)

    def _is_closing(self, side: str, openness: float, time_s: float) -> bool:
        """A falling lid drags the pupil's estimate along for some frames before it counts as a blink."""
        level, then_s = self._lid_levels.get(side, (openness, time_s))
        level = max(level - _SLOW_LID_PER_S * abs(time_s - then_s), openness)
        self._lid_levels[side] = level, time_s
        return level - openness > _CLOSING_DROP

    def _follow(self, sample: Sample, seen: dict[str, Angles]) -> None:
        both_deg = (sample.yaw_deg or 0.0, sample.pitch_deg or 0.0) if len(seen) > 1 else next(iter(seen.values()))
        self._held[_BOTH] = self._smooth(_BOTH, both_deg, sample.time_s)
        for side, other in OTHER_EYE.items():
            source = side if side in seen else other
            # A frame that is merely paired again would hold the filter back from the next one.
            if self._frames.get(side) != (frame := (source, sample.eyes[source].frame)):
                self._frames[side], self._held[side] = frame, self._smooth(side, seen[source], sample.time_s)

    def _smooth(self, key: str, angles_deg: Angles, time_s: float) -> Angles:
        if not self._cutoff_hz:
            return angles_deg
        if key not in self._filters:
            self._filters[key] = OneEuro(self._cutoff_hz)
        return self._filters[key].update(angles_deg, time_s)
