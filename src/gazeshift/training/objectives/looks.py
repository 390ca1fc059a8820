"""Choose the few numbers that tell how an eye looks, from the features of a trained `PointEncoder`."""

import torch
from torch import Tensor

from gazeshift.training.networks.point_encoder import CHANNELS

# Of the whole frame's features and of those under the points, where the points themselves have a spread of 1.
_SPREADS = 0.7, 0.5
_NOISE_WEIGHT = 0.1
_RIDGE = 1e-5


def fit_offsets(points: Tensor, looks: Tensor, noise: Tensor, clips: Tensor) -> Tensor:
    """Keep the main ways in which the looks change within a clip, as far as slip and light leave them be.

    Args:
        points: Of N frames, shape (N, 2K).
        looks: Theirs, shape (N, D).
        noise: Examples of what slip and light add to looks, shape (M, D).
        clips: Each frame's, shape (N,).

    Returns:
        The encoder's `to_offsets`, shape (D + 1, 2K): a Wiener filter, then the principal components.
    """
    same_clip = (clips[:, None] == clips).float()
    changes, travel = (values - same_clip @ values / same_clip.sum(dim=1, keepdim=True) for values in (looks, points))
    parts = zip(_SPREADS, (changes[:, :CHANNELS], changes[:, CHANNELS:]), strict=True)
    weights = torch.cat([(spread / (part.norm() + 1e-6)).expand(part.shape[1]) for spread, part in parts])
    signal, disturbance = ((values * weights).T @ (values * weights) for values in (changes, noise))
    directions = torch.linalg.eigh(signal).eigenvectors[:, -points.shape[1] :]
    total = signal + _NOISE_WEIGHT * disturbance + _RIDGE * torch.eye(len(signal))
    linear = travel.norm() * weights[:, None] * torch.linalg.solve(total, signal @ directions)
    return torch.cat([linear, -looks.mean(dim=0, keepdim=True) @ linear])
