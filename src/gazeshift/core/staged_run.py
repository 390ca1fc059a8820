"""Run only the part of a graph whose input has changed."""

from collections.abc import Collection

import numpy as np
import onnx
from onnx.utils import Extractor

from gazeshift.core.runtime import open_session


class StagedRun:
    """Cuts a graph into a branch for each input, and the stage that joins them. `inputs` stay in place."""

    def __init__(self, graph: bytes, inputs: dict[str, np.ndarray], output: str) -> None:
        model = onnx.shape_inference.infer_shapes(onnx.load_from_string(graph))
        extractor, ends = Extractor(model), _branch_ends(model.graph, inputs)

        def stage(starts: list[str], outputs: list[str]) -> bytes:
            return extractor.extract_model(starts, outputs).SerializeToString()

        self.inputs, self._ends, self._output = inputs, ends, output
        self._branches = {name: open_session(stage([name], ends[name]), "A graph", "") for name in inputs}
        self._join = open_session(stage([end for name in inputs for end in ends[name]], [output]), "A graph", "")
        self._results: dict[str, np.ndarray] = {}  # The latest at each branch's ends.

    def __call__(self, unchanged: Collection[str] = ()) -> np.ndarray:
        """Return the output. The `unchanged` inputs count as they were at the last call, whatever they hold now."""
        for name, branch in self._branches.items():
            if name not in unchanged:
                ends = self._ends[name]
                self._results.update(zip(ends, branch.run(ends, {name: self.inputs[name]}), strict=True))
        return self._join.run([self._output], self._results)[0]


def _branch_ends(graph: onnx.GraphProto, inputs: Collection[str]) -> dict[str, list[str]]:
    """Return, for each input, the values that rest on it alone and then meet those of another."""
    rests_on = {name: {name} for name in inputs}
    ends: dict[str, set[str]] = {name: set() for name in inputs}
    for node in graph.node:
        sources = {source for value in node.input for source in rests_on.get(value, ())}
        rests_on |= dict.fromkeys(node.output, sources)
        if len(sources) > 1:
            for source in sources:
                ends[source].update(value for value in node.input if rests_on.get(value) == {source})
    return {name: sorted(values) for name, values in ends.items()}
