"""Join encoder, slip model and mapping into the one graph that tracking runs and `export` hands out."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from onnx import helper

from gazeshift.calibration.stabiliser import steadied
from gazeshift.geometry import even_scale
from gazeshift.sources.framing import Framing, View, halved_sizes
from gazeshift.storage.graph_builder import Array, Graph, halved, ramp
from gazeshift.storage.model import OPEN_AGAIN, STATE, Model, shows_pupil, state_column
from gazeshift.storage.profile import (
    EYE_VALUES,
    GAZE_VALUES,
    METADATA_KEY,
    SIGNATURE,
    EyeSettings,
    Profile,
    ProfileSettings,
)

if TYPE_CHECKING:
    from gazeshift.calibration.eye import EyeCalibration

_MEASURABLE = 0.85  # The share of the pupil that must show for its size to be given.
_HALF_CONFIDENCE_DEG = 3.0
_FAR_ERROR_DEG = 3.0  # One bend's width from the nearest target.
_MISMATCH_ERROR_DEG = 12.0  # For a face that is nothing like the calibrated one.


def assemble_profile(
    model: Model,
    framing: Framing,
    sizes_wh: Mapping[str, tuple[int, int]],
    calibrations: "Mapping[str, EyeCalibration] | None" = None,
) -> Profile:
    """With no calibrations, the graph gives each eye's state and no valid gaze."""
    graph, eyes, per_eye = Graph(), {}, []
    input_wh = model.settings.input_wh
    for eye, frame_wh in sizes_wh.items():
        calibration = calibrations[eye] if calibrations else None
        image = graph.input(eye, np.uint8, *input_wh[::-1]).reshape(-1, 1, *input_wh[::-1]).astype(np.float32)
        per_eye.append(_eye_values(graph, eye, image, model, framing.view(eye).size_wh(frame_wh), calibration))
        eyes[eye] = EyeSettings(frame_wh)
        if calibration is not None:
            ahead = tuple(calibration.pupil_ahead.tolist())
            eyes[eye] = EyeSettings(frame_wh, calibration.fit.error_deg, ahead, calibration.usual_match)

    both = per_eye[0] if len(per_eye) == 1 else _fused(*per_eye)
    columns = [both[name] for name in ("gaze_deg", "valid", "confidence")]
    for name, value, width in zip(("gaze_deg", "valid", "confidence"), columns, (2, 1, 1), strict=True):
        graph.output(name, value, width)
    columns += [value for values in per_eye for value in values.values()]
    graph.output("values", np.concatenate(columns, axis=1), len(GAZE_VALUES) + len(eyes) * len(EYE_VALUES))

    settings = ProfileSettings(input_wh, framing, eyes)
    onnx_model = graph.model()
    onnx_model.producer_name = SIGNATURE.decode()
    steps = {eye: _preprocessing(eye, framing, size_wh, input_wh) for eye, size_wh in sizes_wh.items()}
    helper.set_model_props(onnx_model, {METADATA_KEY: settings.to_json(), "preprocessing": "\n".join(steps.values())})
    return Profile(onnx_model.SerializeToString())


