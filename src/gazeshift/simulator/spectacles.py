"""A spectacle lens between the eye and its camera: the rim, the LEDs' reflections and dust. It does not refract."""

from dataclasses import dataclass

import numpy as np

from gazeshift.simulator.anatomy import smooth_noise, soft_step
from gazeshift.simulator.rig import PinholeCamera

_LENS_MM = 21.0  # In front of the eyeball's centre.


@dataclass(frozen=True)
class LensView:
    passed: np.ndarray  # The share of the face's light that reaches each pixel,
    added: np.ndarray  # and the reflectance that lies over it.


def view_through_lens(camera: PinholeCamera, seed: int) -> LensView:
    """The spectacles sit on the face, so they move with it in the picture when the headset slips."""
    rng = np.random.default_rng(seed)
    origin = camera.position_mm.astype(np.float32)
    reach_mm = (_LENS_MM - origin[2]) / np.minimum(camera.rays[2], -0.05)
    x_mm, y_mm = origin[:2, None, None] + camera.rays[:2] * reach_mm
    # Where the camera sees the eye through the lens.
    seen_mm = (origin[:2] * (_LENS_MM - 11) / max(origin[2] - 11, _LENS_MM - 10)).tolist()
    x_mm, y_mm = x_mm - seen_mm[0], y_mm - seen_mm[1]

    half_width_mm, half_height_mm, drop_mm = rng.uniform((15, 8, -2), (24, 15, 2)).tolist()
    outward = (np.abs(x_mm / half_width_mm) ** 3 + np.abs((y_mm + drop_mm) / half_height_mm) ** 3) ** (1 / 3)
    rim = soft_step((rng.uniform(0.2, 1.6) - np.abs(outward - 1) * half_height_mm) * 8)
    dust = rng.uniform(0, 0.12) * (1 + 0.4 * smooth_noise(rng, rim.shape, (6, 8)))
    added = dust + rim * float(rng.choice([0.05, 0.2, 1.2]))

    # Each of the lens's two faces mirrors an LED, far larger than the cornea does.
    for _ in range(2 * min(len(camera.leds_mm), 2)):
        across_mm, down_mm = rng.normal(0, 5.5, 2).tolist()
        radius_mm, stretch = 0.25 * 6 ** rng.uniform(), rng.uniform(0.6, 1.6)
        squared = (((x_mm - across_mm) / stretch) ** 2 + ((y_mm - down_mm) * stretch) ** 2) / radius_mm**2
        added += 0.2 * 25 ** rng.uniform() * soft_step(3 * (1 - squared)) + 0.3 / (1 + squared)
    return LensView(0.9 * (1 - rim), added)
