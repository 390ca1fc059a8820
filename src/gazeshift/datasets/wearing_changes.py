"""How light and fit change from one wearing of a headset to the next, and drift within each.

The sizes are plausible ones, and were not measured on real wearings.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.interpolate import make_interp_spline

from gazeshift.simulator.render import EyeState
from gazeshift.simulator.rig import Slip

_GRID = (3, 3)  # Light varies smoothly between these places of the picture.
_LIGHT_DRIFT_S, _FIT_DRIFT_S = 2.0, 10.0


@dataclass(frozen=True)
class Light:
    log_gamma: float
    log_gains: np.ndarray  # On the grid.
    glare_levels: np.ndarray  # On the grid.

    def shine_on(self, image: np.ndarray) -> np.ndarray:
        gains, glare = (cv2.resize(grid, image.shape[::-1]) for grid in (np.exp(self.log_gains), self.glare_levels))
        curve = 255 * np.linspace(0, 1, 256) ** np.exp(self.log_gamma)
        return (curve[image] * gains + glare).round().clip(0, 255).astype(np.uint8)


def _changing(
    rng: np.random.Generator,
    times_s: np.ndarray,
    shape: tuple[int, ...],
    *,
    between: float,
    within: float,
    every_s: float,
) -> np.ndarray:
    """Return (times, *shape) values: one draw for the wearing, plus a drift from one draw to the next within it."""
    knots_s = np.arange(times_s[-1] // every_s + 2) * every_s
    drift = make_interp_spline(knots_s, rng.normal(0, within, (len(knots_s), *shape)), k=1)
    return rng.normal(0, between, shape) + drift(times_s)


def changing_light(rng: np.random.Generator, times_s: np.ndarray) -> list[Light]:
    """Return one camera's light in each frame of a wearing: its response, exposure, side light and stray light."""
    log_gammas = _changing(rng, times_s, (), between=0.1, within=0.0, every_s=_LIGHT_DRIFT_S)
    exposures = _changing(rng, times_s, (1, 1), between=0.15, within=0.05, every_s=_LIGHT_DRIFT_S)
    shadings = _changing(rng, times_s, _GRID, between=0.1, within=0.05, every_s=_LIGHT_DRIFT_S)
    glares_levels = np.abs(_changing(rng, times_s, _GRID, between=8.0, within=3.0, every_s=_LIGHT_DRIFT_S))
    return list(map(Light, log_gammas, exposures + shadings, glares_levels))


def with_changing_fit(rng: np.random.Generator, times_s: np.ndarray, states: list[EyeState]) -> list[EyeState]:
    """Tilt the headset for this wearing, and let it creep on the face, besides any slip that the states have."""
    creeps_mm = _changing(rng, times_s, (3,), between=0.0, within=0.3, every_s=_FIT_DRIFT_S)
    turns_deg = _changing(rng, times_s, (2,), between=2.0, within=0.3, every_s=_FIT_DRIFT_S)
    return [
        replace(state, slip=Slip(tuple(creep_mm + state.slip.shift_mm), tuple(turn_deg)))
        for state, creep_mm, turn_deg in zip(states, creeps_mm, turns_deg, strict=True)
    ]
