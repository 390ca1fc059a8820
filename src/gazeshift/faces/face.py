"""One face in one picture."""

from dataclasses import dataclass
from functools import cached_property
from math import degrees, hypot, radians, tan

import numpy as np

from gazeshift.faces.mesh import Landmarks
from gazeshift.geometry import EYES_APART_M, to_angles

DEFAULT_FOV_DEG = 66.0  # Across the diagonal, as is usual for webcams.
_SHARP_EYE_PX = 20  # Wider eyes gain little.


@dataclass(frozen=True)
class Face:
    landmarks: Landmarks
    relative_gaze: np.ndarray  # In the frame of `line_of_sight`: a look into the lens is (0, 0, -1) from anywhere.
    openness: np.ndarray  # (2,) from 0 to 1: each eye's lid gap, against this person's usual one.
    is_blink: bool  # The eyes blink or are shut, so the gaze means nothing.
    size_wh: tuple[int, int]  # Of the picture.
    fov_deg: float = DEFAULT_FOV_DEG

    @property
    def confidence(self) -> float:
        """From 0 to 1: how well the eyes show, by their size, the head's turn and the lids. It is no probability."""
        if self.is_blink:
            return 0.0
        sharpness = min(self.landmarks.eye_width_px / _SHARP_EYE_PX, 1)
        facing = max(self.landmarks.head_axes[2, 2], 0) ** 2
        return float(sharpness * facing * self.openness.mean())

    @cached_property
    def eye_position_mm(self) -> np.ndarray:
        """(3,) the point between the eyes, in the camera frame."""
        left, right = self.landmarks.eyes_px
        focal_px = hypot(*self.size_wh) / 2 / tan(radians(self.fov_deg) / 2)
        from_middle_px = (left + right)[:2] / 2 - (np.array(self.size_wh) - 1) / 2
        return np.array([*from_middle_px, focal_px]) * (1000 * EYES_APART_M) / np.linalg.norm(right - left)

    @cached_property
    def line_of_sight(self) -> np.ndarray:
        """(3, 3) the camera's axes once it is panned and tilted to look at the eyes, as columns."""
        x, y, z = self.eye_position_mm / np.linalg.norm(self.eye_position_mm)
        level = hypot(x, z)
        return np.array([[z / level, -x * y / level, x], [0, level, y], [-x / level, -y * z / level, z]])

    @property
    def gaze(self) -> np.ndarray:
        """(3,) the uncalibrated gaze, a unit vector in the camera frame that starts at `eye_position_mm`."""
        return self.line_of_sight @ self.relative_gaze

    @property
    def head_rotation(self) -> np.ndarray:
        """(3, 3) from the head to the camera frame. It is the identity for an upright face parallel to the picture."""
        return self.line_of_sight @ self.landmarks.head_axes

    @property
    def head_pose_deg(self) -> np.ndarray:
        """(3,) yaw to the picture's left, which is the person's right; pitch up; roll clockwise in the picture."""
        # The face looks along -z, and `to_angles` takes its own right, up and forward, which are -x, -y and -z.
        return np.array([*to_angles(self.head_rotation[:, 2]), degrees(self.landmarks.roll_rad)])
