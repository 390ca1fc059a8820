"""The calibration protocols of the paper's sections 5.1 and 5.2."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import comb

import numpy as np

from gazeshift.calibration.eyeball_fit import fit_eyeball
from gazeshift.calibration.regression import LabelledEmbeddings, Regression
from gazeshift.geometry import angle_between
from gazeshift.paper.mlp import mlp_predictions_deg
from gazeshift.paper.polynomial import polynomial_predictions_deg

PER_PERSON_KS = (17, 30, 40, 50, 60)
AGNOSTIC_KS = (100, 200)
CROP_KS = (100,)
LEAVE_ONE_OUT = "leave-one-person-out"
MIN_TEST_FIXATIONS = 3
CALIBRATORS = {
    "ridge": "One linear ridge regression from the embeddings of all eyes to gaze, as in the GazeShift paper.",
    "default": "The mapping that gazeshift calibrate fits by default, for each eye. The eyes are then averaged.",
    "polynomial": "The mean of ridge regressions of degree 1, 2 and 3 from all eyes, as in the authors' code.",
    "mlp": "A network with one hidden layer from the embedding to gaze, as in the paper's protocol for eye crops.",
}
_PREDICTORS = {"mlp": mlp_predictions_deg, "polynomial": polynomial_predictions_deg}
_HEAD_TURN_DEG = 20.0  # To a calibrator, a turn of this size is as large as the embeddings' spread.


@dataclass(frozen=True)
class Fixations:
    """One frame of each fixation, as one method sees it."""

    embeddings: np.ndarray  # (N, eyes, D)
    angles_deg: np.ndarray  # (N, 2)
    people: np.ndarray
    wearings: np.ndarray
    pupil_scale: np.ndarray | None  # The images' `aspect_scale`, if each eye's embedding begins with its pupil.
    is_remote: bool = False
    poses_deg: np.ndarray | None = None  # (N, 2) the head's yaw and pitch, if they join the calibrator.

    @property
    def eyes(self) -> int:
        return self.embeddings.shape[1]

    @property
    def embedding_size(self) -> int:
        return self.embeddings.shape[2]


@dataclass(frozen=True)
class Trial:
    """The fixations of one calibration, and the others, on which it is tested."""

    calibration: np.ndarray
    test: np.ndarray


def nearest_to_median(embeddings: np.ndarray) -> int:
    """Choose a fixation's frame without its labels. A blink or a late saccade lies far from the median."""
    if len(embeddings) == 1:
        return 0
    flat = embeddings.reshape(len(embeddings), -1)
    return int(np.square(flat - np.median(flat, axis=0)).sum(axis=1).argmin())


def draw_trials(groups: np.ndarray, k: int, splits: int, seed: int) -> Iterator[Trial]:
    """Split each group's fixations in different ways, leaving out groups that have too few."""
    for number, group in enumerate(np.unique(groups)):
        members = np.flatnonzero(groups == group)
        if len(members) < k + MIN_TEST_FIXATIONS:
            continue
        rng, drawn = np.random.default_rng([seed, k, number]), set[bytes]()
        while len(drawn) < min(splits, comb(len(members), k)):
            chosen = np.sort(rng.choice(members, k, replace=False))
            if chosen.tobytes() not in drawn:
                drawn.add(chosen.tobytes())
                yield Trial(chosen, np.setdiff1d(members, chosen))


def plan_trials(
    people: np.ndarray, wearings: np.ndarray, ks: Sequence[int], splits: int, seed: int
) -> dict[tuple[str, int], list[Trial]]:
    """Return the trials of each protocol and K. They depend on no method, so all methods share them."""
    protocols = {"per-person": (people, ks), "person-agnostic": (np.zeros(len(people)), AGNOSTIC_KS)}
    if len(np.unique(wearings)) > len(np.unique(people)):
        protocols["per-wearing"] = (wearings, ks)
    return {
        (name, k): list(draw_trials(groups, k, splits, seed))
        for name, (groups, sizes) in protocols.items()
        for k in sizes
    }


