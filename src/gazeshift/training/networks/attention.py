"""Self-attention over the appearance map, and its conditioning on gaze (section 4.2)."""

import torch
from torch import Tensor, nn

from gazeshift.training.networks.layers import cell_centres

_WAVE_DEVIATION = 2.5  # Of the smooth codes' frequencies, in radians over half the map's width.


def position_codes(kind: str, channels: int, map_wh: tuple[int, int]) -> nn.Parameter | None:
    """Return the first value of a code for each cell, (H * W, channels): "faint" noise, "smooth" waves or "none"."""
    if kind == "none":
        return None
    width, height = map_wh
    if kind == "faint":
        return nn.Parameter(0.02 * torch.randn(width * height, channels))
    # A mean of smooth codes still says where its weights lay, so attention can pass a place to the decoder.
    places = cell_centres(width, height) * torch.tensor([1, height / width])
    phases = places @ (_WAVE_DEVIATION * torch.randn(2, (channels + 1) // 2))
    return nn.Parameter(2**0.5 * torch.cat([phases.sin(), phases.cos()], dim=1)[:, :channels].contiguous())


def _tokens(features: Tensor) -> Tensor:
    return features.flatten(2).transpose(1, 2)


class SelfAttention(nn.Module):
    """One layer. With a `hidden` of 0 it has no feed-forward part, as in the authors' code."""

    def __init__(
        self, channels: int, map_wh: tuple[int, int], hidden: int = 128, heads: int = 1, positions: str = "faint"
    ) -> None:
        super().__init__()
        self.positions = position_codes(positions, channels, map_wh)
        self.attention = nn.MultiheadAttention(channels, heads, batch_first=True)
        self.feed_forward = None
        if hidden:
            self.feed_forward = nn.Sequential(nn.Linear(channels, hidden), nn.ReLU(), nn.Linear(hidden, channels))
        self.norms = nn.ModuleList(nn.LayerNorm(channels) for _ in range(2 if hidden else 1))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return the refined (B, C, H, W) map, and the attention that each cell receives, (B, 1, H, W)."""
        tokens = _tokens(features) if self.positions is None else _tokens(features) + self.positions
        attended, weights = self.attention(tokens, tokens, tokens)
        tokens = self.norms[0](tokens + attended)
        if self.feed_forward is not None:
            tokens = self.norms[1](tokens + self.feed_forward(tokens))
        map_shape = features.shape[2:]
        return tokens.transpose(1, 2).unflatten(2, map_shape), weights.mean(dim=1, keepdim=True).unflatten(2, map_shape)


class GazeCrossAttention(nn.Module):
    """F = A + CrossAttn(Q, A, A), where every position of Q is the same projection of the gaze embedding.

    Args:
        channels: Of A.
        embedding_size: Of the gaze embedding.
        heads: Of the attention.
        as_authors: Add what the authors' code has: a tanh in the query's projection, and a LayerNorm on F.
        adds_query: Depart from equation 4, with F = A + CrossAttn(Q, A, A) + Q.
    """

    def __init__(
        self, channels: int, embedding_size: int, heads: int = 1, *, as_authors: bool = False, adds_query: bool = False
    ) -> None:
        super().__init__()
        squash = [nn.Tanh()] if as_authors else []
        self.to_query = nn.Sequential(nn.Linear(embedding_size, channels), *squash, nn.LayerNorm(channels))
        self.attention = nn.MultiheadAttention(channels, heads, batch_first=True)
        self.norm = nn.LayerNorm(channels) if as_authors else nn.Identity()
        self.adds_query = adds_query

    def forward(self, features: Tensor, embedding: Tensor) -> Tensor:
        tokens, query = _tokens(features), self.to_query(embedding)[:, None]
        # Equal queries give equal answers, so one query is exact.
        context, _ = self.attention(query, tokens, tokens, need_weights=False)
        if self.adds_query:
            context = context + query
        return self.norm(tokens + context).transpose(1, 2).unflatten(2, features.shape[2:])


class SelfAttentionStack(nn.ModuleList):
    """Layers of `SelfAttention`, whose attention maps are averaged."""

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        maps = []
        for layer in self:
            features, attention = layer(features)
            maps.append(attention)
        return features, torch.stack(maps).mean(dim=0)


class CrossAttentionStack(nn.ModuleList):
    """Layers of `GazeCrossAttention`, each with its own query."""

    def forward(self, features: Tensor, embedding: Tensor) -> Tensor:
        for layer in self:
            features = layer(features, embedding)
        return features
