"""Refuse video that cannot teach anything, and runs that have learnt nothing."""

import logging
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch

from gazeshift.datasets.split import spread_rows
from gazeshift.errors import TrainingError
from gazeshift.geometry import aspect_scale
from gazeshift.sources.framing import resized
from gazeshift.sources.stream import is_blank
from gazeshift.tracking.model import STATE, Model
from gazeshift.tracking.validity.pupil import shows_pupil
from gazeshift.training.changes import steadiness_and_motion
from gazeshift.training.dataset_frames import DatasetFrames, Frames
from gazeshift.training.engine.checkpoint import RunState
from gazeshift.training.engine.learner import as_batch
from gazeshift.training.objectives.objective import Objective, encoder_inputs, image_batch
from gazeshift.training.objectives.pseudo_labels import clip_sampler
from gazeshift.training.recipe import Recipe

log = logging.getLogger(__name__)

_SAMPLE_FRAMES = 200
_MIN_SEEN_SHARE = 0.15
_MIN_TRAVEL_IRISES = 0.04  # About 2.5° of gaze.
_MIN_STEADINESS, _MIN_MOTION = 0.05, 0.04  # Real eyes that look around have 0.15 and 0.3, or more.
_MIN_CROP_DEVIATION = 2.0  # In grey levels, at the pixel that changes most.
_MIN_EMBEDDING_DEVIATION = 1e-5
_LEAST_JUDGED_STEPS = 100  # Whoever asks for fewer is trying the command out.
_NO_EYE = "no usable eye was seen. The picture must be a lit close-up of one open eye; --crop can cut one out."
_NO_MOTION = "no moving eye was seen. Record again, and look all around."

_Judge = Callable[[np.ndarray], str | None]  # Says what is wrong with some frames of one clip.


def check_frames(frames: Frames, recipe: Recipe, clip_names: Sequence[str]) -> None:
    find_problem = motion_problem if recipe.method == "warp" else partial(pupil_problem, Model())
    if recipe.is_remote:
        check_crops(frames, ", ".join(clip_names))
    elif isinstance(frames, DatasetFrames):
        check_dataset(frames, find_problem)
    elif recipe.method != "simulated":
        check_moving_eyes(frames, clip_names, find_problem)


def check_moving_eyes(frames: np.ndarray, clip_names: Sequence[str], find_problem: _Judge) -> None:
    """Warn of each clip that shows no moving eye, and raise if none does."""
    sample, problems = clip_sampler(frames), []
    for clip, name in enumerate(clip_names):
        if problem := find_problem(sample(clip)):
            problems.append(f"{name}: {problem}")
    if len(problems) == len(clip_names):
        raise TrainingError(problems[0])
    for problem in problems:
        log.warning("%s", problem)


def check_dataset(frames: DatasetFrames, find_problem: _Judge) -> None:
    """One sample of the whole stands for a dataset, whose clips are too many to look at."""
    if problem := find_problem(frames[spread_rows(len(frames), _SAMPLE_FRAMES)]):
        raise TrainingError(f"{frames.split.root}: {problem}")


def check_crops(frames: Frames, name: str) -> None:
    """The built-in model knows infrared close-ups, so it is no judge of eye crops. They must only be lit and differ."""
    images = frames[spread_rows(len(frames), _SAMPLE_FRAMES)]["image"]
    if not len(images) or np.mean([not is_blank(image) for image in images]) < _MIN_SEEN_SHARE:
        raise TrainingError(f"{name}: no usable eye was seen. The crops are blank.")
    if images.std(axis=0).max() < _MIN_CROP_DEVIATION:
        raise TrainingError(f"{name}: {_NO_MOTION}")


def motion_problem(rows: np.ndarray) -> str | None:
    """In any kind of picture, a headset's camera sees a face that stays put and something in it that moves."""
    if not len(rows):
        return _NO_EYE
    steadiness, motion = steadiness_and_motion(rows["image"])
    if steadiness < _MIN_STEADINESS:
        return _NO_EYE
    return _NO_MOTION if motion < _MIN_MOTION else None


def pupil_problem(model: Model, rows: np.ndarray) -> str | None:
    if not len(rows):
        return _NO_EYE
    images = np.stack([resized(image, model.settings.input_wh) for image in rows["image"]])
    points, states = model.encode(images, rows["aspect"])
    seen = shows_pupil(states)[:, 0]
    if seen.mean() < _MIN_SEEN_SHARE:
        return motion_problem(rows) or _NO_EYE
    travel = np.ptp(np.percentile((points[:, :2] * aspect_scale(rows["aspect"]))[seen], [2, 98], axis=0), axis=0).max()
    if travel < _MIN_TRAVEL_IRISES * np.median(states[seen, STATE.index("iris_diameter")]):
        return _NO_MOTION
    return None


def check_not_collapsed(objective: Objective) -> None:
    rows = objective.frames[:: len(objective.frames) // 32 + 1]
    with torch.no_grad():
        embeddings = objective.encoder.cpu().eval()(*encoder_inputs(as_batch(image_batch(rows))))[0]
    if not embeddings.std(dim=0).max() > _MIN_EMBEDDING_DEVIATION:  # Also catches NaN.
        raise TrainingError(
            "The embedding has collapsed: all frames give the same numbers. "
            "Train for longer, or lower the recipe's learning_rate."
        )


def check_loss_fell(state: RunState) -> None:
    """The loss of the run's second half must lie below that of its first tenth, by more than its noise."""
    if state.planned_s is None and state.steps < _LEAST_JUDGED_STEPS:
        return
    first, last = state.losses[: max(len(state.losses) // 10, 1)], state.losses[len(state.losses) // 2 :]
    standard_error = np.std(last) * np.sqrt(1 / len(first) + 1 / len(last))
    if np.mean(first) - np.mean(last) <= 2 * standard_error:
        raise TrainingError(
            f"The loss did not fall in {state.steps} steps, so nothing was learnt and no model was written. "
            "Train for longer, or change the recipe's learning_rate."
        )
