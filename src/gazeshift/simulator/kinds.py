"""Kinds of wearer and camera. Each changes a plain eye and its rig, and several can be laid over one another."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gazeshift.geometry import to_vector
from gazeshift.simulator.anatomy import Anatomy
from gazeshift.simulator.rig import Rig

Setup = tuple[Anatomy, Rig]


def _plain(anatomy: Anatomy, rig: Rig, rng: np.random.Generator) -> Setup:
    return anatomy, rig


def _narrow(anatomy: Anatomy, rig: Rig, rng: np.random.Generator) -> Setup:
    return replace(anatomy, upper_lid_mm=rng.uniform(1.2, 3.6), lower_lid_mm=rng.uniform(3, 5)), rig


def _make_up(anatomy: Anatomy, rig: Rig, rng: np.random.Generator) -> Setup:
    painted = replace(
        anatomy,
        lash_count=int(rng.uniform(60, 260)),
        lash_length_mm=rng.uniform(6, 11),
        lash_darkness=rng.uniform(0.8, 0.98),
        lash_width_mm=rng.uniform(0.15, 0.35),
        lid_line_darkness=rng.uniform(0.6, 1),
        lid_line_mm=rng.uniform(0.8, 2),
        socket_darkness=rng.uniform(0, 0.5),
    )
    return painted, rig


def _spectacles(anatomy: Anatomy, rig: Rig, rng: np.random.Generator) -> Setup:
    return replace(anatomy, has_spectacles=True), rig


def _bright_pupil(anatomy: Anatomy, rig: Rig, rng: np.random.Generator) -> Setup:
    """An LED beside the lens lights the retina."""
    iris = min(anatomy.iris_reflectance, rng.uniform(0.3, 0.5))
    lit = replace(anatomy, iris_reflectance=iris, pupil_reflectance=iris + rng.uniform(0.25, 1.0))
    return lit, replace(rig, leds_mm=(rig.camera_mm,), glint_radius_mm=min(rig.glint_radius_mm, 0.3))


def _dark(anatomy: Anatomy, rig: Rig, rng: np.random.Generator) -> Setup:
    """A weak light and a soft lens, which spreads a glint into the one bright thing in the picture."""
    iris = rng.uniform(0.15, 0.55)
    shaded = replace(
        anatomy,
        iris_reflectance=iris,
        pupil_reflectance=iris * rng.uniform(0.3, 0.75),
        sclera_reflectance=iris * rng.uniform(1.1, 2.2),
        socket_darkness=rng.uniform(0, 0.7),
        lid_line_darkness=anatomy.lid_line_darkness * rng.uniform(),
    )
    weak = replace(
        rig,
        leds_mm=tuple(map(tuple, rig.camera_mm + rng.normal(0, (18, 18, 3), (rng.integers(1, 3), 3)))),
        exposure=rng.uniform(0.12, 0.5),
        glint_radius_mm=rng.uniform(0.12, 0.4),
        glint_gain=2 * 10 ** rng.uniform(),
        blur_mm=0.5 * rng.uniform(),
    )
    return shaded, weak


def _close(anatomy: Anatomy, rig: Rig, rng: np.random.Generator) -> Setup:
    """A camera on the rim of a lens, too near to focus. Its LED lights the lower lid, and leaves the eye in shade."""
    iris = rng.uniform(0.17, 0.55)
    faint = replace(
        anatomy,
        iris_reflectance=iris,
        pupil_reflectance=iris * rng.uniform(0.35, 0.8),
        sclera_reflectance=iris * rng.uniform(1.3, 2.3),
        lid_line_darkness=rng.uniform(0, 0.4),
        lower_line_share=0,
        lash_darkness=rng.uniform(0.1, 0.7),
        socket_darkness=rng.uniform(0, 0.6),
        cheek_mm=rng.uniform(0, 5),
    )
    camera_mm = to_vector((rng.uniform(-30, 25), rng.uniform(-40, -10))) * rng.uniform(28, 38)
    near = replace(
        rig,
        camera_mm=tuple(camera_mm),
        aim_mm=(rng.normal(0, 2.5), rng.normal(-0.5, 1.5), 11.0),
        view_width_mm=rng.uniform(17, 32),
        leds_mm=(tuple(camera_mm + rng.normal((0, -2, -1), (7, 4, 1))),),
        exposure=rng.uniform(0.3, 0.9),
        glint_radius_mm=rng.uniform(0.1, 0.3),
        glint_gain=2 * rng.uniform() ** 2,
        blur_mm=rng.uniform(0.15, 0.42),
    )
    return faint, near


def _visible_light(anatomy: Anatomy, rig: Rig, rng: np.random.Generator) -> Setup:
    """A brown iris is nearly as dark as its pupil, and the cornea mirrors a window."""
    iris = 0.04 * 6 ** rng.uniform()
    brown = replace(
        anatomy,
        iris_reflectance=iris,
        pupil_reflectance=iris * rng.uniform(0.3, 0.95),
        sclera_reflectance=rng.uniform(0.8, 1.7),
    )
    return brown, replace(rig, leds_mm=rig.leds_mm[:2], glint_radius_mm=rng.uniform(0.3, 1.2), glint_gain=0.12)


def _pale(anatomy: Anatomy, rig: Rig, rng: np.random.Generator) -> Setup:
    """Stray infrared fogs the picture, and the iris is nearly as bright as the skin."""
    iris = rng.uniform(0.35, 0.8)
    bright = replace(
        anatomy,
        iris_reflectance=iris,
        pupil_reflectance=iris * rng.uniform(0.15, 0.6),
        sclera_reflectance=rng.uniform(1.1 * iris, 1.2),
        lid_shadow=rng.uniform(0.15, 0.6),
        lid_line_darkness=rng.uniform(0.25, 0.7),
        socket_darkness=rng.uniform(0, 0.35),
        lower_line_share=0.3 * rng.uniform() ** 2,
        crease_darkness=anatomy.crease_darkness * rng.uniform(),
    )
    return bright, replace(rig, exposure=rng.uniform(0.25, 0.5), fog=rng.uniform(0.3, 1.2))


KINDS: dict[str, Callable[[Anatomy, Rig, np.random.Generator], Setup]] = {
    "plain": _plain,
    "narrow": _narrow,
    "make-up": _make_up,
    "spectacles": _spectacles,
    "bright-pupil": _bright_pupil,
    "dark": _dark,
    "close": _close,
    "visible-light": _visible_light,
    "pale": _pale,
}
