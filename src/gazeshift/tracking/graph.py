"""Join encoder, slip model and mapping into the one graph that tracking runs and `export` hands out."""

from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from gazeshift.core.graph_builder import Array, Graph, halved, ramp
from gazeshift.geometry import aspect_scale, pixels_per_unit
from gazeshift.sources.framing import Framing
from gazeshift.sources.stream import ASSUMED_FPS
from gazeshift.tracking.edge_graph import edge_graph
from gazeshift.tracking.mapping import FAR_ERROR_DEG, GazeMapping
from gazeshift.tracking.model import COVARIANCE, STATE, Model, linear_opening, state_column
from gazeshift.tracking.novelty import Novelty
from gazeshift.tracking.preprocessing import describe_preprocessing
from gazeshift.tracking.profile import (
    EDGE_KEY,
    EYE_VALUES,
    GAZE_VALUES,
    HALF_CONFIDENCE_DEG,
    PERIOD_KEY,
    EyeSettings,
    Profile,
    ProfileSettings,
)
from gazeshift.tracking.slip import STILL_IRISES, SlipEstimator, undo_slip
from gazeshift.tracking.validity.pupil import BLINK_BELOW, shows_pupil

_MEASURABLE = 0.85  # The share of the pupil that must show for the graph to give its size.
_LATER = ("outline", "slip_deg", "spread")  # The values that are not among `FIRST_VALUES`.

# The expected error is the root of a sum of squares. These weights were fitted to errors on simulated and real eyes.
_LEAST_ERROR_DEG = 0.2
_CALIBRATION_SHARE = 0.43  # Of the cross-validated error, whose left-out targets often lie outside the rest.
_SPREAD_SHARE = 0.62  # Of the encoder's own doubt about the pupil.
_MISMATCH_ERROR_DEG = 6.2  # For a face that is nothing like the calibrated one.
_SLIP_SHARE = 0.13  # Of the slip that was undone.
_CROP_FAR_ERROR_DEG = 3.0


@dataclass(frozen=True)
class LidRange:
    openness_per_opening: float = 1.0
    usual_openness: tuple[float, float, float] = (1, 0, 0)  # Ahead, and per degree of yaw and pitch.


@dataclass(frozen=True)
class EyeStages:
    """What calibration has fitted for one eye."""

    reader: Model  # The model's `state_reader`, as tracking runs it.
    slip_estimator: SlipEstimator | None  # None for an eye crop, which has no headset to slip.
    mapping: GazeMapping
    error_deg: float | None  # None with no targets: the mapping's angles then serve only for the optical axis.
    pupil_ahead: np.ndarray  # Where the pupil is for gaze (0, 0).
    degrees_per_iris: float  # How far gaze turns when the pupil moves by one iris diameter.
    usual_match: float  # 0 where nothing in the picture stays put.
    tells_blinks: bool = True
    iris_diameter: float = 0.0
    lids: LidRange = field(default_factory=LidRange)
    slip_deg: np.ndarray = field(default_factory=lambda: np.zeros((6, 2)))  # What undoing a pose adds to gaze.
    to_camera: np.ndarray | None = None  # This and the next two are as in `EyeSettings`.
    depth_weights: list[float] | None = None
    error_is_expected: bool = False

    def settings(self, frame_wh: tuple[int, int], view_wh: tuple[int, int]) -> EyeSettings:
        return EyeSettings(
            frame_wh,
            self.error_deg,
            tuple(self.pupil_ahead.tolist()),
            self.usual_match,
            iris_px=self.iris_diameter * pixels_per_unit(view_wh),
            usual_openness=self.lids.usual_openness,
            to_camera=None if self.to_camera is None else self.to_camera.tolist(),
            depth_weights=self.depth_weights,
            error_is_expected=self.error_is_expected,
        )


