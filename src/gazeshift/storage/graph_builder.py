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
    np.sqrt: "Sqrt",
    np.exp: "Exp",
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

    def __getitem__(self, index: tuple[object, slice]) -> "Value":
        """Only `value[..., start:stop]`."""
        start, stop = index[1].start or 0, index[1].stop or 2**31
        return self.graph.op("Slice", self, *map(self.graph.integers, (start, stop, -1)))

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
        return self._reduce("ReduceMean", axis, keepdims)

    def min(self, axis: int | tuple[int, ...], keepdims: bool = False) -> "Value":
        return self._reduce("ReduceMin", axis, keepdims)


class Graph:
    def __init__(self) -> None:
        self._graph = onnx.GraphProto(name="gazeshift")

    def input(self, name: str, dtype: type, *shape: int) -> Array:
        """Declare an input of shape (frames, *shape)."""
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._graph.input.append(helper.make_tensor_value_info(name, kind, ["frames", *shape]))
        return Value(self, name)

    def output(self, name: str, value: Array, columns: int) -> None:
        self._graph.node.append(helper.make_node("Identity", [value.name], [name]))
        self._graph.output.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["frames", columns]))

    def constant(self, values: ArrayLike, dtype: type = np.float32, name: str | None = None) -> Array:
        name = name or f"constant{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return Value(self, name)

    def integers(self, *values: int) -> Value:
        return self.constant(values, np.int64)

    def op(self, kind: str, *operands: Array, **attributes: Any) -> Array:
        """Add a node. Plain numbers and arrays become float32 constants."""
        inputs = [(o if isinstance(o, Value) else self.constant(o)).name for o in operands]
        name = f"{kind}{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(kind, inputs, [name], **attributes))
        return Value(self, name)

    def include(self, model: bytes, **inputs: Value) -> list[Array]:
        """Copy another model in, fed by `inputs`, and return its outputs."""
        prefix = f"part{len(self._graph.node)}/"
        part = compose.add_prefix_graph(onnx.load_from_string(model).graph, prefix)
        self._graph.node.extend(helper.make_node("Identity", [v.name], [prefix + k]) for k, v in inputs.items())
        self._graph.node.extend(part.node)
        self._graph.initializer.extend(part.initializer)
        return [Value(self, output.name) for output in part.output]

    def model(self) -> onnx.ModelProto:
        return helper.make_model(self._graph, ir_version=_IR_VERSION, opset_imports=[helper.make_opsetid("", OPSET)])
