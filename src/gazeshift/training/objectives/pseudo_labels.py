"""Pseudo-labels: where the pupil seems to be in unlabelled frames. They hold the first keypoint on it."""

from collections.abc import Callable
from functools import cache

import cv2
import numpy as np

from gazeshift.calibration.legibility import MIRRORS
from gazeshift.geometry import from_pixels
from gazeshift.simulator.stills import FIRST_OPENING_LABEL, LABELS
from gazeshift.tracking.model import STATE, Model
from gazeshift.training.dataset_frames import Frames

# Takes rows of the frame cache. Returns their `LABELS` and, in one more column, a sample weight from 0 to 1.
PseudoLabeller = Callable[[np.ndarray], np.ndarray]
_SAMPLE_FRAMES = 200
_VISIBLE = LABELS.index("pupil_visible")
_SHUT_BELOW = 0.2
# The labels that only the simulator knows.
_UNKNOWN = np.r_[np.zeros(FIRST_OPENING_LABEL - LABELS.index("xx")), np.full(len(LABELS) - FIRST_OPENING_LABEL, np.nan)]


def clip_sampler(frames: Frames) -> Callable[[int], np.ndarray]:
    """Return a function that gives rows from all through one clip."""
    clips = np.array(frames["clip"])

    def sample(clip: int) -> np.ndarray:
        numbers = np.flatnonzero(clips == clip)
        return frames[numbers[:: len(numbers) // _SAMPLE_FRAMES + 1]]

    return sample


def consensus_labels(model: Model, rows: np.ndarray) -> np.ndarray:
    """Ask about four mirror images of each clean frame; together they are better than any one."""
    predictions = []
    for row in rows:  # One at a time, since a batch's size changes the last digits and a resumed run must not differ.
        embeddings, states = model.encode(np.array([row["image"][::y, ::x] for x, y in MIRRORS]), row["aspect"])
        predictions.append(np.c_[embeddings[:, :2] * MIRRORS, states[:, : STATE.index("spread") + 1]])
    stacked = np.stack(predictions, axis=1)
    weights = stacked[..., -1:] ** -3.0  # By the spread that the model itself expects.
    consensus = (stacked * weights).sum(axis=0) / weights.sum(axis=0)
    disagreement = np.median(np.linalg.norm(stacked[..., :2] - consensus[:, :2], axis=-1), axis=0) / consensus[:, 2]
    sample_weights = np.where(consensus[:, _VISIBLE] < _SHUT_BELOW, 1, 1 / (1 + (disagreement / 0.06) ** 2))
    return np.c_[consensus[:, :-1], np.tile(_UNKNOWN, (len(rows), 1)), sample_weights]


def dark_pupil_labeller(frames: Frames) -> PseudoLabeller:
    """With no model to ask, take the spot that is dark and much darker than that place usually is."""
    sample = clip_sampler(frames)

    @cache
    def usual(clip: int) -> np.ndarray:
        return np.percentile([_without_glints(image) for image in sample(clip)["image"]], 85, axis=0)

    def label(rows: np.ndarray) -> np.ndarray:
        return np.array([_darkest_spot(_without_glints(row["image"]), usual(int(row["clip"]))) for row in rows])

    return label


def _without_glints(image: np.ndarray) -> np.ndarray:
    side = image.shape[1] // 32 * 2 + 1
    opened = cv2.morphologyEx(cv2.medianBlur(image, 3), cv2.MORPH_OPEN, np.ones((side, side), np.uint8))
    return cv2.GaussianBlur(opened.astype(np.float32), (0, 0), 0.8)


def _darkest_spot(image: np.ndarray, usual: np.ndarray) -> np.ndarray:
    height, width = image.shape
    darkening = cv2.GaussianBlur(np.log((usual + 8) / (image + 8)), (0, 0), width / 80)
    _, strength, _, (x, y) = cv2.minMaxLoc(darkening)
    reach = width // 10
    around = image[max(y - reach, 0) : y + reach + 1, max(x - reach, 0) : x + reach + 1]
    edge_level = image[y, x] + 0.3 * max(float(np.median(around) - image[y, x]), 4)
    _, regions, boxes, centres_px = cv2.connectedComponentsWithStats((image <= edge_level).astype(np.uint8))
    _, _, box_width, box_height, area = boxes[regions[y, x]]
    is_blob = area > 0.5 * box_width * box_height and 2 < box_width < width / 3 and 2 < box_height < height / 2
    pupil_diameter = 2 * max(box_width, box_height) / np.sqrt(width * height)
    pupil = from_pixels(centres_px[regions[y, x]], (width, height))
    iris_diameter = np.clip(2.5 * pupil_diameter, 0.4, 1.2)
    return np.r_[pupil, iris_diameter, pupil_diameter, 1, 1, _UNKNOWN, is_blob and strength > 0.1]
