"""From samples to the pose of an avatar's eyes."""

from dataclasses import dataclass
from math import atan, degrees, log2, radians, tan
from typing import NamedTuple

from gazeshift.errors import SettingsError
from gazeshift.outputs.one_euro import Angles, OneEuro
from gazeshift.samples import EyeSample, Sample
from gazeshift.sources.framing import OTHER_EYE

MAX_ANGLE_DEG = 60.0  # Beyond any eye's reach; the tangent of 90° is not finite.
_HOLD_S = 1.0  # Open eyes that give no gaze for this long look ahead again.
_EYE_OFFSETS_M = {"left": -0.0315, "right": 0.0315}  # For the usual 63 mm between the pupils.
_SQUINT_AFTER_S, _SQUINT_ONSET_S = 0.3, 0.2  # A blink passes half-shut lids sooner.
_SQUINT_BELOW = 0.9
_WIDE_FROM, _WIDE_TO = 1.1, 1.35  # Times `lid_open`. Resting lids wander by less than the first.
_USUAL_PUPIL_FRAMES = 50_000
_DILATION_SHARE = 0.2  # Of each new measurement.


@dataclass(frozen=True)
class AvatarSettings:
    smoothing_hz: float = 1.0  # The filter's cutoff at rest; 0 turns it off.
    gain: float = 1.0  # Degrees of the avatar's gaze for each of the wearer's.
    lid_shut: float = 0.15  # The openness up to which the avatar's lid is shut. A shut eye reads a little above 0.
    lid_open: float = 1.0  # That from which it is open. Well above it, the eye widens.

    def __post_init__(self) -> None:
        if not 0 <= self.smoothing_hz <= 1000:
            raise SettingsError(f"The smoothing must be from 0 (off) to 1000 Hz, got {self.smoothing_hz}.")
        if not 0.1 <= self.gain <= 3:
            raise SettingsError(f"The gain must be from 0.1 to 3, got {self.gain}.")
        if not 0 <= self.lid_shut < self.lid_open <= 1:
            raise SettingsError("The lid must be shut at a lower openness than it is open at, both from 0 to 1.")


class Lid(NamedTuple):
    """Each from 0 to 1."""

    openness: float = 1.0
    wide: float = 0.0
    squint: float = 0.0


class Pose(NamedTuple):
    eyes_deg: dict[str, Angles]  # Both sides, or empty while there is no gaze.
    lids: dict[str, Lid]  # Both sides.
    dilation: float = 0.5  # 0 is half the wearer's usual pupil diameter, and 1 is twice that.


AT_REST = Pose(dict.fromkeys(OTHER_EYE, (0.0, 0.0)), dict.fromkeys(OTHER_EYE, Lid()))


