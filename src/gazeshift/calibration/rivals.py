"""Other readings of a target table that the eye may fit better: at another time, or with its rows out of step.

Hundreds are tried, so each gets only a quick, robust regression. The winner must then prove itself in a real fit.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from gazeshift.calibration.fitting import constant_guess_deg
from gazeshift.calibration.measuring import Measurements
from gazeshift.sources.stream import frame_period_s, nearest
from gazeshift.tables.targets import Targets

MAX_OFFSET_S = 10.0
_OFFSET_STEP_S = 1 / 30
_TRACE_HZ = 15
_MAX_TRACE_S = 90.0
_MIN_TRACED_TARGETS = 9
_MAX_ROWS = 250
_MAX_ROW_SHIFT = 5
_CROP_COMPONENTS = 6
_NOISE_DEG = 0.4
_ASTRAY_SHARE = 0.5  # Of a constant guess's error. A larger residual says no more.
_CURVATURE_PENALTY = 0.01
_ROBUST_ROUNDS = 6
_WORTH_A_FIT, _CLOSE_BEHIND = 0.3, 1.5  # In the units of `misfit`.


def misfit(residuals_deg: np.ndarray, targets: Targets) -> np.ndarray:
    """Return each residual's evidence against a reading of `targets`. An unknown one (NaN) is half way to the worst."""
    astray_deg = max(_ASTRAY_SHARE * constant_guess_deg(targets.angles_deg), 4 * _NOISE_DEG)
    worst = np.log1p(astray_deg / _NOISE_DEG)
    evidence = np.minimum(np.log1p(residuals_deg / _NOISE_DEG), worst)
    usual = np.median(np.nan_to_num(evidence, nan=worst), axis=-1, keepdims=True)
    return np.where(np.isnan(evidence), (usual + worst) / 2, evidence)


def shifted(targets: Targets, offset_s: float, times_s: np.ndarray) -> Targets:
    """Move the targets to the frames `offset_s` later, in a recording with these times. Some may leave it."""
    frames = nearest(times_s, targets.times_s + offset_s)
    inside = np.flatnonzero(np.abs(times_s[frames] - targets.times_s - offset_s) < 0.75 * frame_period_s(times_s))
    frames, first = np.unique(frames[inside], return_index=True)
    return replace(targets[inside[first]], frames=frames, times_s=times_s[frames])


def plan_trace(targets: Targets, times_s: np.ndarray) -> tuple[Targets, np.ndarray]:
    """Return the first targets, as many as are quick to search around, and the frames that the search needs."""
    traced_s = np.r_[0, np.minimum(np.diff(targets.times_s), 2 * MAX_OFFSET_S).cumsum()]
    firsts = np.sort(np.unique(targets.groups, return_index=True)[1])
    is_early = np.isin(targets.groups, targets.groups[firsts[:_MIN_TRACED_TARGETS]])
    is_early &= traced_s <= _MIN_TRACED_TARGETS * 2 * MAX_OFFSET_S
    targets = targets[is_early | (traced_s <= _MAX_TRACE_S)]
    frames = np.arange(0, len(times_s), max(1, round(1 / (_TRACE_HZ * frame_period_s(times_s)))))
    distances_s = np.abs(targets.times_s[nearest(targets.times_s, times_s[frames])] - times_s[frames])
    return targets, frames[distances_s <= MAX_OFFSET_S]


