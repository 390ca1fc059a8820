"""Outputs with names for an export, which tracking itself has no need of."""

from types import SimpleNamespace

import numpy as np
import onnx

from gazeshift.core.graph_builder import Array, Graph
from gazeshift.tracking.axis import Vergence, gaze_vector, optical_axis
from gazeshift.tracking.profile import EYE_VALUES, GAZE_VALUES, Profile
from gazeshift.tracking.validity.reading import LID_RANGE

_POINTS = {"gaze_deg": ("yaw_deg", "pitch_deg"), "pupil": ("pupil_x", "pupil_y")}
_NUMBERS = ("valid", "confidence", "pupil_diameter_px")


def with_named_outputs(profile: Profile) -> Profile:
    """Return a profile whose graph also gives each eye's values by name, its optical axis, and vergence and depth."""
    model, graph = onnx.load_from_string(profile.graph), Graph()
    eyes = profile.settings.eyes
    if f"{next(iter(eyes))}_valid" in {output.name for output in model.graph.output}:  # It is an export already.
        return profile
    values = graph.input("values", np.float32, profile.eye_columns(list(eyes)[-1])[-1] + 1)
    gazes = []
    for eye, settings in eyes.items():
        columns = dict(zip(EYE_VALUES, profile.eye_columns(eye), strict=False))  # An old profile has fewer.
        for output, names in (_POINTS | {name: (name,) for name in _NUMBERS}).items():
            graph.output(f"{eye}_{output}", values[..., [columns[name] for name in names]], len(names))
        gazes.append(gaze := SimpleNamespace(**{name: values[..., [columns[name]]] for name in GAZE_VALUES}))
        ahead, by_yaw, by_pitch = settings.usual_openness
        change = (gaze.yaw_deg * by_yaw + gaze.pitch_deg * by_pitch).clip(-LID_RANGE * ahead, LID_RANGE * ahead)
        graph.output(f"{eye}_openness", values[..., [columns["openness"]]] / (ahead + change), 1)
        if settings.to_camera:
            axis = optical_axis(gaze_vector(gaze.yaw_deg, gaze.pitch_deg, np), settings.to_camera)
            graph.output(f"{eye}_axis", np.concatenate(axis, axis=1), 3)
    if len(gazes) == 2:
        _add_vergence(graph, Vergence(profile), *gazes)

    tail = graph.model().graph
    onnx.compose.add_prefix_graph(tail, "named/", rename_inputs=False, rename_outputs=False, inplace=True)
    model.graph.node.extend(tail.node)
    model.graph.initializer.extend(tail.initializer)
    model.graph.output.extend(tail.output)
    return Profile(model.SerializeToString(), profile.name)


def _add_vergence(graph: Graph, vergence: Vergence, left: Array, right: Array) -> None:
    """Both are 0 where they are not known."""
    vergence_deg, depth_m, has_depth = vergence.of(left, right, np)
    graph.output("vergence_deg", vergence_deg * left.valid * right.valid, 1)
    graph.output("depth_m", depth_m * has_depth.astype(np.float32), 1)
