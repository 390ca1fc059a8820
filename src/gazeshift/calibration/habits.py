"""What calibration learns beside gaze: where this wearer's lids rest, and what slip does to gaze."""

import numpy as np

from gazeshift.tracking.graph import LidRange
from gazeshift.tracking.mapping import GazeMapping
from gazeshift.tracking.model import linear_opening, state_column
from gazeshift.tracking.slip import undo_slip

_GAP_PER_PITCH_DEG = 0.003  # In openness. The upper lid follows the eye, but a camera below sees little of that.
_PRIORS_DEG = 7.0, 5.0  # Yaw and pitch must spread by more than this to outweigh that, and no change with yaw.
_RESTING = 0.2  # A frame further than this share of the gap from the fit shows a blink, a squint or a wide eye.
_LEAST_GAP, _LEAST_OPENING = 0.3, 0.001
_ROUNDS = 4
_SMALL_POSE = 1e-3


def fit_lids(states: np.ndarray, gaze_deg: np.ndarray) -> LidRange:
    """One frame's openness is a guess at a length. Its opening is measured, so that serves once the scale is known."""
    openness, opening = state_column(states, "openness")[:, 0], linear_opening(states)[:, 0]
    per_opening = float(np.median(openness) / max(np.median(opening), _LEAST_OPENING))
    return LidRange(per_opening, fit_usual_openness(per_opening * opening, gaze_deg))


def fit_usual_openness(openness: np.ndarray, gaze_deg: np.ndarray) -> tuple[float, float, float]:
    """Return the resting lids' openness at gaze (0, 0), and its change for each degree of yaw and of pitch."""
    terms = np.c_[np.ones(len(gaze_deg)), gaze_deg]
    usual = max(float(np.median(openness)), _LEAST_GAP)
    prior = np.array([usual, 0, _GAP_PER_PITCH_DEG])
    stiffness, fitted = np.diag(np.square([1e-3, *_PRIORS_DEG])), prior
    for _ in range(_ROUNDS):
        weights = 1 / (1 + ((openness - terms @ fitted) / (_RESTING * usual)) ** 4)
        weighted = terms.T * weights / weights.sum()
        fitted = np.linalg.solve(weighted @ terms + stiffness, weighted @ openness + stiffness @ prior)
    ahead, by_yaw, by_pitch = fitted.tolist()
    return max(ahead, _LEAST_GAP), by_yaw, by_pitch


def gaze_per_pose(mapping: GazeMapping, keypoints: np.ndarray) -> np.ndarray:
    """Return the (6, 2) degrees that undoing each number of a pose adds to gaze, on average."""
    keypoints = keypoints[:: len(keypoints) // 100 + 1].astype(float)
    poses = _SMALL_POSE * np.eye(7, 6)
    gaze_deg = [mapping.predict(undo_slip(keypoints, pose[None], keypoints.shape[1] // 2))[0] for pose in poses]
    return np.median(gaze_deg[:6] - gaze_deg[6], axis=1) / _SMALL_POSE
