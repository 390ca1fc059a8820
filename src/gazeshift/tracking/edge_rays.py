"""Rays across the pupil's edge, in a graph.

Each ray finds where the picture changes most, and counts by how much it resembles the others, which leaves out glints,
lashes and lids.
"""

import numpy as np
from onnx import helper

from gazeshift.core.graph_builder import Array

_UNLIKE = 0.7  # A ray counts a quarter if its two ends are this share of the contrast from the usual.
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
