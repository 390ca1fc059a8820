"""The skin as a camera sees it, and the lids and lashes on it."""

import cv2
import numpy as np

from gazeshift.simulator.anatomy import Anatomy, Lids, look_up, soft_step
from gazeshift.simulator.rig import PinholeCamera, Rig

_MARCH_STEPS = 24
_FARTHEST_MM = 45.0  # Past the eyeball's centre; beyond it is dark background.
_SUBPIXEL_BITS = 4


class FaceView:
    """Where each pixel meets the skin, and the light there. It holds until the headset slips."""

    def __init__(self, anatomy: Anatomy, rig: Rig, camera: PinholeCamera) -> None:
        self._anatomy, self._camera = anatomy, camera
        origin = camera.position_mm.astype(np.float32)[:, None, None]
        depth_mm, on_face = self._march(origin)
        self.x_mm, self.y_mm, z_mm = origin + camera.rays * depth_mm

        slope_x, slope_y = (
            look_up(anatomy.height_map_mm, self.x_mm + dx, self.y_mm + dy)
            - look_up(anatomy.height_map_mm, self.x_mm - dx, self.y_mm - dy)
            for dx, dy in ((0.5, 0), (0, 0.5))
        )
        lamp_mm = camera.leds_mm.mean(axis=0)
        x, y, z = (float(lamp) - skin for lamp, skin in zip(lamp_mm, (self.x_mm, self.y_mm, z_mm), strict=True))
        distance_mm = np.sqrt(x * x + y * y + z * z)
        facing = (z - x * slope_x - y * slope_y) / (distance_mm * np.sqrt(1 + slope_x**2 + slope_y**2))
        falloff = (float(np.linalg.norm(lamp_mm - (0, 0, 11))) / distance_mm) ** 1.5
        across, down = (np.linspace(-1, 1, n, dtype=np.float32) ** 2 for n in rig.size_wh)
        self.light = rig.exposure * falloff * np.exp(-rig.vignette * 0.7 * (across + down[:, None]))
        # Infrared scatters under the skin, so a surface that faces away is still lit.
        self.skin_shading = on_face * (0.4 + 0.7 * np.maximum(facing, 0))

    def _march(self, origin: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the distance to the skin along each ray, found at half resolution, and 1 where there is skin."""
        width, height = self._camera.size_wh
        rays = np.stack([cv2.resize(axis, (width // 2, height // 2)) for axis in self._camera.rays])

        def clearance_mm(depth_mm: np.ndarray) -> np.ndarray:
            x, y, z = origin + rays * depth_mm
            return z - look_up(self._anatomy.height_map_mm, x, y)

        limit_mm = float(np.linalg.norm(origin)) + _FARTHEST_MM
        depth_mm = np.full(rays.shape[1:], 8, np.float32)
        for _ in range(_MARCH_STEPS):
            depth_mm = np.clip(depth_mm + 0.6 * clearance_mm(depth_mm), 8, limit_mm)
        on_face = np.clip((limit_mm - depth_mm) / 15, 0, 1)
        return cv2.resize(depth_mm, (width, height)), cv2.resize(on_face, (width, height))

    def lids(self, lids: Lids) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the skin's reflectance, the opening between the lids from 0 to 1, and the lids' shadow on the eye."""
        anatomy = self._anatomy
        upper_mm, lower_mm = anatomy.lid_heights_mm(self.x_mm, lids)
        resting_mm, _ = anatomy.lid_heights_mm(self.x_mm, Lids())
        above_mm, below_mm = self.y_mm - upper_mm, lower_mm - self.y_mm
        inside_mm = -np.maximum(above_mm, below_mm)
        opening = np.clip(inside_mm * (0.7 * self._camera.px_per_mm), 0, 1)

        near_eye = soft_step((anatomy.half_width_mm + 0.5 - np.abs(self.x_mm)) / 1.5)
        dragged_mm = (upper_mm - resting_mm) * np.exp(-np.abs(above_mm) / 5) * (below_mm < 0)
        crease_mm = self.y_mm - 0.7 * resting_mm - 0.3 * upper_mm - anatomy.crease_mm
        lower_line_darkness = anatomy.lower_line_share * anatomy.lid_line_darkness
        lines = (
            anatomy.lid_line_darkness * np.exp(-((above_mm / anatomy.lid_line_mm - 0.52) ** 2))
            + lower_line_darkness * np.exp(-2 * ((below_mm - 0.9) / anatomy.lid_line_mm) ** 2)
            + anatomy.crease_darkness * np.exp(-(crease_mm**2) / 0.4)
            + anatomy.crease_darkness * 0.3 * np.exp(-((below_mm - anatomy.crease_mm - 1) ** 2))
        )
        skin = look_up(anatomy.skin_map, self.x_mm, self.y_mm - dragged_mm) * np.maximum(1 - lines * near_eye, 0.05)
        shadow = 1 - anatomy.lid_shadow * np.exp(-np.abs(above_mm) / anatomy.lid_shadow_mm)
        return skin * self.skin_shading, opening, shadow

    def lashes(self, lids: Lids) -> np.ndarray:
        """Return the share of light that passes the lashes."""
        anatomy = self._anatomy
        rng = np.random.default_rng(anatomy.texture_seed)
        count = anatomy.lash_count
        across, length, splay, lift = rng.uniform((-0.92, 0.5, -0.25, -0.2), (0.92, 1, 0.25, 0.2), (count, 4)).T
        is_upper = np.arange(count) % 4 > 0
        x_mm = across * anatomy.half_width_mm
        upper_mm, lower_mm = anatomy.lid_heights_mm(x_mm, lids)
        y_mm = np.where(is_upper, upper_mm + 0.4, lower_mm - 0.8)
        roots = np.stack([x_mm, y_mm, look_up(anatomy.height_map_mm, x_mm[None], y_mm[None])[0]], axis=1)
        rise = lift + np.where(is_upper, rng.uniform(-0.5, 0.4) - 1.1 * lids.closure + 0.012 * lids.pitch_deg, -0.7)
        heading = np.stack([0.5 * across + splay, rise, np.ones(count)], axis=1)
        curl = np.outer(np.where(is_upper, 0.6, -0.3), (0, 1, -0.3))
        length_mm = anatomy.lash_length_mm * length * np.where(is_upper, 1, 0.5) * (1 - 0.5 * across**2)
        along = np.linspace(0, 1, 4)[:, None]
        strands = roots[:, None] + length_mm[:, None, None] * along * (heading[:, None] + along * curl[:, None])

        canvas = np.zeros(self.x_mm.shape, np.uint8)
        strands_px = (self._camera.project(strands) * 2**_SUBPIXEL_BITS).astype(np.int32)
        width_px = anatomy.lash_width_mm * self._camera.px_per_mm
        cv2.polylines(canvas, list(strands_px), False, 255, max(round(width_px), 1), cv2.LINE_AA, _SUBPIXEL_BITS)
        return 1 - canvas * np.float32(anatomy.lash_darkness * min(width_px, 1) / 255)
