"""Labelled stills of many people in many rigs: the starter model's training data."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from gazeshift.geometry import USUAL_LID_GAP_MM, from_pixels, pixels_per_unit, unit
from gazeshift.simulator.anatomy import Anatomy, smooth_noise, soft_step
from gazeshift.simulator.kinds import KINDS
from gazeshift.simulator.render import EyeRenderer, EyeState, RenderedEye
from gazeshift.simulator.rig import Rig

FRAMES_PER_PERSON = 6
_OPENING_POINTS = 20
# In the units of `geometry`. xx, xy and yy are the covariance of the pupil's image points, and an xx of 0 says that the
# pose after them is not known. Last comes the outline of the opening between the lids.
LABELS = (
    *("x", "y", "iris_diameter", "pupil_diameter", "pupil_visible", "openness"),
    *("xx", "xy", "yy", "axis_x", "axis_y", "up_x", "up_y", "nose"),
    *(f"opening_{axis}{point}" for point in range(_OPENING_POINTS) for axis in "xy"),
)
FIRST_OPENING_LABEL = LABELS.index("opening_x0")
_NO_EYE = (0, 0, 0.5, 0.2, *[0] * (len(LABELS) - 4))
_NO_EYE_SHARE = 0.03
_HEADSET_SHARE = 0.25  # Of the rigs. A camera below the eye often sees the pupil behind the lower lid.
_UNCROPPED_SHARE = 0.04
_LEAST_IRIS = 0.14  # In the units of `geometry`: eight pixels of the input. A smaller eye counts as none.
_AVERTED_SHARE = 0.15
_CLUTTERED_SHARE = 0.4
_OVERSAMPLING = 1.5
_LEAST_BRIGHTNESS = 70  # Training dims each picture again, and must not leave only noise.
_WEARERS = {"narrow": 0.2, "make-up": 0.1, "spectacles": 0.2}  # The share of people who have each.
_LIGHTS = {"plain": 0.42, "dark": 0.1, "close": 0.14, "pale": 0.16, "bright-pupil": 0.15, "visible-light": 0.03}


def _random_renderer(rng: np.random.Generator, size_wh: tuple[int, int]) -> EyeRenderer:
    anatomy, rig = Anatomy.random(rng), Rig.random(rng, size_wh, wide=rng.random() > _HEADSET_SHARE)
    anatomy = replace(anatomy, cheek_mm=max(rng.uniform(-8, 6), 0), socket_darkness=max(rng.uniform(-0.6, 0.4), 0))
    if rng.random() < 0.4:  # Most real cameras are about level.
        rig = replace(rig, roll_deg=rng.normal(0, 15))
    if rng.random() < 0.4:  # And most frame the eye with a little room.
        rig = replace(rig, view_width_mm=rng.uniform(28, 50), aim_mm=(rng.normal(0, 2.5), rng.normal(0, 2.5), 10.0))
    if rng.random() < 0.35:  # The white of the eye may be as bright as the lower lid, with no line between them.
        sclera = max(rng.uniform(0.85, 1.25), 1.2 * anatomy.iris_reflectance)
        anatomy = replace(anatomy, sclera_reflectance=sclera, lower_line_share=0.2 * rng.uniform() ** 2)
    if rng.random() < 0.1:
        rig = replace(rig, blur_mm=rng.uniform(0.15, 0.6))
    kinds = [kind for kind, share in _WEARERS.items() if rng.random() < share]
    for kind in (*kinds, rng.choice(list(_LIGHTS), p=list(_LIGHTS.values()))):
        anatomy, rig = KINDS[kind](anatomy, rig, rng)
    if rig.blur_mm:  # A lens is soft because it sits too near.
        rig = replace(rig, view_width_mm=min(rig.view_width_mm, rng.uniform(20, 45)))
    return EyeRenderer(anatomy, rig, noise_std=0)


def _random_state(rng: np.random.Generator) -> EyeState:
    closures = [rng.uniform(-0.05, 0.1), rng.uniform(-0.45, 0), rng.uniform(0.1, 0.55), rng.uniform(0.55, 1), 1]
    closure = float(rng.choice(closures, p=[0.4, 0.12, 0.21, 0.18, 0.09]))
    yaw_deg, pitch_deg = rng.uniform(-1, 1, 2) * ((48, 32) if rng.random() < 0.3 else (30, 25))
    if 0.1 < closure < 0.9:  # People who squint still look through the gap.
        pitch_deg = 0.4 * pitch_deg - 6 * closure
    pupil_mm = 1.8 * 4.3 ** rng.beta(1.5, 1.5)
    return EyeState(
        float(yaw_deg), float(pitch_deg), pupil_mm, closure, squint=rng.uniform() ** (0.4 if closure < 0.9 else 1.5)
    )


def _averted_state(rig: Rig, rng: np.random.Generator) -> EyeState:
    """An open eye that looks far from the camera shows little but white, and is easily taken for a shut one."""
    away = unit(rng.normal(0, 0.5, 2) - unit(np.array(rig.camera_mm[:2])))
    yaw_deg, pitch_deg = (away * (50, 40) * rng.uniform(0.7, 1)).tolist()
    return replace(_random_state(rng), yaw_deg=yaw_deg, pitch_deg=pitch_deg, closure=rng.uniform(-0.2, 0.15))


def _random_eye(renderer: EyeRenderer, rng: np.random.Generator) -> RenderedEye:
    if rng.random() < _AVERTED_SHARE:
        return renderer.render(_averted_state(renderer.rig, rng))
    eye = renderer.render(_random_state(rng))
    if eye.pupil_visible < 0.2 and eye.openness > 0.1:  # A pupil under the lid teaches little, so try once more.
        return renderer.render(_random_state(rng))
    return eye


def _blotch(image: np.ndarray, allowed: np.ndarray | float, rng: np.random.Generator) -> None:
    """Paint a patch of hair, frame or glare, which the 3D model lacks."""
    blobs = smooth_noise(rng, image.shape, tuple(rng.integers(2, 7, 2)))
    patch = soft_step((blobs - rng.uniform(0.4, 1.5)) * 30 ** rng.uniform(0.2, 1))
    texture = smooth_noise(rng, image.shape, tuple(rng.integers(4, 70, 2))) * rng.uniform(0, 30)
    image += (float(rng.choice([5, 20, 60, 150, 280])) + texture - image) * patch * allowed


def _cluttered(eye: RenderedEye, rng: np.random.Generator, *, is_soft: bool) -> np.ndarray:
    image, pupil_px, iris_px = eye.image.astype(np.float32), eye.pupil_px, eye.iris_diameter_px
    height, width = image.shape
    across, down = (np.arange(width) - pupil_px[0]).astype(np.float32), np.arange(height)[:, None] - pupil_px[1]
    down = down.astype(np.float32)
    away = soft_step((np.hypot(across, down) / (iris_px * rng.uniform(0.7, 1.3)) - 1) * 5)
    if rng.random() < _CLUTTERED_SHARE:
        for _ in range(rng.integers(3)):
            _blotch(image, away, rng)
        # Lids, nose and lashes cast shadows right up to the pupil.
        cells = int(np.clip(width / iris_px * rng.uniform(0.7, 2), 2, 24))
        image *= 1 - rng.uniform(0, 0.7) * soft_step((smooth_noise(rng, image.shape, (cells, cells)) - 0.7) * 2)
    for _ in range(max(int(rng.integers(-3, 6)), 0)):  # Wet lids and tears sparkle.
        spot_px = (pupil_px + rng.normal(0, iris_px * 0.6, 2)).astype(int).tolist()
        cv2.ellipse(image, spot_px, rng.integers(0, (3, 2)).tolist(), rng.uniform(0, 180), 0, 360, (255,), -1)

    def spot(nearest: float, furthest: float, radius: float) -> np.ndarray:
        x_px, y_px = (iris_px * rng.uniform(nearest, furthest) * unit(rng.normal(0, 1, 2))).tolist()
        return np.exp(-((across - x_px) ** 2 + (down - y_px) ** 2) / (iris_px * radius) ** 2)

    if rng.random() < 0.3:  # An eye's corner has a hollow as dark as a pupil.
        image *= 1 - rng.uniform(0.3, 0.7) * spot(0.8, 1.5, rng.uniform(0.08, 0.22))
    if rng.random() < 0.25:  # The white of the eye shines.
        image *= 1 + rng.uniform(0.1, 0.7) * spot(0.6, 1.1, rng.uniform(0.08, 0.25))
    # The brightest glint is often not near the pupil, and a camera's sharpening rings it with black.
    for _ in range(rng.choice([0, 1, 1, 1, 2] if is_soft else [0, 0, 0, 0, 1])):
        glint = spot(0.15, 0.8, rng.uniform(0.05, 0.12))
        image = image * (1 - rng.uniform(0, 1.5) * glint).clip(0) + 700 * glint**4
    return image


def _from_small_sensor(image: np.ndarray, iris_px: float, rng: np.random.Generator) -> np.ndarray:
    """Few pixels, which the camera smooths and then sharpens, so that a glint gets a dark halo."""
    shrink = min(rng.uniform(14, 40) / iris_px, 1)
    small = cv2.resize(image.clip(0, 255), None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    small = cv2.bilateralFilter(small + rng.uniform(0, 5) * rng.standard_normal(small.shape, np.float32), 5, 15, 2)
    small += rng.uniform(0, 1.2) * (small - cv2.GaussianBlur(small, (0, 0), rng.uniform(0.8, 1.8)))
    return cv2.resize(small.clip(0, 255), image.shape[::-1])


def _no_eye(shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """A covered lens, a desk or a room."""
    image = np.full(shape, rng.uniform(0, 220), np.float32)
    for _ in range(rng.integers(4) ** 2):
        _blotch(image, 1.0, rng)
        corner_px = rng.integers(0, shape[::-1])
        cv2.rectangle(
            image, corner_px.tolist(), (corner_px + rng.integers(2, 60, 2)).tolist(), (rng.uniform(0, 255),), -1
        )
    return image


def _uncropped(eye: RenderedEye, image: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return a much wider picture that holds this one, and its labels."""
    height, width = image.shape
    iris_diameter = _LEAST_IRIS * 2 ** rng.uniform(-1, 1.3)
    growth = np.clip(eye.iris_diameter_px / pixels_per_unit((width, height)) / iris_diameter, 1, 8)
    wide_wh = round(growth * width), round(growth * height)
    room_px = np.subtract(wide_wh, (width, height))
    corner_px = rng.integers(0, room_px + 1)
    margins = np.c_[corner_px, room_px - corner_px][::-1]
    around = cv2.resize(_no_eye((height, width), rng), wide_wh) * np.pad(0 * image, margins, constant_values=1)
    wide = np.pad(image, margins, "edge") if rng.random() < 0.3 else np.pad(image, margins) + around
    labels = _labels(replace(eye, pupil_px=eye.pupil_px + corner_px, opening=np.pad(eye.opening, margins)), wide_wh)
    return wide, labels if labels[LABELS.index("iris_diameter")] > _LEAST_IRIS else np.array(_NO_EYE)


