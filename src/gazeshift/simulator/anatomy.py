"""One person's eye and the face around it.

Lengths are millimetres from the eyeball's centre: x to the wearer's right, y up, z forward.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

FACE_SPAN_MM = 128.0  # The side of the square that the face maps cover.
FACE_MAP_PX = 384
CORNEA_INDEX = 1.336
_LOWER_LID_SHARE = (0.1, 0.5)  # Of the way to shut: in a blink, and in a squint.


def smooth_noise(rng: np.random.Generator, shape: tuple[int, int], cells: tuple[int, int]) -> np.ndarray:
    """Return noise of unit deviation with `cells` independent rows and columns, enlarged to `shape`."""
    return cv2.resize(rng.standard_normal(cells, np.float32), shape[::-1], interpolation=cv2.INTER_CUBIC)


def soft_step(distance: np.ndarray) -> np.ndarray:
    """Rise smoothly from 0 to 1 as `distance` goes from about -1 to 1."""
    return 0.5 + 0.5 * np.tanh(distance)


def look_up(face_map: np.ndarray, x_mm: np.ndarray, y_mm: np.ndarray) -> np.ndarray:
    """Sample a square map that covers the face."""
    scale, middle = np.float32(len(face_map) / FACE_SPAN_MM), np.float32((len(face_map) - 1) / 2)
    x, y = np.asarray(x_mm * scale + middle, np.float32), np.asarray(y_mm * scale + middle, np.float32)
    return cv2.remap(face_map, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


@dataclass(frozen=True)
class Lids:
    pitch_deg: float = 0.0  # Of gaze.
    closure: float = 0.0  # 1 is shut, and below 0 the eye is wide.
    squint: float = 0.0  # At 1, the lower lid closes as much as the upper.


@dataclass(frozen=True)
class Anatomy:
    """Shape and infrared reflectance. Skin has a reflectance near 1."""

    nose_side: int  # +1 for a left eye, whose nose lies towards +x.
    eyeball_radius_mm: float
    cornea_radius_mm: float
    iris_radius_mm: float
    kappa_deg: tuple[float, float]  # The optical axis lies this far outward of and below the line of sight.
    half_width_mm: float
    upper_lid_mm: float
    lower_lid_mm: float
    slant: float
    crease_mm: float
    crease_darkness: float
    lid_line_darkness: float
    lash_count: int
    lash_length_mm: float
    lash_darkness: float
    sclera_reflectance: float
    iris_reflectance: float
    pupil_reflectance: float
    limbus_softness_mm: float
    pupil_offset_mm: tuple[float, float]  # From the iris's centre.
    lid_shadow: float
    lid_shadow_mm: float
    texture_seed: int
    lash_width_mm: float = 0.13
    lid_line_mm: float = 0.77
    lower_line_share: float = 0.4  # Of the upper line's darkness.
    socket_darkness: float = 0.0
    cheek_mm: float = 0.0  # How much further a full cheek stands out, which hides the eye from a camera below.
    has_spectacles: bool = False

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Anatomy":
        """Draw a left eye."""
        iris_reflectance = 0.15 * 5 ** rng.uniform()
        return cls(
            nose_side=1,
            eyeball_radius_mm=rng.uniform(11.5, 12.5),
            cornea_radius_mm=rng.uniform(7.4, 8.2),
            iris_radius_mm=rng.uniform(5.6, 6.1),
            kappa_deg=(rng.normal(5, 1.5), rng.normal(1.5, 1)),
            half_width_mm=rng.uniform(11.5, 14.5),
            upper_lid_mm=rng.uniform(3.6, 6.4),
            lower_lid_mm=rng.uniform(4.4, 6.8),
            slant=rng.uniform(-0.04, 0.14),
            crease_mm=rng.uniform(1.5, 5),
            crease_darkness=rng.uniform(0, 0.5),
            lid_line_darkness=rng.uniform(0.05, 0.9) ** 1.5,
            lash_count=int(30 * 8 ** rng.uniform()),
            lash_length_mm=rng.uniform(3, 9),
            lash_darkness=rng.uniform(0.2, 0.95),
            sclera_reflectance=max(rng.uniform(0.35, 1.2), iris_reflectance * 1.2),
            iris_reflectance=iris_reflectance,
            pupil_reflectance=iris_reflectance * (0.03 + 0.5 * rng.uniform() ** 2),
            limbus_softness_mm=rng.uniform(0.15, 0.7),
            pupil_offset_mm=(rng.normal(0, 0.25), rng.normal(0, 0.25)),
            lid_shadow=rng.uniform(0.1, 0.75),
            lid_shadow_mm=rng.uniform(0.5, 2.5),
            texture_seed=int(rng.integers(2**31)),
        )

    def other_eye(self) -> "Anatomy":
        return replace(self, nose_side=-self.nose_side, texture_seed=self.texture_seed + 1)

    @property
    def limbus_depth_mm(self) -> float:
        return float(np.sqrt(self.eyeball_radius_mm**2 - self.iris_radius_mm**2))

    @property
    def cornea_depth_mm(self) -> float:
        """How far forward the cornea's centre of curvature lies."""
        return self.limbus_depth_mm - float(np.sqrt(self.cornea_radius_mm**2 - self.iris_radius_mm**2))

    @property
    def pupil_depth_mm(self) -> float:
        return self.limbus_depth_mm - 0.5

    @cached_property
    def _pivots_mm(self) -> np.ndarray:
        """How far behind its centre the eye turns, in yaw and in pitch (after Ohlendorf and others, 2022)."""
        return np.random.default_rng([self.texture_seed // 2, 1]).normal((2.3, 0), 0.6)

    def centre_mm(self, yaw_deg: float, pitch_deg: float) -> np.ndarray:
        """Return where the eyeball's centre is at this gaze."""
        angles = np.radians([yaw_deg, pitch_deg])
        return np.r_[self._pivots_mm * np.sin(angles), self._pivots_mm @ (np.cos(angles) - 1)]

    def lid_heights_mm(self, x_mm: np.ndarray, lids: Lids) -> tuple[np.ndarray, np.ndarray]:
        """Return the y of the upper and lower lid margins, which follow the eye up and down."""
        across = x_mm * (self.nose_side / self.half_width_mm)
        arch = np.maximum(1 - across * across, 0)
        base = across * (-self.slant * self.half_width_mm) - 0.6
        lower_mm = -self.lower_lid_mm + 0.6 + 0.05 * lids.pitch_deg
        upper_mm = max(self.upper_lid_mm + 0.6 + 0.14 * lids.pitch_deg, lower_mm)
        lower = base + lower_mm * arch * (1 - 0.15 * across)
        upper = base + upper_mm * arch * (1 + 0.2 * across)
        closed_mm, lower_share = (upper - lower) * lids.closure, float(np.interp(lids.squint, (0, 1), _LOWER_LID_SHARE))
        return upper - (1 - lower_share) * closed_mm, lower + lower_share * closed_mm

    @cached_property
    def height_map_mm(self) -> np.ndarray:
        """The z of the skin: lids draped over the eyeball, between brow, nose, cheek and temple."""
        rng = np.random.default_rng(self.texture_seed)
        y = np.linspace(-FACE_SPAN_MM / 2, FACE_SPAN_MM / 2, FACE_MAP_PX // 2, dtype=np.float32)[:, None]
        nasal = y.T * self.nose_side
        face = (
            rng.uniform(4, 8)
            + rng.uniform(5, 16) * soft_step((nasal - rng.uniform(20, 26)) / 6)
            + rng.uniform(4, 11) * soft_step((y - rng.uniform(12, 16)) / 5)
            + rng.uniform(2, 8) * soft_step((-y - rng.uniform(13, 18)) / 6)
            + self.cheek_mm * soft_step((-y - 10) / 3)
            - np.maximum(-nasal - 6, 0) ** 2 / rng.uniform(14, 50)
        )
        inside = (self.eyeball_radius_mm + 1.7) ** 2 - (nasal / 1.1) ** 2 - y**2
        lids = np.sign(inside) * np.sqrt(np.abs(inside))
        return (np.logaddexp(face / 1.5, lids / 1.5) * 1.5).astype(np.float32)

    @cached_property
    def skin_map(self) -> np.ndarray:
        rng, shape = np.random.default_rng(self.texture_seed), (FACE_MAP_PX, FACE_MAP_PX)
        skin = 1 + sum(rng.uniform(0.005, 0.05) * smooth_noise(rng, shape, (n, n)) for n in (12, 48, 256))
        y = np.linspace(-FACE_SPAN_MM / 2, FACE_SPAN_MM / 2, FACE_MAP_PX, dtype=np.float32)[:, None]
        brow = np.exp(-(((y - rng.uniform(16, 23) + y.T**2 / 130) / rng.uniform(2.5, 4.5)) ** 2))
        hair = soft_step(smooth_noise(rng, shape, (300, 90)) + 0.7)
        skin = skin * (1 - self.socket_darkness * soft_step((y + 7) / 2) * np.exp(-((y / 16) ** 4) - (y.T / 22) ** 4))
        return (skin * (1 - rng.uniform(0.2, 0.95) * brow * hair)).astype(np.float32)

    @cached_property
    def iris_map(self) -> np.ndarray:
        """Rows run around the iris and columns from the pupil's edge to the limbus."""
        rng, shape = np.random.default_rng(self.texture_seed), (128, 32)
        outward = np.linspace(0, 1, shape[1], dtype=np.float32)
        rings = rng.uniform(-0.55, 0.15) * outward**4 + rng.uniform(-0.2, 0.25) * np.exp(-((outward * 3 - 0.7) ** 2))
        fibres = sum(rng.uniform(0.01, 0.1) * smooth_noise(rng, shape, cells) for cells in ((64, 3), (20, 7)))
        return (self.iris_reflectance * (1 + rings + fibres)).astype(np.float32)