def assemble_profile(
    model: Model,
    framing: Framing,
    sizes_wh: Mapping[str, tuple[int, int]],
    calibrations: Mapping[str, EyeStages] | None = None,
    frame_period_s: float = 1 / ASSUMED_FPS,
) -> Profile:
    """With no calibrations, the graph gives each eye's state and no valid gaze."""
    graph, eyes, per_eye = Graph(), {}, []
    input_wh = model.settings.input_wh
    for eye, frame_wh in sizes_wh.items():
        calibration = calibrations.get(eye) if calibrations else None
        image = graph.input(eye, np.uint8, *input_wh[::-1]).reshape(-1, 1, *input_wh[::-1]).astype(np.float32)
        view_wh = framing.view(eye).size_wh(frame_wh)
        per_eye.append(_eye_values(graph, eye, image, model, view_wh, calibration))
        fitted = calibration.settings(frame_wh, view_wh) if calibration else EyeSettings(frame_wh)
        eyes[eye] = replace(fitted, finds_pupil=model.settings.finds_pupil)

    both = per_eye[0] if len(per_eye) == 1 else _fused(*per_eye)
    columns = [both[name] for name in ("gaze_deg", "valid", "confidence")]
    for name, value, width in zip(("gaze_deg", "valid", "confidence"), columns, (2, 1, 1), strict=True):
        graph.output(name, value, width)
    columns += [value for values in per_eye for name, value in values.items() if name not in _LATER]
    columns += [values[name] for values in per_eye for name in _LATER]
    graph.output("values", np.concatenate(columns, axis=1), len(GAZE_VALUES) + len(eyes) * len(EYE_VALUES))

    settings = ProfileSettings(input_wh, framing, eyes)
    steps = {eye: describe_preprocessing(eye, framing, size_wh, input_wh) for eye, size_wh in sizes_wh.items()}
    metadata = {PERIOD_KEY: str(frame_period_s), "preprocessing": "\n".join(steps.values())}
    metadata[EDGE_KEY] = b64encode(edge_graph()).decode()
    return Profile.of(graph.model(), settings, metadata)