def leave_one_out_trials(people: np.ndarray, k: int, splits: int, seed: int) -> Iterator[Trial]:
    """Test on all of one person's crops, after calibrating on K that are drawn from everyone else's."""
    for number, person in enumerate(np.unique(people)):
        own, others = np.flatnonzero(people == person), np.flatnonzero(people != person)
        if len(others) < k:
            continue
        rng = np.random.default_rng([seed, k, number])
        for _ in range(splits):
            yield Trial(np.sort(rng.choice(others, k, replace=False)), own)


def plan_crop_trials(
    people: np.ndarray, ks: Sequence[int], splits: int, seed: int
) -> dict[tuple[str, int], list[Trial]]:
    """Return the paper's protocol for remote cameras or, where there is only one person, that person's own."""
    name, draw = (LEAVE_ONE_OUT, leave_one_out_trials) if len(np.unique(people)) > 1 else ("per-person", draw_trials)
    return {(name, k): list(draw(people, k, splits, seed)) for k in ks}


def calibrators_for(protocol: str, *, is_remote: bool) -> tuple[str, ...]:
    if protocol == LEAVE_ONE_OUT:
        return "mlp", "ridge"
    return ("ridge", "default", "mlp") if is_remote else ("ridge", "default", "polynomial")


def _with_head_pose(embeddings: np.ndarray, poses_deg: np.ndarray, count: int) -> np.ndarray:
    """Append the pose to each eye's embedding, in the unit of the first `count`, which calibrate."""
    spread = np.sqrt(embeddings[:count].var(axis=0).sum()) or 1.0
    poses = (spread * poses_deg / _HEAD_TURN_DEG)[:, None].repeat(embeddings.shape[1], axis=1)
    return np.concatenate([embeddings, poses], axis=2)


def trial_errors_deg(fixations: Fixations, trial: Trial, calibrator: str) -> np.ndarray:
    """`ridge` is one linear map from both eyes. `default` fits each eye as `calibrate` does, and takes their mean."""
    rows, count = np.r_[trial.calibration, trial.test], len(trial.calibration)
    angles_deg, true_deg = np.split(fixations.angles_deg[rows], [count])
    embeddings = fixations.embeddings[rows].astype(float)
    if fixations.poses_deg is not None:
        embeddings = _with_head_pose(embeddings, fixations.poses_deg[rows], count)
    all_eyes = embeddings.reshape(len(rows), -1)
    if calibrator in _PREDICTORS:
        return angle_between(_PREDICTORS[calibrator](all_eyes[:count], angles_deg, all_eyes[count:]), true_deg)
    is_ridge = calibrator == "ridge"
    is_one_person = len(np.unique(fixations.people[trial.calibration])) == 1  # An eyeball is one person's.
    predictions_deg = []
    for values in [all_eyes] if is_ridge else embeddings.swapaxes(0, 1):
        samples = LabelledEmbeddings(values[:count], angles_deg, trial.calibration)
        eyeball = None
        if fixations.pupil_scale is not None and is_one_person and not is_ridge:
            eyeball = fit_eyeball(samples.embeddings[:, :2], angles_deg, fixations.pupil_scale)
        fit = Regression(samples, eyeball, linear_only=is_ridge, is_remote=fixations.is_remote, has_slip=True)
        mapping = fit.mapping()
        predictions_deg.append(mapping.predict(values[count:])[0])
    return angle_between(np.mean(predictions_deg, axis=0), true_deg)


def errors_by_person_deg(fixations: Fixations, trials: Sequence[Trial], calibrator: str) -> dict[str, float]:
    errors_deg = np.concatenate([trial_errors_deg(fixations, trial, calibrator) for trial in trials])
    people = np.concatenate([fixations.people[trial.test] for trial in trials])
    return {str(person): float(errors_deg[people == person].mean()) for person in np.unique(people)}
