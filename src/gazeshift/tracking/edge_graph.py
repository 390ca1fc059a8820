"""From a ring of rays across the pupil's edge to the ellipse that fits it.

Each ray finds where the picture changes most, and counts by how much it resembles the others, which leaves out glints,
lashes and lids. An ellipse near a known one differs from it by five harmonics around the ring, so the fit is linear.
It is a graph because, for one frame, that is about a third faster than NumPy.
"""

from functools import cache

import numpy as np
from onnx import helper

from gazeshift.core.graph_builder import Array, Graph
from gazeshift.tracking.pupil_edge import AROUND, OUTWARD

_RAYS, _STEPS = len(AROUND), len(OUTWARD)
_HARMONICS = np.c_[np.ones(_RAYS), np.cos(AROUND), np.sin(AROUND), np.cos(2 * AROUND), np.sin(2 * AROUND)]
_STIFFNESS = (0.02, 0.05, 0.05, 0.4, 0.4)  # In rays. It holds a hidden side where the network put it.
_USUAL_RANK = 13  # Among the rays, from the darkest. Glints and lids are bright, so it lies below the median.
_UNLIKE = 0.45  # A ray counts a quarter if its two ends are this share of the contrast from the usual,
_STRAY = 0.04  # or if it misses the first fit by this many radii.
_ROUNDING = 0.2  # In squared intensities. Without it, the rays of a flat picture would agree perfectly.


@cache
def edge_graph() -> bytes:
    """The input is (N, rays, steps) intensities. The output is five harmonics, and the share of rays that fit them."""
    graph, each = Graph(), np.eye(_STEPS)
    rings = graph.input("rings", np.float32, _RAYS, _STEPS)
    ends = rings @ np.c_[each[:, :3].mean(axis=1), each[:, -4:].mean(axis=1)]
    usual_ends = graph.op("Gather", _darkest(ends, _USUAL_RANK), graph.integers(_USUAL_RANK - 1), axis=1)
    contrast = usual_ends @ [[-1], [1]] + 0.01
    unlike = ((ends - usual_ends).sum_of_squares() + _ROUNDING) / np.square(_UNLIKE * contrast) + 1

    slopes = (each[:, 3:] + each[:, 2:-1] - each[:, 1:-2] - each[:, :-3]) / 4
    rises = (rings @ slopes / contrast).clip(1e-3, 1e3)
    pulls = rises * rises * rises
    offsets = pulls @ (OUTWARD[3:, None] + OUTWARD[:-3, None]) / (pulls @ np.full((_STEPS - 3, 1), 2))
    offsets, unlike = graph.op("Flatten", offsets), graph.op("Flatten", unlike)

    first = _fit(offsets, 1 / np.square(unlike), doublings=5)
    weights = 1 / np.square(unlike * (np.square(offsets - first @ _HARMONICS.T) * _STRAY**-2 + 1))
    confidence = weights.clip(0, 0.5) @ np.full((_RAYS, 1), 2 / _RAYS)
    graph.output("edge", np.concatenate([_fit(offsets, weights, doublings=7), confidence], axis=1), 6)
    return graph.model().SerializeToString()


def _darkest(values: Array, count: int) -> Array:
    node = helper.make_node("TopK", [], ["values", "places"], axis=1, largest=0)
    return values.graph.op_like(node, values, values.graph.integers(count))[0]


def _fit(offsets: Array, weights: Array, doublings: int) -> Array:
    """Return the harmonics (N, 5) by weighted least squares.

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
    return offsets.graph.op("Flatten", step)[..., 30:35]
