"""The DenseNet decoder of the remote-camera methods (section A.2)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from gazeshift.training.networks.layers import conv_block

ENLARGEMENT = 8
FULL_WIDTHS = (64, 32, 16)
_LAYERS, _LEAST_GROWTH = 3, 16


class DenseBlock(nn.Module):
    def __init__(self, channels: int, growth: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(conv_block(channels + n * growth, growth) for n in range(_LAYERS))

    def forward(self, features: Tensor) -> Tensor:
        for layer in self.layers:
            features = torch.cat([features, layer(features).to(features.dtype)], dim=1)
        return features


def dense_decoder(channels: int, widths: Sequence[int]) -> nn.Sequential:
    """Turn a (B, channels, h, w) map into (B, 1, 8h, 8w) intensities from -1 to 1.

    Each of `widths` is a dense block and a doubling. With fewer than three, each last cell paints several pixels.
    """
    layers: list[nn.Module] = []
    for after in widths:
        growth = max(after // 2, _LEAST_GROWTH)
        enlarge = nn.ConvTranspose2d(channels + _LAYERS * growth, after, 4, 2, 1, bias=False)
        layers += [DenseBlock(channels, growth), enlarge, nn.BatchNorm2d(after), nn.ReLU(inplace=True)]
        channels = after
    cell_px = ENLARGEMENT // 2 ** len(widths)
    return nn.Sequential(*layers, nn.Conv2d(channels, cell_px**2, 3, padding=1), nn.PixelShuffle(cell_px), nn.Tanh())


def dense_vector_decoder(input_wh: tuple[int, int], vector_size: int, widths: Sequence[int]) -> nn.Module:
    shape = (widths[0], input_wh[1] // ENLARGEMENT, input_wh[0] // ENLARGEMENT)
    spread = nn.Linear(vector_size, shape[0] * shape[1] * shape[2])
    return nn.Sequential(spread, nn.Unflatten(1, shape), dense_decoder(shape[0], widths))
