"""The parts of the baselines that pass a whole frame through one vector."""

from collections.abc import Sequence

from torch import Tensor, nn

from gazeshift.training.networks.redirectors import decoder, token_map_wh


class SplitEncoder(nn.Module):
    """One encoder whose first numbers are the embedding. The rest are appearance, or a VAE's log variances."""

    def __init__(self, body: nn.Module, embedding_size: int) -> None:
        super().__init__()
        self.body, self.embedding_size = body, embedding_size

    def forward(self, images: Tensor, scale: Tensor) -> tuple[Tensor, Tensor]:
        (numbers,) = self.body(images, scale)
        return numbers[:, : self.embedding_size], numbers[:, self.embedding_size :]


class VectorDecoder(nn.Module):
    """The paper's decoder, fed by a vector. It gives (B, 1, H, W) intensities from -1 to 1."""

    def __init__(
        self, input_wh: tuple[int, int], channels: Sequence[int], vector_size: int, widths: Sequence[int]
    ) -> None:
        """`channels` are those of the appearance encoder that it would undo, and `widths` its own."""
        super().__init__()
        self.input_wh, (width, height), depth = input_wh, token_map_wh(input_wh, channels), widths[0]
        self.layers = nn.Sequential(
            nn.Linear(vector_size, depth * height * width),
            nn.Unflatten(1, (depth, height, width)),
            decoder(depth, widths),
        )

    def forward(self, vectors: Tensor) -> Tensor:
        return self.layers(vectors)[..., : self.input_wh[1], : self.input_wh[0]]
