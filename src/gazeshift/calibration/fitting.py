"""Fit one eye's mapping from labelled frames, in spite of lag and of moments when the wearer looked elsewhere."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gazeshift.calibration.eyeball_fit import fit_eyeball
from gazeshift.calibration.regression import LabelledEmbeddings, Regression
from gazeshift.geometry import angle_between
from gazeshift.tables.targets import Targets
from gazeshift.tracking.eyeball import Eyeball
from gazeshift.tracking.mapping import GazeMapping

MIN_TARGETS = 5
_SAMPLE_PATH_DEG = 2.5
_MAX_SAMPLES = 150
_STRAY_DEG = 1.5
_BAD_TARGET_DEG = 4.0
_LAGS_S = np.arange(-10, 31) / 100
MOST_LAG_S = float(_LAGS_S[-1])


@dataclass(frozen=True)
class EyeFit:
    mapping: GazeMapping
    target_errors_deg: dict[str, float]  # Of each target that was used, by a fit without it.
    lag_s: float | None  # How far the eye's video trails a moving target.
    bad_targets: dict[str, float]  # Those left out, with their errors in degrees.
    used: np.ndarray  # Which rows the mapping rests on.

    @property
    def error_deg(self) -> float:
        """The error, cross-validated over targets."""
        return float(np.mean(list(self.target_errors_deg.values())))


def constant_guess_deg(angles_deg: np.ndarray) -> float:
    """Return the error of always guessing the mean of (N, 2) angles."""
    return float(angle_between(angles_deg, angles_deg.mean(axis=0)).mean())


def most_bad_targets(count: int) -> int:
    """Return how many of `count` targets a wearer may miss. With more, it is the table that is wrong."""
    return (count - 1) // 4


def fit_eye(
    embeddings: np.ndarray,
    targets: Targets,
    pupil_scale: np.ndarray | None,
    *,
    linear_only: bool = False,
    is_remote: bool = False,
) -> EyeFit:
    """Fit (N, D) embeddings of open eyes. `pupil_scale` is the `aspect_scale` if they begin with the pupil."""

    def regress(samples: LabelledEmbeddings, start: Eyeball | None = None) -> Regression:
        if pupil_scale is None or linear_only:
            return Regression(samples, None, linear_only=linear_only, is_remote=is_remote)
        return Regression(samples, fit_eyeball(samples.embeddings[:, :2], samples.angles_deg, pupil_scale, start))

    def pool(bins: list[np.ndarray], angles_deg: np.ndarray, average: Callable = np.mean) -> LabelledEmbeddings:
        pooled = [np.array([average(values[rows], axis=0) for rows in bins]) for values in (embeddings, angles_deg)]
        return LabelledEmbeddings(pooled[0], pooled[1], targets.groups[[rows[0] for rows in bins]])

    bins = pooled_rows(targets)
    regression = regress(pool(bins, targets.angles_deg, np.median))
    residuals_deg = regression.mapping().predict(embeddings)[0] - targets.angles_deg
    bins = [_without_strays(rows, residuals_deg[rows]) for rows in bins]
    regression = regress(pool(bins, targets.angles_deg), regression.eyeball)

    regression, bad_targets = _without_bad_targets(regression, regress)
    bins = [rows for rows in bins if targets.groups[rows[0]] not in bad_targets]

    lag_s = _estimate_lag(regression, targets, bins)
    if lag_s:
        regression = regress(pool(bins, delayed_angles_deg(targets, lag_s)), regression.eyeball)
    errors_deg = dict(zip(regression.targets.tolist(), regression.target_errors_deg().tolist(), strict=True))
    return EyeFit(regression.mapping(), errors_deg, lag_s, bad_targets, np.sort(np.concatenate(bins)))


def _without_bad_targets(
    regression: Regression, regress: Callable[[LabelledEmbeddings], Regression]
) -> tuple[Regression, dict[str, float]]:
    """Leave out the targets that the others contradict. Return the fit of the rest, and each one's error."""
    bad_targets: dict[str, float] = {}
    count = len(regression.targets)
    while len(bad_targets) <= most_bad_targets(count) and len(regression.targets) > MIN_TARGETS:
        errors_deg, samples = regression.target_errors_deg(), regression.samples
        # One bad target spoils its neighbours' scores too; the culprit is the one whose absence helps most.
        suspects = [regression.targets[i] for i in np.argsort(-errors_deg)[:4] if errors_deg[i] > _BAD_TARGET_DEG]
        if not suspects:
            break
        name = str(min(suspects, key=regression.error_without_deg))
        rest = regress(samples[samples.groups != name])
        held = samples[samples.groups == name]
        error_deg = float(angle_between(rest.mapping().predict(held.embeddings)[0], held.angles_deg).mean())
        usual_deg = max(3.5 * np.median(rest.target_errors_deg()), 2.5 * regression.expected_residual_deg(name))
        if error_deg < max(_BAD_TARGET_DEG, usual_deg):
            break
        bad_targets[name], regression = error_deg, rest
    return regression, bad_targets


