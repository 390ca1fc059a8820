"""What the eye model adds to a free calibration: how gaze lies in the camera's frame, and the iris's width."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.linalg import orthogonal_procrustes

from gazeshift.calibration.eye import EyeCalibration
from gazeshift.calibration.eye_model.fit import Evidence
from gazeshift.calibration.eye_model.limbus import iris_diameters
from gazeshift.calibration.eye_model.sightings import Camera, Sighter, Sightings
from gazeshift.geometry import to_vector
from gazeshift.tracking.graph import EyeStages

_FRAMES, _LEAST_FRAMES = 48, 5
_MOST_GAP = np.radians(8)  # Between the calibrated gaze and the axis by the pictures alone, on average.


def stages_with_axes(sighter: Sighter, calibrations: Mapping[str, EyeCalibration]) -> dict[str, EyeStages]:
    """The axis is the calibrated gaze, turned, so it is as accurate. Pictures that show no pupil give none."""
    frames = np.unique(np.concatenate([one.measured.frames for one in calibrations.values()]))
    sightings = sighter.sight(frames[:: -(-len(frames) // _FRAMES)])
    return {eye: _with_axis(one, sightings[eye], sighter.cameras[eye]) for eye, one in calibrations.items()}


def _with_axis(calibration: EyeCalibration, seen: Sightings, camera: Camera) -> EyeStages:
    stages = calibration.stages()
    _, own, rows = np.intersect1d(seen.frames, calibration.measured.frames, return_indices=True)
    if len(rows) < _LEAST_FRAMES:
        return stages
    seen, measured = seen[own], calibration.measured[rows]
    evidence = Evidence(seen, measured.pupils.astype(float), camera)
    model = evidence.fit(evidence.up).model
    axes = model.directions(evidence.pupils) @ model.to_camera
    gaze = to_vector(stages.mapping.predict(measured.embeddings.astype(float))[0])
    to_camera = orthogonal_procrustes(gaze, axes)[0]
    if np.linalg.norm(gaze @ to_camera - axes, axis=1).mean() > _MOST_GAP:
        return stages
    model = replace(model, to_camera=to_camera)
    evidence = replace(evidence, measured_irises=iris_diameters(seen, evidence.pupils, model))
    return replace(
        stages, to_camera=to_camera, depth_weights=model.depth_weights(), iris_diameter=evidence.iris_diameter
    )