def _outline_px(opening: np.ndarray) -> np.ndarray:
    """Return points at even steps around the opening. They coincide if there is none."""
    outlines, _ = cv2.findContours((opening > 0.5).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    outline_px = max(outlines, key=len, default=np.zeros((1, 1, 2)))[:, 0]
    return outline_px[np.arange(_OPENING_POINTS) * len(outline_px) // _OPENING_POINTS]


def _labels(eye: RenderedEye, size_wh: tuple[int, int]) -> np.ndarray:
    diameters = np.array([eye.iris_diameter_px, eye.pupil_diameter_px]) / pixels_per_unit(size_wh)
    ellipse = (4 * eye.pupil_covariance_px / np.outer(size_wh, size_wh)).flat[[0, 1, 3]]
    state = eye.pupil_visible, eye.lid_gap_mm / USUAL_LID_GAP_MM
    pose = *eye.axis_across, *unit(eye.up_across), -1  # It is a left eye.
    outline = from_pixels(_outline_px(eye.opening), size_wh)
    return np.r_[from_pixels(eye.pupil_px, size_wh), diameters, state, ellipse, pose, outline.ravel()]


def labelled_stills(person: int, size_wh: tuple[int, int]) -> Iterator[tuple[np.ndarray, float, np.ndarray]]:
    """Yield one numbered person's images stretched to `size_wh`, each with its camera's aspect and its `LABELS`."""
    # The second number keeps these people apart from those of `simulate`, whatever its seed.
    rng = np.random.default_rng([person, 0x57A27])
    aspect = rng.choice([4 / 3, 1, 3 / 4, rng.uniform(0.7, 2.3)], p=[0.4, 0.25, 0.1, 0.25])
    width = round(size_wh[0] * _OVERSAMPLING / max(1, aspect**-0.5))
    height = round(width / aspect)
    renderer = _random_renderer(rng, (width, height))
    is_soft = renderer.rig.blur_mm > 0
    for _ in range(FRAMES_PER_PERSON):
        if rng.random() < _NO_EYE_SHARE:
            image, labels = _no_eye((height, width), rng), np.array(_NO_EYE)
        else:
            eye = _random_eye(renderer, rng)
            image = _cluttered(eye, rng, is_soft=is_soft)
            labels = _labels(eye, (width, height))
            if rng.random() < (0.7 if is_soft else 0.12):
                image = _from_small_sensor(image, eye.iris_diameter_px, rng)
            elif rng.random() < _UNCROPPED_SHARE:
                image, labels = _uncropped(eye, image, rng)
        small = cv2.resize(image, size_wh, interpolation=cv2.INTER_AREA)
        small *= min(max(_LEAST_BRIGHTNESS / (small.mean() + 1), 1), 4)
        yield small.clip(0, 255).astype(np.uint8), width / height, labels.astype(np.float32)
