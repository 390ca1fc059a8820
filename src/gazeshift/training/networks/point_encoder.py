"""The `redirection` recipe's gaze encoder. It knows no pupil, and nothing in it prefers dark to light."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.linalg import block_diag
from torch import Tensor, nn

from gazeshift.core.graph_builder import Graph, affine, halved, ramp
from gazeshift.tracking.model import STATE
from gazeshift.training.networks.keypoint_graph import as_array, channels_last, recorded_layers
from gazeshift.training.networks.layers import cell_centres, frame_trunk

CHANNELS = 32
_NUDGE = 0.1
_SURE_LOGIT = 3.0
NOMINAL_IRIS_DIAMETER = 0.55  # Nothing measures it. Calibration needs only a rough unit of length.
_SPREAD_IF_SHUT = 0.14


class PointOutput(NamedTuple):
    points: Tensor  # (B, K, 2)
    looks: Tensor  # (B, (K + 1) * CHANNELS): the mean features of the whole frame, then those under each point.
    open_logits: Tensor  # (B, 1)


class PointEncoder(nn.Module):
    """The embedding is 2K image points.

    Each of the first K is the mean of a heat map, nudged by what that covers. The others tell how the eye looks, which
    still changes where the iris is half hidden. They are offsets from the mean of the K, so slip moves all alike.
    """

    cells: Tensor
    to_offsets: Tensor  # From `PointOutput.looks`. It is fitted after the last step.

    def __init__(self, input_wh: tuple[int, int], keypoints: int) -> None:
        super().__init__()
        self.near, self.far, self.mix = frame_trunk()
        self.heat_maps = nn.Conv2d(CHANNELS, keypoints, 1)
        self.nudges = nn.Parameter(torch.zeros(keypoints, CHANNELS, 2))
        self.open_head = nn.Sequential(nn.Linear(CHANNELS, 32), nn.ReLU(inplace=True), nn.Linear(32, 1))
        self.register_buffer("cells", cell_centres(input_wh[0] // 8, input_wh[1] // 8), persistent=False)
        self.register_buffer("to_offsets", torch.zeros((keypoints + 1) * CHANNELS + 1, 2 * keypoints))

    def read_halved(self, small: Tensor) -> PointOutput:
        """Read (B, 1, H / 2, W / 2) grey levels."""
        centred = small - small.mean(dim=(2, 3), keepdim=True)
        near = self.near(centred * (centred.square().mean(dim=(2, 3), keepdim=True) + 1).rsqrt())
        features = self.mix(near + self.far(near)).float()
        # Positions need more digits than half precision has.
        with torch.autocast(small.device.type, enabled=False):
            shares = self.heat_maps(features).flatten(2).softmax(dim=-1)
            covered = shares @ features.flatten(2).mT
            points = shares @ self.cells + _NUDGE * (covered[..., None] * self.nudges).sum(dim=2)
            looks = torch.cat([features.mean(dim=(2, 3)), covered.flatten(1)], dim=1)
            return PointOutput(points, looks, self.open_head(covered.mean(dim=1)))

    def forward(self, images: Tensor, scale: Tensor) -> tuple[Tensor, Tensor]:
        points, looks, open_logits = self.read_halved(nn.functional.avg_pool2d(images, 2))
        offsets = (looks @ self.to_offsets[:-1] + self.to_offsets[-1]).view_as(points)
        return torch.cat([points, points.mean(dim=1, keepdim=True) + offsets], dim=1).flatten(1), open_logits


def point_graph(encoder: PointEncoder, input_wh: tuple[int, int]) -> bytes:
    """Return the encoder as tracking runs it. Its state tells only an open eye from a shut one."""
    graph, keypoints, cells = Graph(), len(encoder.nudges), as_array(encoder.cells)
    image = graph.input("image", np.float32, 1, *input_wh[::-1])
    graph.input("scale", np.float32, 2)
    near = recorded_layers(encoder.near, graph.op("InstanceNormalization", halved(image), [1], [0], epsilon=1.0))
    features = recorded_layers(encoder.mix, near + recorded_layers(encoder.far, near))
    shares = graph.op("Softmax", recorded_layers(encoder.heat_maps, features).reshape(-1, keypoints, len(cells)))
    covered = shares @ channels_last(features).reshape(-1, len(cells), CHANNELS)
    flat = covered.reshape(-1, keypoints * CHANNELS)
    points = (shares @ cells).reshape(-1, 2 * keypoints) + flat @ block_diag(*(_NUDGE * as_array(encoder.nudges)))
    looks, to_offsets = np.concatenate([features.mean(axis=(2, 3)), flat], axis=1), as_array(encoder.to_offsets)
    others = points @ np.tile(np.eye(2) / keypoints, (keypoints, keypoints)) + looks @ to_offsets[:-1] + to_offsets[-1]
    graph.output("embedding", np.concatenate([points, others], axis=1), 4 * keypoints)

    openness = ramp(recorded_layers(encoder.open_head, covered.mean(axis=1)), -_SURE_LOGIT, _SURE_LOGIT)
    graph.output("state", affine(openness, _state), len(STATE))
    return graph.model().SerializeToString()


def _state(openness: np.ndarray) -> list[np.ndarray]:
    """By the rules of `shows_pupil`, a frame then gives gaze from an openness of one half."""
    known = {
        "iris_diameter": np.full_like(openness, NOMINAL_IRIS_DIAMETER),
        "pupil_visible": openness,
        "openness": openness,
        "opening": openness,
        "spread": _SPREAD_IF_SHUT * (1 - openness),
    }
    return [known.get(name, np.zeros_like(openness)) for name in STATE]
