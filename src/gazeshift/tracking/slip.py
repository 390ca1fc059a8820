"""Headset slip, measured from the image.

Calibration frames show which parts of the picture stay put while the eye moves. Each later frame is aligned to those
parts, and the keypoints are moved back by the same amount. The alignment is Lucas and Kanade's, by generalised least
squares: changes that gaze or lighting can cause count as noise.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from gazeshift.core.graph_builder import Array, Graph, halved, ramp, sampled
from gazeshift.core.runtime import open_session
from gazeshift.geometry import to_pixels

_SIZE_WH = WIDTH, HEIGHT = 64, 48  # Pixels here are those of this small picture.
STILL_IRISES = 0.012  # Skin moves this much by itself, so a smaller motion is not taken for slip.
_LOST_MATCH, FOUND_MATCH = 0.3, 0.45
_RIVAL_GAIN = 20.0  # A lead of a twentieth over the rival leaves the match as it is.


@cache
def _blur(size: int, source_size: int, sigma_px: float) -> np.ndarray:
    """Return a matrix that blurs and resizes one axis. ONNX Runtime multiplies faster than it convolves."""
    offsets = (np.arange(source_size) + 0.5) - (np.arange(size)[:, None] + 0.5) * source_size / size
    weights = np.exp(-0.5 * (offsets / sigma_px) ** 2)
    weights[weights < 1e-6] = 0  # Denormal numbers are slow.
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def detail(small: Array) -> Array:
    """Return the contrast-normalised detail of (N, 1, 48, 64) images, which lighting barely changes."""
    rows, columns = HEIGHT // 4, WIDTH // 4  # Smooth maps are cheaper at a quarter of the size.

    def shrunk(maps: Array, sigma_px: float) -> Array:
        return _blur(rows, HEIGHT, sigma_px) @ maps @ _blur(columns, WIDTH, sigma_px).T

    def enlarged(maps: Array) -> Array:
        return _blur(HEIGHT, rows, 0.6) @ (maps @ _blur(WIDTH, columns, 0.6).T)

    band = small - enlarged(shrunk(small, 2.4))
    energy = shrunk(np.square(band), 4.5)
    return band * enlarged(1 / np.sqrt(energy + (0.25 * energy.mean(axis=(2, 3), keepdims=True) + 0.01)))


@dataclass(frozen=True)
class AlignmentStep:
    points: np.ndarray  # (P, 3): x, y, 1 of the places that are compared.
    template: np.ndarray  # (P,)
    estimator: np.ndarray  # (P, 6): from differences to a correction of the pose.
    stillness: np.ndarray  # (P,) from 0 to 1: how little gaze changes each place.


@dataclass(frozen=True)
class SlipEstimator:
    """A pose is six numbers, the rows of a (3, 2) matrix: [x, y, 1] @ pose is how far that point has moved."""

    steps: list[AlignmentStep]
    to_eye_motion: np.ndarray  # (6, 2): from a pose to the motion at the eye, where 1 is the least that counts.
    # (P,) at the last step's points: the wearer's other eye, turned to look as like this one as it can, or zeros.
    rival: np.ndarray

    def measure(self, graph: Graph, images: Array, start_pose: Array) -> tuple[Array, Array, Array]:
        """Align (N, 1, 96, 128) images.

        Returns:
            Their poses (N, 6); how well each matches the face (N, 1), up to 1; and the square of the eye's motion from
            `start_pose` (N, 1), in `STILL_IRISES`.
        """
        features = detail(halved(images))
        first, *later = self.steps
        # The first step starts at a whole pixel that all frames share, so it needs no interpolation.
        half_px = np.array([WIDTH, HEIGHT]) / 2
        start_px = graph.op("Round", start_pose[..., 4:6] * half_px)
        pixels = np.maximum(np.minimum(start_px + to_pixels(first.points[:, :2], _SIZE_WH).round(), 2 * half_px - 1), 0)
        seen = graph.op("Gather", graph.op("Flatten", features), (pixels @ [1, WIDTH]).astype(np.int64), axis=1)
        rounding = (start_px / half_px) @ np.eye(6)[4:] - start_pose
        change = seen @ -first.estimator + (first.template @ first.estimator + rounding)
        for step in later:
            # The Kronecker product (6, 2P). It is worked out when the graph loads, which keeps the wearer's part small.
            moves = (graph.constant(step.points.T[:, None, :, None]) * np.eye(2)[:, None]).reshape(6, -1)
            starts = (start_pose + np.eye(3, 2).ravel()) @ moves
            seen = graph.op("Flatten", sampled(features, _SIZE_WH, (len(step.points), 1), change, moves, starts))
            change = change + (seen @ -step.estimator + step.template @ step.estimator)
        # After recentring, some of the calibrated face may lie outside the picture.
        inside = (np.square(starts).reshape(-1, 2) < 1).astype(np.float32).min(axis=-1)
        weights = inside * step.stillness
        own, rival = (_correlator(weights, template) for template in (step.template, self.rival))
        # A picture that is more like the rival does not match, however symmetric the face.
        likenesses = seen @ np.concatenate([own, _RIVAL_GAIN * (own - rival)], axis=1)
        match = likenesses.min(axis=-1, keepdims=True) / np.sqrt((seen * weights).sum_of_squares() + 1e-6)
        motion = (change @ self.to_eye_motion).sum_of_squares()
        counts = graph.op("Softsign", np.square(motion))
        # An alignment that has not found the face is worse than none.
        return start_pose + change * (ramp(match, _LOST_MATCH, FOUND_MATCH) * counts), match, motion

    def measure_images(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Run `measure` on (N, 96, 128) frames."""
        graph = Graph()
        image = graph.input("image", np.float32, 1, *images.shape[1:])
        pose, match, _ = self.measure(graph, image, graph.constant(np.zeros(6)))
        graph.output("pose", np.concatenate([pose, match], axis=1), 7)
        session = open_session(graph.model().SerializeToString(), "The slip model", "Please report this.")
        batches = np.array_split(images[:, None], len(images) // 64 + 1)
        found = np.concatenate([session.run(None, {"image": batch.astype(np.float32)})[0] for batch in batches])
        return found[:, :6], found[:, 6]


def _correlator(weights: Array, template: np.ndarray) -> Array:
    weighted = weights * template
    return (weights * weighted / np.sqrt(weighted.sum_of_squares() + 1e-6)).reshape(-1, 1)


def undo_slip(embeddings: Array, poses: Array, keypoints: int) -> Array:
    """Move (N, 2K) keypoints back to where they would be with no slip."""
    linear, shift = poses[..., :4].reshape(-1, 2, 2), poses[..., 4:6].reshape(-1, 1, 2)
    points = embeddings.reshape(-1, keypoints, 2) - shift
    return (points - (points - points @ linear) @ linear).reshape(-1, 2 * keypoints)  # (I + L)⁻¹ to second order.
