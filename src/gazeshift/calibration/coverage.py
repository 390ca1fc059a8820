"""Whether targets, and those of them at which an eye was seen, are enough to calibrate on."""

import cv2
import numpy as np

from gazeshift.calibration.fitting import MIN_TARGETS
from gazeshift.errors import CalibrationError
from gazeshift.tables.targets import Targets

_MIN_BREADTH_DEG = 0.75
_MIN_USABLE_SHARE = 0.2  # Of a target's frames.
_MIN_AREA_SHARE = 0.65  # A grid of nine keeps 0.75 without two corners, and 0.5 without a row.
_LISTED_TARGETS = 20


def check_coverage(targets: Targets, subject: str) -> None:
    """Refuse targets that cannot determine both axes."""
    if lack := lack_for_free_fit(targets, subject):
        raise CalibrationError(lack)


def lack_for_free_fit(targets: Targets, subject: str) -> str | None:
    """Say why targets cannot determine both axes by themselves, if so. Refuse those in another unit."""
    distinct_deg = np.unique(targets.angles_deg, axis=0)
    if len(distinct_deg) >= MIN_TARGETS and np.abs(distinct_deg).max() <= np.pi / 2:
        raise CalibrationError(
            f"{subject} has no angle above {np.abs(distinct_deg).max():.2g}. Are the targets in radians, or in shares "
            "of the screen? Give them in degrees."
        )
    count = min(len(np.unique(targets.groups)), len(np.unique(distinct_deg.round(), axis=0)))
    if count < MIN_TARGETS:
        return (
            f"{subject} has {count} different targets, and this calibration needs at least {MIN_TARGETS}. "
            "Nine, in a grid, work well."
        )
    length_deg, breadth_deg = np.linalg.svdvals(distinct_deg - distinct_deg.mean(axis=0)) / np.sqrt(len(distinct_deg))
    if length_deg < 1.5 * _MIN_BREADTH_DEG:
        raise CalibrationError(f"{subject} has targets within {length_deg:.1f}° of their middle. Are they in degrees?")
    if breadth_deg < max(_MIN_BREADTH_DEG, 0.08 * length_deg):
        return f"{subject} has targets on one line. Add some to either side of it."
    return None


def seen_targets(targets: Targets, usable_frames: np.ndarray, subject: str, *, are_few: bool = False) -> Targets:
    """Return the rows with a usable frame, without the targets that have too few of them to be trusted."""
    is_usable = np.isin(targets.frames, usable_frames)
    names, group, totals = np.unique(targets.groups, return_inverse=True, return_counts=True)
    counts = np.bincount(group, is_usable).astype(int)
    seen = targets[is_usable & (counts >= _MIN_USABLE_SHARE * totals)[group]]
    try:
        if not are_few:
            check_coverage(seen, f"{subject}, where it is seen open,")
        elif not len(seen):
            raise CalibrationError(f"{subject} is not seen open at any target.")
    except CalibrationError as error:
        listed = [f"{name}: {count} of {total}" for name, count, total in zip(names, counts, totals, strict=True)]
        if len(listed) > _LISTED_TARGETS:
            listed[_LISTED_TARGETS:] = ["..."]
        message = f"{error} Usable frames per target: {', '.join(listed)}."
        if is_usable.mean() < _MIN_USABLE_SHARE:
            message += " If the eye is open but small in the picture, give a --crop around it."
        raise CalibrationError(message) from None
    return seen


def check_area(used: Targets, shown: Targets, subject: str) -> None:
    """Refuse a fit that rests on a part of the field. Its error says nothing about the rest."""
    share = _area(used) / _area(shown)
    lost_targets = np.setdiff1d(shown.groups, used.groups)
    if share < _MIN_AREA_SHARE and len(lost_targets) > 1:  # One blink may cost an outer target.
        raise CalibrationError(
            f"{subject} was seen at targets that span only {share:.0%} of the targets' area, so gaze in the rest would "
            "be a guess. Check that the camera ran throughout and shows the pupil in every direction, and record again."
        )


def _area(targets: Targets) -> float:
    return cv2.contourArea(cv2.convexHull(targets.angles_deg.astype(np.float32)))
