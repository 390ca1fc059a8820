"""From a ring of rays across the pupil's edge to the ellipse that fits it.

An ellipse near a known one differs from it by five harmonics around the ring, so the fit is linear.
It is a graph because, for one frame, that is faster than NumPy. There each node costs about a microsecond.
"""

from functools import cache

import numpy as np

from gazeshift.core.graph_builder import Array, Graph
from gazeshift.tracking.edge_rays import read_rays
from gazeshift.tracking.pupil_edge import AROUND, OUTWARD

_RAYS, _STEPS = len(AROUND), len(OUTWARD)
_HARMONICS = np.c_[np.ones(_RAYS), np.cos(AROUND), np.sin(AROUND), np.cos(2 * AROUND), np.sin(2 * AROUND)]
_STIFFNESS = (0.02, 0.05, 0.05, 0.4, 0.4)  # In rays. It holds a hidden side where the network put it.
_SOLUTION = np.eye(36, 5, -30)
_STRAY = 0.04  # A ray counts a quarter if it misses the first fit by this many radii.


@cache
def edge_graph() -> bytes:
    """The input is (N, rays, steps) intensities. The output is five harmonics, and the share of rays that fit them."""
    graph = Graph()
    strays, weights = read_rays(graph.input("rings", np.float32, _RAYS, _STEPS), _RAYS, OUTWARD / _STRAY)

    misses = graph.op("Gemm", _fit(strays, weights, doublings=3), _SOLUTION @ -_HARMONICS.T, strays)
    weights = weights * (np.square(misses) + 1) ** -2
    confidence = weights.clip(0, 0.5) @ (np.full((_RAYS, 1), 2 / _RAYS) * np.eye(6)[5])
    edge = graph.op("Gemm", _fit(strays, weights, doublings=6), _STRAY * _SOLUTION @ np.eye(5, 6), confidence)
    graph.output("edge", edge, 6)
    return graph.model().SerializeToString()


def _fit(offsets: Array, weights: Array, doublings: int) -> Array:
    """Fit the harmonics by weighted least squares. `_SOLUTION` picks them from the (N, 36) result.

    ONNX cannot solve equations. But a step of Jacobi's iteration is a 6x6 matrix on the harmonics and a 1, and each
    squaring of that matrix doubles the steps.
    """
    scale = 1 / (np.square(_HARMONICS).sum(axis=0) + _STIFFNESS)
    per_weight, per_offset = np.zeros((2, _RAYS, 6, 6))
    per_weight[:, :5, :5] = -_HARMONICS[:, :, None] * _HARMONICS[:, None] * scale
    per_offset[:, 5, :5] = _HARMONICS * scale
    terms = np.concatenate([weights, weights * offsets], axis=1)
    step = terms @ np.r_[per_weight, per_offset].reshape(-1, 36) + np.diag([*(1 - scale * _STIFFNESS), 1]).ravel()
    step = step.reshape(-1, 6, 6)
    for _ in range(doublings):
        step = step @ step
    return offsets.graph.op("Flatten", step)
