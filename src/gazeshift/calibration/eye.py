"""Calibrate one eye: from its measurements and their targets to the stages that tracking runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot

import numpy as np

from gazeshift.calibration.coverage import seen_targets
from gazeshift.calibration.doubts import Doubt
from gazeshift.calibration.fitting import EyeFit, constant_guess_deg, fit_eye
from gazeshift.calibration.habits import fit_lids, gaze_per_pose
from gazeshift.calibration.measuring import Measurements
from gazeshift.geometry import aspect_scale
from gazeshift.tables.targets import Targets
from gazeshift.tracking.graph import EyeStages

_GOOD_ENOUGH_DEG = 0.5
_CLEAR_WIN = 0.8
_BEYOND_SLIP_SHARE = 0.7  # Of a constant guess's error.
_TARGETS_FOR_A_FAIR_CONTEST = 30


@dataclass(frozen=True)
class EyeCalibration:
    measured: Measurements  # One row for each of `targets`.
    targets: Targets  # Those at which the eye was seen.
    fit: EyeFit
    pupil_fit: EyeFit | None  # By the eyeball's geometry, which judges the table for any model. None with no pupil.
    doubts: Sequence[Doubt] = ()

    @property
    def error_deg(self) -> float:
        """The error to state."""
        return hypot(self.fit.error_deg, *(doubt.error_deg for doubt in self.doubts))

    @property
    def table_fit(self) -> EyeFit:
        """The fit that says the most about the table."""
        if self.pupil_fit is None or self.fit.error_deg < _CLEAR_WIN * self.pupil_fit.error_deg:
            return self.fit
        return self.pupil_fit

    def pupil_plane(self) -> np.ndarray:
        """Return the (3, 2) matrix that takes yaw, pitch and 1 to the pupil's place, near straight ahead."""
        angles_deg = self.targets.angles_deg[self.table_fit.used]
        closeness = 1 / (5 + np.linalg.norm(angles_deg, axis=1, keepdims=True))
        pupils = self.measured.pupils[self.table_fit.used]
        return np.linalg.lstsq(np.c_[angles_deg, np.ones(len(angles_deg))] * closeness, pupils * closeness)[0]

    def irises_per_degree(self) -> np.ndarray:
        """Return the most and the least that the pupil moves for one degree of gaze, in iris diameters."""
        travel = self.pupil_plane()[:2] * aspect_scale(self.measured.meter.aspect)
        return np.linalg.svdvals(travel) / self.measured.iris_diameter

    def stages(self) -> EyeStages:
        meter, fit = self.measured.meter, self.fit
        if meter.slip_estimator is None:
            return EyeStages(meter.reader, None, fit.mapping, self.error_deg, np.zeros(2), 0.0, 1.0, meter.tells_blinks)
        embeddings = self.measured.embeddings
        has_face = meter.slip_estimator.to_eye_motion.any()  # Where nothing stays put, the match is noise.
        return EyeStages(
            meter.reader,
            meter.slip_estimator,
            fit.mapping,
            self.error_deg,
            pupil_ahead=self.pupil_plane()[2],
            degrees_per_iris=1 / self.irises_per_degree().mean(),
            usual_match=float(np.median(self.measured.matches)) if has_face else 0.0,
            iris_diameter=self.measured.iris_diameter,
            lids=fit_lids(self.measured.states, fit.mapping.predict(embeddings)[0]),
            slip_deg=gaze_per_pose(fit.mapping, embeddings) if meter.model.settings.has_keypoints else np.zeros((6, 2)),
        )


def calibrate_eye(measured: Measurements, targets: Targets, subject: str, *, linear_only: bool) -> EyeCalibration:
    """Fit one eye. Whether the result deserves trust is for `checks.check_eye` to say."""
    targets = seen_targets(targets, measured.frames, subject)
    rows = np.isin(measured.frames, targets.frames)
    settings, scale = measured.meter.model.settings, aspect_scale(measured.meter.aspect)

    def fit_embeddings(candidate: Measurements) -> EyeFit:
        embeddings = candidate.embeddings[rows].astype(float)
        pupil_scale = scale if settings.has_keypoints and not settings.is_remote else None
        fit = fit_eye(embeddings, targets, pupil_scale, linear_only=linear_only, is_remote=settings.is_remote)
        if settings.finds_pupil or linear_only:
            return fit
        return _with_or_without_eyeball(fit, fit_eye(embeddings, targets, None))

    fit = fit_embeddings(measured)
    beyond_slip_deg = _BEYOND_SLIP_SHARE * constant_guess_deg(targets.angles_deg)
    if measured.aligned and _GOOD_ENOUGH_DEG < fit.error_deg < beyond_slip_deg:
        aligned = measured.aligned()
        aligned_fit = fit_embeddings(aligned)
        # Aligning the frames mistakes some of the skin's own motion for slip, so it has to win clearly.
        if aligned_fit.error_deg < _CLEAR_WIN * fit.error_deg:
            measured, fit = aligned, aligned_fit

    measured = measured[rows]
    if settings.is_remote or not settings.finds_pupil:
        return EyeCalibration(measured, targets, fit, None)
    if settings.reads_state and not linear_only:
        return EyeCalibration(measured, targets, fit, fit)
    return EyeCalibration(measured, targets, fit, fit_eye(measured.pupils.astype(float), targets, scale))


def _with_or_without_eyeball(on_ball: EyeFit, free: EyeFit) -> EyeFit:
    """Redirection's first keypoint turns with the eyeball only where the picture shows the whole iris.

    Leaving one of few targets out overstates a free fit's error, so the eyeball must then lead by more.
    """
    handicap = min(np.sqrt(len(free.target_errors_deg) / _TARGETS_FOR_A_FAIR_CONTEST), 1)
    to_beat_deg = max(handicap * free.error_deg, _GOOD_ENOUGH_DEG)  # Beyond the targets, geometry holds better.
    wins = on_ball.error_deg < to_beat_deg and len(on_ball.bad_targets) <= len(free.bad_targets)
    return on_ball if wins else free
