"""A simulated person in a simulated headset."""

import numpy as np

from gazeshift.simulator.anatomy import Anatomy
from gazeshift.simulator.render import EyeRenderer, EyeState, RenderedEye
from gazeshift.simulator.rig import Rig


class Wearer:
    """People of one `seed` wear the same headset, each with a fit of their own."""

    def __init__(self, seed: int = 0, person: int = 0, size_wh: tuple[int, int] = (240, 180)) -> None:
        rig = Rig.random(np.random.default_rng([seed, 1]), size_wh)
        self.rng = np.random.default_rng([seed, 2, person])
        anatomy = Anatomy.random(self.rng)
        rig = rig.shifted(self.rng.normal(0, 1.5, 3))
        self.eyes = {
            "left": EyeRenderer(anatomy, rig, seed=seed),
            "right": EyeRenderer(anatomy.other_eye(), rig.mirrored(), seed=seed + 1),
        }

    def render(self, state: EyeState) -> dict[str, RenderedEye]:
        """Both eyes look at a distant target, so their lines of sight are parallel."""
        return {eye: renderer.render(state) for eye, renderer in self.eyes.items()}
