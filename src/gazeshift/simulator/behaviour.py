"""What a simulated wearer does: fixations, saccades, pursuit, blinks, a changing pupil and a slipping headset."""

from dataclasses import dataclass

import numpy as np

from gazeshift.simulator.render import EyeState
from gazeshift.simulator.rig import Slip

FIELD_DEG = np.array([20.0, 15.0])  # Targets lie within this yaw and pitch.
GRID_DEG = FIELD_DEG * [(0, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0)]
FIXATION_S = 1.0
SETTLED_S = 0.35  # After a jump, the eye is on the target from here on.
_REACTION_S = 0.2
_BLINK_S = 0.25
_SLIP_S = 0.2


@dataclass(frozen=True)
class Script:
    """One row for each frame."""

    states: list[EyeState]
    targets_deg: np.ndarray
    segments: np.ndarray  # The first nine are the calibration grid.
    on_target: np.ndarray  # The eye has had time to reach the target.
    is_still: np.ndarray


def write_script(rng: np.random.Generator, seconds: float, fps: float, slip_mm: float) -> Script:
    """The wearer looks at nine targets, then at still and moving ones while the headset sits `slip_mm` off."""
    times_s = np.arange(round(seconds * fps)) / fps
    segments, within_s = (times_s // FIXATION_S).astype(int), times_s % FIXATION_S
    count = max(segments[-1] + 1, len(GRID_DEG))
    places_deg = np.r_[GRID_DEG, rng.uniform(-FIELD_DEG, FIELD_DEG, (count - len(GRID_DEG), 2))].round(2)
    glides = (np.arange(count) >= len(GRID_DEG)) & (np.arange(count) % 3 == 1)
    for segment in np.flatnonzero(glides):  # The eye follows smoothly only below about 20° a second.
        places_deg[segment] = (0.5 * places_deg[segment] + 0.5 * places_deg[segment - 1]).round(2)
    ends_deg, starts_deg = places_deg[segments], places_deg[np.maximum(segments - 1, 0)]
    is_still = ~glides[segments]

    glided = within_s / FIXATION_S
    saccade_s = 0.021 + 0.0022 * np.linalg.norm(ends_deg - starts_deg, axis=1)
    jumped = _ease((within_s - _REACTION_S) / saccade_s)
    targets_deg = starts_deg + (ends_deg - starts_deg) * np.where(is_still, 1, glided)[:, None]
    gaze_deg = starts_deg + (ends_deg - starts_deg) * np.where(is_still, jumped, glided)[:, None]
    gaze_deg += 0.08 * np.stack([_wander(rng, times_s, 0.3), _wander(rng, times_s, 0.3)], axis=1)

    pupils_mm = rng.uniform(3, 5) * np.exp(0.15 * _wander(rng, times_s, 2.5))
    blink_starts_s = rng.uniform(1.5, 6, int(seconds) + 1).cumsum()
    phase = (times_s - np.r_[-np.inf, blink_starts_s][np.searchsorted(blink_starts_s, times_s)]) / _BLINK_S
    closures = np.interp(phase, [0, 0.28, 0.42, 1], [0, 1, 1, 0])  # Lids fall faster than they rise.

    # Every few seconds after calibration, the headset slides to a new place at the same distance from its first.
    wearings = np.maximum((segments - len(GRID_DEG)) // 4 + 1, 0)
    directions = rng.normal(0, 1, (wearings[-1] + 1, 3)) * (1, 1, 0.5)
    shifts_mm = slip_mm * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    shifts_mm[0] = 0
    slid = _ease((times_s - (len(GRID_DEG) + 4 * (wearings - 1)) * FIXATION_S) / _SLIP_S)[:, None]
    slips_mm = shifts_mm[np.maximum(wearings - 1, 0)] * (1 - slid) + shifts_mm[wearings] * slid

    states = [
        EyeState(gaze[0], gaze[1], pupil_mm, closure, Slip(tuple(slip)))
        for gaze, pupil_mm, closure, slip in zip(
            gaze_deg.tolist(), pupils_mm.tolist(), closures.tolist(), slips_mm.tolist(), strict=True
        )
    ]
    return Script(states, targets_deg, segments, ~is_still | (within_s >= SETTLED_S), is_still)


def _ease(share: np.ndarray) -> np.ndarray:
    share = share.clip(0, 1)
    return share * share * (3 - 2 * share)


def _wander(rng: np.random.Generator, times_s: np.ndarray, period_s: float) -> np.ndarray:
    knots_s = np.arange(0, times_s[-1] + 2 * period_s, period_s)
    return np.interp(times_s, knots_s, rng.standard_normal(len(knots_s)))
