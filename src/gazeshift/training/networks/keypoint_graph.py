"""`KeypointEncoder.forward` as an ONNX graph, written for speed.

On one frame a node costs about as much as 30,000 multiply-adds, so a traced graph spends a third of its time on
bookkeeping. Here every run of linear steps is one product. A test holds the two forms to the same results,
before the graph's last step in `edge_centring`.
"""

import numpy as np
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from gazeshift.core.graph_builder import Array, Graph, affine, halved, ramp, sampled
from gazeshift.tracking.model import POSE, STATE
from gazeshift.training.networks.edge_centring import edge_shift
from gazeshift.training.networks.keypoint_encoder import (
    APART_MARGIN,
    COVARIANCE_GAIN,
    LEAST_OPENING,
    MASK_FLOOR,
    PATCH_IRISES,
    PATCH_PX,
    SHARPNESS,
    KeypointEncoder,
)

_TO_COVARIANCE = np.array([[1, -0.5, 0], [0, -0.5, 1], [0, 0.5, 0]])  # From variances along x, y and x + y.


def keypoint_graph(
    encoder: KeypointEncoder, input_wh: tuple[int, int], *, with_state: bool, centres: bool = True
) -> bytes:
    """`encoder` is on the CPU and in evaluation mode. With a state it knows the ellipse, whose edge `centres` it."""
    graph = Graph()
    image, scale = graph.input("image", np.float32, 1, *input_wh[::-1]), graph.input("scale", np.float32, 2)
    near = recorded_layers(encoder.near, _lift_shadows(halved(image)))
    features = recorded_layers(encoder.mix, near + recorded_layers(encoder.far, near))
    by_cell = channels_last(features).reshape(-1, len(encoder.cells), encoder.pupil_maps.in_channels)
    coarse, context = _poll(encoder, by_cell)
    side, centre = np.exp(coarse @ [[0], [0], [1], [1]]), coarse[..., :2]  # Over `PATCH_IRISES`.
    reach = side * (0.5 * PATCH_IRISES / scale)

    near = recorded_layers(encoder.patch_near, _lift_shadows(_patch(encoder, image, centre, reach, input_wh)))
    far = recorded_layers(encoder.patch_far, near)
    around_pupil = np.concatenate([recorded_layers(encoder.patch_whole, far), context], axis=1)
    hidden = recorded_layers(encoder.head[:-1], around_pupil)
    head = recorded_layers(encoder.head[-1], hidden)
    mixed = recorded_layers(encoder.patch_mix, near + recorded_layers(encoder.patch_back, far))
    moments, variances, log_area, log_stretch = _ellipse(encoder, mixed)

    embedding = centre + reach * (head @ (0.05 * np.eye(6, 2)) + moments[..., :2])
    if with_state and centres:
        embedding = embedding + edge_shift(image, embedding, reach, variances @ _TO_COVARIANCE)
    keypoints = 1
    if encoder.other_maps is not None:
        others, cells = len(encoder.other_maps[-1].weight), as_array(encoder.cells)[:, :2]  # type: ignore[arg-type]
        maps = graph.op("Softmax", recorded_layers(encoder.other_maps, features).reshape(-1, len(cells)))
        embedding = np.concatenate([embedding, (maps @ cells).reshape(-1, 2 * others)], axis=1)
        keypoints += others
    graph.output("embedding", embedding, 2 * keypoints)
    if not with_state:
        return graph.model().SerializeToString()

    opening, shares = _opening(encoder, by_cell)
    opening_context = graph.op("Flatten", shares @ by_cell)
    opening_irises = opening * np.exp(coarse @ [[0], [0], [-2], [0]])
    of_lids = recorded_layers(encoder.lid_head, np.concatenate([hidden, opening_context, opening_irises], axis=1))
    facts = [coarse, head, of_lids, log_area, log_stretch, opening, variances]
    graph.output("state", _state(np.concatenate(facts, axis=1)), len(STATE))

    from_lids = (centre - graph.op("Flatten", shares) @ as_array(encoder.cells)[:, :2]) / reach
    scales = 0.5 * PATCH_IRISES * side / reach  # A profile gives one scale for all frames.
    overview = recorded_layers(encoder.pose_maps, features).mean(axis=(2, 3))
    shape = variances @ (COVARIANCE_GAIN * _TO_COVARIANCE)
    description = np.concatenate([around_pupil, opening_context, from_lids, scales, shape, overview], axis=1)
    graph.output("pose", recorded_layers(encoder.pose_head, description), len(POSE))
    return graph.model().SerializeToString()


def _state(facts: Array) -> Array:
    """Return the `STATE`, whose every column is an exponential times a plain factor and, for some, a sigmoid."""
    *rows, one = np.eye(19)  # Each fact, and a 1, as the row that picks it.
    _, _, iris, zoom, _, _, size, spread, visible, apart, gap, more_apart, area, stretch, opening, *variances = rows
    none, sure, apart = np.zeros_like(one), 40 * one, apart + more_apart - APART_MARGIN * one
    columns = [
        (iris, one, sure),
        (iris + zoom + 0.5 * area + 0.6 * stretch + 0.05 * size, 2 * PATCH_IRISES / np.sqrt(np.pi) * one, sure),
        (none, one, visible),
        (0.3 * gap - 2 * iris, opening, apart),
        (spread - 3.5 * one, one, sure),
        (none, opening, apart),
        *((2 * zoom, PATCH_IRISES**2 * covariance, sure) for covariance in _TO_COVARIANCE.T @ variances),
    ]
    logs, factors, logits = (facts @ weights[:-1] + weights[-1] for weights in np.transpose(columns, (1, 2, 0)))
    return np.exp(logs) * factors * facts.graph.op("Sigmoid", logits)


