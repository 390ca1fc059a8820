"""Every axis, unit and sign.

Gaze is (yaw, pitch) in degrees: yaw is positive to the wearer's right and pitch positive up.
Direction vectors are (right, up, forward).
Image points are (x, y) from -1 to 1 between the outer edges of the image, x to the right and y down.
Lengths in an image are in even units, equal along x and y: a square of the image's area has the side 2.
"""

import numpy as np
from numpy.typing import ArrayLike

USUAL_IRIS_MM = 11.8
EYES_APART_M = 0.063  # The adult mean. Nobody's own is known, so distances from it are off by up to a tenth.
CORNEA_MAGNIFICATION = 1.12  # Of the pupil, seen head on.
USUAL_LID_GAP_MM = 10.0  # An openness of 1, until a profile knows the wearer's own.


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def to_vector(angles_deg: ArrayLike) -> np.ndarray:
    """Turn (..., 2) yaw and pitch into (..., 3) unit vectors."""
    yaw, pitch = np.moveaxis(np.radians(angles_deg), -1, 0)
    return np.stack([np.cos(pitch) * np.sin(yaw), np.sin(pitch), np.cos(pitch) * np.cos(yaw)], axis=-1)


def to_angles(vectors: np.ndarray) -> np.ndarray:
    """Turn (..., 3) vectors of any length into (..., 2) yaw and pitch in degrees."""
    right, up, forward = vectors[..., 0:1], vectors[..., 1:2], vectors[..., 2:3]
    return np.degrees(np.concatenate([np.arctan2(right, forward), np.arctan2(up, np.hypot(right, forward))], axis=-1))


def angle_between(a_deg: ArrayLike, b_deg: ArrayLike) -> np.ndarray:
    """Return the angle in degrees between gaze directions given as (..., 2) yaw and pitch."""
    a, b = to_vector(a_deg), to_vector(b_deg)
    # arccos loses small angles to rounding; arctan2 does not.
    return np.degrees(np.arctan2(np.linalg.norm(np.cross(a, b), axis=-1), (a * b).sum(axis=-1)))


def rotation_to(angles_deg: ArrayLike) -> np.ndarray:
    """Return the shortest rotation (3, 3) from straight ahead to a direction, which is how an eye turns."""
    x, y, z = to_vector(angles_deg)
    k = 1 / (1 + z)
    return np.array([[1 - k * x * x, -k * x * y, x], [-k * x * y, 1 - k * y * y, y], [-x, -y, z]])


def aspect_scale(aspect: ArrayLike) -> np.ndarray:
    """Return the (..., 2) factors that turn image points into even units, for an image's width over its height."""
    return np.asarray(aspect)[..., None] ** np.array([0.5, -0.5])


def pixels_per_unit(size_wh: tuple[int, int]) -> float:
    """Return the length of one even unit in an image of this size."""
    return (size_wh[0] * size_wh[1]) ** 0.5 / 2


def to_pixels(points: ArrayLike, size_wh: tuple[int, int]) -> np.ndarray:
    """Turn image points into pixel coordinates, where (0, 0) is the middle of the top left pixel."""
    return (np.asarray(points) + 1) * np.divide(size_wh, 2) - 0.5


def from_pixels(points_px: ArrayLike, size_wh: tuple[int, int]) -> np.ndarray:
    """The inverse of `to_pixels`."""
    return (np.asarray(points_px) + 0.5) / np.divide(size_wh, 2) - 1


def plane_to_angles(points: ArrayLike) -> np.ndarray:
    """Return the gaze at (..., 2) points of a plane one unit ahead, with x to the right and y down."""
    x, y = np.moveaxis(np.asarray(points, float), -1, 0)
    return to_angles(np.stack([x, -y, np.ones_like(x)], axis=-1))


def angles_to_plane(angles_deg: ArrayLike) -> np.ndarray:
    """The inverse of `plane_to_angles`. Gaze that does not meet the plane gives NaN."""
    vectors = to_vector(angles_deg)
    return vectors[..., :2] * (1, -1) / np.where(vectors[..., 2:] > 0, vectors[..., 2:], np.nan)
