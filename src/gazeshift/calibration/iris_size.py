"""The size of a small iris, which the network overestimates by up to twice. Millimetres and degrees both rest on it."""

import cv2
import numpy as np

from gazeshift.geometry import to_pixels
from gazeshift.tracking.model import STATE, Model

_FAIR_DIAMETER = 0.58  # In the units of `geometry`. From here up, the network's estimate has no such bias.
_JUDGED_FRAMES, _ROUNDS = 16, 4
_IRIS = STATE.index("iris_diameter")


def with_iris_corrected(
    reader: Model, images: np.ndarray, pupils: np.ndarray, states: np.ndarray, aspect: float
) -> np.ndarray:
    """Return the `states` of these (N, H, W) open eyes, with the iris that the reader sees once they are enlarged."""
    if not (len(images) and reader.settings.finds_pupil):
        return states
    judged = slice(None, None, len(images) // _JUDGED_FRAMES + 1)
    first = diameter = np.median(states[judged, _IRIS])
    for _ in range(_ROUNDS):
        if (zoom := _FAIR_DIAMETER / diameter) <= 1:
            break
        enlarged = [_enlarged(image, pupil, zoom) for image, pupil in zip(images[judged], pupils[judged], strict=True)]
        diameter = np.median(reader.encode(np.array(enlarged), aspect)[1][:, _IRIS]) / zoom
    corrected = states.copy()
    corrected[:, _IRIS] *= diameter / first
    return corrected


def _enlarged(image: np.ndarray, pupil: np.ndarray, zoom: float) -> np.ndarray:
    """The pupil moves towards the middle, only as far as keeps the view inside the picture."""
    size_wh = image.shape[::-1]
    middle = pupil.clip(1 / zoom - 1, 1 - 1 / zoom)
    shift_px = to_pixels(np.zeros(2), size_wh) - zoom * to_pixels(middle, size_wh)
    matrix = np.c_[zoom * np.eye(2), shift_px]
    return cv2.warpAffine(image, matrix, size_wh, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
