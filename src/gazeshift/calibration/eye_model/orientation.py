"""Which way round each view is. Few targets leave several possible, so each is fitted and given its probability."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from gazeshift.calibration.eye_model.fit import Evidence, Looks, ModelFit, Up

_MIRRORED = 0.03  # The chance that a view is a mirror image,
_MIRRORED_BY_USER = 0.2  # and that of one which was mirrored on request, perhaps only to look like the other eye.
_NOSE_SIDES = {"left": -1, "right": 1}  # In an upright view that is not mirrored.
_NOSE_COST = 2.0  # Of a nose that is surely on the wrong side. Exchanged cameras would also put it there.
_UP_MISREAD_COST = 6.0
_MOST_APART_COST = 12.0  # Each degree by which two eyes move apart costs 1, up to this.


@dataclass(frozen=True)
class Orientation:
    fit: ModelFit
    is_mirrored: bool
    up_is_misread: bool
    cost: float  # The negative logarithm of its probability, up to a constant.


def orientations(eye: str, evidence: Evidence, looks: Looks, like: ModelFit) -> list[Orientation]:
    """Fit a view as true and as mirrored. With several targets, also try that the network has misread its up."""
    chance = _MIRRORED_BY_USER if evidence.camera.view.mirror else _MIRRORED
    nose = _NOSE_SIDES.get(eye, 0) * float(evidence.seen.pose("nose").mean().clip(-1, 1))
    mirror_cost = np.log((1 - chance) / chance) + _NOSE_COST * nose
    ups = [evidence.up]
    if len(looks.pupils) > 1:
        ups += [Up(evidence.up.angle_rad + quarter * np.pi / 2, np.pi / 4) for quarter in range(4)]
    found = []
    for (place, up), is_mirrored in product(enumerate(ups), (False, True)):
        fit = evidence.fit(up, looks, mirrored=is_mirrored, like=like)
        cost = fit.cost + (mirror_cost if is_mirrored else 0) + (_UP_MISREAD_COST if place else 0)
        found.append(Orientation(fit, is_mirrored, place > 0, cost))
    return found


def weighed_together(
    evidence: Mapping[str, Evidence], candidates: Mapping[str, list[Orientation]]
) -> dict[str, list[Orientation]]:
    """Return each eye's orientations, the likeliest first, given that two eyes move alike."""
    if len(candidates) == 2:
        left, right = evidence.values()
        _, *rows = np.intersect1d(left.seen.frames, right.seen.frames, return_indices=True)
        left_deg, right_deg = (
            np.array([one.fit.model.angles_deg(evidence[eye].pupils[own]) for one in candidates[eye]])
            for eye, own in zip(evidence, rows, strict=True)
        )
        costs = np.add.outer(*([one.cost for one in candidates[eye]] for eye in evidence))
        if len(rows[0]):
            apart_deg = left_deg[:, None] - right_deg
            apart_deg = np.linalg.norm(apart_deg - np.median(apart_deg, axis=2, keepdims=True), axis=3).mean(axis=2)
            costs += np.minimum(apart_deg, _MOST_APART_COST)
        candidates = {
            eye: [replace(one, cost=cost) for one, cost in zip(candidates[eye], costs.min(axis=other), strict=True)]
            for eye, other in zip(evidence, (1, 0), strict=True)
        }
    return {eye: sorted(found, key=lambda one: one.cost) for eye, found in candidates.items()}


def chances(found: list[Orientation]) -> np.ndarray:
    odds = np.exp([found[0].cost - one.cost for one in found])
    return odds / odds.sum()
