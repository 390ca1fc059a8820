"""Layers of few channels, rearranged for training on a CPU, whose kernels work on 32 channels at a time.

Their weights are those of the plain layers, and so is their result in evaluation mode.
"""

import torch
from torch import Tensor, nn

_SIMD_WIDTH = 32


class BatchNorm(nn.BatchNorm2d):
    """Eight channels of four neighbouring pixels are normalised as 32, each over its quarter of the pixels."""

    def forward(self, features: Tensor) -> Tensor:
        count, channels, height, width = features.shape
        folds = _SIMD_WIDTH // channels
        if not (self.training and features.is_cpu and folds > 2 and height * width % folds == 0):
            return super().forward(features)
        assert self.running_mean is not None and self.running_var is not None
        wide = features.permute(0, 2, 3, 1).reshape(count, -1, 1, folds * channels).permute(0, 3, 1, 2)
        mean, variance, weight, bias = (
            values.repeat(folds) for values in (self.running_mean, self.running_var, self.weight, self.bias)
        )
        normalised = nn.functional.batch_norm(wide, mean, variance, weight, bias, training=True)
        self.running_mean.copy_(mean.view(folds, -1).mean(dim=0))
        self.running_var.copy_(variance.view(folds, -1).mean(dim=0))
        return normalised.permute(0, 2, 3, 1).reshape(count, height, width, channels).permute(0, 3, 1, 2)


class Depthwise(nn.Conv2d):
    """With a stride, a CPU finds the gradient many times faster in float32 than in bfloat16."""

    def __init__(self, channels: int, stride: int) -> None:
        super().__init__(channels, channels, 3, stride, 1, groups=channels, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        if not (self.training and features.is_cpu and features.dtype == torch.bfloat16 and self.stride != (1, 1)):
            return super().forward(features)
        with torch.autocast("cpu", enabled=False):
            return super().forward(features.float()).bfloat16()
