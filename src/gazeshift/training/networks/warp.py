"""Redirection by moving pixels: each point carries the part of the picture around it.

A decoder that paints can read gaze from any code. One that only moves pixels needs points that travel as far as the eye
does, so a few targets calibrate them.
"""

import torch
from torch import Tensor, nn

_FIRST_REACH = 0.15  # The deviation of the region that a point carries, in image points.
_FIRST_LEAD = 3.0  # Of a point over the rest of the face, as a logit.
_SHAPE_RATE, _LEAD_RATE = 3.0, 10.0  # These few numbers must learn faster than a network's weights.
_OUTLIER_DETAIL = 0.4  # What a lid uncovers cannot be moved into place, and must not pull at the points.


class Warp(nn.Module):
    def __init__(self, keypoints: int) -> None:
        super().__init__()
        self.shapes = nn.Parameter(torch.zeros(keypoints - 1, 2, 2))
        self.leads = nn.Parameter(torch.zeros(keypoints - 1, 1))

    def shares(self, points: Tensor, places: Tensor) -> Tensor:
        """Return how much each of (..., K, 2) points carries each of (..., P, 2) places, shape (..., K, P).

        The last point carries the rest of the face. A logit is quadratic in the place, so all of them are one product.
        """
        points = points[..., :-1, :]
        factors = (torch.eye(2, device=points.device) + _SHAPE_RATE * self.shapes) / _FIRST_REACH
        precisions = factors @ factors.mT
        linear = (points[..., None] * precisions).sum(dim=-2)
        constant = _FIRST_LEAD + _LEAD_RATE * self.leads - 0.5 * (linear * points).sum(dim=-1, keepdim=True)
        quadratic = -0.5 * precisions.flatten(1).expand(*points.shape[:-1], 4)
        terms = nn.functional.pad(torch.cat([quadratic, linear, constant], dim=-1), (0, 0, 0, 1))
        x, y = places.unbind(dim=-1)
        return (terms @ torch.stack([x * x, x * y, x * y, y * y, x, y, torch.ones_like(x)], dim=-2)).softmax(dim=-2)

    def forward(self, details: Tensor, points: Tensor, places: Tensor) -> Tensor:
        """Redirect every frame of each group to each of the others, and return the errors.

        Args:
            details: N groups of G frames of one eye, shape (N, G, H, W).
            points: Theirs, shape (N, G, K, 2).
            places: Where each group's frames are compared, shape (N, P, 2).

        Returns:
            A robust error for each source and target, shape (N, G, G - 1, P).
        """
        count, size = details.shape[:2]
        turns = range(1, size)
        travel = torch.stack([points.roll(turn, dims=1) - points for turn in turns], dim=2)
        travel = travel.mT.flatten(2, 3)
        flows = (travel @ self.shares(points, places[:, None])).unflatten(2, (-1, 2)).unbind(dim=2)
        # Each source is sampled once, for all of its targets.
        flows_by_source = torch.stack([flow.roll(-turn, 1) for turn, flow in zip(turns, flows, strict=True)], dim=2)
        grid = flows_by_source.mT + places[:, None, None]
        redirected = _sampled(details.flatten(0, 1)[:, None], grid.flatten(0, 1)).view(count, size, size - 1, -1)
        seen = _sampled(details, places[:, None])[:, :, 0]
        targets = torch.stack([seen.roll(-turn, dims=1) for turn in turns], dim=2)
        return ((redirected - targets) / _OUTLIER_DETAIL).square().log1p()


def _sampled(images: Tensor, grid: Tensor) -> Tensor:
    return nn.functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
