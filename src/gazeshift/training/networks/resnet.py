"""ResNet-18 on grey eye crops. This module needs torchvision."""

import torch
from torch import Tensor, nn
from torchvision.models import resnet18
from torchvision.models.resnet import BasicBlock

from gazeshift.core import imagenet

FEATURES = 512


class ResNetEncoder(nn.Module):
    """An embedding of 512 numbers is the pooled features themselves. `resnet` has torchvision's parameter names."""

    gain: Tensor
    offset: Tensor

    def __init__(self, embedding_size: int) -> None:
        super().__init__()
        self.resnet = resnet18()
        self.resnet.fc = nn.Identity()
        self.head = nn.Identity() if embedding_size == FEATURES else nn.Linear(FEATURES, embedding_size)
        mean, deviation = (torch.tensor(values)[:, None, None] for values in (imagenet.MEAN, imagenet.DEVIATION))
        self.register_buffer("gain", 1 / (255 * deviation), persistent=False)
        self.register_buffer("offset", -mean / deviation, persistent=False)

    def forward(self, images: Tensor, scale: Tensor) -> tuple[Tensor]:
        return (self.head(self.resnet(images * self.gain + self.offset)),)


def _halving_stage(channels: int) -> nn.Module:
    shortcut = nn.Sequential(nn.Conv2d(channels // 2, channels, 1, 2, bias=False), nn.BatchNorm2d(channels))
    return nn.Sequential(BasicBlock(channels // 2, channels, 2, shortcut), BasicBlock(channels, channels))


class ResNetAppearance(nn.Module):
    """Turns (B, 1, H, W) intensities from -1 to 1 into a map of tokens at an eighth of the size.

    ResNet's last map of a 64x32 crop has two cells, too few to attend to, so it is added to the two before it.
    """

    def __init__(self, token_size: int, width: int) -> None:
        """`width` counts the channels of the first stage, which are 64 in the published network."""
        super().__init__()
        first = nn.Conv2d(3, width, 7, 2, 3, bias=False), nn.BatchNorm2d(width), nn.ReLU(), nn.MaxPool2d(3, 2, 1)
        self.stem = nn.Sequential(*first, nn.Sequential(BasicBlock(width, width), BasicBlock(width, width)))
        self.stages = nn.ModuleList(_halving_stage(factor * width) for factor in (2, 4, 8))
        self.to_tokens = nn.ModuleList(nn.Conv2d(factor * width, token_size, 1) for factor in (2, 4, 8))

    def forward(self, intensities: Tensor) -> Tensor:
        features, maps = self.stem(intensities.expand(-1, 3, -1, -1)), []
        for stage, to_tokens in zip(self.stages, self.to_tokens, strict=True):
            features = stage(features)
            maps.append(to_tokens(features))
        return maps[0] + sum(nn.functional.interpolate(coarse, maps[0].shape[2:]) for coarse in maps[1:])