def pooled_rows(targets: Targets) -> list[np.ndarray]:
    """Pool the rows of each target, in short pieces of its path if it moves."""
    bins = []
    for name in np.unique(targets.groups):
        rows = np.flatnonzero(targets.groups == name)
        angles_deg = targets.angles_deg[rows]
        path_deg = np.r_[0, angle_between(angles_deg[1:], angles_deg[:-1]).cumsum()]
        bins += np.split(rows, np.flatnonzero(np.diff(path_deg // _SAMPLE_PATH_DEG)) + 1)
    return [bins[i] for i in np.unique(np.linspace(0, len(bins) - 1, _MAX_SAMPLES).round().astype(int))]


def _without_strays(rows: np.ndarray, residuals_deg: np.ndarray) -> np.ndarray:
    """Drop the frames before the eye arrived, and glances away."""
    distances_deg = np.linalg.norm(residuals_deg - np.median(residuals_deg, axis=0), axis=1)
    return rows[distances_deg <= max(_STRAY_DEG, 2 * np.median(distances_deg))]


def delayed_angles_deg(targets: Targets, lag_s: float) -> np.ndarray:
    """Return where the target was `lag_s` before each row."""
    delayed = targets.angles_deg.copy()
    for run in targets.runs():
        times_s, angles_deg = targets.times_s[run], targets.angles_deg[run]
        if times_s[-1] > times_s[0]:
            # Beyond its ends a run is mirrored through them, which keeps the target's speed.
            reach = ((len(run) - 1, len(run) - 1), (0, 0))
            path = np.pad(np.c_[times_s, angles_deg], reach, mode="reflect", reflect_type="odd")
            delayed[run] = np.stack([np.interp(times_s - lag_s, path[:, 0], axis) for axis in path.T[1:]], axis=1)
    return delayed


def _estimate_lag(regression: Regression, targets: Targets, bins: list[np.ndarray]) -> float | None:
    rows, sizes = np.concatenate(bins), np.array([len(one) for one in bins])

    def labels(lag_s: float) -> np.ndarray:
        return np.add.reduceat(delayed_angles_deg(targets, lag_s)[rows], sizes.cumsum() - sizes) / sizes[:, None]

    is_moving = np.linalg.norm(labels(0.1) - labels(0), axis=1) > 0.2
    moving_targets = len(np.unique(regression.samples.groups[is_moving]))
    if moving_targets < MIN_TARGETS:
        return None
    errors_deg = regression.relabelled_errors_deg(np.array([labels(lag_s) for lag_s in _LAGS_S])).mean(axis=1)
    # A few targets can be fitted by a lag that is not there, so a long one must earn its place.
    return float(_LAGS_S[np.argmin(moving_targets * np.log(errors_deg + 1e-6) + np.abs(_LAGS_S) / 0.05)])
