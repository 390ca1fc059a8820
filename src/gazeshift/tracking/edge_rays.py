"""Rays across the pupil's edge, and the ellipse that fits them, in a graph.

Each ray finds where the picture changes most, and counts by how much it resembles the others, which leaves out glints,
lashes and lids. An ellipse near a known one differs from it by five harmonics around the ring, so the fit is linear.
"""

import numpy as np
from onnx import helper

from gazeshift.core.graph_builder import Array

_UNLIKE = 0.5  # A ray counts a quarter if its two ends are this share of the contrast from the usual.
_STIFFNESS = (0.05, 0.1, 0.1, 0.8, 0.8)  # In rays. It holds a hidden side where the network put it.
SOLUTION = np.eye(36, 5, -30)
_END_STEPS = 3
_SLOPE = np.array([-1, -1, 1, 1]) / 4


def read_rays(rings: Array, rays: int, outward: np.ndarray) -> tuple[Array, Array]:
    """Turn (N, rays, steps) intensities into each ray's edge, in the units of `outward`, and its weight up to 1."""
    graph, each = rings.graph, np.eye(len(outward))
    to_ends = np.c_[each[:, :_END_STEPS].mean(axis=1), each[:, -_END_STEPS:].mean(axis=1)]
    darkest = helper.make_node("TopK", [], ["values", "places"], axis=1, largest=0)
    ranked_ends, _ = graph.op_like(darkest, rings @ to_ends, graph.integers(rays // 2))
    usual_ends = graph.op("Gather", ranked_ends, graph.integers(rays // 2 - 1), axis=1)  # Their medians.
    # The pupil becomes 0 and the iris 1. The small terms put a flat picture far from both.
    levels = (rings - (usual_ends[..., :1] - 0.03)) / (usual_ends @ [[-1], [1]] + 0.01)
    levels = levels.reshape(-1, len(outward))
    unlike = (levels @ np.c_[to_ends / _UNLIKE, np.zeros(len(each))] + [0, -1 / _UNLIKE, 1]).sum_of_squares()

    slopes = np.array([np.correlate(row, _SLOPE) for row in each])
    pulls = graph.op("LpNormalization", (levels @ slopes).clip(1e-3, 1e3) ** 3, p=1)
    edges = pulls @ (outward @ np.abs(slopes))[:, None]
    return edges.reshape(-1, rays), (unlike**-2).reshape(-1, rays)


def harmonics(rays: int) -> np.ndarray:
    """Return the (rays, 5) ways in which an ellipse can differ from a near one: size, x, y and two of shape."""
    around = np.arange(rays) * 2 * np.pi / rays
    return np.c_[np.ones(rays), np.cos(around), np.sin(around), np.cos(2 * around), np.sin(2 * around)]


def fit_harmonics(edges: Array, weights: Array, rays: int, doublings: int) -> Array:
    """Fit the `harmonics` by weighted least squares. `SOLUTION` picks them from the (N, 36) result.

    ONNX cannot solve equations. But a step of Jacobi's iteration is a 6x6 matrix on the harmonics and a 1, and each
    squaring of that matrix doubles the steps.
    """
    waves = harmonics(rays)
    scale = 1 / (np.square(waves).sum(axis=0) + _STIFFNESS)
    per_weight, per_edge = np.zeros((2, rays, 6, 6))
    per_weight[:, :5, :5] = -waves[:, :, None] * waves[:, None] * scale
    per_edge[:, 5, :5] = waves * scale
    terms = np.concatenate([weights, weights * edges], axis=1)
    step = terms @ np.r_[per_weight, per_edge].reshape(-1, 36) + np.diag([*(1 - scale * _STIFFNESS), 1]).ravel()
    step = step.reshape(-1, 6, 6)
    for _ in range(doublings):
        step = step @ step
    return edges.graph.op("Flatten", step)
