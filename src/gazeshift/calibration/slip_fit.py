"""Learn from calibration frames which parts of the picture stay put, and how to align later frames to them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np

from gazeshift.calibration.degrade import degrade
from gazeshift.geometry import from_pixels, to_pixels
from gazeshift.tracking.slip import FOUND_MATCH, HEIGHT, STILL_IRISES, WIDTH, AlignmentStep, SlipEstimator, detail

_ALIGNMENT_ROUNDS = 2
_STEPS = ((2.5, 450), (1.0, 450), (0.4, 700))  # The reach in pixels of each step, and the points that it compares.
_TOLERATED_FALSE_SLIP = 2.5  # Times `STILL_IRISES`.
_LIGHT_WEIGHT = 0.15  # `degrade` is harsher than a usual day.
_SHRINKAGE = 2.0  # A few targets show only some of what gaze can do to the picture.
_TURN_PRIOR = 0.25  # Zoom and roll are small, and hard to tell from a shift while far from aligned.
_STIRRED = 0.3  # A place whose detail has this variance with gaze counts a quarter in the match.
_RIVAL_FRAMES = 12
_SAME_CAMERA = 0.9  # No two eyes match this well.
_SKIN_SHARES = 0.04, 0.35  # Of the pupil's move, by which lids and skin may seem to shift the picture:
_SKIN_MARGIN = 2.0  # this many times what they often do in this face.
_PAIR_LAGS, _PAIR_GAIN = (3, 8, 20), 2.5  # Near frames differ by less than all that gaze does, so they count more.
_SURE_SLIPS = 0.6, 2.0  # Times `STILL_IRISES`, for the stillest skin and the most mobile.


@dataclass(frozen=True)
class Layout:
    """Where things are in one eye's pictures."""

    scale: np.ndarray  # The `aspect_scale`.
    pupil: np.ndarray  # Its usual place.
    iris_diameter: float
    coverage: np.ndarray  # A uint8 mask, of any size, of the parts that the camera saw.
    other_eye: np.ndarray | None = None  # Some of its frames.
    frame_count: int = 150  # How many pictures to learn from. Time is in proportion.


def fit_slip_estimator(images: np.ndarray, layout: Layout, *, slipping: bool = False) -> SlipEstimator:
    """Learn from (N, 96, 128) frames.

    Whatever differs between the frames is put down to gaze. If the headset was `slipping`, they are aligned first.
    """
    images = aligned = images[np.linspace(0, len(images) - 1, layout.frame_count).round().astype(int)]
    for _ in range(_ALIGNMENT_ROUNDS * slipping):
        poses, _ = _fit(aligned, layout, learn_gaze=False).measure_images(images)
        aligned = np.array([_unmoved(image, pose) for image, pose in zip(images, poses, strict=True)])
    slip_estimator = _fit(aligned, layout, learn_gaze=True)

    # Where little in the picture stays put, gaze that calibration has not shown looks like slip. Frames that were
    # left out tell how much, and a motion must then be larger than that to count.
    left_out = np.arange(len(images)) * 9 // len(images) % 3 == 1
    others = np.resize(aligned[~left_out], aligned.shape)
    poses, matches = _fit(others, layout, learn_gaze=True).measure_images(aligned[left_out])
    if np.median(matches) < FOUND_MATCH:  # Nothing stays put, as in a crop that shows only the iris.
        return replace(slip_estimator, to_eye_motion=np.zeros_like(slip_estimator.to_eye_motion))
    false_slip = np.percentile(np.linalg.norm(poses @ slip_estimator.to_eye_motion, axis=1), 80)
    to_eye_motion = slip_estimator.to_eye_motion / max(1, 3 * (false_slip - _TOLERATED_FALSE_SLIP))
    if layout.other_eye is not None:
        slip_estimator = replace(slip_estimator, rival=_rival(slip_estimator, layout.other_eye))
    return replace(slip_estimator, to_eye_motion=to_eye_motion)


