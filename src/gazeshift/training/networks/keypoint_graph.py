"""`KeypointEncoder.forward` as an ONNX graph, written for speed.

On one frame a node costs about as much as 30,000 multiply-adds, so a traced graph spends a third of its time on
bookkeeping. Here every run of linear steps is one product. A test holds the two forms to the same results.
"""

import numpy as np
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from gazeshift.core.graph_builder import Array, Graph, affine, halved, ramp, sampled
from gazeshift.tracking.model import POSE, STATE
from gazeshift.training.networks.keypoint_encoder import (
    COVARIANCE_GAIN,
    MASK_FLOOR,
    PATCH_IRISES,
    PATCH_PX,
    SHARPNESS,
    KeypointEncoder,
)


def keypoint_graph(encoder: KeypointEncoder, input_wh: tuple[int, int], *, with_state: bool) -> bytes:
    """`encoder` is on the CPU and in evaluation mode."""
    graph = Graph()
    image, scale = graph.input("image", np.float32, 1, *input_wh[::-1]), graph.input("scale", np.float32, 2)
    near = recorded_layers(encoder.near, _lift_shadows(halved(image)))
    features = recorded_layers(encoder.mix, near + recorded_layers(encoder.far, near))
    by_cell = channels_last(features).reshape(-1, len(encoder.cells), encoder.pupil_maps.in_channels)
    coarse, context = _poll(encoder.pupil_maps, by_cell, as_array(encoder.cells))
    lids, lid_context = _poll(encoder.lid_maps, by_cell, as_array(encoder.lid_cells))

    half_side = affine(np.exp(coarse), lambda x, y, iris_diameter: [0.5 * PATCH_IRISES * iris_diameter])
    reach = half_side / scale
    centre = coarse[..., :2]
    near = recorded_layers(encoder.patch_near, _lift_shadows(_patch(encoder, image, centre, reach, input_wh)))
    far = recorded_layers(encoder.patch_far, near)
    around_pupil = np.concatenate([recorded_layers(encoder.patch_whole, far), context], axis=1)
    head = recorded_layers(encoder.head, around_pupil)
    scales = half_side / reach  # A profile gives one scale for all frames.
    description = np.concatenate([around_pupil, lid_context, (centre - lids[..., :2]) / reach, scales], axis=1)
    mixed = recorded_layers(encoder.patch_mix, near + recorded_layers(encoder.patch_back, far))
    moments, covariance, log_area, log_stretch = _ellipse(encoder, mixed)

    embedding = centre + reach * (head @ (0.05 * np.eye(6, 2)) + moments[..., :2])
    keypoints = 1
    if encoder.other_maps is not None:
        others, cells = len(encoder.other_maps[-1].weight), as_array(encoder.cells)[:, :2]  # type: ignore[arg-type]
        maps = graph.op("Softmax", recorded_layers(encoder.other_maps, features).reshape(-1, len(cells)))
        embedding = np.concatenate([embedding, (maps @ cells).reshape(-1, 2 * others)], axis=1)
        keypoints += others
    graph.output("embedding", embedding, 2 * keypoints)
    if not with_state:
        return graph.model().SerializeToString()

    logs = affine(
        np.concatenate([coarse, head, log_area, log_stretch], axis=1),
        lambda x, y, iris, dx, dy, size, spread, visible, apart, area, stretch: [
            iris,
            iris + 0.5 * (area + np.log(4 / np.pi * PATCH_IRISES**2)) + 0.6 * stretch + 0.05 * size,
            visible,
            apart,
            spread - 3.5,
        ],
    )
    values = graph.op("Where", graph.constant([0, 0, 1, 1, 0], np.bool_), graph.op("Sigmoid", logs), np.exp(logs))
    factors = affine(
        np.concatenate([lids, recorded_layers(encoder.lid_head, description)], axis=1),
        lambda x, y, vote, change: [*[np.ones_like(x)] * 3, vote + 0.2 * change, np.ones_like(x)],
    )
    state = [values * graph.op("Relu", factors), PATCH_IRISES**2 * covariance]
    graph.output("state", np.concatenate(state, axis=1), len(STATE))
    overview = recorded_layers(encoder.pose_maps, features).mean(axis=(2, 3))
    pose = recorded_layers(
        encoder.pose_head, np.concatenate([description, COVARIANCE_GAIN * covariance, overview], axis=1)
    )
    graph.output("pose", pose, len(POSE))
    return graph.model().SerializeToString()


def _poll(maps: nn.Conv2d, by_cell: Array, cells: np.ndarray) -> tuple[Array, Array]:
    """Return the mean vote and features of the likeliest cells. A vote is linear in a cell's features."""
    graph, (weight, bias) = by_cell.graph, _parameters(maps)
    weight = weight[..., 0, 0]
    shares = graph.op("Softmax", (by_cell @ (SHARPNESS * weight[:1].T)).reshape(-1, 1, len(cells)))
    context = graph.op("Flatten", shares @ by_cell)
    return graph.op("Flatten", shares) @ (cells + 0.2 * bias[1:]) + context @ (0.2 * weight[1:].T), context


def _patch(encoder: KeypointEncoder, image: Array, centre: Array, reach: Array, input_wh: tuple[int, int]) -> Array:
    offsets = as_array(encoder.patch_grid).T
    along = np.tile(np.eye(2), len(offsets))
    to_points = np.r_[along, along * offsets.ravel()]
    patch = sampled(image, input_wh, PATCH_PX**2, np.concatenate([centre, reach], axis=1), to_points)
    return patch.reshape(-1, 1, PATCH_PX, PATCH_PX)


def _ellipse(encoder: KeypointEncoder, features: Array) -> tuple[Array, Array, Array, Array]:
    """Return the pupil mask's moments (x and y first), its covariance, and the logs of its area and axes' ratio."""
    graph, (weight, bias) = features.graph, _parameters(encoder.patch_mask)
    one, x, y, xx, yy, xy = as_array(encoder.patch_powers).T
    logits = channels_last(features).reshape(-1, weight.size) @ (4 * weight.reshape(-1, 1)) + (4 * bias - 3)
    mask = ramp(graph.op("Sigmoid", logits.reshape(-1, len(one))), MASK_FLOOR, 1 - MASK_FLOOR)
    area = mask @ one[:, None] + [1e-4]
    moments = mask @ np.c_[x, y, x + y, xx, yy, xx + 2 * xy + yy] / area

    # Along x, y and x + y, a variance is the mean square less the squared mean. The three give the covariance too.
    variances = np.square(moments) @ -np.eye(6, 3) + moments[..., 3:6]
    squares = np.square(affine(variances, lambda x, y, both: [x + y + 2e-3, x + y, x - y, both - x - y]))
    flatness = affine(squares, lambda padded, total, gap, skew: [1.0001 * padded - total + gap + skew])
    gap_share = np.sqrt((flatness / squares[..., :1]).clip(1e-4, 0.9))  # The root of one less the roundness.
    covariance = variances @ np.array([[1, -0.5, 0], [0, -0.5, 1], [0, 0.5, 0]])
    return moments, covariance, graph.op("Log", area), graph.op("Atanh", gap_share)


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
