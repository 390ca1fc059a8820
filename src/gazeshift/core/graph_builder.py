"""Record NumPy code as an ONNX graph, so that what is fitted and what is shipped are one piece of code."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike
from onnx import compose, helper, numpy_helper

OPSET = 18
_IR_VERSION = 10
_OPERATORS = {
    np.add: "Add",
    np.subtract: "Sub",
    np.multiply: "Mul",
    np.divide: "Div",
    np.matmul: "MatMul",
    np.maximum: "Max",
    np.minimum: "Min",
    np.negative: "Neg",
    np.power: "Pow",
    np.sqrt: "Sqrt",
    np.absolute: "Abs",
    np.exp: "Exp",
    np.sin: "Sin",
    np.cos: "Cos",
    np.tanh: "Tanh",
    np.arctan: "Atan",
    np.greater: "Greater",
    np.less: "Less",
    np.bitwise_and: "And",
}
_COMPOSITES: dict[np.ufunc, Callable[..., Any]] = {
    np.square: lambda x: x * x,
    np.hypot: lambda x, y: np.sqrt(x * x + y * y),
    np.degrees: lambda x: x * (180 / np.pi),
    np.arctan2: lambda y, x: np.arctan(y / np.maximum(x, 1e-6)),  # Within ±90°, which holds any eye's reach.
}

Array = Any  # A NumPy array, or a `Value` that stands in for one.


class Value(NDArrayOperatorsMixin):
    """A tensor in a graph, with the few parts of NumPy's interface that calibration uses."""

    def __init__(self, graph: "Graph", name: str) -> None:
        self.graph, self.name = graph, name

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Array, **options: Any) -> "Value":
        return _COMPOSITES[ufunc](*operands) if ufunc in _COMPOSITES else self.graph.op(_OPERATORS[ufunc], *operands)

    def __array_function__(self, function: Callable, types: object, args: Sequence, options: dict) -> "Value":
        return self.graph.op("Concat", *args[0], **options) if function is np.concatenate else NotImplemented

    def __getitem__(self, index: tuple[object, slice | list[int]]) -> "Value":
        """Only `value[..., start:stop]` and `value[..., [columns]]`."""
        columns = range(index[1].start or 0, index[1].stop) if isinstance(index[1], slice) else index[1]
        return self.graph.op("Gather", self, self.graph.integers(*columns), axis=-1)  # It is faster than Slice.

    def reshape(self, *shape: int) -> "Value":
        return self.graph.op("Reshape", self, self.graph.integers(*shape))

    def astype(self, dtype: type) -> "Value":
        return self.graph.op("Cast", self, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def clip(self, low: float, high: float) -> "Value":
        return self.graph.op("Clip", self, low, high)

    def _reduce(self, kind: str, axis: int | tuple[int, ...], keepdims: bool) -> "Value":
        return self.graph.op(kind, self, self.graph.integers(*np.atleast_1d(axis)), keepdims=int(keepdims))

    def sum(self, axis: int | tuple[int, ...], keepdims: bool = False) -> "Value":
        return self._reduce("ReduceSum", axis, keepdims)

    def mean(self, axis: int | tuple[int, ...], keepdims: bool = False) -> "Value":
        if axis == (2, 3):  # The mean of each image has an operator of its own, which starts faster.
            means = self.graph.op("GlobalAveragePool", self)
            return means if keepdims else self.graph.op("Flatten", means)
        return self._reduce("ReduceMean", axis, keepdims)

    def sum_of_squares(self) -> "Value":
        return self._reduce("ReduceSumSquare", -1, keepdims=True)

    def min(self, axis: int | tuple[int, ...], keepdims: bool = False) -> "Value":
        return self._reduce("ReduceMin", axis, keepdims)


def affine(values: Array, formula: Callable[..., Sequence[Array]]) -> Array:
    """Apply a formula that is linear in its arguments, one for each column, as a single product."""
    count = formula.__code__.co_argcount
    probed = np.stack(formula(*np.eye(count, count + 1, 1)), axis=1)
    return values @ (probed[1:] - probed[0]) + probed[0]


def ramp(values: Value, start: float, stop: float) -> Array:
    """Return 0 at `start` and beyond, 1 at `stop` and beyond, and a straight line between."""
    return values.graph.op("HardSigmoid", values, alpha=1 / (stop - start), beta=start / (start - stop))


def halved(images: Value) -> Array:
    """Average 2x2 pixels. ONNX Runtime does it once for all parts of a graph that ask in the same words."""
    return images.graph.op("AveragePool", images, kernel_shape=[2, 2], strides=[2, 2])


def sampled(
    images: Value,
    size_wh: tuple[int, int],
    grid_wh: tuple[int, int],
    values: Array,
    to_points: Array,
    offsets: Array = 0,
) -> Array:
    """Interpolate (N, 1, H, W) images at a grid of points `values @ to_points + offsets`, which are x, y, x, y, ...

    Holding the points to the outer pixels' centres equals border padding, and is faster.
    """
    limits = images.graph.op("Tile", 1 - 1 / np.array(size_wh), images.graph.integers(grid_wh[0] * grid_wh[1]))
    points = (values @ (to_points / limits) + offsets / limits).clip(-1, 1)
    return images.graph.op("GridSample", images, points.reshape(-1, *grid_wh[::-1], 2), align_corners=1)


class Graph:
    def __init__(self) -> None:
        self._graph = onnx.GraphProto(name="gazeshift")

    def input(self, name: str, dtype: type, *shape: int) -> Array:
        """Declare an input of shape (frames, *shape)."""
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._graph.input.append(helper.make_tensor_value_info(name, kind, ["frames", *shape]))
        return Value(self, name)

    def output(self, name: str, value: Array, columns: int) -> None:
        # Renaming saves the copy that an Identity node would make.
        for names in (names for node in self._graph.node for names in (node.input, node.output)):
            names[:] = [name if one == value.name else one for one in names]
        value.name = name
        self._graph.output.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["frames", columns]))

    def constant(self, values: ArrayLike, dtype: type = np.float32, name: str | None = None) -> Array:
        name = name or f"constant{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return Value(self, name)

    def integers(self, *values: int) -> Value:
        return self.constant(values, np.int64)

    def op(self, kind: str, *operands: Array, **attributes: Any) -> Array:
        """Add a node. Plain numbers and arrays become float32 constants, and None leaves an optional input out."""
        return self.op_like(helper.make_node(kind, [], [""], **attributes), *operands)[0]

    def op_like(self, node: onnx.NodeProto, *operands: Array) -> list[Array]:
        """Add a node of the same kind and attributes as another graph's, and return its outputs."""
        inputs = ["" if o is None else (o if isinstance(o, Value) else self.constant(o)).name for o in operands]
        outputs = [f"{node.op_type}{len(self._graph.node)}.{place}" for place in range(len(node.output))]
        self._graph.node.add(op_type=node.op_type, input=inputs, output=outputs, attribute=node.attribute)
        return [Value(self, name) for name in outputs]

    def include(self, model: bytes, **inputs: Value) -> list[Array]:
        """Copy another model in, fed by `inputs`, and return its outputs."""
        prefix = f"part{len(self._graph.node)}/"
        part = compose.add_prefix_graph(onnx.load_from_string(model).graph, prefix)
        self._graph.node.extend(helper.make_node("Identity", [v.name], [prefix + k]) for k, v in inputs.items())
        self._graph.node.extend(part.node)
        self._graph.initializer.extend(part.initializer)
        return [Value(self, output.name) for output in part.output]

    def model(self) -> onnx.ModelProto:
        graph = without_unused(self._graph)
        return helper.make_model(graph, ir_version=_IR_VERSION, opset_imports=[helper.make_opsetid("", OPSET)])


def without_unused(graph: onnx.GraphProto) -> onnx.GraphProto:
    """Leave out what no output needs, which ONNX Runtime would still compute."""
    needed, nodes = {output.name for output in graph.output}, []
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            needed.update(node.input)
            nodes.append(node)
    constants = [tensor for tensor in graph.initializer if tensor.name in needed]
    return helper.make_graph(nodes[::-1], graph.name, graph.input, graph.output, constants)
