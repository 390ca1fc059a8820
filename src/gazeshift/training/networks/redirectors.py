"""Networks that redraw a source frame with another frame's gaze. Only training needs them.

Each takes sources (B, 1, H, W) with intensities from -1 to 1 and the targets' embeddings, and returns the redirected
frames and the sources' attention maps, if it has attention.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from gazeshift.training.networks.attention import SelfAttention
from gazeshift.training.networks.layers import cell_centres, conv_block
from gazeshift.training.networks.mobilenet import trunk, trunk_side
from gazeshift.training.networks.narrow import BatchNorm

_BLOB_SIGMA = 0.15  # 7.5% of the image's side.
_LAST_KERNEL = 4  # Takes the 13x13 map of a 400x400 frame to the paper's 10x10.


def token_map_wh(input_wh: tuple[int, int], channels: Sequence[int]) -> tuple[int, int]:
    width, height = (trunk_side(side, len(channels)) - _LAST_KERNEL + 1 for side in input_wh)
    return width, height


def appearance_encoder(channels: Sequence[int], repeats: int, token_size: int) -> nn.Module:
    return nn.Sequential(trunk(channels, repeats), nn.Conv2d(channels[-1], token_size, _LAST_KERNEL))


def decoder(token_size: int, widths: Sequence[int]) -> nn.Module:
    """Undo the appearance encoder's strides, one for each of `widths`. The result can be a few pixels too large."""
    layers: list[nn.Module] = [nn.ConvTranspose2d(token_size, widths[0], _LAST_KERNEL, bias=False)]
    for before, after in pairwise([*widths, 1]):
        layers += [BatchNorm(before), nn.Tanh(), nn.ConvTranspose2d(before, after, 4, 2, 1, bias=after == 1)]
    return nn.Sequential(*layers, nn.Tanh())


def _cut_like(redirected: Tensor, sources: Tensor) -> Tensor:
    return redirected[..., : sources.shape[2], : sources.shape[3]]


class AttentionRedirector(nn.Module):
    """The paper's: appearance encoder, self-attention, gaze-conditioned cross-attention, decoder."""

    def __init__(
        self, appearance: nn.Module, self_attention: nn.Module, cross_attention: nn.Module, decoder: nn.Module
    ) -> None:
        super().__init__()
        self.appearance, self.decoder = appearance, decoder
        self.self_attention, self.cross_attention = self_attention, cross_attention

    def forward(self, sources: Tensor, embeddings: Tensor) -> tuple[Tensor, Tensor]:
        features, attention = self.self_attention(self.appearance(sources))
        return _cut_like(self.decoder(self.cross_attention(features, embeddings)), sources), attention


class ConcatenatingRedirector(nn.Module):
    """Table 5's second row: no attention, and the gaze embedding joined to every cell of the appearance map."""

    def __init__(
        self, appearance: nn.Module, codes: nn.Parameter | None, map_wh: tuple[int, int], decoder: nn.Module
    ) -> None:
        super().__init__()
        self.appearance, self.decoder = appearance, decoder
        self.positions = None if codes is None else nn.Parameter(codes.T.unflatten(1, map_wh[::-1]).contiguous())

    def forward(self, sources: Tensor, embeddings: Tensor) -> tuple[Tensor, None]:
        features = self.appearance(sources)
        if self.positions is not None:
            features = features + self.positions
        gazes = embeddings[..., None, None].expand(-1, -1, *features.shape[2:])
        return _cut_like(self.decoder(torch.cat([features, gazes], dim=1)), sources), None


class KeypointRedirector(nn.Module):
    """Draws each keypoint into the decoder as a blob, so a keypoint has to sit on something that moves."""

    size_wh = (48, 32)

    def __init__(self, keypoints: int) -> None:
        super().__init__()
        self.appearance = nn.Sequential(conv_block(1, 16, 4, 2), conv_block(16, 32, 3, 2))
        self.self_attention = SelfAttention(32, (self.size_wh[0] // 4, self.size_wh[1] // 4), hidden=64)
        self.coarse = nn.Sequential(conv_block(32 + keypoints, 32), conv_block(32, 16), nn.Upsample(scale_factor=2))
        self.fine = nn.Sequential(conv_block(16 + keypoints, 16), nn.Conv2d(16, 4, 3, padding=1), nn.PixelShuffle(2))

    def shrunk(self, images: Tensor) -> Tensor:
        return nn.functional.interpolate(images, self.size_wh[::-1], mode="bilinear", antialias=True)

    def forward(self, sources: Tensor, embeddings: Tensor) -> tuple[Tensor, Tensor]:
        features, attention = self.self_attention(self.appearance(sources))
        points = embeddings.unflatten(1, (-1, 2))
        for stage in (self.coarse, self.fine):
            height, width = features.shape[2:]
            cells = cell_centres(width, height, points.device).view(height, width, 2)
            across = (-((cells[0, :, 0] - points[..., :1]) ** 2) / (2 * _BLOB_SIGMA**2)).exp()
            down = (-((cells[:, 0, 1] - points[..., 1:]) ** 2) / (2 * _BLOB_SIGMA**2)).exp()
            joined = torch.cat([features, (down[..., None] * across[..., None, :]).to(features.dtype)], dim=1)
            features = stage(joined.contiguous(memory_format=torch.channels_last))
        return features, attention
