"""The loss that teaches the keypoint encoder where the pupil is and what state the eye is in.

Each row of labels is in the order of `simulator.stills.LABELS`, without the opening's outline.
"""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from gazeshift.training.networks.keypoint_encoder import (
    MASK_FLOOR,
    PATCH_IRISES,
    CoarseOutput,
    KeypointEncoder,
    RefinedOutput,
)

_PARTED_OPENNESS = 0.12
_PATCH_SPREAD = 0.12  # Of the logarithm of the patch's side. Real irises are often misjudged.
_USUAL_PUPIL_IRISES, _ZOOM_POWER = 0.36, 0.45


def transformed_points(points: Tensor, transforms: Tensor) -> Tensor:
    """Apply (B, 2, 3) affine matrices to (B, K, 2) points."""
    return (points[:, :, None] * transforms[:, None, :, :2]).sum(dim=-1) + transforms[:, None, :, 2]


def transformed_labels(labels: Tensor, transforms: Tensor, scale: Tensor) -> Tensor:
    pupil = transformed_points(labels[:, None, :2], transforms)[:, 0]
    determinant = transforms[:, 0, 0] * transforms[:, 1, 1] - transforms[:, 0, 1] * transforms[:, 1, 0]
    zoom = determinant.abs().sqrt()[:, None]
    in_frame = ((1 - pupil.abs().amax(dim=1)) / 0.08).clamp(0, 1)
    with torch.autocast(labels.device.type, enabled=False):
        linear = transforms[..., :2]
        turned = linear @ torch.stack([labels[:, 6:8], labels[:, 7:9]], dim=1) @ linear.mT
        directions = (labels[:, 9:13].reshape(-1, 2, 2) / scale[:, None]) @ linear.mT * scale[:, None]
    state = [labels[:, 2:4] * zoom, labels[:, 4] * in_frame, labels[:, 5], turned[:, 0], turned[:, 1, 1]]
    pose = [directions.flatten(1) / zoom, labels[:, 13] * determinant.sign()]
    return torch.column_stack([pupil, *state, *pose])


def teacher_forced_stages(
    encoder: KeypointEncoder, views: Tensor, scale: Tensor, labels: Tensor
) -> tuple[CoarseOutput, RefinedOutput]:
    """Run the encoder with its refinement stage kept near a visible pupil, so that both stages learn from the start."""
    coarse = encoder.coarse_stage(views)
    pupil, iris_diameter, visible = labels[:, :2], labels[:, 2:3], labels[:, 4:5]
    most_offset = iris_diameter * torch.where(visible > 0.2, 0.25, 10)
    offset = (coarse.pupil.detach() - pupil).clamp(-most_offset, most_offset)
    centre = pupil + offset + 0.03 * iris_diameter * torch.randn_like(pupil)
    right_side = PATCH_IRISES * iris_diameter * _right_zoom(labels)[:, None].exp()
    side = coarse.patch_side.detach().clamp(0.7 * right_side, 1.5 * right_side)
    jittered_side = side * (_PATCH_SPREAD * torch.randn_like(side)).exp()
    return coarse, encoder.refinement_stage(views, scale, centre, jittered_side, coarse)


def _right_zoom(labels: Tensor) -> Tensor:
    """A narrow pupil is measured better from nearer, and a wide one must fit in the patch."""
    return _ZOOM_POWER * (labels[:, 3] / labels[:, 2] / _USUAL_PUPIL_IRISES).clamp(0.4, 2.5).log()


def pupil_loss(
    encoder: KeypointEncoder, coarse: CoarseOutput, refined: RefinedOutput, scale: Tensor, labels: Tensor
) -> Tensor:
    """Return each view's loss, shape (B,). Positions count in iris diameters, so small eyes matter as much."""
    pupil, iris_diameter, pupil_diameter, visible = labels[:, :2], labels[:, 2], labels[:, 3], labels[:, 4]
    seen = 0.03 + ((visible - 0.1) / 0.5).clamp(0, 1)  # A hidden pupil can only be guessed.

    def distances(points: Tensor) -> Tensor:
        squared = (((points - pupil[:, None]) * scale[:, None] / iris_diameter[:, None, None]) ** 2).sum(dim=-1)
        return (squared + 1e-5).sqrt()

    near_cells = (-((encoder.cells[:, :2] - pupil[:, None]) ** 2).sum(dim=-1) / 0.01).softmax(dim=1)
    vote_errors = 4 * distances(coarse.votes[..., :2]) + 2 * (coarse.votes[..., 2] - iris_diameter.log()[:, None]).abs()
    coarse_loss = (near_cells * (vote_errors - 0.7 * coarse.logits.log_softmax(dim=1))).sum(dim=1)
    coarse_loss = coarse_loss + 2 * (coarse.patch_zoom[:, 0] - _right_zoom(labels)).abs()
    error = distances(refined.pupil[:, None])[:, 0]
    size_error = (refined.pupil_diameter[:, 0] / pupil_diameter).log().abs()
    # The logarithms spend the network on making good frames precise, not on frames that no one could read.
    refined_loss = 2.2 * (error + 0.02).log() + 0.3 * (size_error + 0.04).log()
    refined_loss = refined_loss + 0.5 * _mask_loss(encoder, refined, labels)
    spread = refined.log_spread[:, 0] + error.detach() / refined.log_spread[:, 0].exp()
    visible_loss = binary_cross_entropy_with_logits(refined.state_logits[:, 0], visible, reduction="none")
    of_pupil = (seen + 0.15) * coarse_loss + seen * refined_loss + 0.2 * spread + 2 * visible_loss
    return of_pupil + _lid_loss(refined, labels[:, 5])


