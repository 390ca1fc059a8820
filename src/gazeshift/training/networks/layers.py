"""Small pieces that several networks share."""

import torch
from torch import Tensor, nn

from gazeshift.training.networks.narrow import BatchNorm


def conv_block(in_channels: int, out_channels: int, kernel: int = 3, stride: int = 1, dilation: int = 1) -> nn.Module:
    padding = dilation * (kernel - 1) // 2
    convolution = nn.Conv2d(in_channels, out_channels, kernel, stride, padding, dilation, bias=False)
    # A narrow BatchNorm returns a view, and changing a view in place makes its gradient slow.
    return nn.Sequential(convolution, BatchNorm(out_channels), nn.ReLU(inplace=out_channels >= 16))


def frame_trunk() -> tuple[nn.Module, nn.Module, nn.Module]:
    """Return the parts of `mix(near + far(near))`, which turns a halved frame into 32 maps a quarter as wide."""
    near = nn.Sequential(conv_block(1, 16, 4, 2), conv_block(16, 32, 3, 2), conv_block(32, 32))
    far = nn.Sequential(
        conv_block(32, 48, 3, 2), conv_block(48, 48, dilation=2), conv_block(48, 32, 1), nn.Upsample(scale_factor=2)
    )
    return near, far, conv_block(32, 32, 1)


def lift_shadows(images: Tensor) -> Tensor:
    """Take the exposure out of (B, 1, H, W) grey levels, on a curve that spreads the darkest and flattens glints."""
    above_black = images - images.amin(dim=(2, 3), keepdim=True)
    # One more grey level keeps a blank image from being blown up into noise.
    return above_black / (above_black + (above_black.mean(dim=(2, 3), keepdim=True) + 1)) - 0.5


def cell_centres(width: int, height: int, device: torch.device | None = None) -> Tensor:
    """Return the image point of each cell of a map, row by row, shape (height * width, 2)."""
    x, y = ((torch.arange(n, device=device) + 0.5) * 2 / n - 1 for n in (width, height))
    return torch.stack(torch.meshgrid(x, y, indexing="xy"), dim=-1).flatten(0, 1)
