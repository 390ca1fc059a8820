"""Whether a model can read a camera's kind of picture, judged without targets.

A model can be sure of a glint or a lash in pictures that it has never seen, so its own word is not enough.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import cv2
import numpy as np

from gazeshift.errors import CalibrationError
from gazeshift.geometry import aspect_scale, to_pixels
from gazeshift.sources.framing import Framing
from gazeshift.sources.recording import Recording
from gazeshift.tracking.model import Model, state_column
from gazeshift.tracking.preprocessing import prepare_eyes
from gazeshift.tracking.validity.pupil import shows_pupil

_JUDGED_FRAMES = 100
MIRRORS = np.array([(1, 1), (-1, 1), (1, -1), (-1, -1)])
_LEAST_SEEN_SHARE = 0.5
_MOST_DISAGREEMENT_IRISES = 0.016  # Real eyes that are read to a degree or better stay under 0.008.
_MOST_FOLLOWED_CHANGE = 0.8
_PATCH_IRISES = 0.7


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
    """Say whether the model follows the pupil in these (N, H, W) prepared images of one eye."""
    seen_share, disagreement_irises, followed_change = _evidence(model, images, aspects)
    return (
        seen_share >= _LEAST_SEEN_SHARE
        and disagreement_irises <= _MOST_DISAGREEMENT_IRISES
        and followed_change <= _MOST_FOLLOWED_CHANGE
    )


def pupil_doubt_irises(model: Model, images: np.ndarray, aspect: float) -> float:
    """Return how far the pupils that the model finds in these images and in their mirror images lie apart."""
    return _evidence(model, images, aspect)[1]


def _evidence(model: Model, images: np.ndarray, aspects: float | np.ndarray) -> tuple[float, float, float]:
    """Return the share of frames with a pupil, how far their mirror images disagree on it, and `followed_change`."""
    answers = [model.encode(images[:, ::y, ::x], aspects) for x, y in MIRRORS]
    pupils, states = np.array([points[:, :2] for points, _ in answers]) * MIRRORS[:, None], answers[0][1]
    seen = shows_pupil(states)[:, 0]
    if not seen.any():
        return 0.0, np.inf, 1.0
    iris_diameter = float(np.median(state_column(states[seen], "iris_diameter")))
    apart = np.linalg.norm((pupils - pupils.mean(axis=0)) * aspect_scale(aspects), axis=-1).mean(axis=0)
    disagreement_irises = np.percentile(apart[seen], 75) / iris_diameter
    return seen.mean(), disagreement_irises, followed_change(images[seen], pupils[0, seen], iris_diameter)


def followed_change(images: np.ndarray, points: np.ndarray, iris_diameter: float) -> float:
    """Return how much a patch that moves with the point changes between frames, over a patch that stays behind."""
    size_wh = images.shape[2], images.shape[1]
    side_px = max(round(_PATCH_IRISES * iris_diameter * np.sqrt(np.prod(size_wh)) / 2), 5)
    places_px = to_pixels(points, size_wh)

    def patch(frame: int, place: int) -> np.ndarray:
        values = cv2.getRectSubPix(images[frame], (side_px, side_px), tuple(places_px[place]), patchType=cv2.CV_32F)
        return (values - values.mean()) / (values.std() + 1)

    changes = [
        [np.square(patch(one, one) - patch(other, place)).mean() for place in (other, one)]
        for one, other in enumerate(np.random.default_rng(0).permutation(len(images)))
    ]
    following, staying = np.mean(changes, axis=0) + 1e-6
    return float(following / staying)
