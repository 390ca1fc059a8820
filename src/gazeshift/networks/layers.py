"""Small pieces that several networks share."""

import torch
from torch import Tensor, nn


def conv_block(in_channels: int, out_channels: int, kernel: int = 3, stride: int = 1, dilation: int = 1) -> nn.Module:
    padding = dilation * (kernel - 1) // 2
    convolution = nn.Conv2d(in_channels, out_channels, kernel, stride, padding, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(out_channels), nn.ReLU(inplace=True))


def standardise(images: Tensor) -> Tensor:
    """Give each (B, 1, H, W) image zero mean and unit deviation, so that exposure does not matter."""
    # The epsilon is one grey level, squared: a blank image is not blown up into noise.
    return nn.functional.instance_norm(images, eps=1.0)


def cell_centres(width: int, height: int) -> Tensor:
    """Return the image point of each cell of a map, row by row, shape (height * width, 2)."""
    x, y = ((torch.arange(n) + 0.5) * 2 / n - 1 for n in (width, height))
    return torch.stack(torch.meshgrid(x, y, indexing="xy"), dim=-1).flatten(0, 1)
