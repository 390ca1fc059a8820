"""From samples to the pose of an avatar's eyes, which must always look somewhere."""

from typing import NamedTuple

from gazeshift.errors import SettingsError
from gazeshift.outputs.one_euro import Angles, OneEuro
from gazeshift.samples import Sample
from gazeshift.sources.recording import OTHER_EYE

DEFAULT_CUTOFF_HZ = 1.0
_REOPENING_S = 0.06  # The first frames after a blink still have the lid across the pupil.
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
        self._held: dict[str, Angles] = {}

    def pose(self, sample: Sample) -> Pose:
        if not sample.eyes:  # A gap.
            self._filters.clear()
        seen: dict[str, Angles] = {}
        for side, eye in sample.eyes.items():
            if eye.blink:
                self._blinked_s[side] = sample.time_s
            is_settled = not 0 <= sample.time_s - self._blinked_s.get(side, float("inf")) < _REOPENING_S
            if is_settled and eye.yaw_deg is not None and eye.pitch_deg is not None:
                seen[side] = (eye.yaw_deg, eye.pitch_deg)
        if seen:
            either = next(iter(seen.values()))
            seen[_BOTH] = (sample.yaw_deg or 0.0, sample.pitch_deg or 0.0) if len(seen) > 1 else either
            self._held = {key: self._smooth(key, seen.get(key, either), sample.time_s) for key in (_BOTH, *OTHER_EYE)}

        # With no camera the lids open, so that a fault never shows as a blink.
        lids = {side: min(max(eye.openness, 0.0), 1.0) for side, eye in sample.eyes.items()}
        openness = {side: lids.get(side, lids.get(other, 1.0)) for side, other in OTHER_EYE.items()}
        return Pose(self._held.get(_BOTH), {k: v for k, v in self._held.items() if k != _BOTH}, openness)

    def _smooth(self, key: str, angles_deg: Angles, time_s: float) -> Angles:
        if not self._cutoff_hz:
            return angles_deg
        if key not in self._filters:
            self._filters[key] = OneEuro(self._cutoff_hz)
        return self._filters[key].update(angles_deg, time_s)
