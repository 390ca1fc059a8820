"""Refuse a fit whose figure cannot be trusted, and name the likely cause."""

import numpy as np

from gazeshift.calibration.coverage import check_area, check_coverage
from gazeshift.calibration.doubts import Doubt, circles, find_doubts
from gazeshift.calibration.eye import EyeCalibration
from gazeshift.calibration.fitting import constant_guess_deg, most_bad_targets
from gazeshift.errors import CalibrationError
from gazeshift.geometry import angle_between
from gazeshift.tables.targets import Targets

_SURELY_FOLLOWS_DEG = 2.0
_MAX_PUPIL_ERROR_SHARE = 0.25  # Of a constant guess's error, with nine targets or more.
# An iris is about as wide as the pupil is far from the eye's centre. Real and simulated eyes measure 45 to 80.
_USUAL_DEGREES_PER_IRIS = 58.5
_MAX_SCALE_ERROR = 1.52
_MAX_FORESHORTENING = 2.0  # Of the pupil's travel towards the camera.
_MAX_CUE_ERROR_SHARE = 0.45  # Of a constant guess's error.
_LEAST_CUE_SCALE = 0.2


def check_eye(eye: EyeCalibration, shown: Targets, subject: str, *, approximate: bool = False) -> list[Doubt]:
    """Raise `CalibrationError` unless the eye followed enough of the `shown` targets, and return what stays in doubt.

    `approximate` targets were only imagined, on a cue, so the eye need be neither near them nor to their scale.
    """
    if approximate and eye.pupil_fit is not None:
        _check_cues(eye, subject)
    else:
        _check_follows(eye, subject, is_rough=eye.pupil_fit is None)
    bad_targets, count = list(eye.table_fit.bad_targets), len(np.unique(eye.targets.groups))
    if len(bad_targets) > most_bad_targets(count):
        raise CalibrationError(
            f"{subject} does not follow the targets: {len(bad_targets)} of {count} do not fit the others, such as "
            f"{bad_targets[0]} and {bad_targets[1]}. Look for mistyped rows, and for rows in the wrong order."
        )
    used = eye.targets[eye.fit.used]
    check_coverage(used, f"{subject}, without the targets that the wearer missed,")
    check_area(used, shown[~np.isin(shown.groups, list(eye.fit.bad_targets))], subject)
    if {eye.targets.groups[0], eye.targets.groups[-1]} & set(bad_targets) and circles(used):
        raise CalibrationError(
            f"{subject} does not follow the circling target where it starts or ends, and only there does a wrong time "
            "show. Check that the times count from the start of the video."
        )
    scale = _checked_scale(eye, subject) if eye.pupil_fit is eye.table_fit and not approximate else None
    guess_deg = constant_guess_deg(used.angles_deg)
    if not eye.fit.error_deg < max(guess_deg, _SURELY_FOLLOWS_DEG):
        raise CalibrationError(
            f"{subject} follows the targets, but this model and calibrator do not: their error is "
            f"{eye.fit.error_deg:.1f}°, and a constant guess has {guess_deg:.1f}°. Show more targets, train for "
            "longer, or use the defaults."
        )
    return find_doubts(used, scale)


def _check_follows(eye: EyeCalibration, subject: str, *, is_rough: bool) -> None:
    fit = eye.table_fit
    guess_deg = constant_guess_deg(eye.targets.angles_deg[fit.used])
    # Honest errors on eye crops are large. They must only beat the luck of a fit to shuffled labels.
    lucky_share = 1 - 0.9 / np.sqrt(len(fit.target_errors_deg))
    # The fewer the targets, the further a fit must reach to the one that is left out.
    pupil_share = _MAX_PUPIL_ERROR_SHARE * max(np.sqrt(9 / len(fit.target_errors_deg)), 1)
    share = lucky_share if is_rough else pupil_share
    if fit.error_deg < max(share * guess_deg, _SURELY_FOLLOWS_DEG):
        return
    if fit.error_deg < guess_deg:
        worst = max(fit.target_errors_deg, key=fit.target_errors_deg.__getitem__)
        advice = f"A row may be mistyped, or the wearer missed a target; {worst} fits worst."
    else:
        advice = "Check that the targets belong to this recording, are in order, and count from its start."
    raise CalibrationError(
        f"{subject} does not follow the targets: the error is {fit.error_deg:.1f}°, and a constant guess has "
        f"{guess_deg:.1f}°. {advice}"
    )


def _check_cues(eye: EyeCalibration, subject: str) -> None:
    """Imagined angles are too rough to predict one from the others. But the looks must lie as the cues do."""
    used = eye.table_fit.used
    angles_deg, terms = eye.targets.angles_deg[used], np.c_[eye.measured.pupils[used], np.ones(len(used))]
    error_deg = angle_between(terms @ np.linalg.lstsq(terms, angles_deg)[0], angles_deg).mean()
    has_moved = eye.irises_per_degree()[1] * _USUAL_DEGREES_PER_IRIS > _LEAST_CUE_SCALE
    if not (has_moved and error_deg < _MAX_CUE_ERROR_SHARE * constant_guess_deg(angles_deg)):
        raise CalibrationError(f"{subject} does not follow the cues. Keep the head still, and move only the eyes.")


def _checked_scale(eye: EyeCalibration, subject: str) -> float:
    """A table in the wrong unit fits as well as a right one, but asks for an eyeball of impossible size."""
    most, least = eye.irises_per_degree() * _USUAL_DEGREES_PER_IRIS
    if not 1 / _MAX_SCALE_ERROR < most < _MAX_SCALE_ERROR:
        problem = f"turns about {most:.2g} times as far as the targets say"
    elif most > _MAX_FORESHORTENING * least:
        problem = f"turns only {least:.2g} times as far as the targets say in one direction"
    else:
        return float(most)
    raise CalibrationError(
        f"{subject} {problem}. Check the unit: both columns must be degrees, and the screen's size and distance right. "
        "If they are, check that the times count from the start of the video."
    )
