"""Guesses of where the pupil is in unlabelled frames. They hold the first keypoint on it during training."""

from collections.abc import Callable

import cv2
import numpy as np

from gazeshift.geometry import from_pixels
from gazeshift.simulator.stills import LABELS
from gazeshift.storage.model import Model

# Takes rows of the frame cache. Returns their `LABELS` and, in one more column, how far to trust them from 0 to 1.
Guide = Callable[[np.ndarray], np.ndarray]
_FLIPS = np.array([(1, 1), (-1, 1), (1, -1), (-1, -1)])


def model_guide(model: Model) -> Guide:
    """Ask the starting model about four mirror images of each clean frame; their consensus is better than any one."""

    def guess(rows: np.ndarray) -> np.ndarray:
        opinions = []
        for flip in _FLIPS:
            embeddings, states = model.encode(rows["image"][:, :: flip[1], :: flip[0]], rows["aspect"])
            opinions.append(np.c_[embeddings[:, :2] * flip, states])
        stacked = np.array(opinions)
        weights = stacked[..., -1:] ** -3.0  # By the spread that the model itself expects.
        consensus = (stacked * weights).sum(axis=0) / weights.sum(axis=0)
        discord = np.median(np.linalg.norm(stacked[..., :2] - consensus[:, :2], axis=-1), axis=0) / consensus[:, 2]
        is_shut = consensus[:, LABELS.index("pupil_visible")] < 0.2
        trust = np.where(is_shut, 1, 1 / (1 + (discord / 0.06) ** 2))
        return np.c_[consensus[:, :-1], np.zeros((len(rows), 3)), trust]

    return guess


def darkness_guide(frames: np.ndarray) -> Guide:
    """With no model to ask, take the spot that is dark and much darker than that place usually is."""
    clips = np.array(frames["clip"])
    usual = {}
    for clip in np.unique(clips):
        numbers = np.flatnonzero(clips == clip)
        usual[clip] = np.percentile(frames["image"][numbers[:: len(numbers) // 200 + 1]], 85, axis=0).astype(np.float32)

    def guess_one(image: np.ndarray, clip: int) -> np.ndarray:
        height, width = image.shape
        soft = cv2.GaussianBlur(image.astype(np.float32), (0, 0), 0.8)
        darkening = cv2.GaussianBlur(np.log((usual[clip] + 8) / (soft + 8)), (0, 0), width / 80)
        _, strength, _, (x, y) = cv2.minMaxLoc(darkening)
        reach = width // 10
        around = soft[max(y - reach, 0) : y + reach + 1, max(x - reach, 0) : x + reach + 1]
        edge_level = soft[y, x] + 0.3 * max(float(np.median(around) - soft[y, x]), 4)
        _, regions, boxes, centres_px = cv2.connectedComponentsWithStats((soft <= edge_level).astype(np.uint8))
        _, _, box_width, box_height, area = boxes[regions[y, x]]
        is_blob = area > 0.5 * box_width * box_height and 2 < box_width < width / 3 and 2 < box_height < height / 2
        pupil_diameter = 2 * max(box_width, box_height) / np.sqrt(width * height)
        pupil = from_pixels(centres_px[regions[y, x]], (width, height))
        iris_diameter = np.clip(2.5 * pupil_diameter, 0.4, 1.2)
        return np.r_[pupil, iris_diameter, pupil_diameter, 1, 1, 0, 0, 0, is_blob and strength > 0.1]

    return lambda rows: np.array([guess_one(row["image"], row["clip"]) for row in rows])
