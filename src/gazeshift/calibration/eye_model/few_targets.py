"""Calibrate on targets that are too few for a free fit. The recording gives the eye's shape, and they aim it."""

from itertools import product
from typing import NamedTuple

import numpy as np

from gazeshift.calibration.coverage import seen_targets
from gazeshift.calibration.eye_model.fit import Evidence, Looks, ModelFit
from gazeshift.calibration.eye_model.orientation import Orientation, chances, orientations, weighed_together
from gazeshift.calibration.eye_model.roll import sharpened_ups
from gazeshift.calibration.eye_model.sightings import Sighter, sample_frames
from gazeshift.calibration.eye_model.survey import Survey
from gazeshift.calibration.eye_model.wearings import find_wearings
from gazeshift.calibration.fitting import pooled_rows
from gazeshift.calibration.quantise import Quantised
from gazeshift.calibration.result import EyeReport, subject_of
from gazeshift.errors import CalibrationError
from gazeshift.geometry import angle_between, to_vector
from gazeshift.tables.targets import Targets
from gazeshift.tracking.eye_model import EyeModel
from gazeshift.tracking.graph import EyeStages

_AROUND_S = 60.0  # The eye is surveyed for this long before and after the targets.
_MOST_LABELLED_FRAMES = 80
_FIELD_DEG = np.array(list(product(np.linspace(-20, 20, 5), np.linspace(-15, 15, 5))))  # Where the error is expected.
_UNMODELLED_DEG = 0.5
_MOST_WANDER_DEG = 2.0
_MOST_MISS_DEG = 2.5
_MOST_STRAIN = 8.0  # By which targets may raise the fit's cost: four deviations from a usual eye.
_MOST_ERROR_DEG = 7.0
_WORTH_SAYING = 0.005  # A chance that the view is the other way round.


class Aimed(NamedTuple):
    stages: dict[str, EyeStages]
    reports: dict[str, EyeReport]
    notices: list[str]  # What had to be assumed.


