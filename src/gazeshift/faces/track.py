"""One face from frame to frame, for as long as it shows. A network runs only when its answer may have changed."""

from math import inf, sqrt

import cv2
import numpy as np

from gazeshift.faces.blinks import BlinkDetector
from gazeshift.faces.face import DEFAULT_FOV_DEG, Face
from gazeshift.faces.gaze_network import gaze_crops
from gazeshift.faces.mesh import Landmarks
from gazeshift.faces.networks import FaceNetworks
from gazeshift.faces.region import Region

_THUMBNAIL_WH = (12, 24)  # Of both eyes, one above the other. It is coarse, so that noise averages out.
# Changes of the eyes' picture, as shares of its contrast, that call for a network to run again.
_GAZE_CHANGE = 0.065  # About 0.7° of gaze.
_MESH_CHANGE = 0.09
_JUMP_RAD = np.radians(2)


class FaceTrack:
    """Starts from a region that holds a face, level and with the margin of `Landmarks.region`."""

    def __init__(self, networks: FaceNetworks, region: Region, fov_deg: float = DEFAULT_FOV_DEG) -> None:
        self._networks, self._region, self._fov_deg = networks, region, fov_deg
        self._landmarks: Landmarks | None = None
        self._seen_by_mesh: np.ndarray | None = None  # The thumbnail of the eyes when each network last ran.
        self._seen_by_gaze: np.ndarray | None = None
        self._gazes = np.zeros((2, 3))  # The latest answers for the face as it is, and mirrored.
        self._gaze, self._side = np.zeros(3), 1
        self._blinks = BlinkDetector()

    def update(self, image: np.ndarray, time_s: float) -> Face | None:
        """Return the face in the next frame, or None if it is lost."""
        crops = self._crops(image)
        if crops is None or self._landmarks is None:
            return None
        landmarks, thumbnail = self._landmarks, _thumbnail(crops)
        if _change(self._seen_by_gaze, thumbnail) > _GAZE_CHANGE:
            self._seen_by_gaze = thumbnail
            self._renew_gaze(crops, landmarks)
        openness, is_blink = self._blinks.update(time_s, landmarks.lid_gaps, self._gaze)
        return Face(landmarks, self._gaze, openness, is_blink, image.shape[1::-1], self._fov_deg)

    def _crops(self, image: np.ndarray) -> np.ndarray | None:
        """Cut the eyes, after fitting the landmarks again unless the eyes look as they did."""
        if self._landmarks is not None:
            crops = gaze_crops(image, self._landmarks)
            if _change(self._seen_by_mesh, _thumbnail(crops)) <= _MESH_CHANGE:
                return crops
        self._landmarks = self._networks.mesh.fit(image, self._region)
        if self._landmarks is None or not _eyes_are_inside(self._landmarks, image):
            self._landmarks = None
            return None
        crops = gaze_crops(image, self._landmarks)
        self._seen_by_mesh, self._region = _thumbnail(crops), self._landmarks.region
        return crops

    def _renew_gaze(self, crops: np.ndarray, landmarks: Landmarks) -> None:
        """Average the answers for the face and its mirror image. Unless gaze jumps, only the older is renewed."""
        step = self._renew_older(crops, landmarks)
        if np.linalg.norm(step) >= _JUMP_RAD:
            if self._blinks.is_amid_blink:  # This gaze only tells when the blink ends, so a guess will do.
                self._gazes[1 - self._side] += step
            else:
                self._renew_older(crops, landmarks)
        total = self._gazes.sum(axis=0)
        self._gaze = total / np.linalg.norm(total)

    def _renew_older(self, crops: np.ndarray, landmarks: Landmarks) -> np.ndarray:
        """Return by how much that answer has changed."""
        self._side = 1 - self._side
        before = self._gazes[self._side].copy()
        self._gazes[self._side] = self._networks.gaze.gaze(crops, landmarks, mirrored=self._side == 1)
        return self._gazes[self._side] - before


def _eyes_are_inside(landmarks: Landmarks, image: np.ndarray) -> bool:
    """The mesh also places eyes that lie beyond the picture's edge."""
    eyes_px, margin_px = landmarks.eyes_px[:, :2], landmarks.eye_width_px / 2
    return bool(((eyes_px >= margin_px) & (eyes_px <= np.array(image.shape[1::-1]) - margin_px)).all())


def _thumbnail(crops: np.ndarray) -> np.ndarray:
    return cv2.resize(crops.reshape(-1, *crops.shape[2:]), _THUMBNAIL_WH, interpolation=cv2.INTER_AREA)


def _change(before: np.ndarray | None, after: np.ndarray) -> float:
    if before is None:
        return inf
    contrast = cv2.meanStdDev(after)[1].sum() / 3
    return cv2.norm(before, after) / (sqrt(after.size) * contrast + 1)
