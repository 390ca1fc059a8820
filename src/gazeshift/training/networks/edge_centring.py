"""The last step of the keypoint encoder's graph: move its pupil to the middle of the edge that the picture shows.

The network learnt from rendered eyes, and on real ones its centre errs by a few tenths of a pixel. This step has no
weights to learn, so it is the same on both. Rays cross the network's ellipse, and tell how far it is off.
"""

import numpy as np

from gazeshift.core.graph_builder import Array
from gazeshift.tracking.edge_rays import SOLUTION, fit_harmonics, read_rays

_RAYS, _STEPS, _SPAN = 20, 10, 0.38  # The span is to either side of the ellipse, in its radii.


def edge_shift(image: Array, centre: Array, reach: Array, covariance: Array) -> Array:
    """Return the (N, 2) move of `centre`. The pupil's `covariance` is xx, xy and yy, in units of `reach`."""
    around, outward = np.arange(_RAYS) * 2 * np.pi / _RAYS, np.linspace(-_SPAN, _SPAN, _STEPS)
    x, y, none = np.cos(around), np.sin(around), np.zeros(_RAYS)
    # An ellipse reaches 2 √(nᵀCn) along a normal n, and does so at the point 2 Cn / √(nᵀCn).
    radii = np.sqrt((covariance @ (4 * np.array([x * x, 2 * x * y, y * y]))).clip(1e-3, 4))
    to_edge = 4 * np.array([[x, none], [y, x], [none, y]]).mT.reshape(3, -1)
    edge = covariance @ to_edge * (reach @ np.tile(np.eye(2), _RAYS)) / (radii @ np.eye(_RAYS).repeat(2, axis=1))
    points = edge.reshape(-1, _RAYS, 2) @ np.kron(1 + outward, np.eye(2))
    points = points + (centre @ np.tile(np.eye(2), _STEPS)).reshape(-1, 1, 2 * _STEPS)
    rings = image.graph.op("GridSample", image, points.reshape(-1, _RAYS, _STEPS, 2), padding_mode="border")
    offsets, weights = read_rays(rings.reshape(-1, _RAYS, _STEPS), _RAYS, outward)
    return fit_harmonics(offsets * radii, weights, _RAYS, doublings=3) @ SOLUTION[:, 1:3] * reach
