"""Headset slip, measured from the image.

Calibration frames show which parts of the picture stay put while the eye moves. Each later frame is aligned to those
parts, and the keypoints are moved back by the same amount. The alignment is Lucas and Kanade's, by generalised least
squares: changes that gaze or lighting can cause count as noise.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import cv2
import numpy as np

from gazeshift.calibration.degrade import degrade
from gazeshift.geometry import from_pixels
from gazeshift.storage.graph_builder import Array, Graph

_WIDTH, _HEIGHT = 64, 48
_MAX_FRAMES = 200
O: Any = dict(  # noqa
    n=900,
    m=2,
    d=0.05,
    floor=0.1,
    sv=3,
    pw=1.5,
    lam=3,
    sc=1.5,
    it=2,
    near=9,
    aff=0.0,
    tau=0.012,
    eps=0.1,
    s1=0.6,
    s2=2.5,
    zoom=0,
)


@cache
def _blur(size: int, sigma: float, source_size: int | None = None) -> np.ndarray:
    """Return a matrix that blurs, and shrinks from `source_size`. ONNX Runtime multiplies faster than it convolves."""
    source_size = source_size or size
    offsets = ((np.arange(source_size) + 0.5) * size / source_size - 0.5) - np.arange(size)[:, None]
    weights = np.exp(-0.5 * (offsets / sigma) ** 2)
    weights[weights < 1e-6] = 0  # Denormal numbers are slow.
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def detail(images: Array, input_wh: tuple[int, int]) -> Array:
    """Turn (N, 1, H, W) float images into their small, contrast-normalised detail, which lighting barely changes."""
    small = _blur(_HEIGHT, O["s1"], input_wh[1]) @ (images @ _blur(_WIDTH, O["s1"], input_wh[0]).T)
    band = small - _blur(_HEIGHT, O["s2"]) @ (small @ _blur(_WIDTH, O["s2"]).T)
    energy = _blur(_HEIGHT, 5) @ (np.square(band) @ _blur(_WIDTH, 5).T)
    return band / np.sqrt(energy + (O["eps"] * energy.mean(axis=(2, 3), keepdims=True) + 0.01))


@dataclass(frozen=True)
class Stabiliser:
    """A pose is six numbers, the rows of a (3, 2) matrix: [x, y, 1] @ pose is how far that point has moved."""

    input_wh: tuple[int, int]
    points: np.ndarray  # (P, 3): x, y, 1 of the places that are compared.
    template: np.ndarray  # (P,)
    steps: list[np.ndarray]  # Each (P, 6): from differences to a correction of the pose.
    eye_point: np.ndarray  # (3,)
    still_below: float  # Skin moves this much by itself, so a smaller motion is not taken for slip.

    def measure(self, graph: Graph, images: Array, start_pose: Array) -> tuple[Array, Array]:
        """Return the poses (N, 6) of (N, 1, H, W) images, and how well each matches the template (N, 1), up to 1."""
        features = detail(images, self.input_wh)
        moves = np.kron(self.points.T, np.eye(2))  # (6, 2P)
        change = 0 * features.mean(axis=(2, 3))
        for step in self.steps:
            grid = ((change + start_pose) @ moves + self.points[:, :2].ravel()).reshape(-1, 1, len(self.points), 2)
            seen = graph.op("GridSample", features, grid, padding_mode="border").reshape(-1, len(self.points))
            change = change - (seen @ step - self.template @ step)
        norms = np.sqrt(np.square(seen).sum(axis=1, keepdims=True) + 1e-6)
        match = seen @ (self.template / np.linalg.norm(self.template))[:, None] / norms
        at_eye = change @ (np.kron(self.eye_point[:, None], np.eye(2)) / self.still_below)
        size = np.square(np.square(at_eye).sum(axis=1, keepdims=True))
        # An alignment that has not found the face is worse than none.
        trust = ((match - 0.3) / 0.15).clip(0, 1)
        return start_pose + change * (trust * size / (size + 1)), match


def steadied(embeddings: Array, poses: Array, keypoints: int) -> Array:
    """Move (N, 2K) keypoints back to where they would be with no slip."""
    linear, shift = poses[..., :4].reshape(-1, 2, 2), poses[..., 4:].reshape(-1, 1, 2)
    points = embeddings.reshape(-1, keypoints, 2) - shift
    return (points - (points - points @ linear) @ linear).reshape(-1, 2 * keypoints)  # (I + L)⁻¹ to second order.


def fit_stabiliser(images: np.ndarray, scale: np.ndarray, pupil: np.ndarray, iris_diameter: float) -> Stabiliser:
    """Learn from (N, H, W) frames of one wearing. `pupil` is its usual place and `scale` the `even_scale`."""
    input_wh = (images.shape[2], images.shape[1])
    images = images[np.linspace(0, len(images) - 1, _MAX_FRAMES).round().astype(int)]
    rng = np.random.default_rng(0)
    degraded = np.stack([degrade(image, rng) for image in images])
    plain, changed = (detail(x[:, None].astype(np.float32), input_wh)[:, 0] for x in (images, degraded))
    template = plain.mean(axis=0)
    by_gaze, by_light = plain - template, (changed - plain) * O["d"] ** 0.5

    variance = cv2.GaussianBlur(by_gaze.var(axis=0), (0, 0), O["sv"])
    usual = variance.mean() + 1e-4
    variance = (variance + by_light.var(axis=0) + O["floor"] * usual) ** O["pw"]
    places = from_pixels(np.dstack(np.meshgrid(np.arange(_WIDTH), np.arange(_HEIGHT))), (_WIDTH, _HEIGHT))
    # Skin far from the eye lies at another depth, and so shifts by another amount.
    nearness = 1 / (1 + np.square((places - pupil) * scale).sum(axis=2) / (O["near"] * iris_diameter) ** 2)
    margin = np.minimum(*((1 - np.abs(places)) * (_WIDTH / 2, _HEIGHT / 2)).transpose(2, 0, 1))
    weights = np.sqrt(variance.mean() / variance / usual) * nearness * (margin / O["m"] - 0.75).clip(0, 1)

    def slopes(sigma: float) -> np.ndarray:
        down, across = np.gradient(cv2.GaussianBlur(template, (0, 0), sigma))
        return np.dstack([across * _WIDTH / 2, down * _HEIGHT / 2])

    worth = cv2.GaussianBlur(np.square(slopes(0.8)).sum(axis=2), (0, 0), 0.7) * weights**2
    chosen = np.unravel_index(np.sort(np.argsort(-worth.ravel())[: O["n"]]), worth.shape)
    points, weights = np.c_[places[chosen], np.ones(O["n"])], weights[chosen]
    nuisance = np.r_[by_gaze, by_light][:, *chosen] * weights / np.sqrt(2 * len(images))
    covariance = nuisance.T @ nuisance + O["lam"] * np.eye(O["n"])
    motions = _motions(scale, pupil)

    def step(sigma: float) -> np.ndarray:
        effects = (points[:, :, None] * slopes(sigma)[chosen][:, None]).reshape(-1, 6) @ motions.T * weights[:, None]
        whitened = np.linalg.solve(covariance, effects)
        information = effects.T @ whitened
        prior = np.diag([1e-6, 1e-6, O["zoom"], O["zoom"], O["aff"] or 1e6, O["aff"] or 1e6]) * information[
            :2, :2
        ].trace() + 1e-9 * np.eye(6)
        return weights[:, None] * whitened @ np.linalg.solve(information + prior, motions)

    steps = [step(O["sc"]), *[step(0.3)] * O["it"]]
    return Stabiliser(input_wh, points, template[chosen], steps, np.r_[pupil, 1], O["tau"] * iris_diameter)


def _motions(scale: np.ndarray, pupil: np.ndarray) -> np.ndarray:
    """Return the poses (6, 6) of two shifts, then a zoom, a roll and two shears about the eye."""
    linears = (
        np.array([[[1, 0], [0, 1]], [[0, 1], [-1, 0]], [[1, 0], [0, -1]], [[0, 1], [1, 0]]]) * scale[:, None] / scale
    )
    return np.r_[np.eye(6)[4:], np.c_[linears.reshape(4, 4), -pupil @ linears]]