class Avatar:
    """Smooths gaze and holds it through blinks. An eye that is shut or absent follows the other."""

    def __init__(self, settings: AvatarSettings | None = None) -> None:
        self.settings = settings or AvatarSettings()
        self._filters: dict[str, OneEuro] = {}
        self._frames: dict[str, tuple[str, int]] = {}  # The eye and frame that each side last followed.
        self._held: dict[str, Angles] = {}
        self._held_s = 0.0  # When there last was gaze, or a blink to explain its absence.
        self._narrowed_s: dict[str, float] = {}  # Since when each lid has been partly down.
        self._usual_pupils: dict[str, tuple[float, int]] = {}  # The mean of log2(diameter), and its count.
        self._dilation = AT_REST.dilation

    def pose(self, sample: Sample, distance_m: float | None = None) -> Pose:
        """`distance_m` is that of the calibration's targets, at which the two eyes report the same angles."""
        if not sample.eyes:  # A gap.
            self._filters.clear()
            self._frames.clear()
        own_lids = {side: self._lid(side, eye, sample.time_s) for side, eye in sample.eyes.items()}
        # With no camera the lids open, so that a fault never shows as a blink.
        lids = {side: own_lids.get(side) or own_lids.get(other) or Lid() for side, other in OTHER_EYE.items()}
        return Pose(self._gaze(sample, distance_m), lids, self._dilation)

    def measure_pupils(self, sample: Sample) -> None:
        """They show in the next pose, which need not wait for them."""
        for side, eye in sample.eyes.items():
            if eye.pupil_diameter_mm:
                self._measure_pupil(f"{side} mm", eye.pupil_diameter_mm)
            elif eye.pupil_diameter_px and eye.pupil_diameter_px > 0:
                self._measure_pupil(f"{side} px", eye.pupil_diameter_px)

    def _gaze(self, sample: Sample, distance_m: float | None) -> dict[str, Angles]:
        eyes = sample.eyes
        seen = {side: (eye.yaw_deg or 0.0, eye.pitch_deg or 0.0) for side, eye in eyes.items() if eye.valid}
        is_uncalibrated = any(eye.reason == "uncalibrated" for eye in eyes.values())
        if seen or any(eye.blink for eye in eyes.values()):
            self._held_s = sample.time_s
        if seen:
            for side, other in OTHER_EYE.items():
                source = side if side in seen else other
                self._follow(side, (source, eyes[source].frame), seen[source], sample.time_s)
        elif self._held and (is_uncalibrated or sample.time_s > self._held_s + _HOLD_S):
            self._held, self._filters, self._frames = {}, {}, {}
            return AT_REST.eyes_deg  # Once, since a receiver keeps what it last got.
        return {side: self._turned(side, angles_deg, distance_m) for side, angles_deg in self._held.items()}

    def _follow(self, side: str, frame: tuple[str, int], angles_deg: Angles, time_s: float) -> None:
        if self._frames.get(side) == frame:  # Merely paired again. It would hold the filter back from the next one.
            return
        cutoff_hz = self.settings.smoothing_hz
        if cutoff_hz:
            if side not in self._filters or self._filters[side].rest_cutoff_hz != cutoff_hz:
                self._filters[side] = OneEuro(cutoff_hz)
            angles_deg = self._filters[side].update(angles_deg, time_s)
        self._frames[side], self._held[side] = frame, angles_deg

    def _turned(self, side: str, angles_deg: Angles, distance_m: float | None) -> Angles:
        """Apply the gain, and add the convergence that the eyes had during calibration."""
        yaw_deg, pitch_deg = (_clip(self.settings.gain * one, -MAX_ANGLE_DEG, MAX_ANGLE_DEG) for one in angles_deg)
        if distance_m:
            yaw_deg = degrees(atan(tan(radians(yaw_deg)) - _EYE_OFFSETS_M[side] / distance_m))
        return yaw_deg, pitch_deg

    def _lid(self, side: str, eye: EyeSample, time_s: float) -> Lid | None:
        if eye.openness is None:
            return None
        shut_at, open_at = self.settings.lid_shut, self.settings.lid_open
        openness = _clip((eye.openness - shut_at) / (open_at - shut_at))
        wide = _clip((eye.openness / open_at - _WIDE_FROM) / (_WIDE_TO - _WIDE_FROM))
        if eye.blink or openness >= _SQUINT_BELOW:
            self._narrowed_s.pop(side, None)
            return Lid(openness, wide)
        narrowed_for_s = time_s - self._narrowed_s.setdefault(side, time_s)
        onset = _clip((narrowed_for_s - _SQUINT_AFTER_S) / _SQUINT_ONSET_S)
        return Lid(openness, wide, onset * _clip(2 * (_SQUINT_BELOW - openness)))

    def _measure_pupil(self, series: str, diameter: float) -> None:
        size = log2(diameter)
        usual, count = self._usual_pupils.get(series, (size, 0))
        count = min(count + 1, _USUAL_PUPIL_FRAMES)
        self._usual_pupils[series] = usual + (size - usual) / count, count
        self._dilation += _DILATION_SHARE * (_clip((1 + size - usual) / 2) - self._dilation)


def _clip(value: float, low: float = 0.0, high: float = 1.0) -> float:
    return min(max(value, low), high)
