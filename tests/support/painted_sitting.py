"""A real face from the sample clips, whose painted eyes look at known points of a screen."""

from functools import cache

import numpy as np
from real_faces import looking, moved, two_people

from gazeshift import Screen, Webcam
from gazeshift.faces.follower import FaceFollower

SCREEN = Screen((1920, 1080), (53, 30))
NINE_PX = [(x, y) for y in (100, 540, 980) for x in (100, 960, 1820)]
OTHERS_PX = [(500, 300), (1400, 320), (560, 800), (1350, 760)]
WIDE_WEBCAM = Webcam(fov_deg=97)  # That of `among_others`, which keeps the focal length.
_EYE_WIDTHS_PER_RADIAN = 0.4
_MARGIN_PX = 330


@cache
def _face(sample_data):
    image = two_people(sample_data)[20, :, 480:].copy()
    return image, FaceFollower().update(image, 0)


def picture(sample_data, point_px, *, head_right_px=0, camera_cm=(26.5, -1)):
    """Return a BGR picture. The head is moved to the picture's right, and the eyes make up for it."""
    image, face = _face(sample_data)
    x_cm, y_cm, z_cm = face.eye_position_mm / 10
    x_cm += head_right_px * 6.3 / np.linalg.norm(np.diff(face.landmarks.eyes_px, axis=0))
    right_cm, down_cm = np.array(point_px) / SCREEN.size_px * SCREEN.size_cm - camera_cm
    # From a look into the lens, as the picture shows it.
    right_rad = np.arctan((-right_cm - x_cm) / z_cm) + np.arctan(x_cm / z_cm)
    down_rad = np.arctan((down_cm - y_cm) / z_cm) + np.arctan(y_cm / z_cm)
    painted = looking(image, face.landmarks, *_EYE_WIDTHS_PER_RADIAN * np.array([right_rad, 0.5 * down_rad]))
    return np.ascontiguousarray(moved(painted, right_px=head_right_px)[..., ::-1])


def pictures(sample_data, points_px, **options):
    return np.array([picture(sample_data, point_px, **options) for point_px in points_px])


def among_others(sample_data, image, *, has_stranger=False):
    """Widen a picture on both sides. A stranger sits on its left, nearer to the camera."""
    wide = np.pad(image, ((0, 0), (_MARGIN_PX, _MARGIN_PX), (0, 0)), constant_values=90)
    if has_stranger:
        woman = moved(two_people(sample_data)[20, :, :480], right_px=50, scale=1.4)
        wide[:, :_MARGIN_PX] = woman[:, :_MARGIN_PX, ::-1]
    return wide


def table(points_px, first_frame=0):
    x_px, y_px = np.transpose(points_px)
    return {"frame": first_frame + np.arange(len(x_px)), "x_px": x_px, "y_px": y_px}
