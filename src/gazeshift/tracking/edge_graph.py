"""The graph that fits the table's ellipse. For one frame it is faster than NumPy.

It fits twice, and the second time leaves out the rays that missed the first.
"""

from functools import cache

import numpy as np

from gazeshift.core.graph_builder import Graph
from gazeshift.tracking.edge_rays import SOLUTION, fit_harmonics, harmonics, read_rays
from gazeshift.tracking.pupil_edge import AROUND, OUTWARD

_RAYS, _STEPS = len(AROUND), len(OUTWARD)
_STRAY = 0.04  # A ray counts a quarter if it misses the first fit by this many radii.


@cache
def edge_graph() -> bytes:
    """The input is (N, rays, steps) intensities. The output is five harmonics, and the share of rays that fit them."""
    graph = Graph()
    edges, weights = read_rays(graph.input("rings", np.float32, _RAYS, _STEPS), _RAYS, OUTWARD / _STRAY)
    first = fit_harmonics(edges, weights, _RAYS, doublings=3)
    misses = graph.op("Gemm", first, SOLUTION @ -harmonics(_RAYS).T, edges)
    weights = weights * (np.square(misses) + 1) ** -2
    second = fit_harmonics(edges, weights, _RAYS, doublings=6)
    confidence = weights.clip(0, 0.5) @ (np.full((_RAYS, 1), 2 / _RAYS) * np.eye(6)[5])
    graph.output("edge", graph.op("Gemm", second, _STRAY * SOLUTION @ np.eye(5, 6), confidence), 6)
    return graph.model().SerializeToString()
