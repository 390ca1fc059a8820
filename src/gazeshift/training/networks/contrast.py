"""Take lighting out of eye images before a network sees them."""

import torch
from torch import Tensor, nn

_SURROUND_SIGMA = 5 / 64  # In widths.
_BLACK_LEVELS = 8  # Keeps the noise in shadows from counting as contrast.
_FLAT_CONTRAST = 0.02  # Keeps a blank image from being blown up into noise.
_GAIN = 0.6


def blur_matrix(size: int, sigma_px: float) -> Tensor:
    """Return a matrix that blurs one axis. At small sizes, multiplying is faster than convolving."""
    places = torch.arange(size)
    weights = (-0.5 * ((places[:, None] - places) / sigma_px) ** 2).exp()
    weights[weights < 1e-6] = 0  # Denormal numbers are slow.
    return weights / weights.sum(dim=1, keepdim=True)


class LocalContrast(nn.Module):
    """Divides each pixel by its surround, and squashes glints. It takes and gives (B, 1, H, W) grey levels."""

    across: Tensor
    down: Tensor

    def __init__(self, input_wh: tuple[int, int]) -> None:
        super().__init__()
        for name, size in zip(("across", "down"), input_wh, strict=True):
            self.register_buffer(name, blur_matrix(size, _SURROUND_SIGMA * input_wh[0]), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        with torch.autocast(images.device.type, enabled=False):
            logs = (images + _BLACK_LEVELS).log()
            contrast = logs - self.down @ (logs @ self.across.T)
            size = (contrast * contrast).mean(dim=(2, 3), keepdim=True).sqrt() + _FLAT_CONTRAST
            return 127.5 * (1 + (_GAIN * contrast / size).tanh())


class NormalisedEncoder(nn.Module):
    """A gaze encoder between a step on its images and one on its embedding."""

    def __init__(self, contrast: nn.Module, body: nn.Module, embedding_norm: nn.Module) -> None:
        super().__init__()
        self.contrast, self.body, self.embedding_norm = contrast, body, embedding_norm

    def forward(self, images: Tensor, scale: Tensor) -> tuple[Tensor]:
        (embeddings,) = self.body(self.contrast(images), scale)
        return (self.embedding_norm(embeddings),)
