"""Embeddings that need no training. A method is worth having only where it beats these."""

from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gazeshift.datasets.crops import PATCH_WH
from gazeshift.datasets.split import spread_rows
from gazeshift.geometry import aspect_scale, from_pixels
from gazeshift.paper.methods import Method
from gazeshift.paper.protocols import Fixations
from gazeshift.sources.framing import resized

_BLOB_WH = (160, 120)
_BLOB_MARGIN_PX = 16
_CHANNELS = (1, 8, 16, 32, 64)
_UNTRAINED_WH, _UNTRAINED_CROP_WH = (64, 64), (64, 32)
_UNTRAINED_SIZE = 12  # As the paper's embedding.
_UNTRAINED = "No training: a small convolutional network with random weights."
_CONSTANT = Method(
    "constant guess",
    "No training, and no image: it always answers with the mean of the calibration targets.",
    lambda *_: np.zeros(1),
    takes_head_pose=False,
)
_HEAD_POSE = Method("head pose alone", "No training, and no image: only the head's yaw and pitch.", _CONSTANT.embed)
_COMPONENT_ROWS = 1000


def trivial_methods(size_wh: tuple[int, int]) -> list[Method]:
    """The first is the pixels that are also cut to each model's size."""
    return [
        Method(
            "blurred pixels", "No training: the embedding is the image itself, at 40×30 and blurred.", blurred_pixels
        ),
        Method(
            "dark blob",
            "No training: the centre of the darkest spot, as a simple pupil finder.",
            dark_blob,
            aspect_scale(np.divide(*size_wh)),
        ),
        Method("untrained encoder", _UNTRAINED, UntrainedEncoder(_UNTRAINED_WH)),
        _CONSTANT,
    ]


def trivial_crop_methods(size_wh: tuple[int, int], *, head_pose: bool) -> list[Method]:
    """The first is the pixels that are also cut to each model's size."""
    width, height = size_wh if np.prod(size_wh) <= 2 * np.prod(PATCH_WH) else PATCH_WH
    pixels = f"No training: the crop's {width}×{height} grey levels"

    def raw(image: np.ndarray, _: str) -> np.ndarray:
        return resized(image, (width, height)).ravel()

    def standardised(image: np.ndarray, file: str) -> np.ndarray:
        levels = raw(image, file)
        return (levels - levels.mean()) / (levels.std() + 1)

    return [
        Method("standardised pixels", f"{pixels}, less their mean and over their deviation.", standardised),
        Method("raw pixels", f"{pixels}.", raw),
        Method("untrained encoder", _UNTRAINED, UntrainedEncoder(_UNTRAINED_CROP_WH)),
        *([_HEAD_POSE] if head_pose else []),
        _CONSTANT,
    ]


def cut_to_sizes(pixels: Method, fixations: Fixations, sizes: set[int]) -> list[tuple[Method, Fixations]]:
    """Return the pixels' first principal components, for each of the sizes that is smaller than their own."""
    sample = fixations.embeddings[spread_rows(len(fixations.embeddings), _COMPONENT_ROWS // fixations.eyes)]
    sample = (sample - sample.mean(axis=0)).reshape(-1, fixations.embedding_size)
    if not (possible := sorted(size for size in sizes if size < min(sample.shape))):
        return []
    components = fixations.embeddings @ np.linalg.svd(sample, full_matrices=False).Vh[: possible[-1]].T
    origin = f"No training: the first principal components of {pixels.name}, found on the test images without labels."
    return [
        (
            replace(pixels, name=f"{pixels.name}, cut to {size}", origin=origin),
            replace(fixations, embeddings=components[..., :size]),
        )
        for size in possible
    ]


def blurred_pixels(image: np.ndarray, _: str) -> np.ndarray:
    return cv2.GaussianBlur(resized(image, (40, 30)).astype(np.float32), (0, 0), 1.5).ravel()


def dark_blob(image: np.ndarray, _: str) -> np.ndarray:
    small = resized(image, _BLOB_WH).astype(np.float32)
    soft = cv2.GaussianBlur(small, (0, 0), 1.5)
    # Against its surroundings and away from the edges, or a shaded corner would be darker than the pupil.
    surroundings, middle = cv2.GaussianBlur(small, (0, 0), 12), np.zeros(small.shape, np.uint8)
    middle[_BLOB_MARGIN_PX:-_BLOB_MARGIN_PX, _BLOB_MARGIN_PX:-_BLOB_MARGIN_PX] = 1
    x, y = cv2.minMaxLoc(np.divide(cv2.GaussianBlur(small, (0, 0), 3) + 8, surroundings + 8), middle)[2]
    edge_level = soft[y, x] + 0.3 * max(surroundings[y, x] - soft[y, x], 0)
    _count, regions, _boxes, centres_px = cv2.connectedComponentsWithStats((soft <= edge_level).astype(np.uint8))
    return from_pixels(centres_px[regions[y, x]], _BLOB_WH)


class UntrainedEncoder:
    """In NumPy, so that `benchmark` needs no PyTorch."""

    def __init__(self, input_wh: tuple[int, int]) -> None:
        self._input_wh, rng = input_wh, np.random.default_rng(0)
        self._kernels = [rng.normal(0, np.sqrt(2 / (9 * a)), (a, 3, 3, b)) for a, b in pairwise(_CHANNELS)]
        cells = np.prod(input_wh) // 4 ** len(self._kernels)
        self._projection = rng.normal(0, 1, (cells * _CHANNELS[-1], _UNTRAINED_SIZE))

    def __call__(self, image: np.ndarray, _: str) -> np.ndarray:
        features = resized(image, self._input_wh)[..., None] / 127.5 - 1
        for kernel in self._kernels:
            windows = sliding_window_view(np.pad(features, ((1, 1), (1, 1), (0, 0))), (3, 3), (0, 1))[::2, ::2]
            features = np.maximum(np.tensordot(windows, kernel, 3), 0)
        return features.ravel() @ self._projection
