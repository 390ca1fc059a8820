"""A trained encoder as the ONNX graph that tracking runs."""

import logging
import warnings

import onnx
import torch
from torch import Tensor, nn

from gazeshift.core.graph_builder import OPSET
from gazeshift.training.networks.keypoint_encoder import KeypointEncoder
from gazeshift.training.networks.keypoint_graph import keypoint_graph
from gazeshift.training.networks.point_encoder import PointEncoder, point_graph


class _FirstOutputs(nn.Module):
    def __init__(self, encoder: nn.Module, count: int) -> None:
        super().__init__()
        self.encoder, self.count = encoder, count

    def forward(self, image: Tensor, scale: Tensor) -> tuple[Tensor, ...]:
        return self.encoder(image, scale)[: self.count]


def encoder_graph(encoder: nn.Module, input_wh: tuple[int, int], *, with_state: bool) -> bytes:
    outputs = ["embedding", "state"] if with_state else ["embedding"]
    module = _FirstOutputs(encoder, len(outputs)).to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore
    if isinstance(encoder, KeypointEncoder):
        return keypoint_graph(encoder, input_wh, with_state=with_state)
    if isinstance(encoder, PointEncoder):
        return point_graph(encoder, input_wh)
    example = (torch.zeros(2, 1, input_wh[1], input_wh[0]), torch.ones(2, 2))
    batch = {0: torch.export.Dim("frames")}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # The exporter warns about its own internals.
        program = torch.onnx.export(
            module, example, output_names=outputs, opset_version=OPSET, dynamic_shapes=(batch, batch), verbose=False
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    # The exporter notes source lines and file paths, which must not travel with a shared model.
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
    graph.ClearField("value_info")
    return model.SerializeToString()
