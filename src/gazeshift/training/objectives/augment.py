"""Randomly moved and degraded views of frames, with the motion that made each."""

from dataclasses import dataclass

import cv2
import numpy as np

from gazeshift.calibration.degrade import degrade
from gazeshift.geometry import to_pixels

_CELL_PX = 12  # As in the rendered picture, whose outline runs through the outermost pixels inside.


@dataclass(frozen=True)
class Motion:
    """The spread of a random camera motion."""

    shift: float  # Standard deviation, where the image's side is 2.
    roll_deg: float
    log_zoom: float
    flip: bool = False


def augmented_views(
    frames: np.ndarray, scales: np.ndarray, motion: Motion, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return views of (B, H, W) frames, and (B, 2, 3) matrices from a frame's image points to its view's.

    `scales` holds each frame's `aspect_scale`, so that a roll is a true one in a stretched frame.
    """
    count, height, width = frames.shape
    roll, zoom = np.radians(rng.normal(0, motion.roll_deg, count)), np.exp(rng.normal(0, motion.log_zoom, count))
    cos, sin = zoom * np.cos(roll), zoom * np.sin(roll)
    linear = np.stack([cos, -sin, sin, cos], axis=1).reshape(count, 2, 2) * scales[:, None] / scales[:, :, None]
    if motion.flip:
        linear *= rng.choice([-1, 1], (count, 2, 1))
    shift = rng.normal(0, motion.shift, (count, 2))

    half_px = np.array([width, height]) / 2
    linear_px = linear * half_px[:, None] / half_px
    transforms_px = np.dstack([linear_px, to_pixels(shift, (width, height)) - linear_px @ (half_px - 0.5)])
    views = [
        degrade(cv2.warpAffine(frame, move, (width, height), borderMode=cv2.BORDER_REPLICATE), rng)
        for frame, move in zip(frames, transforms_px, strict=True)
    ]
    return np.stack(views), np.dstack([linear, shift]).astype(np.float32)


def covered_cells(outlines: np.ndarray, transforms: np.ndarray, cells_wh: tuple[int, int]) -> np.ndarray:
    """Return the share of each cell of a view that lies within its frame's outline (B, points, 2), or NaN for none."""
    canvas_wh = cells_wh[0] * _CELL_PX, cells_wh[1] * _CELL_PX
    outlines_px = to_pixels(outlines @ transforms[..., :2].mT + transforms[:, None, :, 2], canvas_wh)
    shares = np.full((len(outlines), *cells_wh[::-1]), np.nan, np.float32)
    for view in np.flatnonzero(np.isfinite(outlines[:, 0, 0])):
        canvas = cv2.fillPoly(np.zeros(canvas_wh[::-1], np.uint8), [outlines_px[view].round().astype(np.int32)], (255,))
        shares[view] = cv2.resize(canvas, cells_wh, interpolation=cv2.INTER_AREA) / 255
    return shares.reshape(len(outlines), -1)


def inverted(transforms: np.ndarray) -> np.ndarray:
    """Invert (B, 2, 3) affine matrices."""
    undo = np.linalg.inv(transforms[..., :2])
    return np.dstack([undo, -undo @ transforms[..., 2:]])
