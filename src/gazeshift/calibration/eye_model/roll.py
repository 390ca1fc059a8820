"""How the camera is rolled about straight ahead, which one target cannot reveal.

The network reads the head's up from lids and corners, to some degrees. Three more cues sharpen that: gaze moves mostly
along the horizontal and the vertical, two eyes move alike, and many views are upright.
"""

from collections.abc import Sequence

import numpy as np

from gazeshift.calibration.eye_model.fit import Evidence, Up
from gazeshift.geometry import angles_to_plane
from gazeshift.tracking.eye_model import EyeModel

_ROLLS_RAD = np.radians(np.arange(-180, 180))
_LEAST_SPREAD_RAD = np.radians(2)  # A head is not held more level than this.
_UPRIGHT_SHARE, _UPRIGHT_SPREAD_RAD = 0.5, np.radians(8)
_LEVEL_SHARE, _LEVEL_SPREAD_RAD = 0.5, np.radians(5)  # Of the moves of gaze, those that are horizontal or vertical.
_HORIZONTAL_LEAD = 1 / 3  # Twice as many of those are horizontal.
_LEVEL_TASKS, _SLANTED_TASKS = 0.6, 0.02  # The shares of recordings in which that holds, or holds for other axes.
_LEAST_MOVE, _WHOLE_MOVE = np.radians(4), np.radians(10)  # Pursuit counts as one move for each such length.


def sharpened_ups(eyes: Sequence[Evidence], models: Sequence[EyeModel]) -> list[Up]:
    """Return the up of one eye or of two, by all cues. The `models` are right but for their roll."""
    first_path = _path(eyes[0], models[0])
    chances, angles_rad = _level_likelihood(first_path), []
    for eye, model in zip(eyes, models, strict=True):
        _, own, firsts = np.intersect1d(eye.seen.frames, eyes[0].seen.frames, return_indices=True)
        rolls_rad = _ROLLS_RAD + _roll_between(_path(eye, model)[own], first_path[firsts])
        # Of the models whose `_path` is turned anticlockwise by each of these.
        ups = np.c_[np.sin(rolls_rad), np.cos(rolls_rad)] @ model.to_camera[:2]
        angles_rad.append(eye.angles_of(ups, model))
        chances *= _bell(angles_rad[-1] - eye.up.angle_rad, eye.up.spread_rad)
    upright = _bell(np.array(angles_rad) + np.pi / 2, _UPRIGHT_SPREAD_RAD).mean(axis=0)
    chances *= 1 - _UPRIGHT_SHARE + _UPRIGHT_SHARE * upright

    means = np.average(np.exp(1j * np.array(angles_rad)), axis=1, weights=chances)
    spreads_rad = np.sqrt(_LEAST_SPREAD_RAD**2 - 2 * np.log(np.abs(means)))
    return list(map(Up, np.angle(means), spreads_rad))


def _path(evidence: Evidence, model: EyeModel) -> np.ndarray:
    """Return gaze on a plane ahead, as right + i up, so that a roll is a product."""
    return np.nan_to_num(angles_to_plane(model.angles_deg(evidence.pupils))) @ (1, -1j)


def _roll_between(path: np.ndarray, wanted: np.ndarray) -> float:
    return float(np.angle(np.vdot(np.diff(path), np.diff(wanted))))


def _level_likelihood(path: np.ndarray) -> np.ndarray:
    """Return how likely the path's moves are at each of `_ROLLS_RAD`."""
    corners = [path[0]]
    for place in path:
        if abs(place - corners[-1]) > _LEAST_MOVE:
            corners.append(place)
    moves = np.diff(corners)
    directions_rad = np.angle(moves) + _ROLLS_RAD[:, None]
    level = _bell(4 * directions_rad, 4 * _LEVEL_SPREAD_RAD) * (1 + _HORIZONTAL_LEAD * np.cos(2 * directions_rad))
    logs = np.log(1 - _LEVEL_SHARE + _LEVEL_SHARE * level) @ np.minimum(np.abs(moves) / _WHOLE_MOVE, 1)
    aligned, aimless = np.exp(logs - max(logs.max(), 0)), np.exp(-max(logs.max(), 0))
    return _LEVEL_TASKS * aligned + _SLANTED_TASKS * aligned.mean() + (1 - _LEVEL_TASKS - _SLANTED_TASKS) * aimless


def _bell(angles_rad: np.ndarray, spread_rad: float) -> np.ndarray:
    """The von Mises density, as a multiple of the uniform one."""
    return np.exp(np.cos(angles_rad) / spread_rad**2) / np.i0(1 / spread_rad**2)
