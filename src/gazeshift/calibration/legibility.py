"""Whether a model can read a camera's kind of picture, judged without targets.

A model can be sure of a glint or a lash in pictures that it has never seen, so its own word is not enough.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from gazeshift.errors import CalibrationError
from gazeshift.geometry import aspect_scale
from gazeshift.sources.framing import Framing
from gazeshift.sources.recording import Recording
from gazeshift.tracking.model import Model, state_column
from gazeshift.tracking.preprocessing import prepare_eyes
from gazeshift.tracking.validity.pupil import shows_pupil

_JUDGED_FRAMES = 100
MIRRORS = np.array([(1, 1), (-1, 1), (1, -1), (-1, -1)])
_LEAST_SEEN_SHARE = 0.5
_MOST_DOUBT_IRISES = 0.023  # Eyes that are read to about a degree have 0.003 to 0.015, and misread ones 0.026 or more.
_ASTRAY_IRISES, _MOST_ASTRAY_SHARE = 0.05, 0.1


def training_advice(recording: Recording, model: Model, framing: Framing, frames: np.ndarray) -> str | None:
    """Say so if the model's pupil is lost in these frames, which training mends."""
    if model.settings.is_remote or not model.settings.finds_pupil:
        return None
    reader, images = model.state_reader, defaultdict(list)
    for frame_set in recording.frame_sets(frames[:: len(frames) // _JUDGED_FRAMES + 1]):
        for eye, image in prepare_eyes(frame_set.eyes, framing, reader.settings.input_wh).items():
            images[eye].append(image)
    if all(follows_pupil(reader, np.array(images[eye]), recording.aspect(eye)) for eye in images):
        return None
    return (
        "The model cannot follow the pupil in these pictures. If they show an open eye, `gazeshift train` learns this "
        "camera from a minute of looking around; then calibrate with that --model."
    )


@contextmanager
def adding_advice(advise: Callable[[], str | None]) -> Iterator[None]:
    """End a refusal with the advice, if there is any."""
    try:
        yield
    except CalibrationError as error:
        if advice := advise():
            raise CalibrationError(f"{error} {advice}") from error
        raise


def follows_pupil(model: Model, images: np.ndarray, aspects: float | np.ndarray) -> bool:
    """Say whether the model finds a pupil in these (N, H, W) prepared images, and the same in their mirror images."""
    apart_irises = _disagreements_irises(model, images, aspects)
    if len(apart_irises) < _LEAST_SEEN_SHARE * len(images):
        return False
    is_steady = np.percentile(apart_irises, 75) <= _MOST_DOUBT_IRISES
    return bool(is_steady and np.mean(apart_irises > _ASTRAY_IRISES) <= _MOST_ASTRAY_SHARE)


def pupil_doubt_irises(model: Model, images: np.ndarray, aspect: float) -> float:
    """Return how far the pupils that the model finds in these images and in their mirror images lie apart."""
    apart_irises = _disagreements_irises(model, images, aspect)
    return float(np.percentile(apart_irises, 75)) if len(apart_irises) else np.inf


def _disagreements_irises(model: Model, images: np.ndarray, aspects: float | np.ndarray) -> np.ndarray:
    """Return one for each image in which the model sees a pupil."""
    answers = [model.encode(images[:, ::y, ::x], aspects) for x, y in MIRRORS]
    pupils, states = np.array([points[:, :2] for points, _ in answers]) * MIRRORS[:, None], answers[0][1]
    seen = shows_pupil(states)[:, 0]
    if not seen.any():
        return np.zeros(0)
    apart = np.linalg.norm((pupils - pupils.mean(axis=0)) * aspect_scale(aspects), axis=-1).mean(axis=0)
    return apart[seen] / np.median(state_column(states[seen], "iris_diameter"))