def _eye_values(
    graph: Graph, eye: str, image: Array, model: Model, view_wh: tuple[int, int], calibration: "EyeCalibration | None"
) -> dict[str, Array]:
    """Return one eye's `EYE_VALUES`, in order."""
    reader, reader_image = model.state_reader if calibration is None else calibration.reader, image
    if reader.settings.input_wh != model.settings.input_wh:
        size = graph.integers(*reader.settings.input_wh[::-1])
        reader_image = graph.op("Resize", image, [], [], size, mode="linear", antialias=1, axes=[2, 3])
    brightness = halved(reader_image).mean(axis=(2, 3))
    scale = graph.constant([even_scale(view_wh[0] / view_wh[1])])
    points, states = graph.include(reader.graph, image=reader_image, scale=scale)
    pupil_seen = (shows_pupil(states) & (brightness > 0)).astype(np.float32)
    openness = state_column(states, "openness")

    if calibration is None:
        gaze_deg, valid, confidence, match = (brightness @ np.zeros((1, width)) for width in (2, 1, 1, 1))
    elif calibration.stabiliser is None:  # An eye crop: only blinks are read, and only if calibration saw its lids.
        gaze_deg, remoteness = calibration.fit.mapping.predict(graph.include(model.graph, image=image, scale=scale)[0])
        gaze_deg = (gaze_deg + graph.constant(np.zeros(2), name=f"{eye}/offset_deg")).clip(-90, 90)
        match = 0 * brightness + 1
        openness = openness if calibration.tells_blinks else match
        valid, pupil_seen = ((openness > OPEN_AGAIN) & (brightness > 0)).astype(np.float32), 0 * brightness
        variance = remoteness * _FAR_ERROR_DEG**2 + calibration.fit.error_deg**2
        confidence = valid / (1 + variance / _HALF_CONFIDENCE_DEG**2)
    else:
        embeddings = points if model.settings.reads_state else graph.include(model.graph, image=image, scale=scale)[0]
        start_pose = graph.constant(np.zeros(6), name=f"{eye}/start_pose")
        poses, match = calibration.stabiliser.measure(graph, reader_image, start_pose)
        mapping = calibration.fit.mapping
        if model.settings.has_keypoints:
            embeddings = steadied(embeddings, poses, len(mapping.linear) // 2)
        gaze_deg, remoteness = mapping.predict(embeddings)
        gaze_deg = (gaze_deg + graph.constant(np.zeros(2), name=f"{eye}/offset_deg")).clip(-90, 90)
        mismatch = ramp(match, 0.85 * calibration.usual_match, -0.15 * calibration.usual_match)
        doubts = np.concatenate([np.square(state_column(states, "spread")), np.square(mismatch), remoteness], axis=1)
        errors_deg = [calibration.degrees_per_iris, _MISMATCH_ERROR_DEG, _FAR_ERROR_DEG, calibration.fit.error_deg]
        variances = np.square(errors_deg)[:, None] / _HALF_CONFIDENCE_DEG**2
        valid = pupil_seen
        confidence = valid / (doubts @ variances[:-1] + (1 + variances[-1]))
    diameter_px = states @ state_column(np.eye(len(STATE)) * np.sqrt(view_wh[0] * view_wh[1]) / 2, "pupil_diameter")
    return {
        "gaze_deg": gaze_deg,
        "valid": valid,
        "confidence": confidence,
        "openness": openness,
        "pupil_diameter_px": diameter_px * (state_column(states, "pupil_visible") > _MEASURABLE).astype(np.float32),
        "pupil_seen": pupil_seen,
        "pupil": points[..., :2],
        "match": match,
    }


def _fused(left: dict[str, Array], right: dict[str, Array]) -> dict[str, Array]:
    """Average the eyes by the inverse of their expected squared errors."""
    left_weight, right_weight = (eye["confidence"] / (1.001 - eye["confidence"]) for eye in (left, right))
    total = left_weight + right_weight
    return {
        "gaze_deg": (left["gaze_deg"] * left_weight + right["gaze_deg"] * right_weight) / (total + 1e-12),
        "valid": np.maximum(left["valid"], right["valid"]),
        "confidence": total / (total + 1),
    }


def _preprocessing(eye: str, framing: Framing, frame_wh: tuple[int, int], input_wh: tuple[int, int]) -> str:
    """State in words what `sources.framing.prepare` does for one input of the graph."""
    view: View = framing.view(eye)
    steps = ["cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)"]
    if framing.side_by_side:
        steps.append(f"take the {'left' if (eye == 'left') != framing.swap else 'right'} half")
    if view.crop:
        steps.append("crop to x, y, width, height = {}, {}, {}, {}".format(*view.crop))
    if view.rotate_deg:
        same_size = " about the middle with cv2.warpAffine, keeping the size, BORDER_REPLICATE"
        steps.append(f"rotate {view.rotate_deg:g}° clockwise{same_size if view.rotate_deg % 90 else ''}")
    if view.mirror:
        steps.append("cv2.flip(image, 1)")
    steps += [f"cv2.resize(image, {size})" for size in (*halved_sizes(view.size_wh(frame_wh), input_wh), input_wh)]
    shape = f"uint8 of shape (frames, {input_wh[1]}, {input_wh[0]})"
    return f'Input "{eye}", {shape}, for an eye of {frame_wh[0]}x{frame_wh[1]} pixels: {"; then ".join(steps)}.'