def _poll(encoder: KeypointEncoder, by_cell: Array) -> tuple[Array, Array]:
    """Return the likeliest cells' mean vote with the patch's zoom, and their features, in which both are linear."""
    graph, cells, (weight, bias) = by_cell.graph, as_array(encoder.cells), _parameters(encoder.pupil_maps)
    weight = weight[..., 0, 0]
    shares = graph.op("Softmax", (by_cell @ (SHARPNESS * weight[:1].T)).reshape(-1, 1, len(cells)))
    context = graph.op("Flatten", shares @ by_cell)
    zoom_weight, zoom_bias = _parameters(encoder.zoom_head)
    place = graph.op("Flatten", shares) @ (np.pad(cells, [(0, 0), (0, 1)]) + np.r_[0.2 * bias[1:], 0.1 * zoom_bias])
    return graph.op("Gemm", context, np.r_[0.2 * weight[1:], 0.1 * zoom_weight].T, place), context


def _opening(encoder: KeypointEncoder, by_cell: Array) -> tuple[Array, Array]:
    """Return the area between the lids, and each cell's share of it, shape (N, 1, cells)."""
    count = len(encoder.cells)
    mask = _soft_mask(encoder.opening_mask, by_cell, count)
    opening = mask @ np.full((count, 1), 4 / count)
    return opening, (mask / (opening @ [[count / 4]] + [LEAST_OPENING * count / 4])).reshape(-1, 1, count)


def _soft_mask(layer: nn.Conv2d, by_cell: Array, count: int) -> Array:
    weight, bias = _parameters(layer)
    logits = by_cell.reshape(-1, weight.size) @ (4 * weight.reshape(-1, 1)) + (4 * bias - 3)
    return ramp(by_cell.graph.op("Sigmoid", logits.reshape(-1, count)), MASK_FLOOR, 1 - MASK_FLOOR)


def _patch(encoder: KeypointEncoder, image: Array, centre: Array, reach: Array, input_wh: tuple[int, int]) -> Array:
    offsets = as_array(encoder.patch_grid).T
    along = np.tile(np.eye(2), len(offsets))
    to_points = np.r_[along, along * offsets.ravel()]
    return sampled(image, input_wh, (PATCH_PX, PATCH_PX), np.concatenate([centre, reach], axis=1), to_points)


def _ellipse(encoder: KeypointEncoder, features: Array) -> tuple[Array, Array, Array, Array]:
    """Return the pupil mask's moments (x and y first), its variances, and the logs of its area and axes' ratio."""
    graph, (one, x, y, xx, yy, xy) = features.graph, as_array(encoder.patch_powers).T
    mask = _soft_mask(encoder.patch_mask, channels_last(features), len(one))
    area = mask @ one[:, None] + [1e-4]
    moments = mask @ np.c_[x, y, x + y, xx, yy, xx + 2 * xy + yy] / area

    # Along x, y and x + y, a variance is the mean square less the squared mean. The three give the covariance too.
    variances = graph.op("Gemm", np.square(moments), -np.eye(6, 3), moments[..., 3:6])
    squares = np.square(affine(variances, lambda x, y, both: [x + y + 2e-3, x + y, x - y, both - x - y]))
    flatness = affine(squares, lambda padded, total, gap, skew: [1.0001 * padded - total + gap + skew])
    gap_share = np.sqrt((flatness / squares[..., :1]).clip(1e-4, 0.9))  # The root of one less the roundness.
    return moments, variances, graph.op("Log", area), graph.op("Atanh", gap_share)


def channels_last(maps: Array) -> Array:
    """This is free, since ONNX Runtime's convolutions leave them so."""
    return maps.graph.op("Transpose", maps, perm=[0, 2, 3, 1])


def _lift_shadows(images: Array) -> Array:
    above_black = images - images.min(axis=(2, 3), keepdims=True)
    return above_black / (above_black + (above_black.mean(axis=(2, 3), keepdims=True) + 1)) - 0.5


def recorded_layers(module: nn.Module, values: Array) -> Array:
    graph, layers = values.graph, [layer for layer in module.modules() if not isinstance(layer, nn.Sequential)]
    for layer, following in zip(layers, [*layers[1:], None], strict=True):
        match layer:
            case nn.Conv2d():
                fused = fuse_conv_bn_eval(layer, following) if isinstance(following, nn.BatchNorm2d) else layer
                shape = {"strides": layer.stride, "dilations": layer.dilation, "pads": layer.padding * 2}
                values = graph.op("Conv", values, *_parameters(fused), **shape)
            case nn.Linear():
                values = graph.op("Gemm", values, *_parameters(layer), transB=1)
            case nn.Upsample():
                nearest = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
                values = graph.op("Resize", values, None, [1, 1, layer.scale_factor, layer.scale_factor], **nearest)
            case nn.ReLU():
                values = graph.op("Relu", values)
            case nn.Flatten():
                values = graph.op("Flatten", values)
            case _:
                assert isinstance(layer, nn.BatchNorm2d), layer
    return values


def _parameters(layer: nn.Conv2d | nn.Linear) -> tuple[np.ndarray, np.ndarray]:
    assert layer.bias is not None
    return as_array(layer.weight), as_array(layer.bias)


def as_array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().numpy()
