"""What follows from the eyes' gaze: each optical axis, vergence and depth.

Tracking calls these with floats and `math`, which is fastest. An export calls them with a graph's values and NumPy.
"""

import math
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple

from gazeshift.geometry import EYES_APART_M
from gazeshift.tracking.profile import HALF_CONFIDENCE_DEG, Profile

TARGET_DISTANCE_KEY = "gazeshift.target_distance_cm"
_ERRORS_TO_COUNT = 2.0  # Vergence gives a depth from this many times its expected error.
_PER_DEG = math.pi / 180

Number = Any  # A float, or a column of a graph.


def gaze_vector(yaw_deg: Number, pitch_deg: Number, maths: ModuleType = math) -> tuple[Number, Number, Number]:
    """Return its right, up and forward."""
    yaw, pitch = yaw_deg * _PER_DEG, pitch_deg * _PER_DEG
    level = maths.cos(pitch)
    return level * maths.sin(yaw), maths.sin(pitch), level * maths.cos(yaw)


def optical_axis(gaze: Sequence[Number], to_camera: Sequence[Sequence[float]]) -> tuple[Number, Number, Number]:
    """Turn a `gaze_vector` into x, y and z of a unit vector in the camera's frame. `to_camera` is `EyeModel`'s."""
    (right, up, forward), ((rx, ry, rz), (ux, uy, uz), (fx, fy, fz)) = gaze, to_camera
    return right * rx + up * ux + forward * fx, right * ry + up * uy + forward * fy, right * rz + up * uz + forward * fz


class Convergence(NamedTuple):
    vergence_deg: Number
    depth_m: Number
    has_depth: Number


class Vergence:
    """Calibration gives both eyes the targets' angles, which takes out the vergence that the targets needed."""

    def __init__(self, profile: Profile) -> None:
        screen_cm = profile.screen.distance_cm if profile.screen else None
        distance_cm = float(profile.metadata.get(TARGET_DISTANCE_KEY, screen_cm or math.inf))
        self._knows_distance = not math.isnan(distance_cm)
        self._at_targets_deg = math.degrees(100 * EYES_APART_M / distance_cm) if self._knows_distance else 0.0

    def of(self, left: Any, right: Any, maths: ModuleType = math) -> Convergence:
        """Each eye has `yaw_deg`, `pitch_deg` and a `confidence` above 0."""
        facing = maths.cos((left.yaw_deg + right.yaw_deg) * (_PER_DEG / 2))
        level = maths.cos((left.pitch_deg + right.pitch_deg) * (_PER_DEG / 2))
        vergence_deg = (left.yaw_deg - right.yaw_deg + self._at_targets_deg * facing * facing) * level
        error_deg = HALF_CONFIDENCE_DEG * maths.sqrt(1 / left.confidence + 1 / right.confidence - 2)
        least_deg = error_deg * (_ERRORS_TO_COUNT if self._knows_distance else math.inf)
        depth_m = facing * (EYES_APART_M / _PER_DEG) / (abs(vergence_deg) + 1e-9)
        return Convergence(vergence_deg, depth_m, vergence_deg > least_deg)