def likely_offsets_s(
    targets: Targets, traces: Iterable[Measurements], traced_frames: np.ndarray, times_s: np.ndarray
) -> list[float]:
    """Return what to add to the targets' times for the eyes' `traces` to fit best, then any other that comes close.

    An offset that zero fits as well is left out, and so is one at the end of the search, where a better may lie beyond.
    """
    targets = targets.thinned(_MAX_ROWS)
    period_s = frame_period_s(times_s)
    step_s = period_s * max(1, round(_OFFSET_STEP_S / period_s))
    reach = int(MAX_OFFSET_S / step_s)
    offsets_s = np.arange(-reach, reach + 1) * step_s
    misfits = []
    for trace in traces:
        known = _features(trace)
        features = np.full((len(traced_frames), known.shape[1]), np.nan)
        features[traced_frames.searchsorted(trace.frames)] = known
        wanted_s = targets.times_s + offsets_s[:, None]
        moved = [np.interp(wanted_s, times_s[traced_frames], column, np.nan, np.nan) for column in features.T]
        misfits.append(_misfits(np.stack(moved, axis=-1), targets))
    totals = np.mean(misfits, axis=0)
    # Where the table leaves time for the eye to arrive, a range of offsets fits alike.
    close = np.flatnonzero(totals < totals.min() + _CLOSE_BEHIND)
    ranges = sorted(np.split(close, np.flatnonzero(np.diff(close) > 1) + 1), key=lambda steps: totals[steps].min())
    likely_s = []
    for steps in ranges[:2]:
        best = steps[totals[steps] < totals[steps].min() + _WORTH_A_FIT]
        if reach not in best and 0 < best[0] <= best[-1] < 2 * reach:
            likely_s.append(float(offsets_s[best[len(best) // 2]]))
    return likely_s


def best_row_shift(targets: Targets, measured: Measurements) -> tuple[int, Targets] | None:
    """Try each row's angles at the time of a row some steps later. Return the best step and its targets, if any."""
    starts = np.flatnonzero(np.r_[True, (np.diff(targets.angles_deg, axis=0) != 0).any(axis=1)])
    visits = np.searchsorted(starts, np.arange(len(targets)), side="right") - 1
    readings = {}
    for step in range(-_MAX_ROW_SHIFT, _MAX_ROW_SHIFT + 1):
        rows = starts[(visits - step) % len(starts)]
        readings[step] = replace(targets, angles_deg=targets.angles_deg[rows], groups=targets.groups[rows])
    features = _features(measured)[None]
    totals = {step: _misfits(features, reading)[0] for step, reading in readings.items()}
    best = min(totals, key=totals.__getitem__)
    return (best, readings[best]) if totals[best] < totals[0] - _WORTH_A_FIT else None


def _features(measured: Measurements) -> np.ndarray:
    """Return the pupil's place or, where none is found, the embedding's first principal components."""
    settings = measured.meter.model.settings
    if settings.finds_pupil and not settings.is_remote:
        return measured.pupils
    centred = measured.embeddings - measured.embeddings.mean(axis=0)
    return centred @ np.linalg.svd(centred, full_matrices=False)[2][:_CROP_COMPONENTS].T


def _misfits(features: np.ndarray, targets: Targets) -> np.ndarray:
    """Regress the targets' angles on each of (K, N, D) features, and return the (K,) sums of the targets' `misfit`."""
    _, group, counts = np.unique(targets.groups, return_inverse=True, return_counts=True)
    is_known = np.isfinite(features).all(axis=-1, keepdims=True)
    shares = is_known / counts[group, None]
    total = shares.sum(axis=1, keepdims=True) + 1e-9
    features = np.nan_to_num(features)
    features = features - (shares * features).sum(axis=1, keepdims=True) / total
    features /= np.sqrt((shares * np.square(features)).sum(axis=(1, 2), keepdims=True) / total) + 1e-9
    first, second = features[..., :1], features[..., 1:2]
    design = np.concatenate([first**2, first * second, second**2, features, np.ones_like(first)], axis=-1)
    penalty = np.diag(np.where(np.arange(design.shape[-1]) < 3, _CURVATURE_PENALTY * len(counts), 1e-4))

    weights = shares
    for _ in range(_ROBUST_ROUNDS):
        weighted = (design * weights).mT
        coefficients = np.linalg.solve(weighted @ design + penalty, weighted @ targets.angles_deg)
        residuals_deg = np.linalg.norm(design @ coefficients - targets.angles_deg, axis=-1, keepdims=True)
        weights = shares / (1 + np.square(residuals_deg / 2))
        weights *= total / (weights.sum(axis=1, keepdims=True) + 1e-9)
    return misfit(np.where(is_known, residuals_deg, np.nan)[..., 0], targets) @ (1 / counts[group])
