"""Cut a recording where the headset was put on again, or moved further than the slip estimator follows."""

from math import ceil

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gazeshift.calibration.eye_model.sightings import Sighter, Sightings
from gazeshift.geometry import pixels_per_unit
from gazeshift.tracking.slip import HEIGHT, WIDTH

_LEAST_MOVE_IRISES = 0.15
_FALSE_MOVE_IRISES = 0.6  # The centre may seem to move by this much for each radian that the eye turns.
_LEAST_MOVE_STEPS = 3  # Times the usual step between sampled frames, which is large for stills of different people.
_REACH_IRISES = 0.1  # Two stretches are one wearing if a shift of up to this
_SAME_PLACE = 0.5  # gives their pictures this correlation.
_WINDOW = 16  # Sampled frames.
_MOST_WEARINGS, _MOST_TRIES = 12, 40


def find_wearings(sighter: Sighter, sightings: dict[str, Sightings], span: range) -> list[range]:
    """Return consecutive spans that cover `span`. In each, the eyes' centres keep about one place in the picture."""
    waiting = [span]
    wearings: list[range] = []
    while waiting:
        part = waiting.pop()
        cuts = (_cut(sighter, eye, seen.within(part)) for eye, seen in sightings.items())
        has_room = len(waiting) + len(wearings) + 2 <= _MOST_WEARINGS
        cut = next(filter(None, cuts), None) if has_room else None
        if cut is None:
            wearings.append(part)
        else:
            waiting += range(cut, part.stop), range(part.start, cut)
    return wearings


def _cut(sighter: Sighter, eye: str, seen: Sightings) -> int | None:
    """Return the first frame after the largest move, if any. Gaze alone can fool either of the two signs of one."""
    if len(seen) < 2 * _WINDOW:
        return None
    scale = sighter.cameras[eye].scale
    turns = _changes(seen.pose("axis_x", "axis_y"))
    moves = _changes(seen.centres(scale)) / seen.iris_diameter - _FALSE_MOVE_IRISES * turns
    reach_px = ceil(_REACH_IRISES * seen.iris_diameter * pixels_per_unit((WIDTH, HEIGHT)))
    least_move = max(_LEAST_MOVE_IRISES, _LEAST_MOVE_STEPS * seen.usual_step(scale))
    for at in np.argsort(-moves)[: (moves > least_move).sum()][:_MOST_TRIES]:
        before, after = (seen[start : start + _WINDOW].details().mean(axis=0) for start in (at, at + _WINDOW))
        inner = before[reach_px:-reach_px, reach_px:-reach_px]
        if cv2.matchTemplate(after, inner, cv2.TM_CCOEFF_NORMED).max() < _SAME_PLACE:
            return _first_frame_after(sighter, eye, seen[at : at + 2 * _WINDOW], before, after)
    return None


def _changes(values: np.ndarray) -> np.ndarray:
    """Return the distance between the means of (N, 2) values over each window and the next."""
    means = sliding_window_view(values, _WINDOW, axis=0).mean(axis=-1)
    return np.linalg.norm(means[_WINDOW:] - means[:-_WINDOW], axis=1)


def _first_frame_after(sighter: Sighter, eye: str, seen: Sightings, before: np.ndarray, after: np.ndarray) -> int:
    """Narrow down where the picture's detail changes from `before` to `after`, between the first and last of `seen`."""
    last, first, seen = int(seen.frames[0]), int(seen.frames[-1]), seen[1:-1]
    while len(seen):  # It ends between neighbouring frames, or while the headset is off.
        is_after = np.tensordot(seen.details(), after / np.linalg.norm(after) - before / np.linalg.norm(before))
        at = int(np.r_[0, np.sign(is_after).cumsum()].argmin())
        last, first = np.r_[last, seen.frames, first][at : at + 2].tolist()
        if first - last == 1:
            break
        seen = sighter.sight(np.unique(np.linspace(last + 1, first - 1, _WINDOW).astype(int)))[eye]
    return first
