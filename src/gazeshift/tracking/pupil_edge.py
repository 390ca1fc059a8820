"""The pupil's ellipse, refined on the camera's own pixels.

The network's ellipse places a ring of rays across the pupil's edge, and `edge_graph` says how the edge differs from it.
"""

from collections.abc import Sequence
from functools import cache
from math import atan2, degrees, hypot, sqrt
from threading import local
from typing import NamedTuple

import cv2
import numpy as np

from gazeshift.core.runtime import BoundRun, open_session

AROUND = np.arange(32) * 2 * np.pi / 32
OUTWARD = np.linspace(-0.4, 0.4, 16)  # From the network's edge, in its radii.
_RING = (np.c_[np.cos(AROUND), np.sin(AROUND)][:, None] * (1 + OUTWARD[:, None])).astype(np.float32)

Outline = Sequence[float]  # The rows of a (2, 3) matrix, from the unit circle to pixels.


class Ellipse(NamedTuple):
    x_px: float
    y_px: float
    major_px: float
    minor_px: float
    angle_deg: float  # Of the major axis, clockwise from the x axis, from -90 to 90.
    confidence: float  # The share of its outline that lies on the pupil's edge.


def outline(x_px: float, y_px: float, xx: float, xy: float, yy: float) -> Outline:
    """Return the outline of the ellipse whose points have this centre and covariance."""
    root = sqrt(max(xx * yy - xy * xy, 1e-6))
    scale = 2 / sqrt(abs(xx + yy) + 2 * root)
    return scale * (xx + root), scale * xy, x_px, scale * xy, scale * (yy + root), y_px


class EdgeFinder(local):
    """Runs an `edge_graph`. Threads may share it, since each gets arrays of its own."""

    def __init__(self, graph: bytes, name: str) -> None:
        session = open_session(graph, name, "Calibrate again.")

        @cache
        def run_for(count: int) -> BoundRun:
            return BoundRun(session, {"rings": np.zeros((count, *_RING.shape[:2]), np.float32)}, "edge")

        self._run_for = run_for

    def refined(self, views: Sequence[np.ndarray], outlines: Sequence[Outline]) -> list[Ellipse]:
        """Refine one outline in each grey picture. The pupil may be darker or brighter than the iris."""
        if not views:
            return []
        run = self._run_for(len(views))
        rings = run.inputs["rings"]
        for number, start in enumerate(outlines):
            points_px = cv2.transform(_RING, np.array((start[:3], start[3:])))
            rings[number] = cv2.remap(views[number], points_px, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
        return list(map(_ellipse, outlines, run().tolist()))


@cache
def _finder() -> EdgeFinder:
    from gazeshift.tracking.edge_graph import edge_graph  # A profile brings its own, and starts faster without ONNX.

    return EdgeFinder(edge_graph(), "The graph that finds the pupil's edge")


def refined(views: Sequence[np.ndarray], outlines: Sequence[Outline]) -> list[Ellipse]:
    """Refine outlines where there is no profile yet."""
    return _finder().refined(views, outlines)


def _ellipse(start: Outline, edge: list[float]) -> Ellipse:
    a, b, x_px, c, d, y_px = start
    growth, across, down, stretch, shear, confidence = edge
    x_px, y_px = x_px + a * across + b * down, y_px + c * across + d * down
    # A circle that is off centre or flattened seems smaller along the rays than it is.
    radius = 1 + growth + (across**2 + down**2 + 3 * (stretch**2 + shear**2)) / 4
    a, b = a * (radius + stretch) + b * shear, a * shear + b * (radius - stretch)
    c, d = c * (radius + stretch) + d * shear, c * shear + d * (radius - stretch)
    both, gap = hypot(a + d, c - b), hypot(a - d, b + c)
    angle_deg = degrees(atan2(2 * (a * c + b * d), a * a + b * b - c * c - d * d)) / 2
    return Ellipse(x_px, y_px, both + gap, max(both - gap, 0.1), angle_deg, confidence)
