"""The loss that teaches the keypoint encoder where the pupil is and what state the eye is in.

Each row of labels is in the order of `simulator.stills.LABELS`.
"""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from gazeshift.training.networks.keypoint_encoder import CoarseOutput, KeypointEncoder, RefinedOutput

_PARTED_OPENNESS = 0.12
_PATCH_SHIFT, _PATCH_SPREAD = -0.13, 0.14  # Of the logarithm of the patch's side. Real irises are often misjudged.


def transformed_points(points: Tensor, transforms: Tensor) -> Tensor:
    """Apply (B, 2, 3) affine matrices to (B, K, 2) points."""
    return (points[:, :, None] * transforms[:, None, :, :2]).sum(dim=-1) + transforms[:, None, :, 2]


def transformed_labels(labels: Tensor, transforms: Tensor, scale: Tensor) -> Tensor:
    pupil, lids = transformed_points(torch.stack([labels[:, :2], labels[:, 9:11]], dim=1), transforms).unbind(dim=1)
    determinant = transforms[:, 0, 0] * transforms[:, 1, 1] - transforms[:, 0, 1] * transforms[:, 1, 0]
    zoom = determinant.abs().sqrt()[:, None]
    in_frame = ((1 - pupil.abs().amax(dim=1)) / 0.08).clamp(0, 1)
    with torch.autocast(labels.device.type, enabled=False):
        linear = transforms[..., :2]
        turned = linear @ torch.stack([labels[:, 6:8], labels[:, 7:9]], dim=1) @ linear.mT
        directions = (labels[:, 11:15].reshape(-1, 2, 2) / scale[:, None]) @ linear.mT * scale[:, None]
    state = [labels[:, 2:4] * zoom, labels[:, 4] * in_frame, labels[:, 5], turned[:, 0], turned[:, 1, 1]]
    pose = [directions.flatten(1) / zoom, labels[:, 15] * determinant.sign()]
    return torch.column_stack([pupil, *state, lids, *pose])


def teacher_forced_stages(
    encoder: KeypointEncoder, views: Tensor, scale: Tensor, labels: Tensor
) -> tuple[CoarseOutput, RefinedOutput]:
    """Run the encoder with its refinement stage kept near a visible pupil, so that both stages learn from the start."""
    coarse = encoder.coarse_stage(views)
    pupil, iris_diameter, visible = labels[:, :2], labels[:, 2:3], labels[:, 4:5]
    most_offset = iris_diameter * torch.where(visible > 0.2, 0.25, 10)
    offset = (coarse.pupil.detach() - pupil).clamp(-most_offset, most_offset)
    centre = pupil + offset + 0.03 * iris_diameter * torch.randn_like(pupil)
    side = coarse.iris_diameter.detach().clamp(0.7 * iris_diameter, 1.4 * iris_diameter)
    jittered_side = side * (_PATCH_SPREAD * torch.randn_like(side) + _PATCH_SHIFT).exp()
    return coarse, encoder.refinement_stage(views, scale, centre, jittered_side, coarse)


def pupil_loss(
    encoder: KeypointEncoder, coarse: CoarseOutput, refined: RefinedOutput, scale: Tensor, labels: Tensor
) -> Tensor:
    """Return each view's loss, shape (B,). Positions count in iris diameters, so small eyes matter as much."""
    pupil, iris_diameter, pupil_diameter, visible = labels[:, :2], labels[:, 2], labels[:, 3], labels[:, 4]
    seen = 0.03 + ((visible - 0.1) / 0.5).clamp(0, 1)  # A hidden pupil can only be guessed.

    def distances(points: Tensor) -> Tensor:
        squared = (((points - pupil[:, None]) * scale[:, None] / iris_diameter[:, None, None]) ** 2).sum(dim=-1)
        return (squared + 1e-5).sqrt()

    near_cells = _cells_near(encoder, pupil, 0.01)
    vote_errors = 4 * distances(coarse.votes[..., :2]) + 2 * (coarse.votes[..., 2] - iris_diameter.log()[:, None]).abs()
    coarse_loss = (near_cells * (vote_errors - 0.7 * coarse.logits.log_softmax(dim=1))).sum(dim=1)
    error = distances(refined.pupil[:, None])[:, 0]
    size_error = (refined.pupil_diameter[:, 0] / pupil_diameter).log().abs()
    # The logarithms spend the network on making good frames precise, not on frames that no one could read.
    refined_loss = 2.2 * (error + 0.02).log() + 0.3 * (size_error + 0.04).log()
    refined_loss = refined_loss + 0.5 * _mask_loss(encoder, refined, labels)
    spread = refined.log_spread[:, 0] + error.detach() / refined.log_spread[:, 0].exp()
    visible_loss = binary_cross_entropy_with_logits(refined.state_logits[:, 0], visible, reduction="none")
    of_pupil = (seen + 0.15) * coarse_loss + seen * refined_loss + 0.2 * spread + 2 * visible_loss
    return of_pupil + _lid_loss(encoder, coarse, refined, labels)


def pose_loss(poses: Tensor, labels: Tensor) -> Tensor:
    """Return each view's loss. Squared errors leave a direction short where the picture does not tell it."""
    squares = (poses - labels[:, 11:]) ** 2
    axis_error = (squares[:, :2].sum(dim=1) + 1e-4).sqrt()
    return (labels[:, 6] > 0) * (3 * labels[:, 4] * axis_error + 0.6 * squares[:, 2:4].sum(dim=1) + 0.1 * squares[:, 4])


def _cells_near(encoder: KeypointEncoder, points: Tensor, squared_reach: float) -> Tensor:
    return (-((encoder.cells[:, :2] - points[:, None]) ** 2).sum(dim=-1) / squared_reach).softmax(dim=1)


def _lid_loss(encoder: KeypointEncoder, coarse: CoarseOutput, refined: RefinedOutput, labels: Tensor) -> Tensor:
    openness, lids = labels[:, 5], labels[:, 9:11]
    is_apart = (openness / _PARTED_OPENNESS).clamp(0, 1)
    apart_loss = binary_cross_entropy_with_logits(refined.state_logits[:, 1], is_apart, reduction="none")
    vote_errors = (coarse.lid_votes - torch.column_stack([lids, openness])[:, None]).abs().sum(dim=-1)
    cell_losses = 1.5 * vote_errors - 0.25 * coarse.lid_logits.log_softmax(dim=1)
    place_loss = (labels[:, 6] > 0) * (_cells_near(encoder, lids, 0.02) * cell_losses).sum(dim=1)
    return place_loss + apart_loss + 1.3 * ((refined.lid_gap[:, 0] - openness).abs() + 0.1).log()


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