def pose_loss(poses: Tensor, labels: Tensor) -> Tensor:
    """Return each view's loss. Squared errors leave a direction short where the picture does not tell it."""
    squares = (poses - labels[:, 9:]) ** 2
    axis_error = (squares[:, :2].sum(dim=1) + 1e-4).sqrt()
    return (labels[:, 6] > 0) * (3 * labels[:, 4] * axis_error + 0.6 * squares[:, 2:4].sum(dim=1) + 0.1 * squares[:, 4])


def opening_loss(coarse: CoarseOutput, masks: Tensor, labels: Tensor) -> Tensor:
    """Return each view's loss against the (B, cells) shares that lie between the lids, or 0 where those are NaN."""
    is_known, masks, iris_area = masks[:, 0].isfinite(), masks.nan_to_num(), labels[:, 2] ** 2
    wanted = masks + MASK_FLOOR * (1 - 2 * masks) * (4 * masks * (1 - masks)).sqrt()  # What the floor then cuts off.
    errors = binary_cross_entropy_with_logits(coarse.opening_logits, wanted, reduction="none")
    area_error = (coarse.opening[:, 0] - 4 * masks.mean(dim=1)).abs() / iris_area
    return is_known * (20 * errors.mean(dim=1) / (iris_area + 0.3) + 1.5 * (area_error + 0.08).log())


def _lid_loss(refined: RefinedOutput, openness: Tensor) -> Tensor:
    is_apart = (openness / _PARTED_OPENNESS).clamp(0, 1)
    apart_loss = binary_cross_entropy_with_logits(refined.state_logits[:, 1], is_apart, reduction="none")
    return 1.5 * apart_loss + 0.4 * ((refined.lid_gap[:, 0] - openness).abs() + 0.1).log()


def anchor_loss(anchors: Tensor, shifts: Tensor) -> Tensor:
    """Ask (2B, K, 2) keypoints to move from the first half of the batch to the second as the face did, by (B, 2)."""
    before, after = anchors.chunk(2)
    residuals = after - before - shifts[:, None]
    return 2 * (((residuals * residuals).sum(dim=-1) + 1e-6).sqrt() + 0.01).log().mean()


def _mask_loss(encoder: KeypointEncoder, refined: RefinedOutput, labels: Tensor) -> Tensor:
    """Compare the mask with the labelled ellipse, whose edge is drawn one cell wide. It is 0 with no ellipse."""
    cells = encoder.patch_powers[:, 1:3] * len(encoder.patch_powers)
    x, y = (cells + ((refined.centre - labels[:, :2]) / refined.reach)[:, None]).unbind(dim=-1)
    across, down = refined.reach.split(1, dim=1)
    # An ellipse's semi-axes are twice the deviations of its points.
    xx, xy, yy = (4 * labels[:, 6:9] / torch.cat([across * across, across * down, down * down], dim=1)).split(1, dim=1)
    determinant = (xx * yy - xy * xy).clamp(min=1e-8)
    outward_x, outward_y = (yy * x - xy * y) / determinant, (xx * y - xy * x) / determinant
    radius = (x * outward_x + y * outward_y).clamp(min=1e-9).sqrt()
    inside = (1 - radius) * radius / (torch.hypot(outward_x, outward_y) + 1e-9)
    wanted = (0.5 + inside * len(cells) ** 0.5 / 2).clamp(0, 1)
    errors = binary_cross_entropy_with_logits(refined.mask_logits, wanted, reduction="none")
    shape_errors = (4 * refined.covariance - torch.cat([xx, xy, yy], dim=1)) / (xx + yy + 0.02)
    shape_loss = (shape_errors.abs().sum(dim=1) + 0.15).log()
    return (labels[:, 6] > 0) * (errors.sum(dim=1) / (wanted.sum(dim=1) + 1).sqrt() + shape_loss)
