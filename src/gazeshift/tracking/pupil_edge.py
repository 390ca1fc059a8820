"""The pupil's ellipse, refined on the camera's own pixels.

The network's ellipse places a ring of rays across the pupil's edge. Each ray finds where the picture changes most, and
counts by how much it resembles the others, which leaves out glints, lashes and lids. An ellipse near a known one
differs from it by five harmonics around the ring, so the fit is linear.
"""

from collections.abc import Sequence
from math import atan2, degrees, hypot, sqrt
from typing import NamedTuple

import cv2
import numpy as np

_RAYS, _STEPS = 32, 16
_REACH = 0.4  # To either side of the network's edge, in its radii.
_STIFFNESS = np.diag([0.02, 0.05, 0.05, 0.4, 0.4]).astype(np.float32)  # In rays. It holds a hidden side in place.
_UNLIKE = 0.45  # A ray counts a quarter if its two ends are this share of the contrast from the usual,
_STRAY = 0.05  # or if it misses the first fit by this many radii.


class Ellipse(NamedTuple):
    x_px: float
    y_px: float
    major_px: float
    minor_px: float
    angle_deg: float  # Of the major axis, clockwise from the x axis, from -90 to 90.
    confidence: float  # The share of its outline that lies on the pupil's edge.

    @property
    def head_on_px(self) -> float:
        """A pupil that looks aside is further from the camera. The power is fitted to the simulator's optics."""
        return self.major_px * (self.major_px / self.minor_px) ** 0.12


def _constants() -> tuple[np.ndarray, ...]:
    around, outward = np.arange(_RAYS) * 2 * np.pi / _RAYS, np.linspace(-_REACH, _REACH, _STEPS)
    cos, sin = np.cos(around), np.sin(around)
    ring = np.c_[cos, sin][:, None] * (1 + outward[:, None])
    harmonics = np.c_[np.ones(_RAYS), cos, sin, cos * cos - sin * sin, 2 * cos * sin]
    each = np.eye(_STEPS)
    slopes = (each[:, 3:] + each[:, 2:-1] - each[:, 1:-2] - each[:, :-3]) / 4
    ends = np.c_[each[:, :3].mean(axis=1), each[:, -4:].mean(axis=1)]
    moments = np.c_[np.ones(_STEPS - 3), (outward[3:] + outward[:-3]) / 2]
    products = (harmonics[:, :, None] * harmonics[:, None]).reshape(_RAYS, -1)
    return tuple(one.astype(np.float32) for one in (ring, harmonics, slopes, ends, moments, products))


_RING, _HARMONICS, _SLOPES, _ENDS, _MOMENTS, _PRODUCTS = _constants()


def outline(x_px: float, y_px: float, xx: float, xy: float, yy: float) -> np.ndarray:
    """Return the (2, 3) matrix that takes the unit circle to the ellipse whose points have this covariance."""
    root = sqrt(max(xx * yy - xy * xy, 1e-6))
    scale = 2 / sqrt(abs(xx + yy) + 2 * root)
    return np.array([[scale * (xx + root), scale * xy, x_px], [scale * xy, scale * (yy + root), y_px]])


def refined(views: Sequence[np.ndarray], outlines: Sequence[np.ndarray]) -> list[Ellipse]:
    """Refine one outline in each grey picture. The pupil may be darker or brighter than the iris."""
    if not views:
        return []
    rings = np.empty((len(views), _RAYS, _STEPS), np.float32)
    for ring, view, one in zip(rings, views, outlines, strict=True):
        ring[:] = cv2.remap(view, cv2.transform(_RING, one), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    ends = rings @ _ENDS
    usual_ends = np.sort(ends, axis=1)[:, _RAYS // 2, None]
    contrasts = usual_ends[..., 1:] - usual_ends[..., :1] + 0.01
    unlike = np.square((ends - usual_ends) / (_UNLIKE * contrasts)).sum(axis=2)
    rises = np.maximum(rings @ _SLOPES / contrasts, 1e-3)
    moments = (rises * rises * rises) @ _MOMENTS
    offsets, likeness = moments[..., 1] / moments[..., 0], 1 / np.square(1 + unlike)

    first = _fit(offsets, likeness)
    weights = likeness / np.square(1 + np.square((offsets - first @ _HARMONICS.T) / _STRAY))
    confidences = np.minimum(2 * weights, 1).sum(axis=1) / _RAYS
    return list(map(_ellipse, outlines, _fit(offsets, weights).tolist(), confidences.tolist()))


def _fit(offsets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    normal = (weights @ _PRODUCTS).reshape(-1, 5, 5) + _STIFFNESS
    return np.linalg.solve(normal, ((weights * offsets) @ _HARMONICS)[..., None])[..., 0]


def _ellipse(start: np.ndarray, harmonics: list[float], confidence: float) -> Ellipse:
    (a, b, x_px), (c, d, y_px) = start.tolist()
    growth, across, down, stretch, shear = harmonics
    x_px, y_px = x_px + a * across + b * down, y_px + c * across + d * down
    # A circle that is off centre or flattened seems smaller along the rays than it is.
    radius = 1 + growth + (across**2 + down**2 + 3 * (stretch**2 + shear**2)) / 4
    a, b = a * (radius + stretch) + b * shear, a * shear + b * (radius - stretch)
    c, d = c * (radius + stretch) + d * shear, c * shear + d * (radius - stretch)
    both, gap = hypot(a + d, c - b), hypot(a - d, b + c)
    angle_deg = degrees(atan2(2 * (a * c + b * d), a * a + b * b - c * c - d * d)) / 2
    return Ellipse(x_px, y_px, both + gap, max(both - gap, 0.1), angle_deg, confidence)
