"""Part a profile into a graph that is the same for every wearer, and the numbers that are this wearer's."""

from collections.abc import Iterable

import cv2
import numpy as np
import onnx
from onnx import helper, numpy_helper

from gazeshift.core.graph_builder import Graph, without_unused
from gazeshift.errors import ModelError
from gazeshift.tracking.model import Model
from gazeshift.tracking.profile import Profile
from gazeshift.tracking.slip import HEIGHT, WIDTH, detail

INPUT = "calibration"
_TABLE_SIDE = 64  # Half of a profile's, which moves gaze by less than leaving the integers does.


def split_profile(profile: Profile, model: Model) -> tuple[bytes, np.ndarray]:
    """Return the graph, and the float32 vector for its input `calibration`. `model` is the profile's."""
    shared = onnx.load_from_string(profile.graph)
    shared.ClearField("metadata_props")
    graph = shared.graph
    own = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer if _is_outside_networks(tensor)}
    tables = [node.input[0] for node in graph.node if node.op_type == "GridSample" and node.input[0] in own]
    if not tables:
        raise ModelError(
            f"{profile.name} is from release 0.2 or has no eyeball, so it shares no graph. Export it without "
            "--calibration, or calibrate with the default calibrator and a model that knows pupils."
        )
    for name in tables:
        sides = (_TABLE_SIDE, _TABLE_SIDE)
        own[name] = np.array([[cv2.resize(plane, sides, interpolation=cv2.INTER_LANCZOS4) for plane in own[name][0]]])
    filters = _slip_filters()
    own = {name: values for name, values in own.items() if values.tobytes() not in filters}

    _restore_encoders(graph, model.state_reader, profile.name)
    _take_from_input(graph, own)
    shared.graph.CopyFrom(without_unused(graph))
    return shared.SerializeToString(), np.concatenate([values.ravel() for values in own.values()])


def _is_outside_networks(tensor: onnx.TensorProto) -> bool:
    is_floats = tensor.data_type == onnx.TensorProto.FLOAT and 0 not in tensor.dims
    return is_floats and not tensor.name.startswith("part")


def _slip_filters() -> set[bytes]:
    """Return the only large constants outside the networks that are no wearer's."""
    graph = Graph()
    graph.output("detail", detail(graph.input("image", np.float32, 1, HEIGHT, WIDTH)), 0)
    return {tensor.raw_data for tensor in graph.model().graph.initializer if tensor.dims}


def _restore_encoders(graph: onnx.GraphProto, reader: Model, profile_name: str) -> None:
    """Each eye's encoder was rounded to integers on that eye's pictures. Put the original in its place."""
    original = onnx.load_from_string(reader.graph).graph
    for prefix in sorted({node.output[0].split("/")[0] + "/" for node in graph.node if "Quantize" in node.op_type}):
        rounded = [tensor for tensor in graph.initializer if tensor.name.startswith(prefix)]
        unrounded = max(filter(lambda one: one.data_type == one.FLOAT, rounded), key=lambda one: len(one.raw_data))
        if unrounded.raw_data not in {tensor.raw_data for tensor in original.initializer}:
            raise ModelError(f"{profile_name} was calibrated with another model. Give its --model, or calibrate again.")
        part = onnx.compose.add_prefix_graph(original, prefix)
        inputs = {one.name for one in part.input}
        places = [at for at, node in enumerate(graph.node) if node.output[0].startswith(prefix)]
        start = next(at for at in places if graph.node[at].output[0] not in inputs)
        _replace(graph.node, [*graph.node[:start], *part.node, *graph.node[places[-1] + 1 :]])
        others = [tensor for tensor in graph.initializer if not tensor.name.startswith(prefix)]
        _replace(graph.initializer, [*others, *part.initializer])


def _take_from_input(graph: onnx.GraphProto, constants: dict[str, np.ndarray]) -> None:
    sizes = np.array([values.size for values in constants.values()], np.int64)
    nodes = [helper.make_node("Split", [INPUT, f"{INPUT}/sizes"], [f"{name}/flat" for name in constants])]
    nodes += [helper.make_node("Reshape", [f"{name}/flat", f"{name}/shape"], [name]) for name in constants]
    shapes = {f"{name}/shape": np.array(values.shape, np.int64) for name, values in constants.items()}
    added = [numpy_helper.from_array(values, name) for name, values in (shapes | {f"{INPUT}/sizes": sizes}).items()]
    _replace(graph.initializer, [*(tensor for tensor in graph.initializer if tensor.name not in constants), *added])
    _replace(graph.node, [*nodes, *graph.node])
    graph.input.append(helper.make_tensor_value_info(INPUT, onnx.TensorProto.FLOAT, [int(sizes.sum())]))


def _replace(field: list, items: Iterable) -> None:
    del field[:]
    field.extend(items)