def _eye_values(
    graph: Graph, eye: str, image: Array, model: Model, view_wh: tuple[int, int], calibration: EyeStages | None
) -> dict[str, Array]:
    """Return one eye's `EYE_VALUES`, in order."""
    reader, reader_image = model.state_reader if calibration is None else calibration.reader, image
    if reader.settings.input_wh != model.settings.input_wh:
        size = graph.integers(*reader.settings.input_wh[::-1])
        reader_image = graph.op("Resize", image, [], [], size, mode="linear", antialias=1, axes=[2, 3])
    brightness = halved(reader_image).mean(axis=(2, 3))
    scale = graph.constant([aspect_scale(view_wh[0] / view_wh[1])])
    points, states, *_ = graph.include(reader.graph, image=reader_image, scale=scale)
    pupil_seen = (shows_pupil(states) & (brightness > 0)).astype(np.float32)
    openness, spread = state_column(states, "openness"), state_column(states, "spread")
    slip_deg = brightness @ np.zeros((1, 2))
    columns, unit_px = np.eye(len(STATE)), pixels_per_unit(view_wh)

    if calibration is None:
        gaze_deg, valid, confidence, match = (brightness @ np.zeros((1, width)) for width in (2, 1, 1, 1))
    elif calibration.slip_estimator is None:  # An eye crop: only blinks are read, and only if calibration saw its lids.
        gaze_deg, remoteness = calibration.mapping.predict(graph.include(model.graph, image=image, scale=scale)[0])
        gaze_deg = _recentred(graph, eye, gaze_deg)
        pupil_seen = brightness @ np.zeros((1, 1))
        match = pupil_seen + 1
        openness = openness if calibration.tells_blinks else match
        valid = ((openness > BLINK_BELOW) & (brightness > 0)).astype(np.float32)
        confidence = _confidence(valid, calibration.error_deg or 0, [(remoteness, _CROP_FAR_ERROR_DEG)])
    else:
        embeddings = points if model.settings.reads_state else graph.include(model.graph, image=image, scale=scale)[0]
        openness = linear_opening(states) * calibration.lids.openness_per_opening
        start_pose = graph.constant(np.zeros(6), name=f"{eye}/start_pose")
        poses, match, slip = calibration.slip_estimator.measure(graph, reader_image, start_pose)
        mapping, slip_deg = calibration.mapping, poses @ calibration.slip_deg
        if model.settings.has_keypoints:
            embeddings = undo_slip(embeddings, poses, len(mapping.linear) // 2)
        gaze_deg, remoteness = mapping.predict(embeddings)
        gaze_deg, valid = _recentred(graph, eye, gaze_deg), pupil_seen
        slip_share = _SLIP_SHARE if model.settings.has_keypoints else 1  # Other embeddings keep all of it.
        doubts = [
            (np.square(spread), _SPREAD_SHARE * calibration.degrees_per_iris),
            (remoteness, FAR_ERROR_DEG),
            (slip, slip_share * STILL_IRISES * calibration.degrees_per_iris),
        ]
        # Where nothing stays put, the usual match is 0 and this doubt has no weight.
        mismatch = ramp(match / (calibration.usual_match or 1), 1, 0)
        doubts.append((np.square(mismatch), _MISMATCH_ERROR_DEG if calibration.usual_match else 0))
        if mapping.eyeball is None:
            doubts.append((Novelty.of(mapping).squared_error(embeddings), 1))
        # Redirection's points have no spread to tell the rest of the error.
        share = _CALIBRATION_SHARE if mapping.eyeball and model.settings.finds_pupil else 1
        confidence = _confidence(valid, np.hypot(_LEAST_ERROR_DEG, share * (calibration.error_deg or 0)), doubts)
    is_measurable = (state_column(states, "pupil_visible") > _MEASURABLE).astype(np.float32)
    iris_radius_px = states @ (state_column(columns, "iris_diameter") * unit_px / 2)
    return {
        "gaze_deg": gaze_deg,
        "valid": valid,
        "confidence": confidence,
        "openness": openness,
        "pupil_diameter_px": states @ (state_column(columns, "pupil_diameter") * unit_px) * is_measurable,
        "pupil_seen": pupil_seen,
        "pupil": points[..., :2],
        "match": match,
        "outline": state_column(states, *COVARIANCE) * np.square(iris_radius_px),
        "slip_deg": slip_deg,
        "spread": spread,
    }


def _recentred(graph: Graph, eye: str, gaze_deg: Array) -> Array:
    """Add an offset, which is 0 until recentring sets it."""
    return (gaze_deg + graph.constant(np.zeros(2), name=f"{eye}/offset_deg")).clip(-90, 90)


def _confidence(valid: Array, least_error_deg: float, doubts: list[tuple[Array, float]]) -> Array:
    """Each doubt is a squared quantity (N, 1), and the error in degrees that one unit of that quantity adds."""
    squares, errors_deg = zip(*doubts, strict=True)
    weights = np.square(np.divide(errors_deg, HALF_CONFIDENCE_DEG))[:, None]
    return valid / (np.concatenate(squares, axis=1) @ weights + (1 + (least_error_deg / HALF_CONFIDENCE_DEG) ** 2))


def _fused(left: dict[str, Array], right: dict[str, Array]) -> dict[str, Array]:
    """Average the eyes by the inverse of their expected squared errors, and more equally the more they converge."""
    # In squares of `HALF_CONFIDENCE_DEG`, and huge for an eye that gives no gaze.
    left_variance, right_variance = (1 / (eye["confidence"] + 1e-15) - 1 for eye in (left, right))
    variances, apart_deg = left_variance + right_variance, right["gaze_deg"] - left["gaze_deg"]
    vergence = np.maximum(np.square(apart_deg[..., :1] / HALF_CONFIDENCE_DEG) - 9 * variances, 0)
    right_share = (left_variance + vergence) / (variances + 2 * vergence)
    # The eyes share about a third of their error, so the second adds less than it would by itself.
    variance = left_variance * right_variance / (variances - 0.33 * np.minimum(left_variance, right_variance))
    valid = np.maximum(left["valid"], right["valid"])
    return {
        "gaze_deg": left["gaze_deg"] + right_share * apart_deg,
        "valid": valid,
        "confidence": valid / (1 + variance),
    }
