"""Rays through the refracting cornea to the iris and pupil, and the LEDs' glints."""

from dataclasses import dataclass

import cv2
import numpy as np

from gazeshift.geometry import unit
from gazeshift.simulator.anatomy import CORNEA_INDEX, Anatomy, look_up, soft_step
from gazeshift.simulator.rig import PinholeCamera


@dataclass(frozen=True)
class EyePose:
    centre_mm: np.ndarray
    turn: np.ndarray  # Its columns are the eye's axes, of which the last is the optical one.

    def along_axis(self, depth_mm: float) -> np.ndarray:
        return self.centre_mm + depth_mm * self.turn[:, 2]


@dataclass(frozen=True)
class EyeballView:
    """Images of the bare eyeball, as if there were no lids."""

    reflectance: np.ndarray
    pupil: np.ndarray  # The share of each pixel that the pupil covers.


def _hit_sphere(origin: np.ndarray, rays: np.ndarray, radius_mm: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the first points on a sphere about (0, 0, 0), and the cosine of incidence, which is 0 for a miss."""
    along = -(origin * rays).sum(axis=0)
    half_chord = np.sqrt(np.maximum(along * along - float((origin * origin).sum()) + radius_mm**2, 0))
    return origin + rays * (along - half_chord), half_chord / radius_mm


def trace_eyeball(
    anatomy: Anatomy, camera: PinholeCamera, window: tuple[slice, slice], pose: EyePose, pupil_mm: float
) -> EyeballView:
    """Trace the pixels in `window`."""
    rays = np.tensordot(pose.turn.T.astype(np.float32), camera.rays[:, window[0], window[1]], 1)
    origin = (pose.turn.T @ (camera.position_mm - pose.centre_mm)).astype(np.float32)[:, None, None]
    cornea_centre = np.array([0, 0, anatomy.cornea_depth_mm], np.float32)[:, None, None]

    on_cornea, cos_in = _hit_sphere(origin - cornea_centre, rays, anatomy.cornea_radius_mm)
    cos_out = np.sqrt(1 - (1 - cos_in * cos_in) / CORNEA_INDEX**2)
    refracted = rays / CORNEA_INDEX + on_cornea * ((cos_in / CORNEA_INDEX - cos_out) / anatomy.cornea_radius_mm)
    on_cornea += cornea_centre
    reach_mm = (anatomy.pupil_depth_mm - on_cornea[2]) / np.minimum(refracted[2], -0.05)
    x_mm, y_mm = on_cornea[:2] + refracted[:2] * reach_mm
    x_mm, y_mm = x_mm - anatomy.pupil_offset_mm[0], y_mm - anatomy.pupil_offset_mm[1]
    radius_mm, around = np.hypot(x_mm, y_mm), np.arctan2(y_mm, x_mm)

    outward = (radius_mm - pupil_mm / 2) / (anatomy.iris_radius_mm - pupil_mm / 2)
    rows, columns = anatomy.iris_map.shape
    place = (outward * (columns - 1), (around / (2 * np.pi) + 0.5) * (rows - 1))
    iris = cv2.remap(anatomy.iris_map, *place, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    past_limbus_mm = np.where(cos_in > 0, on_cornea[2] - anatomy.limbus_depth_mm, -9)
    cornea = soft_step(past_limbus_mm / anatomy.limbus_softness_mm)
    # An edge one pixel wide at any slant, so that the pupil moves by fractions of a pixel.
    mm_per_px = cv2.magnitude(*(cv2.Sobel(radius_mm, -1, *axis, scale=1 / 8) for axis in ((1, 0), (0, 1))))
    pupil = np.clip((pupil_mm / 2 - radius_mm) / (mm_per_px + 1e-3) + 0.5, 0, 1) * (past_limbus_mm > 0)

    on_sclera, facing = _hit_sphere(origin, rays, anatomy.eyeball_radius_mm)
    vessels = look_up(anatomy.skin_map, on_sclera[0] * 0.8, on_sclera[1] * 2 - 35)
    sclera = anatomy.sclera_reflectance * vessels * (0.55 + 0.45 * facing)
    reflectance = sclera + (iris - sclera) * cornea
    return EyeballView(reflectance + (anatomy.pupil_reflectance - reflectance) * pupil, pupil)


def glint_pixels(anatomy: Anatomy, camera: PinholeCamera, pose: EyePose) -> tuple[np.ndarray, np.ndarray]:
    """Return where each LED is mirrored in the eye, and whether that is on the cornea or on the rougher sclera."""

    def mirror_points(centre_mm: np.ndarray, radius_mm: float) -> np.ndarray:
        points = centre_mm
        for _ in range(3):  # The normal bisects the directions to the LED and the camera.
            points = centre_mm + radius_mm * unit(unit(camera.leds_mm - points) + unit(camera.position_mm - points))
        return points

    on_cornea = mirror_points(pose.along_axis(anatomy.cornea_depth_mm), anatomy.cornea_radius_mm)
    sharp = (on_cornea - pose.centre_mm) @ pose.turn[:, 2] > anatomy.limbus_depth_mm
    on_sclera = mirror_points(pose.centre_mm, anatomy.eyeball_radius_mm)
    return camera.project(np.where(sharp[:, None], on_cornea, on_sclera)), sharp
