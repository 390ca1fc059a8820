"""Who is who from frame to frame: a Kalman filter and a patch of colours for each head, and one assignment.

Costs are negative log likelihoods, and lengths are measured in heads.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from gazeshift.wild.prediction.head_boxes import centres, sides
from gazeshift.wild.prediction.scene import part_in

MEMORY_S = 1.5  # Whoever is hidden for longer comes back as someone new.
_BOX_NOISE_HEADS = 0.15
_SPEED_HEADS_S = 6.0  # A brisk walk.
_PROCESS_NOISE = 2.0  # How fast the variance of speed grows, in (heads a second) squared, each second.
_SIZE_NOISE = 0.25  # Of the size's logarithm.
_T_DOF = 5  # Student's t has long tails: a box leaps when a face turns away and the person's box takes over.
_INTENSITY_PER_COST, _MAX_COLOUR_COST = 10.0, 6.0
_HIDDEN_COST = 2.5  # Whoever showed in the last frame is the likelier to show in this one.
_NEW_TRACK_COST = 7.0
_AMBIGUITY_MARGIN = 1.5
_SAME_PLACE_HEADS = 0.5


@dataclass(frozen=True)
class _Track:
    number: int
    time_s: float  # When it was last seen.
    state: np.ndarray  # Rows of position and velocity, columns of x and y, in pixels.
    covariance: np.ndarray  # Of position and velocity, in heads; the same for x and y.
    side_px: float
    colours: np.ndarray

    def predict(self, time_s: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the state and covariance that are expected at a later time."""
        dt = time_s - self.time_s
        transition = np.array([[1, dt], [0, 1]])
        process_noise = _PROCESS_NOISE * np.array([[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]])
        return transition @ self.state, transition @ self.covariance @ transition.T + process_noise

    def costs(self, time_s: float, boxes: np.ndarray, colours: np.ndarray) -> np.ndarray:
        state, covariance = self.predict(time_s)
        variance = covariance[0, 0] + _BOX_NOISE_HEADS**2
        position = np.square(centres(boxes) - state[0]).sum(axis=1) / (sides(boxes) * self.side_px) / variance
        size = np.square(np.log(sides(boxes) / self.side_px) / _SIZE_NOISE)
        colour = np.abs(colours - self.colours).mean(axis=1) / _INTENSITY_PER_COST
        geometry = _T_DOF * np.log1p((position + size) / (2 * _T_DOF)) + np.log(variance)
        return geometry + np.minimum(colour, _MAX_COLOUR_COST)

    def update(self, time_s: float, box: np.ndarray, colours: np.ndarray) -> "_Track":
        state, covariance = self.predict(time_s)
        gain = covariance[:, :1] / (covariance[0, 0] + _BOX_NOISE_HEADS**2)
        share = min(0.2 + 2 * (time_s - self.time_s), 0.7)
        return replace(
            self,
            time_s=time_s,
            state=state + gain * (centres(box) - state[0]),
            covariance=covariance - gain * covariance[0],
            side_px=(self.side_px + float(sides(box))) / 2,
            colours=self.colours + share * (colours - self.colours),
        )


def _colours(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Return a few mean colours of the head's middle, which shows little background, and of the clothes below."""
    inset, height = (box[2] - box[0]) / 5, box[3] - box[1]
    part = part_in(image, box + np.array([inset, 0, -inset, height / 2]))
    return cv2.resize(part, (1, 4), interpolation=cv2.INTER_AREA).ravel() if part.size else np.zeros(12)


def _assign(costs: np.ndarray) -> tuple[dict[int, int], float]:
    """Return the track of each box that continues one, and the total cost."""
    gains = np.maximum(_NEW_TRACK_COST - costs, 0)
    boxes = np.flatnonzero(gains.any(axis=0))
    tracks = np.array([gains[:, box].argmax() for box in boxes], int)
    if len(set(tracks)) < len(tracks):  # Only boxes that want the same track need the solver.
        from scipy.optimize import linear_sum_assignment  # It takes half a second to import.

        tracks, boxes = linear_sum_assignment(gains, maximize=True)
    pairs = {int(box): int(track) for track, box in zip(tracks, boxes, strict=True) if gains[track, box] > 0}
    return pairs, -gains[tracks, boxes].sum()


def _ambiguous_tracks(costs: np.ndarray, pairs: dict[int, int], total: float, boxes: np.ndarray) -> set[int]:
    """Return the tracks that could as well have been exchanged."""
    ambiguous = set()
    for box, track in pairs.items():
        barred = costs.copy()
        barred[track, box] = np.inf
        # No assignment beats each box's own best track, which mostly spares the solver.
        least_total = np.minimum(barred - _NEW_TRACK_COST, 0).min(axis=0).sum()
        if (barred[:, box] < _NEW_TRACK_COST).any() and least_total - total < _AMBIGUITY_MARGIN:
            others, other_total = _assign(barred)
            if box in others and other_total - total < _AMBIGUITY_MARGIN:
                # Exchanging two boxes that coincide changes neither track.
                instead = boxes[[other for other, owner in others.items() if owner == track]]
                apart = np.linalg.norm(centres(instead) - centres(boxes[box]), axis=1) / sides(boxes[box])
                if not (apart < _SAME_PLACE_HEADS).any():
                    ambiguous |= {track, others[box]}
    return ambiguous


def _new_track(number: int, time_s: float, box: np.ndarray, colours: np.ndarray) -> _Track:
    state, covariance = np.array([centres(box), (0, 0)]), np.diag([_BOX_NOISE_HEADS, _SPEED_HEADS_S]) ** 2
    return _Track(number, time_s, state, covariance, float(sides(box)), colours)


@dataclass(frozen=True)
class HeadTracker:
    """Everyone who was seen lately. It never changes, so an update can be tried and dropped."""

    tracks: tuple[_Track, ...] = ()
    count: int = 0  # Of the numbers given out, from 1.
    time_s: float = 0.0

    def after_cut(self) -> "HeadTracker":
        return replace(self, tracks=())

    def update(self, time_s: float, image: np.ndarray, boxes: np.ndarray) -> tuple["HeadTracker", list[int]]:
        """Return the tracker after a frame, and the number of each of its (N, 4) boxes. Doubt gives a new number."""
        tracks = dict(enumerate(track for track in self.tracks if time_s - track.time_s <= MEMORY_S))
        colours = np.array([_colours(image, box) for box in boxes], float).reshape(-1, 12)
        costs = np.empty((len(tracks), len(boxes)))
        for row, track in tracks.items():
            costs[row] = track.costs(time_s, boxes, colours)
            if track.time_s < self.time_s:
                costs[row] += _HIDDEN_COST
        pairs, total = _assign(costs)
        for row in _ambiguous_tracks(costs, pairs, total, boxes):
            del tracks[row]
        count, seen = self.count, []
        for column, box in enumerate(boxes):
            if pairs.get(column) in tracks:
                seen.append(tracks.pop(pairs[column]).update(time_s, box, colours[column]))
            else:
                count += 1
                seen.append(_new_track(count, time_s, box, colours[column]))
        return HeadTracker((*seen, *tracks.values()), count, time_s), [track.number for track in seen]
