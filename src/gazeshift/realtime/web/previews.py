"""The cameras' pictures for the page, with the pupil's place in them."""

import base64
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from gazeshift.outputs.recorder import encode_jpeg
from gazeshift.samples import EyeSample
from gazeshift.sources.framing import View
from gazeshift.tracking.preprocessing import prepare

_PREVIEW_SIDE_PX = 320
_JPEG_QUALITY = 80


def picture_url(image: np.ndarray, view: View) -> str:
    width, height = view.size_wh((image.shape[1], image.shape[0]))
    scale = min(_PREVIEW_SIDE_PX / max(width, height), 1)
    small = prepare(image, view, (max(round(width * scale), 1), max(round(height * scale), 1)))
    return "data:image/jpeg;base64," + base64.b64encode(encode_jpeg(small, _JPEG_QUALITY)).decode()


def pupil_ring(eye: EyeSample, tracked: View, shown: View, frame_wh: tuple[int, int]) -> dict[str, Any] | None:
    """Return the pupil in the `shown` view. Until the next calibration, it is found in the profile's own."""
    if eye.pupil_x_px is None or eye.pupil_diameter_px is None:
        return None
    in_frame = _to_frame(tracked, frame_wh) @ [eye.pupil_x_px, eye.pupil_y_px, 1]
    x_px, y_px, _ = np.linalg.solve(_to_frame(shown, frame_wh), in_frame).tolist()
    return {"x_px": x_px, "y_px": y_px, "diameter_px": eye.pupil_diameter_px}


@lru_cache(16)
def _to_frame(view: View, frame_wh: tuple[int, int]) -> np.ndarray:
    """Return the (3, 3) map from a view's pixels to the frame's, found by viewing pictures of the coordinates."""
    ramps = [view.apply(ramp) for ramp in np.indices(frame_wh[::-1], np.float32)[::-1]]
    height, width = ramps[0].shape
    step = min(width, height) // 4
    points = np.array([width // 2, height // 2]) + np.array([(0, 0), (step, 0), (0, step)])
    in_frame = [[ramp[y, x] for ramp in ramps] for x, y in points]
    return np.vstack([cv2.getAffineTransform(points.astype(np.float32), np.array(in_frame)), [0, 0, 1]])
