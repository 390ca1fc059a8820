"""The headset: one eye's camera and infrared LEDs."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gazeshift.geometry import rotation_to, to_pixels, to_vector, unit

Point = tuple[float, float, float]


@dataclass(frozen=True)
class Slip:
    """How the headset has moved on the face."""

    shift_mm: Point = (0.0, 0.0, 0.0)
    turn_deg: tuple[float, float] = (0.0, 0.0)  # Yaw and pitch, about the eye.


@dataclass(frozen=True)
class Rig:
    """Positions are millimetres from the eyeball's centre, before any slip."""

    size_wh: tuple[int, int]
    camera_mm: Point
    aim_mm: Point
    roll_deg: float
    view_width_mm: float  # How much the image covers at the eye.
    leds_mm: tuple[Point, ...]
    glint_radius_mm: float
    exposure: float
    vignette: float
    glint_gain: float = 1.0
    blur_mm: float = 0.0  # The lens's, at the eye.
    fog: float = 0.0  # Stray light, as a reflectance that lies over everything.

    @classmethod
    def random(cls, rng: np.random.Generator, size_wh: tuple[int, int], *, wide: bool = False) -> "Rig":
        """Draw a left eye's rig: a headset's camera below the eye or, if `wide`, a camera anywhere."""
        if wide:
            direction_deg = (rng.triangular(-65, -10, 35), rng.triangular(-58, -12, 20))
            distance_mm, roll_deg, view_width_mm = (
                29 * 2.7 ** rng.uniform(),
                rng.uniform(-180, 180),
                15 * 7.0 ** rng.beta(2.4, 3.2),
            )
        else:
            direction_deg = (rng.uniform(-20, -5), rng.uniform(-32, -20))
            distance_mm, roll_deg, view_width_mm = rng.uniform(40, 50), rng.uniform(-10, 10), rng.uniform(36, 44)
        camera = to_vector(direction_deg) * distance_mm
        off_centre_mm = view_width_mm * (0.11 if wide else 0.03)
        led_count = int(rng.choice([1, 1, 2, 2, 4, 6, 10] if wide else [2, 4, 6]))
        if led_count <= 2:
            leds = camera + rng.normal(0, 7, (led_count, 3)) * (1, 1, 0.2)
        else:
            around = rng.uniform(0, 7) + np.arange(led_count) * 2 * np.pi / led_count
            leds = np.stack([20 * np.cos(around), 17 * np.sin(around), np.full(led_count, rng.uniform(28, 40))], axis=1)
        return cls(
            size_wh=size_wh,
            camera_mm=tuple(camera),
            aim_mm=(rng.normal(0, off_centre_mm), rng.normal(0, off_centre_mm * 0.75), 10.0),
            roll_deg=roll_deg,
            view_width_mm=view_width_mm,
            leds_mm=tuple(map(tuple, leds)),
            glint_radius_mm=0.1 * (8 / led_count**0.5 if wide else 2) ** rng.uniform(),
            exposure=rng.uniform(0.45, 1.4) if wide else rng.uniform(0.6, 0.9),
            vignette=rng.uniform(0, 1.0 if wide else 0.3),
        )

    def shifted(self, shift_mm: np.ndarray) -> "Rig":
        return replace(
            self,
            camera_mm=tuple(self.camera_mm + shift_mm),
            aim_mm=tuple(self.aim_mm + shift_mm),
            leds_mm=tuple(tuple(led + shift_mm) for led in self.leds_mm),
        )

    def mirrored(self) -> "Rig":
        """The same rig on the other eye."""

        def mirror(point: Point) -> Point:
            return -point[0], point[1], point[2]

        return replace(
            self,
            camera_mm=mirror(self.camera_mm),
            aim_mm=mirror(self.aim_mm),
            roll_deg=-self.roll_deg,
            leds_mm=tuple(map(mirror, self.leds_mm)),
        )


class PinholeCamera:
    """A rig where it sits on the face now, as a pinhole camera."""

    def __init__(self, rig: Rig, slip: Slip) -> None:
        self.size_wh = rig.size_wh
        self.turn = rotation_to(slip.turn_deg)
        self.position_mm = self.turn @ rig.camera_mm + slip.shift_mm
        self.leds_mm = np.array(rig.leds_mm) @ self.turn.T + slip.shift_mm
        to_aim = np.subtract(rig.aim_mm, rig.camera_mm)
        forward = unit(to_aim)
        right = unit(np.cross((0, 1, 0), forward))
        down = np.cross(right, forward)
        cos, sin = np.cos(np.radians(rig.roll_deg)), np.sin(np.radians(rig.roll_deg))
        self.axes = np.stack([cos * right + sin * down, cos * down - sin * right, forward]) @ self.turn.T
        self.px_per_mm = rig.size_wh[0] / rig.view_width_mm
        self.focal_px = self.px_per_mm * float(np.linalg.norm(to_aim))
        self.centre_px = to_pixels((0, 0), rig.size_wh)

    @cached_property
    def rays(self) -> np.ndarray:
        """Unit direction of each pixel, shape (3, height, width)."""
        x, y = (np.arange(n, dtype=np.float32) - (n - 1) / 2 for n in self.size_wh)
        right, down, forward = self.axes.astype(np.float32)[..., None, None]
        rays = right * x + down * y[:, None] + forward * self.focal_px
        return rays / np.sqrt((rays * rays).sum(axis=0))

    def project(self, points_mm: np.ndarray) -> np.ndarray:
        """Turn (..., 3) points into (..., 2) pixels."""
        seen = (points_mm - self.position_mm) @ self.axes.T
        return seen[..., :2] / np.maximum(seen[..., 2:], 1) * self.focal_px + self.centre_px
