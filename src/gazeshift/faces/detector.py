"""Finding faces with YuNet (Wu, Peng and Yu, 2023)."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from gazeshift.errors import ModelError
from gazeshift.faces.mesh import FACE_MARGIN
from gazeshift.faces.region import Region, as_rgb, roll_between

_MIN_SCORE = 0.7
_WEBCAM_SIDE_PX = 320  # Enough for any face whose eyes can be read, at a quarter of the cost of 640.
_MIN_SIDE_PX = 32  # The network's coarsest stride.


@dataclass(frozen=True)
class Detection:
    box_xyxy: np.ndarray  # From the brow to the chin.
    points_px: np.ndarray  # (5, 2): the eyes, the tip of the nose, and the corners of the mouth.

    @property
    def region(self) -> Region:
        """Where the mesh starts."""
        corner, far_corner = self.box_xyxy.reshape(2, 2)
        width_px = FACE_MARGIN * float((far_corner - corner).max())
        return Region((corner + far_corner) / 2, width_px, roll_between(*self.points_px[:2]))


class FaceDetector:
    """It keeps state between calls, so each thread needs its own."""

    def __init__(self, path: Path) -> None:
        level = cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)  # It warns of its own defaults.
        try:
            graph, no_config = np.fromfile(path, np.uint8), np.empty(0, np.uint8)
            self._network = cv2.FaceDetectorYN.create("onnx", graph, no_config, (64, 64), _MIN_SCORE)
            self._network.detect(np.zeros((64, 64, 3), np.uint8))
        except cv2.error as error:
            raise ModelError(f"{path} is damaged, or is not YuNet. Delete it and download it again.") from error
        finally:
            cv2.utils.logging.setLogLevel(level)

    def detect(self, image: np.ndarray, side_px: int = _WEBCAM_SIDE_PX) -> list[Detection]:
        """Return the faces, the largest first. The network sees the picture with a longer side of `side_px`."""
        small, to_picture = _resized(image, side_px)
        self._network.setInputSize(small.shape[1::-1])
        rows = self._network.detect(cv2.cvtColor(as_rgb(small), cv2.COLOR_RGB2BGR))[1]
        if rows is None:
            return []
        rows = rows[np.argsort(-rows[:, 3])]
        pairs = rows[:, :14].reshape(-1, 7, 2) * to_picture  # The corner, the size and the five points.
        return [Detection(np.concatenate([face[0], face[0] + face[1]]), face[2:]) for face in pairs]


def _resized(image: np.ndarray, side_px: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the picture with this longer side, and the factors that take x and y back."""
    size_wh = np.array(image.shape[1::-1])
    new_wh = np.maximum(np.round(size_wh * side_px / size_wh.max()), _MIN_SIDE_PX).astype(int)
    method = cv2.INTER_AREA if side_px < size_wh.max() else cv2.INTER_LINEAR
    return cv2.resize(image, new_wh.tolist(), interpolation=method), size_wh / new_wh