def calibrate_on_few(sighter: Sighter, targets: Targets) -> Aimed:
    """Raise `CalibrationError` if an eye hardly moved, did not hold the targets, or may be either way round."""
    recording, targets = sighter.recording, targets.thinned(_MOST_LABELLED_FRAMES)
    span = range(*recording.times_s.searchsorted(targets.times_s[[0, -1]] + (-_AROUND_S, _AROUND_S)))
    sightings = sighter.sight(np.union1d(sample_frames(recording, span), targets.frames))
    middle_frame = int(targets.frames[len(targets) // 2])
    span = next(wearing for wearing in find_wearings(sighter, sightings, span) if middle_frame in wearing)

    surveys, labelled = {}, {}
    for eye, camera in sighter.cameras.items():
        seen = sightings[eye].within(span)
        other_eye = next((one.images for name, one in sightings.items() if name != eye and len(one)), None)
        labelled[eye] = seen_targets(targets, seen.frames, subject_of(recording, eye), are_few=True)
        surveys[eye] = Survey(seen, camera, sighter.reader, subject_of(recording, eye), other_eye)
    evidence = {eye: survey.evidence for eye, survey in surveys.items()}
    looks = {eye: _looks(evidence[eye], labelled[eye], subject_of(recording, eye)) for eye in surveys}
    candidates = {eye: orientations(eye, evidence[eye], looks[eye], surveys[eye].fit) for eye in surveys}
    found = weighed_together(evidence, candidates)
    ups = sharpened_ups(list(evidence.values()), [best.fit.model for best, *_ in found.values()])

    aimed = Aimed({}, {}, [])
    for (eye, (best, *_)), up in zip(found.items(), ups, strict=True):
        subject = subject_of(recording, eye)
        _check_follows(surveys[eye].fit, best.fit, looks[eye], subject)
        fit = best.fit
        if not best.up_is_misread:
            fit = evidence[eye].fit(up, looks[eye], mirrored=best.is_mirrored, like=fit)
        error_deg = _expected_error_deg(fit, found[eye], subject)
        reach_deg = angle_between(_FIELD_DEG[:, None], looks[eye].angles_deg).min(axis=1).mean()
        reader = Quantised(sighter.reader, evidence[eye].seen.images, sighter.cameras[eye].aspect)
        aimed.stages[eye] = surveys[eye].stages(
            reader, fit.model, error_deg, looks[eye].angles_deg, error_deg / reach_deg
        )
        unseen_targets = np.setdiff1d(targets.groups, labelled[eye].groups).tolist()
        aimed.reports[eye] = EyeReport(error_deg, len(labelled[eye]), None, {}, unseen_targets)
        if notice := _notice(found[eye], subject):
            aimed.notices.append(notice)
    return aimed


def _looks(evidence: Evidence, targets: Targets, subject: str) -> Looks:
    """Medians leave out the frames before the eye arrived."""
    pupils = evidence.pupils[evidence.seen.frames.searchsorted(targets.frames)]
    bins = pooled_rows(targets)
    middles = np.array([np.median(pupils[rows], axis=0) for rows in bins])
    for rows, middle in zip(bins, middles, strict=True):
        distances = np.linalg.norm((pupils[rows] - middle) * evidence.camera.scale, axis=1)
        if (wander_deg := np.degrees(np.median(distances) / evidence.seen.iris_diameter)) > _MOST_WANDER_DEG:
            raise CalibrationError(
                f"{subject} wanders by {wander_deg:.0f}° at target {targets.groups[rows[0]]}. Check that the target's "
                "times count from the start of the video, and that the wearer held it."
            )
    _, group, counts = np.unique(targets.groups[[rows[0] for rows in bins]], return_inverse=True, return_counts=True)
    angles_deg = np.array([np.median(targets.angles_deg[rows], axis=0) for rows in bins])
    return Looks(middles, angles_deg, 1 / counts[group])


def _check_follows(free: ModelFit, fit: ModelFit, looks: Looks, subject: str) -> None:
    misses_deg = angle_between(fit.model.angles_deg(looks.pupils), looks.angles_deg)
    strain = fit.cost - free.cost - looks.weights.sum()  # Each target's noise costs about 1.
    if np.average(misses_deg, weights=looks.weights) > _MOST_MISS_DEG or strain > _MOST_STRAIN:
        raise CalibrationError(
            f"{subject} does not follow the targets: no eye turns as they say. Check that they are in degrees, belong "
            "to this recording, and count from its start."
        )


def _expected_error_deg(fit: ModelFit, found: list[Orientation], subject: str) -> float:
    """Return the mean error over a usual field, from the fit's own doubt and the chance of another orientation."""
    pupils = fit.model.pupils(to_vector(_FIELD_DEG))

    def errors_deg(model: EyeModel) -> np.ndarray:
        return angle_between(model.angles_deg(pupils), fit.model.angles_deg(pupils))

    variances = sum(np.square(errors_deg(rival)) for rival in fit.rivals) + _UNMODELLED_DEG**2
    others_deg = [errors_deg(one.fit.model).mean() for one in found[1:]]
    error_deg = float(np.sqrt(variances * np.pi / 4).mean() + chances(found)[1:] @ others_deg)
    if error_deg > _MOST_ERROR_DEG:
        raise CalibrationError(
            f"{subject} does not show which way is up or right, so gaze would be a guess. Show three targets that are "
            "not on one line, or make the picture upright and true with --rotate, --mirror or --swap."
        )
    return error_deg


def _notice(found: list[Orientation], subject: str) -> str | None:
    best = found[0]
    if chances(found) @ [one.is_mirrored != best.is_mirrored for one in found] < _WORTH_SAYING:
        return None
    return (
        f"{subject} is taken to be {'a' if best.is_mirrored else 'no'} mirror image, which these targets cannot prove. "
        "Check that a look to the right gives a positive yaw, or show three targets that are not on one line."
    )
