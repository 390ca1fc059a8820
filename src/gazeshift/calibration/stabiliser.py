"""Headset slip, measured from the image.

Calibration frames show which parts of the picture stay put while the eye moves. Each later frame is aligned to those
parts, and the keypoints are moved back by the same amount. The alignment is Lucas and Kanade's, by generalised least
squares: changes that gaze or lighting can cause count as noise.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from gazeshift.calibration.degrade import degrade
from gazeshift.geometry import from_pixels, to_pixels
from gazeshift.storage.graph_builder import Array, Graph, halved, ramp, sampled
from gazeshift.storage.runtime import open_session

_SIZE_WH = _WIDTH, _HEIGHT = 64, 48  # Pixels here are those of this small picture.
_FRAMES = 150
_ALIGNMENT_ROUNDS = 2
_STEPS = ((2.5, 450), (1.0, 450), (0.4, 700))  # The reach in pixels of each step, and the points that it compares.
_STILL_IRISES = 0.012  # Skin moves this much by itself, so a smaller motion is not taken for slip.
_TOLERATED_FALSE_SLIP = 2.5  # Times that.
_LOST_MATCH, _FOUND_MATCH = 0.3, 0.45
_LIGHT_WEIGHT = 0.15  # `degrade` is harsher than a usual day.
_SHRINKAGE = 2.0  # A few targets show only some of what gaze can do to the picture.
_TURN_PRIOR = 0.25  # Zoom and roll are small, and hard to tell from a shift while far from aligned.


@cache
def _blur(size: int, source_size: int, sigma_px: float) -> np.ndarray:
    """Return a matrix that blurs and resizes one axis. ONNX Runtime multiplies faster than it convolves."""
    offsets = (np.arange(source_size) + 0.5) - (np.arange(size)[:, None] + 0.5) * source_size / size
    weights = np.exp(-0.5 * (offsets / sigma_px) ** 2)
    weights[weights < 1e-6] = 0  # Denormal numbers are slow.
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def _detail(small: Array) -> Array:
    """Return the contrast-normalised detail of (N, 1, 48, 64) images, which lighting barely changes."""
    rows, columns = _HEIGHT // 4, _WIDTH // 4  # Smooth maps are cheaper at a quarter of the size.

    def shrunk(maps: Array, sigma_px: float) -> Array:
        return _blur(rows, _HEIGHT, sigma_px) @ maps @ _blur(columns, _WIDTH, sigma_px).T

    def enlarged(maps: Array) -> Array:
        return _blur(_HEIGHT, rows, 0.6) @ (maps @ _blur(_WIDTH, columns, 0.6).T)

    band = small - enlarged(shrunk(small, 2.4))
    energy = shrunk(np.square(band), 4.5)
    return band * enlarged(1 / np.sqrt(energy + (0.25 * energy.mean(axis=(2, 3), keepdims=True) + 0.01)))


@dataclass(frozen=True)
class Step:
    points: np.ndarray  # (P, 3): x, y, 1 of the places that are compared.
    template: np.ndarray  # (P,)
    estimator: np.ndarray  # (P, 6): from differences to a correction of the pose.


@dataclass(frozen=True)
class Stabiliser:
    """A pose is six numbers, the rows of a (3, 2) matrix: [x, y, 1] @ pose is how far that point has moved."""

    steps: list[Step]
    to_eye_motion: np.ndarray  # (6, 2): from a pose to the motion at the eye, where 1 is the least that counts.

    def measure(self, graph: Graph, images: Array, start_pose: Array) -> tuple[Array, Array]:
        """Return the poses (N, 6) of (N, 1, 96, 128) images, and how well each matches the face (N, 1), up to 1."""
        features = _detail(halved(images))
        first, *later = self.steps
        # The first step starts at a whole pixel that all frames share, so it needs no interpolation.
        half_px = np.array([_WIDTH, _HEIGHT]) / 2
        start_px = graph.op("Round", start_pose[..., 4:6] * half_px)
        pixels = np.maximum(np.minimum(start_px + to_pixels(first.points[:, :2], _SIZE_WH).round(), 2 * half_px - 1), 0)
        seen = graph.op("Gather", graph.op("Flatten", features), (pixels @ [1, _WIDTH]).astype(np.int64), axis=1)
        rounding = (start_px / half_px) @ np.eye(6)[4:] - start_pose
        change = seen @ -first.estimator + (first.template @ first.estimator + rounding)
        for step in later:
            moves = np.kron(step.points.T, np.eye(2))  # (6, 2P)
            starts = start_pose @ moves + step.points[:, :2].ravel()
            seen = graph.op("Flatten", sampled(features, _SIZE_WH, change, moves, starts))
            change = change + (seen @ -step.estimator + step.template @ step.estimator)
        match = seen @ (step.template / np.linalg.norm(step.template))[:, None] / np.sqrt(seen.sum_of_squares() + 1e-6)
        counts = graph.op("Softsign", np.square((change @ self.to_eye_motion).sum_of_squares()))
        # An alignment that has not found the face is worse than none.
        return start_pose + change * (ramp(match, _LOST_MATCH, _FOUND_MATCH) * counts), match

    def measure_images(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Run `measure` on (N, 96, 128) frames."""
        graph = Graph()
        image = graph.input("image", np.float32, 1, *images.shape[1:])
        pose, match = self.measure(graph, image, graph.constant(np.zeros(6)))
        graph.output("pose", np.concatenate([pose, match], axis=1), 7)
        session = open_session(graph.model().SerializeToString(), "The slip model", "Please report this.")
        batches = np.array_split(images[:, None], len(images) // 64 + 1)
        found = np.concatenate([session.run(None, {"image": batch.astype(np.float32)})[0] for batch in batches])
        return found[:, :6], found[:, 6]


def steadied(embeddings: Array, poses: Array, keypoints: int) -> Array:
    """Move (N, 2K) keypoints back to where they would be with no slip."""
    linear, shift = poses[..., :4].reshape(-1, 2, 2), poses[..., 4:6].reshape(-1, 1, 2)
    points = embeddings.reshape(-1, keypoints, 2) - shift
    return (points - (points - points @ linear) @ linear).reshape(-1, 2 * keypoints)  # (I + L)⁻¹ to second order.


@dataclass(frozen=True)
class Layout:
    """Where things are in one eye's pictures."""

    scale: np.ndarray  # The `even_scale`.
    pupil: np.ndarray  # Its usual place.
    iris_diameter: float
    coverage: np.ndarray  # A uint8 mask, of any size, of the parts that the camera saw.


def fit_stabiliser(images: np.ndarray, layout: Layout, *, slipping: bool = False) -> Stabiliser:
    """Learn from (N, 96, 128) frames.

    Whatever differs between the frames is put down to gaze. If the headset was `slipping`, they are aligned first.
    """
    images = aligned = images[np.linspace(0, len(images) - 1, _FRAMES).round().astype(int)]
    for _ in range(_ALIGNMENT_ROUNDS * slipping):
        poses, _ = _fit(aligned, layout, learn_gaze=False).measure_images(images)
        aligned = np.array([_unmoved(image, pose) for image, pose in zip(images, poses, strict=True)])
    stabiliser = _fit(aligned, layout, learn_gaze=True)

    # Where little in the picture stays put, gaze that calibration has not shown looks like slip. Frames that were
    # left out tell how much, and a motion must then be larger than that to count.
    left_out = np.arange(_FRAMES) * 9 // _FRAMES % 3 == 1
    others = np.resize(aligned[~left_out], aligned.shape)
    poses, matches = _fit(others, layout, learn_gaze=True).measure_images(aligned[left_out])
    if np.median(matches) < _FOUND_MATCH:  # Nothing stays put, as in a crop that shows only the iris.
        return Stabiliser(stabiliser.steps, 0 * stabiliser.to_eye_motion)
    false_slip = np.percentile(np.linalg.norm(poses @ stabiliser.to_eye_motion, axis=1), 80)
    return Stabiliser(stabiliser.steps, stabiliser.to_eye_motion / max(1, 3 * (false_slip - _TOLERATED_FALSE_SLIP)))


def _unmoved(image: np.ndarray, pose: np.ndarray) -> np.ndarray:
    size_wh = (image.shape[1], image.shape[0])
    places = _pixel_places(size_wh)
    sources_px = to_pixels(places + places @ pose[:4].reshape(2, 2) + pose[4:], size_wh).astype(np.float32)
    return cv2.remap(image, sources_px[..., 0], sources_px[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


@cache
def _pixel_places(size_wh: tuple[int, int]) -> np.ndarray:
    return from_pixels(np.dstack(np.meshgrid(*map(np.arange, size_wh))), size_wh)


def _fit(images: np.ndarray, layout: Layout, *, learn_gaze: bool) -> Stabiliser:
    rng = np.random.default_rng(0)
    template, changes = _changes(images, rng)
    places = _pixel_places((_WIDTH, _HEIGHT))
    by_gaze, *by_others = changes.var(axis=1)
    variance = cv2.GaussianBlur(by_gaze, (0, 0), 3) + sum(by_others) + 0.1 * by_gaze.mean() + 1e-4
    # The filters spread what is filled in by a few pixels.
    covered = np.pad(cv2.erode(cv2.resize(layout.coverage, (_WIDTH, _HEIGHT)), np.ones((5, 5), np.uint8)), 1)
    margin_px = cv2.distanceTransform(covered, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[1:-1, 1:-1] - 0.5
    weights = (margin_px / 1.3 - 0.75).clip(0, 1) / np.sqrt(variance)
    motions = _motions(layout.scale, layout.pupil)
    if not learn_gaze:
        changes = changes[1:]

    def step(reach_px: float, count: int) -> Step:
        """Return the best linear estimator of a motion of about this size."""
        down, across = np.gradient(cv2.GaussianBlur(template, (0, 0), reach_px))
        worth = cv2.GaussianBlur(across**2 + down**2, (0, 0), 1) * weights**2
        worth *= np.indices(worth.shape).sum(axis=0) % 2  # Neighbours would tell little more.
        rows, columns = np.unravel_index(np.sort(np.argsort(-worth.ravel())[:count]), worth.shape)
        points, weight = np.c_[places[rows, columns], np.ones(count)], weights[rows, columns, None]
        slope, shifts_px = np.c_[across[rows, columns], down[rows, columns]], rng.normal(0, reach_px, (_FRAMES, 2))

        moved = _shifted(np.broadcast_to(template, changes.shape[1:]), shifts_px) - template
        by_curvature = moved[:, rows, columns] + shifts_px @ slope.T
        noise = weight * np.vstack([*changes[..., rows, columns], by_curvature]).T / np.sqrt(_FRAMES)
        per_pose = (points[:, :, None] * slope[:, None] * (_WIDTH / 2, _HEIGHT / 2)).reshape(-1, 6)
        effects = weight * per_pose @ motions.T
        whitened = np.linalg.solve(noise @ noise.T + _SHRINKAGE * np.eye(count), effects)
        information = effects.T @ whitened
        prior = np.diag([0, 0, 1, 1]) * _TURN_PRIOR * reach_px**2 * information[:2, :2].trace() + 1e-6 * np.eye(4)
        return Step(points, template[rows, columns], weight * whitened @ np.linalg.solve(information + prior, motions))

    to_eye_motion = np.kron(np.r_[layout.pupil, 1][:, None], np.diag(layout.scale))
    to_eye_motion /= _STILL_IRISES * layout.iris_diameter
    return Stabiliser([step(*settings) for settings in _STEPS], to_eye_motion)


def _changes(images: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean detail, and samples (3, N, h, w) of how gaze, lighting and the picture's borders change it."""
    input_wh = (images.shape[2], images.shape[1])

    def details(frames: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        small = [cv2.resize(frame.astype(np.float32), (_WIDTH, _HEIGHT)) for frame in frames]
        return _detail(np.array(small)[:, None])[:, 0]

    plain = details(images)
    template = plain.mean(axis=0)
    by_light = details([degrade(image, rng) for image in images]) - plain
    slips_px = rng.normal(0, 2, (len(images), 2)).round()
    slipped = details(_shifted(images, slips_px * np.divide(input_wh, (_WIDTH, _HEIGHT))))
    return template, np.stack([plain - template, _LIGHT_WEIGHT * by_light, _shifted(slipped, -slips_px) - plain])


def _shifted(images: np.ndarray, shifts_px: np.ndarray) -> np.ndarray:
    return np.array(
        [
            cv2.warpAffine(image, np.c_[np.eye(2), shift_px], image.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
            for image, shift_px in zip(images, shifts_px, strict=True)
        ]
    )


def _motions(scale: np.ndarray, pupil: np.ndarray) -> np.ndarray:
    """Return the poses (4, 6) of two shifts, then of a zoom and a roll about the eye."""
    linears = np.array([[[1, 0], [0, 1]], [[0, 1], [-1, 0]]]) * scale[:, None] / scale
    return np.r_[np.eye(6)[4:], np.c_[linears.reshape(2, 4), -pupil @ linears]]
