"""What one wearing of the headset shows of one eye, with no targets: its slip, and whether it can be fitted."""

from dataclasses import replace

import numpy as np

from gazeshift.calibration.eye_model.fit import Evidence, ModelFit
from gazeshift.calibration.eye_model.limbus import iris_diameters
from gazeshift.calibration.eye_model.roll import sharpened_ups
from gazeshift.calibration.eye_model.sightings import Camera, Sightings
from gazeshift.calibration.habits import fit_lids, gaze_per_pose
from gazeshift.calibration.legibility import pupil_doubt_irises
from gazeshift.calibration.slip_fit import Layout, fit_slip_estimator, without_slip
from gazeshift.errors import CalibrationError
from gazeshift.geometry import to_vector, unit
from gazeshift.tracking.eye_model import EyeModel
from gazeshift.tracking.graph import EyeStages
from gazeshift.tracking.mapping import FAR_ERROR_DEG, GazeMapping
from gazeshift.tracking.model import Model
from gazeshift.tracking.slip import undo_slip

_AHEAD_DEG = np.zeros((1, 2))
_LEAST_FRAMES = 20
_LEAST_TURN_DEG = 8
_STRAY_SHARE = 0.02  # Of the frames, at either end of the pupil's travel.
_MOST_STEP_IRISES = 0.17  # By which the eye's centre seems to move from one sampled frame to the next.
_SAME_FACE = 0.5  # The correlation of such frames.
_JUDGED_FRAMES = 24
_MOST_DOUBT_IRISES = 0.035  # About 2°.


def shows_one_eye(seen: Sightings, camera: Camera) -> bool:
    """Stills of different people do not."""
    if not len(seen):
        return False
    if seen.usual_step(camera.scale) < _MOST_STEP_IRISES:
        return True
    details = unit(seen.details().reshape(len(seen), -1))  # A blurred eye's centre is too unsure to tell by.
    return bool(np.median((details[1:] * details[:-1]).sum(axis=1)) > _SAME_FACE)


def fit_without_targets(evidence: Evidence) -> tuple[Evidence, ModelFit]:
    """Return the evidence with its iris measured, and its fit. Each step needs the rough model of the one before."""
    fit = evidence.fit(evidence.up)
    (up,) = sharpened_ups([evidence], [fit.model])
    fit = evidence.fit(up, like=fit)
    evidence = replace(evidence, measured_irises=iris_diameters(evidence.seen, evidence.pupils, fit.model))
    return evidence, evidence.fit(up, like=fit)


class Survey:
    """Raises `CalibrationError`, in words that begin with `subject`, unless one eye is seen to move."""

    def __init__(
        self, seen: Sightings, camera: Camera, reader: Model, subject: str, other_eye: np.ndarray | None = None
    ) -> None:
        if len(seen) < _LEAST_FRAMES:
            raise CalibrationError(f"{subject} shows a pupil in too few frames to fit the eyeball.")
        self._iris_diameter, self._scale = seen.iris_diameter, camera.scale
        if not shows_one_eye(seen, camera):
            raise CalibrationError(f"{subject} does not show one eye that stays in place, so no eyeball fits it.")
        self._check_moves(seen.pupils, subject)
        judged = seen.images[:: max(len(seen) // _JUDGED_FRAMES, 1)]
        if pupil_doubt_irises(reader, judged, camera.aspect) > _MOST_DOUBT_IRISES:
            raise CalibrationError(f"{subject} has no pupil that the model follows, so no eyeball fits it.")

        layout = Layout(
            camera.scale, seen.pupils.mean(axis=0), self._iris_diameter, camera.view.coverage(camera.aspect), other_eye
        )
        layout = replace(layout, frame_count=min(len(seen), layout.frame_count))
        self._slip_estimator = fit_slip_estimator(without_slip(seen.images, seen.pupils, layout), layout)
        poses, self._matches = self._slip_estimator.measure_images(seen.images)
        pupils = undo_slip(seen.pupils, poses, 1).astype(float)
        self._check_moves(pupils, subject)  # It may have been only the headset that moved.
        self.evidence, self.fit = fit_without_targets(Evidence(seen, pupils, camera))

    def _check_moves(self, pupils: np.ndarray, subject: str) -> None:
        centred = (pupils - pupils.mean(axis=0)) * self._scale
        along = np.sort(centred @ np.linalg.svd(centred, full_matrices=False)[2][0])
        strays = max(int(_STRAY_SHARE * len(along)), 1)
        turn_deg = np.degrees((along[-1 - strays] - along[strays]) / self._iris_diameter)
        if turn_deg < _LEAST_TURN_DEG:
            raise CalibrationError(
                f"{subject} moves by only {turn_deg:.0f}°, and fitting the eyeball needs {_LEAST_TURN_DEG}°. "
                "Record a few seconds of looking left, right, up and down."
            )

    def stages(
        self,
        reader: Model,
        model: EyeModel,
        error_deg: float | None = None,
        targets_deg: np.ndarray = _AHEAD_DEG,
        error_per_deg: float = 0.0,
    ) -> EyeStages:
        """The expected error grows by `error_per_deg` with the distance from the nearest of `targets_deg`."""
        seen = self.evidence.seen
        embeddings = reader.encode(seen.images[:: len(seen) // 8], self.evidence.camera.aspect)[0]
        place_scale = error_per_deg / FAR_ERROR_DEG
        anchors, no_linear = targets_deg * place_scale, np.zeros((embeddings.shape[1], 2))
        mapping = GazeMapping(model, np.zeros(2), no_linear, place_scale, anchors, np.zeros_like(anchors))
        has_face = self._slip_estimator.to_eye_motion.any()
        return EyeStages(
            reader,
            self._slip_estimator,
            mapping,
            error_deg,
            pupil_ahead=model.pupils(to_vector(_AHEAD_DEG))[0],
            degrees_per_iris=np.degrees(self._iris_diameter * (1 - model.nearness) / model.radius),
            usual_match=float(np.median(self._matches)) if has_face else 0.0,
            iris_diameter=self.evidence.iris_diameter,
            lids=fit_lids(seen.states, model.angles_deg(self.evidence.pupils)),
            slip_deg=gaze_per_pose(mapping, embeddings),
            to_camera=model.to_camera,
            depth_weights=model.depth_weights(),
            error_is_expected=error_deg is not None,
        )
