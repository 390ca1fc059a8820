"""Which way the default recipe goes, to refine a model's pupil or by redirection alone, and what it gained."""

import logging
from collections.abc import Sequence

import numpy as np

from gazeshift.calibration.degrade import degrade
from gazeshift.calibration.legibility import follows_pupil
from gazeshift.datasets.split import spread_rows
from gazeshift.geometry import aspect_scale
from gazeshift.tracking.model import Model, state_column
from gazeshift.training.checks import motion_problem, pupil_problem
from gazeshift.training.dataset_frames import Frames
from gazeshift.training.objectives.pseudo_labels import clip_sampler

log = logging.getLogger(__name__)

_MOST_JUDGED_CLIPS = 12
_MOST_UNREAD_SHARE = 0.2
_COMPARED_FRAMES = 300


def is_blind(model: Model, frames: np.ndarray, clip_names: Sequence[str]) -> bool:
    """Say whether too much of the video is beyond the model, and tell the user which way training goes.

    A clip in which nothing moves has no say.
    """
    sample, verdicts = clip_sampler(frames), {}
    for clip in spread_rows(len(clip_names), _MOST_JUDGED_CLIPS):
        if motion_problem(rows := sample(clip)) is None:
            # The picture moves, so a pupil that stays put is something else, such as a spot on the lens.
            is_found = follows_pupil(model, rows["image"], rows["aspect"])
            verdicts[clip_names[clip]] = is_found and pupil_problem(model, rows) is None
    unread = [name for name, is_read in verdicts.items() if not is_read]
    if len(unread) > _MOST_UNREAD_SHARE * len(verdicts):
        log.info("The starting model cannot follow the pupil in %s, so redirection alone learns the eye.", unread[0])
        return True
    for name in unread:
        log.warning("The starting model cannot follow the pupil in %s. Train another model on that alone.", name)
    if verdicts:
        log.info("The starting model follows the pupil in this video, so training refines it.")
    return False


def describe_redirection(redrawn_share: float, blink_frames: int) -> str:
    blinks = f"{blink_frames} frames of blinks" if blink_frames else "drawn lids alone, since no blink was found"
    return (
        f"Redirection redraws {redrawn_share:.0%} of what differs between frames, and a shut eye was learnt from "
        f"{blinks}. The model gives gaze and blinks, but no pupil or openness. `calibrate` tells its error."
    )


def describe_refinement(start: Model, trained: Model, frames: Frames) -> str:
    """Without labels, what can be measured is how far a worse picture moves the pupil."""
    rows, rng = frames[spread_rows(len(frames), _COMPARED_FRAMES)], np.random.default_rng(0)
    worse = np.array([degrade(image, rng) for image in rows["image"]])

    def stray_irises(model: Model) -> float:
        (plain, states), (spoilt, _) = (model.encode(images, rows["aspect"]) for images in (rows["image"], worse))
        distances = np.linalg.norm((plain - spoilt)[:, :2] * aspect_scale(rows["aspect"]), axis=1)
        return float(np.median(distances / state_column(states, "iris_diameter")[:, 0]))

    return (
        f"Poor light and blur now move the pupil by {stray_irises(trained):.2%} of the iris's width, and moved it by "
        f"{stray_irises(start):.2%} before. `calibrate` tells the error."
    )
