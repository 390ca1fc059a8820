"""Errors that all targets share, which leaving one of them out cannot show. They are added to the stated error."""

from typing import NamedTuple

import numpy as np

from gazeshift.calibration.fitting import constant_guess_deg, delayed_angles_deg
from gazeshift.tables.targets import Targets

_UNKNOWN_LAG_S = 0.15
_TELLING_DEG = 0.2  # A lag shows once this much of its effect is unlike that of a turned camera.
_LIKELY_SCALE = 1.33  # Real and simulated eyes turn within this factor of the usual.
_WORTH_SAYING_DEG = 0.5


class Doubt(NamedTuple):
    error_deg: float
    cause: str  # It continues a sentence that names the eye.


def find_doubts(used: Targets, scale: float | None) -> list[Doubt]:
    """`scale` is how far the eye turns, over what the targets say, if that can be judged."""
    doubts = [timing_doubt(used)] if scale is None else [timing_doubt(used), _scale_doubt(used, scale)]
    return [doubt for doubt in doubts if doubt.error_deg > _WORTH_SAYING_DEG]


def circles(targets: Targets) -> bool:
    """Say whether the target goes round so steadily that following it late looks like a turned camera."""
    return timing_doubt(targets).error_deg > _WORTH_SAYING_DEG


def timing_doubt(targets: Targets) -> Doubt:
    change_deg = delayed_angles_deg(targets, _UNKNOWN_LAG_S) - targets.angles_deg
    terms = np.c_[targets.angles_deg, np.ones(len(targets))]
    hidden_deg = terms @ np.linalg.lstsq(terms, change_deg)[0]
    shown_deg = np.linalg.norm(change_deg - hidden_deg, axis=1).mean()
    return Doubt(
        float(np.linalg.norm(hidden_deg, axis=1).mean() / (1 + (shown_deg / _TELLING_DEG) ** 4)),
        "follows a target that circles steadily, so a delay cannot be told from a turned camera. Let the target turn "
        "back, or add still ones",
    )


def _scale_doubt(targets: Targets, scale: float) -> Doubt:
    likely_scale = np.clip(scale, 1 / _LIKELY_SCALE, _LIKELY_SCALE)
    return Doubt(
        constant_guess_deg(targets.angles_deg) * abs(scale / likely_scale - 1),
        f"turns {scale:.2g} times as far as the targets say, which few eyes do. Check the screen's size and distance",
    )
