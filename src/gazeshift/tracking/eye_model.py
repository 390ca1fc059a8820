"""Gaze from the pupil's position, by a model of the eye and its camera whose every number has a physical meaning.

Unlike `eyeball.py`, which takes its shape from targets, it can be fitted to pictures alone. The camera's frame has x to
the view's right, y down and z away from the camera. Lengths are in radii of the pupil's path in yaw.
"""

from dataclasses import dataclass

import numpy as np

from gazeshift.core.graph_builder import Array
from gazeshift.geometry import to_angles, unit

_DEPTH_RADIUS = 1.12  # Real pupils recede a little more in a turn than a ball's would. It is fitted to recordings.
_RIM_SOFTNESS = 1e-4


@dataclass(frozen=True)
class EyeModel:
    """The pupil rides on an ellipsoid, since an eye turns about a point that lies deeper for yaw than for pitch."""

    middle: np.ndarray  # (2,) the usual pupil position.
    scale: np.ndarray  # The view's `aspect_scale`.
    principal: np.ndarray  # (2,) the image point that the camera faces.
    centre: np.ndarray  # (2,) of the ellipsoid, as an image point.
    radius: float  # As it appears at the centre's depth, in even units.
    nearness: float  # The radius over that depth.
    flattening: float  # The radius in pitch over that in yaw.
    to_camera: np.ndarray  # (3, 3) the wearer's right, up and forward, one a row. A mirrored view makes it a rotation.

    @property
    def to_radii(self) -> np.ndarray:
        """(2, 2) from image points to about the sine of the eye's turn."""
        return np.diag(self.scale) * (1 - self.nearness) / self.radius

    def rays(self, points: Array) -> Array:
        """Return the (N, 3) places of (N, 2) image points at the centre's depth, in the camera's frame."""
        across = np.eye(2, 3) * self.scale[:, None] / self.radius
        return points @ across + (np.array([0, 0, 1 / self.nearness]) - self.principal @ across)

    def directions(self, pupils: Array) -> Array:
        """Turn (N, 2) image points into (N, 3) gaze vectors, which have unit length on this side of the rim."""
        to_sphere = self.to_camera.T / self._radii
        rays, camera = self.rays(pupils) @ to_sphere, -self.rays(self.centre) @ to_sphere
        rays = rays / np.sqrt(np.square(rays).sum(axis=-1, keepdims=True))
        nearest = camera - (rays @ camera[:, None]) * rays
        inside = 1 - np.square(nearest).sum(axis=-1, keepdims=True)
        return nearest - rays * np.sqrt(0.5 * (inside + np.sqrt(np.square(inside) + _RIM_SOFTNESS)))

    def angles_deg(self, pupils: Array) -> Array:
        return to_angles(self.directions(pupils))

    def places(self, directions: np.ndarray) -> np.ndarray:
        """Return where the pupil is for (N, 3) unit gaze vectors, in the camera's frame."""
        return self.rays(self.centre) + (directions * self._radii) @ self.to_camera

    def pupils(self, directions: np.ndarray) -> np.ndarray:
        """The inverse of `directions`."""
        return self.projected(self.places(directions))

    def projected(self, places: np.ndarray) -> np.ndarray:
        """Turn (..., 3) places in the camera's frame into image points."""
        return self.principal + places[..., :2] / places[..., 2:] * self.radius / (self.nearness * self.scale)

    def magnifications(self, places: np.ndarray) -> np.ndarray:
        """Return the even units that one radius spans at each of (N, 3) places."""
        return self.radius / (self.nearness * places[:, 2])

    def depth_weights(self) -> list[float]:
        """Return the weights of a gaze vector and a 1 that give the pupil's depth, as a share of its usual one."""
        usual = self.places(unit(self.directions(self.middle[None])))[0, 2]
        return (np.r_[self._radii * self.to_camera[:, 2], 1 / self.nearness] / usual).tolist()

    @property
    def _radii(self) -> np.ndarray:
        return np.array([1, self.flattening, _DEPTH_RADIUS])
