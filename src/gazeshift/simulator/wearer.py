"""A simulated person in a simulated headset."""

from dataclasses import replace

import numpy as np

from gazeshift.geometry import EYES_APART_M, to_angles, to_vector
from gazeshift.simulator.anatomy import Anatomy
from gazeshift.simulator.kinds import KINDS
from gazeshift.simulator.render import EyeRenderer, EyeState, RenderedEye
from gazeshift.simulator.rig import Rig


class Wearer:
    """People of one `seed` wear the same headset, each with a fit of their own."""

    def __init__(
        self, seed: int = 0, person: int = 0, size_wh: tuple[int, int] = (240, 180), kind: str = "plain"
    ) -> None:
        rig = Rig.random(np.random.default_rng([seed, 1]), size_wh)
        self.rng = np.random.default_rng([seed, 2, person])
        anatomy = Anatomy.random(self.rng)
        rig = rig.shifted(self.rng.normal(0, 1.5, 3))
        anatomy, rig = KINDS[kind](anatomy, rig, np.random.default_rng([seed, 3, person]))
        self.eyes = {
            "left": EyeRenderer(anatomy, rig, seed=seed),
            "right": EyeRenderer(anatomy.other_eye(), rig.mirrored(), seed=seed + 1),
        }

    def render(self, state: EyeState, distance_mm: float = np.inf) -> dict[str, RenderedEye]:
        """Both eyes look at a target this far away, in the direction that `state` gives from between them."""
        rendered = {}
        for eye, renderer in self.eyes.items():
            inward = np.array([renderer.anatomy.nose_side * 1000 * EYES_APART_M / 2 / distance_mm, 0, 0])
            yaw_deg, pitch_deg = to_angles(to_vector((state.yaw_deg, state.pitch_deg)) + inward).tolist()
            rendered[eye] = renderer.render(replace(state, yaw_deg=yaw_deg, pitch_deg=pitch_deg))
        return rendered
