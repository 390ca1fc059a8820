"""The iris's width, from its edge to the left and right of the pupil.

One frame's edge is soft and often under a lid. But a fitted model says where any circle around the pupil lies in every
frame, so the edge can be averaged over all of them. That is several times more exact than the network's estimate.
"""

import cv2
import numpy as np

from gazeshift.calibration.eye_model.sightings import Sightings
from gazeshift.geometry import to_pixels, unit
from gazeshift.tracking.eye_model import EyeModel

_RADII = np.linspace(0.6, 1.45, 69)  # Times the network's estimate.
_FAN_RAD = np.radians(np.linspace(-24, 24, 7))  # Around the horizontal, which the lids leave free.
_SPAN = 4  # Of `_RADII`, over which the picture brightens.
_MOST_LOPSIDED = 0.28  # The pupil is not in the middle of the iris.
_CLEAR_EDGE = 0.25  # Of 1, for an edge that stands out on every ray.


def iris_diameters(seen: Sightings, pupils: np.ndarray, model: EyeModel) -> np.ndarray | None:
    """Return each frame's iris diameter in even units, as if seen head on, or None if the edge does not show.

    `pupils` are those of `seen` with their slip undone.
    """
    gaze = unit(model.directions(pupils))
    places = model.places(gaze)
    magnifications = model.magnifications(places)
    guess = np.median(seen.iris_diameters / magnifications) / 2

    right = unit(np.cross((0, 1, 0), gaze))[:, None]
    fan = np.cos(_FAN_RAD)[:, None] * right + np.sin(_FAN_RAD)[:, None] * np.cross(gaze[:, None], right)
    rays = np.concatenate([fan, -fan], axis=1) @ model.to_camera
    points = model.projected(places[:, None, None] + rays[:, :, None] * guess * _RADII[:, None])
    points += (seen.pupils - pupils)[:, None, None]
    points_px = to_pixels(points, seen.images.shape[:0:-1]).astype(np.float32)
    levels = [
        cv2.remap(np.log(image + np.float32(10)), own_px, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        for image, own_px in zip(seen.images, points_px, strict=True)
    ]
    rises = np.array(levels)[..., _SPAN:] - np.array(levels)[..., :-_SPAN]
    rises = np.tanh(rises / (4 * np.median(np.abs(rises)) + 1e-3))  # A glint counts no more than an edge.
    one_side, other_side = rises.reshape(len(seen), 2, len(_FAN_RAD), -1).mean(axis=(0, 2))

    radii = (_RADII[_SPAN:] + _RADII[:-_SPAN]) / 2
    scores = np.where(np.abs(radii[:, None] - radii) < _MOST_LOPSIDED, one_side[:, None] + other_side, -np.inf)
    one, other = np.unravel_index(scores.argmax(), scores.shape)
    is_inside = min(one, other) > 0 and max(one, other) < len(radii) - 1
    if not is_inside or min(one_side[one], other_side[other]) < _CLEAR_EDGE:
        return None
    return guess * (radii[one] + radii[other]) * magnifications
