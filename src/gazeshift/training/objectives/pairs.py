"""Pairs of frames, chosen so that gaze is what differs between them."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from gazeshift.datasets.crops import Crops
from gazeshift.datasets.split import numbered
from gazeshift.errors import SettingsError
from gazeshift.training.dataset_frames import DatasetFrames, Frames
from gazeshift.training.recipe import Recipe

_POSE_CELL_DEG = 7.5  # Keeps Columbia's five poses apart.
_LEAST_REACH = 0.1  # Of the window.


class Pairs(Protocol):
    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return 2 * count frame numbers. The partner of each lies `count` places on, wrapping around."""


class PairSampler:
    def __init__(self, clips: np.ndarray, times_s: np.ndarray, window_s: float) -> None:
        """Partners lie within `window_s` of each other, which keeps slip and changing light out of a pair."""
        self._order = np.lexsort((times_s, clips))
        clock_s = (clips * (float(times_s.max()) + 2 * window_s + 1) + times_s.astype(float))[self._order]
        self._first = np.searchsorted(clock_s, clock_s - window_s)
        self._end = np.searchsorted(clock_s, clock_s + window_s, side="right")

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        one = rng.integers(len(self._order), size=count)
        other = rng.integers(self._first[one], self._end[one])
        return self._order[np.r_[one, other]]

    def sample_groups(self, count: int, size: int, rng: np.random.Generator) -> np.ndarray:
        """Return (count, size) frame numbers. Close groups teach small motions, and wide ones tie these together."""
        middle = rng.integers(len(self._order), size=(count, 1))
        anywhere = rng.integers(self._first[middle], self._end[middle], (count, size))
        reach = _LEAST_REACH ** rng.random((count, 1))
        return self._order[middle + (reach * (anywhere - middle)).round().astype(int)]


class ListedPairs:
    def __init__(self, pairs: np.ndarray) -> None:
        self._pairs = pairs

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self._pairs[rng.integers(len(self._pairs), size=count)].T.ravel()


class MixedPairs:
    """Each pair comes from one of the samplers, at random."""

    def __init__(self, samplers: Sequence[Pairs]) -> None:
        self._samplers = samplers

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        shares = np.bincount(rng.integers(len(self._samplers), size=count), minlength=len(self._samplers))
        pairs = [sampler.sample(share, rng) for sampler, share in zip(self._samplers, shares.tolist(), strict=True)]
        return np.hstack([numbers.reshape(2, -1) for numbers in pairs]).ravel()


def pairs_for(frames: Frames, recipe: Recipe, *, with_eyes: bool = True) -> Pairs:
    """Return the recipe's kinds of pair. By default they are the paper's: the closest of one eye, and both eyes."""
    clips, crops = np.array(frames["clip"]), crops_of(frames)

    def within(groups: np.ndarray) -> Pairs:
        return PairSampler(groups, np.zeros(len(groups)), 1)

    makers: dict[str, Callable[[], Pairs]] = {}
    if crops is None or crops.has_times:
        makers["time"] = lambda: PairSampler(clips, np.array(frames["time_s"]), recipe.redirection.pair_window_s)
    if crops is not None and np.isfinite(crops.poses_deg).all():
        makers["head-pose"] = lambda: within(numbered(clips, *(crops.poses_deg / _POSE_CELL_DEG).round().T))
    makers["person"] = lambda: within(clips if crops is None else numbered(crops.people))
    makers["eye"] = lambda: within(_eye_of_each(frames))
    makers["any"] = lambda: within(np.zeros_like(clips))
    if crops is not None and len(eyes := crops.other_eyes()):
        makers["eyes"] = lambda: ListedPairs(eyes)

    closest = next(iter(makers))
    makers["closest"] = makers[closest]
    kinds = recipe.remote.pairs or ((closest, "eyes") if "eyes" in makers else (closest,))
    if absent := [kind for kind in kinds if kind not in makers]:
        raise SettingsError(f"These images cannot be paired by {absent[0]}. Set pairs to some of: {', '.join(makers)}.")
    samplers = [makers[kind]() for kind in kinds if with_eyes or kind != "eyes"]
    samplers = samplers or [makers[closest]()]
    return samplers[0] if len(samplers) == 1 else MixedPairs(samplers)


def _eye_of_each(frames: Frames) -> np.ndarray:
    """Number each eye of each person, over all wearings."""
    if not isinstance(frames, DatasetFrames):
        return np.array(frames["clip"])
    split = frames.split
    return (numbered(split.people, split.flipped)[:, None] * split.eyes + np.arange(split.eyes)).ravel()


def crops_of(frames: Frames) -> Crops | None:
    return frames.split if isinstance(frames, DatasetFrames) and isinstance(frames.split, Crops) else None
