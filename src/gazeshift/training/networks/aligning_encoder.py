"""The `remote-fast` recipe's encoder: the warp that takes an eye crop to a common shape, and the edges found there."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, grid_sample, interpolate

from gazeshift.training.networks.contrast import blur_matrix
from gazeshift.training.networks.layers import cell_centres, conv_block
from gazeshift.training.networks.shared_by_eyes import shared_directions

MESH_WH = (40, 20)
_REACH = 0.85  # The mesh leaves a margin, so that it stays inside a crop that is a little off.
_MODES, _MODE_WH = 6, (20, 10)
_AFFINE_GAIN, _MODE_GAIN = 0.1, 0.3
_EDGE_SIGMA, _CONTRAST_SIGMA = 0.011, 0.0625  # In widths.
_EDGE_FLOOR = 0.15  # Keeps flat skin from being blown up into noise.
_PART_WEIGHTS = (0.7, 1.0, 0.5)  # Of the shape, the edges and the thumbnail in the embedding.
_FAINT_SHAPE = 1e-3  # Enough for `redirected` to read the shape back, and too little for a calibrator to lean on.
_THUMBNAIL_CELL_PX = 8
_MOST_DEVIATIONS = 2.5  # A blink's shape would otherwise pull a calibration of 100 labels its way.


class Edges(nn.Module):
    """Turns (B, 1, H, W) grey levels into three maps: standardised intensities, and gradients over their local size."""

    down: Tensor
    across: Tensor

    def __init__(self, input_wh: tuple[int, int]) -> None:
        super().__init__()
        for name, size in zip(("across", "down"), input_wh, strict=True):
            fine, wide = (blur_matrix(size, sigma * input_wh[0]) for sigma in (_EDGE_SIGMA, _CONTRAST_SIGMA))
            slope = torch.gradient(fine, dim=0)[0] * input_wh[0] / 32
            self.register_buffer(name, torch.stack([fine, slope, wide]), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        with torch.autocast(images.device.type, enabled=False):
            normalised = images - images.mean(dim=(2, 3), keepdim=True)
            normalised = normalised / ((normalised * normalised).mean(dim=(2, 3), keepdim=True).sqrt() + 1)
            x, y = self.down[0] @ (normalised @ self.across[1].T), self.down[1] @ (normalised @ self.across[0].T)
            contrast = (self.down[2] @ ((x * x + y * y) @ self.across[2].T)).sqrt() + _EDGE_FLOOR
            return torch.cat([normalised, x / contrast, y / contrast], dim=1)


class AligningEncoder(nn.Module):
    """A shape is an affine map and a few learnt modes, which come to move the iris and the lids.

    The embedding is the principal components of the shape and of the edges under the warped mesh. The edges give
    what a few modes cannot: the last fraction of a pixel, and the head's turn. A thumbnail joins them, for crops
    that are too tight to show the lids. Where the two eyes of many people are known, what they share takes the place
    of the principal components, most of which tell faces apart.
    """

    mesh: Tensor
    affine_part: Tensor
    focus: Tensor
    shape_centre: Tensor
    shape_spread: Tensor
    centre: Tensor
    projection: Tensor

    def __init__(self, input_wh: tuple[int, int], embedding_size: int) -> None:
        super().__init__()
        self.edges = Edges(input_wh)
        self.body = nn.Sequential(
            *(conv_block(3, 16, 4, 2), conv_block(16, 32, 3, 2), conv_block(32, 32), conv_block(32, 48, 3, 2)),
            *(nn.Flatten(), nn.Linear(48 * input_wh[0] * input_wh[1] // 64, 128), nn.BatchNorm1d(128), nn.ReLU()),
        )
        self.head = nn.Linear(128, 6 + _MODES)
        self.head.weight.data *= 0.1
        width, height = _MODE_WH
        noise = torch.randn(_MODES, 2, height, width)
        self.modes = nn.Parameter(0.3 * blur_matrix(height, 2) @ noise @ blur_matrix(width, 2).T)

        mesh = cell_centres(*MESH_WH) * _REACH
        focus = (-(mesh**2).sum(dim=1)).exp()
        self.register_buffer("mesh", mesh, persistent=False)
        self.register_buffer("focus", focus / focus.mean(), persistent=False)
        self.register_buffer(
            "affine_part", torch.linalg.qr(nn.functional.pad(mesh, (0, 1), value=1)).Q, persistent=False
        )
        self._parts = [6 + _MODES, len(mesh) // 2, input_wh[0] * input_wh[1] // _THUMBNAIL_CELL_PX**2]
        features = sum(self._parts)
        self.register_buffer("shape_centre", torch.zeros(6 + _MODES))
        self.register_buffer("shape_spread", torch.ones(6 + _MODES))
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("projection", torch.eye(features, embedding_size))

    def shapes(self, maps: Tensor) -> Tensor:
        hidden = self.body(maps.contiguous(memory_format=torch.channels_last) if self.training else maps).float()
        with torch.autocast(maps.device.type, enabled=False):  # Positions need more digits than half precision has.
            return self.head(hidden)

    def deformations(self, shapes: Tensor) -> Tensor:
        """Return how far the modes move each point of the mesh, shape (B, P, 2). They hold no affine motion."""
        modes = interpolate(self.modes, MESH_WH[::-1], mode="bilinear").flatten(2).mT
        modes = _MODE_GAIN * (modes - self.affine_part @ (self.affine_part.T @ modes))
        return (shapes[:, 6:] @ modes.flatten(1)).unflatten(1, (-1, 2))

    def points(self, shapes: Tensor, deformations: Tensor) -> Tensor:
        """Return where the mesh lies in each image, as (B, P, 2) image points."""
        affine, deformed = _AFFINE_GAIN * shapes[:, :6].unflatten(1, (3, 2)), self.mesh + deformations
        return deformed + deformed @ affine[:, :2] + affine[:, 2:]

    def _measure(self, images: Tensor) -> tuple[Tensor, Tensor]:
        maps = self.edges(images)
        shapes = self.shapes(maps)
        edges = sampled(maps[:, 1:], self.points(shapes, self.deformations(shapes))) * self.focus**0.7
        pooled = avg_pool2d(edges.unflatten(2, MESH_WH[::-1]), 2), avg_pool2d(maps[:, :1], _THUMBNAIL_CELL_PX)
        return shapes, torch.cat([part.flatten(1) for part in pooled], dim=1)

    def _features(self, shapes: Tensor, details: Tensor) -> Tensor:
        return torch.cat([((shapes - self.shape_centre) / self.shape_spread).tanh(), details], dim=1)

    def forward(self, images: Tensor, scale: Tensor) -> tuple[Tensor]:
        return ((self._features(*self._measure(images)) - self.centre) @ self.projection,)

    @torch.no_grad()
    def fit_projection(self, images: Tensor, people: Tensor | None = None) -> None:
        """Choose the embedding's directions on unlabelled images, with the parts on like scales.

        Args:
            images: Grey levels, shape (N, 1, H, W). Their principal components become the embedding.
            people: If each two images are the eyes of one picture, a number from 0 for its person, shape (N / 2,).
                The embedding is then what those eyes share.
        """
        shapes, details = map(torch.cat, zip(*(self._measure(part.float()) for part in images.split(256)), strict=True))
        self.shape_centre, self.shape_spread = shapes.median(dim=0).values, _MOST_DEVIATIONS * shapes.std(dim=0) + 1e-9
        features = self._features(shapes, details)
        self.centre, parts = features.mean(dim=0), features.var(dim=0).split(self._parts)
        shares = zip(_PART_WEIGHTS, parts, strict=True)
        weights = torch.cat([weight * (part.sum() + 1e-12).rsqrt().expand(len(part)) for weight, part in shares])
        size, weighted = self.projection.shape[1], features * weights
        if people is None:
            components = torch.linalg.eigh(weighted.T.double().cov()).eigenvectors[:, -size:].float()
        else:
            shared = shared_directions(weighted.unflatten(0, (-1, 2)), people)
            shared = shared / (weighted @ shared).var(dim=0).sum().sqrt()
            shape = torch.eye(len(weights), self._parts[0]) * _FAINT_SHAPE
            components = torch.cat([shared, shape], dim=1)[:, :size]
        # A turn gives all numbers a like spread, so that a calibrator which standardises them does not lift the noise.
        turn = torch.linalg.qr(torch.randn(size, size, generator=torch.Generator().manual_seed(0))).Q
        self.projection = weights[:, None] * components @ turn[: components.shape[1]]

    def aligned(self, images: Tensor) -> Tensor:
        """Return each image in the common shape, (B, P), which is its appearance."""
        shapes = self.shapes(self.edges(images))
        return sampled(images, self.points(shapes, self.deformations(shapes)))[:, 0]

    def redirected(self, images: Tensor, embeddings: Tensor) -> Tensor:
        """Warp images to the shapes that these embeddings hold, to first order."""
        squashed = (embeddings @ torch.linalg.pinv(self.projection) + self.centre)[:, : 6 + _MODES]
        wanted = squashed.clamp(-0.99, 0.99).atanh() * self.shape_spread + self.shape_centre
        own, other = (
            self.points(shapes, self.deformations(shapes)) for shapes in (self.shapes(self.edges(images)), wanted)
        )
        pixels = cell_centres(images.shape[3], images.shape[2]).expand(len(images), -1, -1)
        motion = sampled((own - other).mT.unflatten(2, MESH_WH[::-1]), pixels / _REACH).mT
        return sampled(images, pixels + motion).view_as(images)


def sampled(maps: Tensor, points: Tensor) -> Tensor:
    """Return (B, C, H, W) maps at (B, P, 2) image points, shape (B, C, P)."""
    return grid_sample(maps, points[:, None], padding_mode="border", align_corners=False)[:, :, 0]