def _rival(estimator: SlipEstimator, other_eye: np.ndarray) -> np.ndarray:
    """Return the other eye's detail as it would be aligned if the cameras were exchanged, and perhaps mirrored."""
    frames = other_eye[np.linspace(0, len(other_eye) - 1, _RIVAL_FRAMES).round().astype(int)]
    flipped = np.array([frames, frames[:, ::-1], frames[:, :, ::-1], frames[:, ::-1, ::-1]])
    poses, matches = estimator.measure_images(np.concatenate(flipped))
    likeness = np.median(matches.reshape(4, -1), axis=1)
    if likeness.max() > _SAME_CAMERA:  # One video has been given for both eyes.
        return estimator.rival
    aligned = map(_unmoved, flipped[likeness.argmax()], np.split(poses, 4)[likeness.argmax()])
    columns, rows = to_pixels(estimator.steps[-1].points[:, :2], (WIDTH, HEIGHT)).round().astype(int).T
    return _details(list(aligned)).mean(axis=0)[rows, columns]


def _details(frames: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    small = [cv2.resize(frame.astype(np.float32), (WIDTH, HEIGHT)) for frame in frames]
    return detail(np.array(small)[:, None])[:, 0]


def without_slip(images: np.ndarray, pupils: np.ndarray, layout: Layout) -> np.ndarray:
    """Return aligned frames for `fit_slip_estimator`, from frames in order of time that may have slipped at any point.

    The lids move with gaze, and a plain alignment takes that for slip. But slip is slow, or else sudden and as large as
    the pupil's move. So near frames with no sudden step between them show what gaze alone does to the picture.
    """
    chosen = np.linspace(0, len(images) - 1, layout.frame_count).round().astype(int)
    images, pupils = images[chosen], pupils[chosen]
    rough = _fit(images, layout, learn_gaze=False)
    shifts = rough.measure_images(images)[0] @ rough.to_eye_motion
    moved, looked = _distances(shifts), _distances(pupils @ rough.to_eye_motion[4:] - shifts)
    skin_share = np.clip(_SKIN_MARGIN * np.percentile(moved.diagonal(1) / (looked.diagonal(1) + 1), 75), *_SKIN_SHARES)
    partners, sure_slip = _partners(moved > 1 + skin_share * looked), np.interp(skin_share, _SKIN_SHARES, _SURE_SLIPS)
    aligned = images
    for _ in range(_ALIGNMENT_ROUNDS):  # The first template is blurred by the slip, and finds too little of it.
        poses = _fit(aligned, layout, learn_gaze=True, partners=partners).measure_images(images)[0]
        distances = _distances(poses @ rough.to_eye_motion)
        usual = np.minimum(distances, sure_slip).sum(axis=1).argmin()  # Where the headset sat most often.
        sureness = (distances[usual, :, None] / sure_slip) ** 4
        if sureness.max() < 1:
            break
        aligned = np.array(list(map(_unmoved, images, (poses - poses[usual]) * sureness / (1 + sureness))))
    return aligned


def _distances(places: np.ndarray) -> np.ndarray:
    return np.linalg.norm(places[:, None] - places, axis=2)


def _partners(slipped_between: np.ndarray) -> np.ndarray:
    """Return for each of N frames a later one, up to which nothing has slipped, by an (N, N) table of pairs."""
    count = len(slipped_between)
    is_barred = np.triu(slipped_between | np.r_[False, slipped_between.diagonal(1)], 1)
    lasts = np.where(is_barred.any(axis=1), is_barred.argmax(axis=1), count) - 1
    return np.minimum(np.arange(count) + np.resize(_PAIR_LAGS, count), lasts)


def _unmoved(image: np.ndarray, pose: np.ndarray) -> np.ndarray:
    size_wh = (image.shape[1], image.shape[0])
    places = _pixel_places(size_wh)
    sources_px = to_pixels(places + places @ pose[:4].reshape(2, 2) + pose[4:], size_wh).astype(np.float32)
    return cv2.remap(image, sources_px[..., 0], sources_px[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


@cache
def _pixel_places(size_wh: tuple[int, int]) -> np.ndarray:
    return from_pixels(np.dstack(np.meshgrid(*map(np.arange, size_wh))), size_wh)


def _fit(images: np.ndarray, layout: Layout, *, learn_gaze: bool, partners: np.ndarray | None = None) -> SlipEstimator:
    """With `partners`, what gaze does is learnt from how each frame differs from its partner, and not from the mean."""
    rng = np.random.default_rng(0)
    template, changes = _changes(images, rng)
    if partners is not None:
        changes[0] = _PAIR_GAIN * (changes[0] - changes[0, partners])
    places = _pixel_places((WIDTH, HEIGHT))
    by_gaze, *by_others = changes.var(axis=1)
    variance = cv2.GaussianBlur(by_gaze, (0, 0), 3) + sum(by_others) + 0.1 * by_gaze.mean() + 1e-4
    # The filters spread what is filled in by a few pixels.
    covered = np.pad(cv2.erode(cv2.resize(layout.coverage, (WIDTH, HEIGHT)), np.ones((5, 5), np.uint8)), 1)
    margin_px = cv2.distanceTransform(covered, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[1:-1, 1:-1] - 0.5
    weights = (margin_px / 1.3 - 0.75).clip(0, 1) / np.sqrt(variance)
    motions = _motions(layout.scale, layout.pupil)
    if not learn_gaze:
        changes = changes[1:]

    def step(reach_px: float, count: int) -> AlignmentStep:
        """Return the best linear estimator of a motion of about this size."""
        down, across = np.gradient(cv2.GaussianBlur(template, (0, 0), reach_px))
        worth = cv2.GaussianBlur(across**2 + down**2, (0, 0), 1) * weights**2
        worth *= np.indices(worth.shape).sum(axis=0) % 2  # Neighbours would tell little more.
        rows, columns = np.unravel_index(np.sort(np.argsort(-worth.ravel())[:count]), worth.shape)
        points, weight = np.c_[places[rows, columns], np.ones(count)], weights[rows, columns, None]
        slope, shifts_px = np.c_[across[rows, columns], down[rows, columns]], rng.normal(0, reach_px, (len(images), 2))

        moved = _shifted(np.broadcast_to(template, changes.shape[1:]), shifts_px) - template
        by_curvature = moved[:, rows, columns] + shifts_px @ slope.T
        noise = weight * np.vstack([*changes[..., rows, columns], by_curvature]).T / np.sqrt(len(images))
        per_pose = (points[:, :, None] * slope[:, None] * (WIDTH / 2, HEIGHT / 2)).reshape(-1, 6)
        effects = weight * per_pose @ motions.T
        # By Woodbury's identity, since there may be far fewer samples of noise than points.
        explained = np.linalg.solve(noise.T @ noise + _SHRINKAGE * np.eye(noise.shape[1]), noise.T @ effects)
        whitened = (effects - noise @ explained) / _SHRINKAGE
        information = effects.T @ whitened
        prior = np.diag([0, 0, 1, 1]) * _TURN_PRIOR * reach_px**2 * information[:2, :2].trace() + 1e-6 * np.eye(4)
        estimator = weight * whitened @ np.linalg.solve(information + prior, motions)
        stillness = 1 / (1 + by_gaze[rows, columns] / _STIRRED)
        return AlignmentStep(points, template[rows, columns], estimator, stillness)

    to_eye_motion = np.kron(np.r_[layout.pupil, 1][:, None], np.diag(layout.scale))
    to_eye_motion /= STILL_IRISES * layout.iris_diameter
    return SlipEstimator([step(*settings) for settings in _STEPS], to_eye_motion, np.zeros(_STEPS[-1][1]))


def _changes(images: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean detail, and samples (3, N, h, w) of how gaze, lighting and the picture's borders change it."""
    input_wh = (images.shape[2], images.shape[1])
    plain = _details(images)
    template = plain.mean(axis=0)
    by_light = _details([degrade(image, rng) for image in images]) - plain
    slips_px = rng.normal(0, 2, (len(images), 2)).round()
    slipped = _details(_shifted(images, slips_px * np.divide(input_wh, (WIDTH, HEIGHT))))
    return template, np.stack([plain - template, _LIGHT_WEIGHT * by_light, _shifted(slipped, -slips_px) - plain])


def _shifted(images: np.ndarray, shifts_px: np.ndarray) -> np.ndarray:
    moves = np.dstack([np.tile(np.eye(2), (len(images), 1, 1)), shifts_px])
    return np.array(
        [
            cv2.warpAffine(image, move, image.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
            for image, move in zip(images, moves, strict=True)
        ]
    )


def _motions(scale: np.ndarray, pupil: np.ndarray) -> np.ndarray:
    """Return the poses (4, 6) of two shifts, then of a zoom and a roll about the eye."""
    linears = np.array([[[1, 0], [0, 1]], [[0, 1], [-1, 0]]]) * scale[:, None] / scale
    return np.r_[np.eye(6)[4:], np.c_[linears.reshape(2, 4), -pupil @ linears]]
