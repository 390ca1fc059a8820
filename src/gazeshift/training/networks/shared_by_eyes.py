"""Find gaze among a crop's features without labels: it is what the two eyes of one picture have in common."""

import torch
from torch import Tensor

_DIRECTIONS = 10
_RIDGE = 3e-3  # For features whose variances sum to about 2.


def shared_directions(features: Tensor, people: Tensor) -> Tensor:
    """Return the canonical directions of the two eyes, each scaled by its squared correlation.

        C v = ρ (T + λ I) v

    C is the covariance between the two eyes within each person, so a face's own looks count against a direction, as
    part of the total covariance T. A mirrored eye looks the other way, so ρ is negative for yaw.

    Args:
        features: Of both eyes in each picture, shape (N, 2, F).
        people: A number from 0 for each picture's person, shape (N,).

    Returns:
        Shape (F, 10), with the most strongly shared first.
    """
    features = features.double()
    members = torch.nn.functional.one_hot(people).double()
    means = members.T @ features.mean(dim=1) / members.sum(dim=0)[:, None]
    one, other = (features - means[people, None]).unbind(dim=1)
    between_eyes = (one.T @ other + other.T @ one) / (2 * len(features))
    variances, axes = torch.linalg.eigh(features.flatten(0, 1).T.cov())
    whitening = axes * (variances + _RIDGE).rsqrt()
    correlations, directions = torch.linalg.eigh(whitening.T @ between_eyes @ whitening)
    strongest = correlations.abs().topk(_DIRECTIONS).indices
    return (whitening @ directions[:, strongest] * correlations[strongest] ** 2).float()
