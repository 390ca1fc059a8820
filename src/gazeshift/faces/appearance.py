"""A face's coarse pattern, which tells it from the others in a picture. It is far too coarse to name anyone."""

import cv2
import numpy as np

from gazeshift.faces.region import Region, as_rgb

_SIDE_PX = 24
_WITHOUT_BACKGROUND = np.s_[4:-4, 5:-5]
SHAPE = (16, 14, 3)  # Of what that leaves.

Appearance = tuple[float, ...]


def pattern_of(image: np.ndarray, region: Region) -> np.ndarray:
    """Return a unit vector, from which the light's strength and slope are taken out."""
    thumbnail = as_rgb(region.crop(image, (_SIDE_PX, _SIDE_PX)))
    logarithm = np.log(thumbnail.astype(np.float32) + 8)
    pattern = (logarithm - cv2.GaussianBlur(logarithm, (0, 0), 2))[_WITHOUT_BACKGROUND].ravel()
    return pattern / max(float(np.linalg.norm(pattern)), 1e-6)


def likeness(image: np.ndarray, region: Region, appearance: Appearance | None) -> float:
    """Return the correlation of a face with an appearance, or 0 if there is none."""
    if appearance is None:
        return 0.0
    return float(pattern_of(image, region) @ appearance / np.linalg.norm(appearance))


def mirrored(appearance: Appearance) -> Appearance:
    return tuple(np.reshape(appearance, SHAPE)[:, ::-1].ravel().tolist())
