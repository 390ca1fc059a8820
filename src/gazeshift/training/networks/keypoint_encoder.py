"""The `fast` recipe's gaze encoder: a coarse stage on the whole frame, then a refinement stage on the iris."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from gazeshift.training.networks.layers import cell_centres, conv_block, frame_trunk, lift_shadows

PATCH_PX = 32
PATCH_IRISES = 0.72  # The side of the refinement stage's patch, for a pupil of the usual size.
_USUAL_IRIS_DIAMETER = 0.55
_DESCRIPTION_SIZE = 16 * 16 + 32 + 32 + 2 + 2
MASK_FLOOR = 0.1  # Faint doubts all over a map would outweigh a small pupil or opening.
APART_MARGIN = 2.2  # A logit. A real shut eye shows more of a slit than a rendered one, so doubt counts as shut.
LEAST_OPENING = 0.01  # It keeps the means over a shut eye's opening finite.
COVARIANCE_GAIN = 20.0  # It brings a pupil's to about 1.
SHARPNESS = 4.0  # A plain mean of the heat map would land between the pupil and a rival such as dark lashes.


@dataclass
class CoarseOutput:
    logits: Tensor  # (B, cells): which cell holds the pupil.
    votes: Tensor  # (B, cells, 3): each cell's opinion of the pupil's x and y and of the iris's log diameter.
    pupil: Tensor  # (B, 2)
    iris_diameter: Tensor  # (B, 1)
    patch_zoom: Tensor  # (B, 1): the logarithm of the patch's side over its usual one. It grows with the pupil.
    others: Tensor | None  # (B, K - 1, 2): keypoints that redirection is free to place.
    context: Tensor  # (B, C): the features around the pupil.
    opening_logits: Tensor  # (B, cells): which cells lie between the lids.
    opening: Tensor  # (B, 1): their area.
    opening_centre: Tensor  # (B, 2)
    opening_context: Tensor  # (B, C): their mean features.
    features: Tensor  # (B, C, H, W)

    @property
    def patch_side(self) -> Tensor:
        return PATCH_IRISES * self.iris_diameter * self.patch_zoom.exp()


@dataclass
class RefinedOutput:
    pupil: Tensor  # (B, 2)
    pupil_diameter: Tensor  # (B, 1)
    log_spread: Tensor  # (B, 1): the expected error of `pupil`, in iris diameters.
    state_logits: Tensor  # (B, 2): the pupil's visible share, and whether the lids are apart at all.
    lid_gap: Tensor  # (B, 1): the openness if they are.
    covariance: Tensor  # (B, 3): xx, xy and yy of the pupil's points, where the patch's side is 2.
    description: Tensor  # (B, D): all that the heads know of the eye.
    mask_logits: Tensor  # (B, cells): the whole pupil, hidden parts included.
    centre: Tensor  # (B, 2) of the patch,
    reach: Tensor  # and (B, 2) from there to its corner.


class KeypointEncoder(nn.Module):
    """The embedding is the image position of K keypoints, the first of which is the pupil.

    Most of a frame is skin. Finding the eye at half resolution and measuring it in a patch of fixed scale spends
    the network where the gaze is, and works for eyes of any size. Units are those of `geometry`, and `scale` is
    its `aspect_scale`, shape (B, 2).
    """

    cells: Tensor
    patch_powers: Tensor
    patch_grid: Tensor

    def __init__(self, input_wh: tuple[int, int], keypoints: int) -> None:
        super().__init__()
        self.near, self.far, self.mix = frame_trunk()
        self.pupil_maps = nn.Conv2d(32, 4, 1)
        self.zoom_head = nn.Linear(32, 1)
        self.opening_mask = nn.Conv2d(32, 1, 1)
        self.other_maps = None
        if keypoints > 1:
            self.other_maps = nn.Sequential(conv_block(32, 16, 1), nn.Conv2d(16, keypoints - 1, 1))

        self.patch_near = nn.Sequential(conv_block(1, 16, 4, 2), conv_block(16, 16))
        self.patch_far = nn.Sequential(conv_block(16, 32, 3, 2), conv_block(32, 48))
        self.patch_back = nn.Sequential(conv_block(48, 16, 1), nn.Upsample(scale_factor=2))
        self.patch_mix = conv_block(16, 16)
        self.patch_mask = nn.Conv2d(16, 1, 1)
        self.patch_whole = nn.Sequential(conv_block(48, 48, 3, 2), conv_block(48, 16, 1), nn.Flatten())
        self.head = nn.Sequential(nn.Linear(16 * 16 + 32, 96), nn.ReLU(inplace=True), nn.Linear(96, 6))
        self.lid_head = nn.Sequential(nn.Linear(96 + 32 + 1, 32), nn.ReLU(inplace=True), nn.Linear(32, 2))
        # Only calibration asks how the eye lies, so these cost tracking nothing.
        self.pose_maps = nn.Sequential(conv_block(32, 24, 3, 2), conv_block(24, 48, 3, 2))
        self.pose_head = nn.Sequential(
            nn.Linear(_DESCRIPTION_SIZE + 3 + 48, 128), nn.ReLU(inplace=True), nn.Linear(128, 5)
        )

        self.cells_wh = input_wh[0] // 8, input_wh[1] // 8
        cells = cell_centres(*self.cells_wh)
        usual = torch.full((len(cells), 1), _USUAL_IRIS_DIAMETER).log()
        self.register_buffer("cells", torch.cat([cells, usual], dim=1), persistent=False)
        x, y = cell_centres(PATCH_PX // 2, PATCH_PX // 2).T
        powers = torch.stack([torch.ones_like(x), x, y, x * x, y * y, x * y], dim=1) / len(x)
        self.register_buffer("patch_powers", powers, persistent=False)
        self.register_buffer("patch_grid", cell_centres(PATCH_PX, PATCH_PX).T.contiguous(), persistent=False)

    def coarse_stage(self, images: Tensor) -> CoarseOutput:
        near = self.near(lift_shadows(nn.functional.avg_pool2d(images, 2)))
        features = self.mix(near + self.far(near)).float()
        # Positions need more digits than half precision has.
        with torch.autocast(images.device.type, enabled=False):
            by_cell = features.flatten(2).mT
            logits, offsets = self.pupil_maps(features).flatten(2).split([1, 3], dim=1)
            votes, weights = self.cells + 0.2 * offsets.mT, (SHARPNESS * logits.detach()).softmax(dim=-1)
            mean_vote, context = (weights @ votes).flatten(1), (weights @ by_cell).flatten(1)
            pupil, log_iris_diameter = mean_vote.split([2, 1], dim=1)
            others = None
            if self.other_maps is not None:
                others = self.other_maps(features).flatten(2).softmax(dim=-1) @ self.cells[:, :2]
            opening_logits = 4 * self.opening_mask(features).flatten(1) - 3
            areas = _soft_mask(opening_logits) * (4 / len(self.cells))
            opening = areas.sum(dim=1, keepdim=True)
            shares = areas.detach() / (opening.detach() + LEAST_OPENING)
            lids = opening_logits, opening, shares @ self.cells[:, :2], (shares[:, None] @ by_cell).flatten(1)
            sizes = log_iris_diameter.exp(), 0.1 * self.zoom_head(context)
            return CoarseOutput(logits.flatten(1), votes, pupil, *sizes, others, context, *lids, features)

    def refinement_stage(
        self, images: Tensor, scale: Tensor, centre: Tensor, side: Tensor, coarse: CoarseOutput
    ) -> RefinedOutput:
        reach = 0.5 * side / scale
        grid = (centre[..., None] + reach[..., None] * self.patch_grid).transpose(1, 2)
        grid = grid.reshape(-1, PATCH_PX, PATCH_PX, 2)
        patch = nn.functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
        near = self.patch_near(lift_shadows(patch))
        far = self.patch_far(near)
        mixed, whole = self.patch_mix(near + self.patch_back(far)).float(), self.patch_whole(far).float()
        with torch.autocast(images.device.type, enabled=False):
            around_pupil = torch.cat([whole, coarse.context], dim=1)
            hidden = self.head[:-1](around_pupil)
            offset, size, spread, state = self.head[-1](hidden).split([2, 1, 1, 2], dim=1)
            opening_irises = (coarse.opening / coarse.iris_diameter.square()).detach()
            of_lids = self.lid_head(torch.cat([hidden, coarse.opening_context, opening_irises], dim=1))
            lid_gap = opening_irises * (0.3 * of_lids[:, :1]).exp()
            state = torch.cat([state[:, :1], state[:, 1:] + of_lids[:, 1:]], dim=1)
            from_lids = (centre - coarse.opening_centre) / reach
            description = torch.cat([around_pupil, coarse.opening_context, from_lids, scale], dim=1)
            mask_logits = 4 * self.patch_mask(mixed).flatten(1) - 3
            centroid, diameter, covariance = self._ellipse(_soft_mask(mask_logits))
            pupil = centre + reach * (centroid + 0.05 * offset)
            pupil_diameter = side * diameter * (0.05 * size).exp()
            return RefinedOutput(
                pupil, pupil_diameter, spread - 3.5, state, lid_gap, covariance, description, mask_logits, centre, reach
            )

    def pose(self, coarse: CoarseOutput, refined: RefinedOutput) -> Tensor:
        """Return (B, 5), as in `tracking.model.POSE`."""
        overview = self.pose_maps(coarse.features).float().mean(dim=(2, 3))
        with torch.autocast(overview.device.type, enabled=False):
            shape = COVARIANCE_GAIN * refined.covariance.detach()
            return self.pose_head(torch.cat([refined.description, shape, overview], dim=1))

    def _ellipse(self, mask: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return a (B, cells) mask's centre, its diameter as seen head on in sides of the patch, and its covariance."""
        area, sums = (mask @ self.patch_powers).split([1, 5], dim=1)
        area = area + 1e-4
        centroid, squares, product = (sums / area).split([2, 2, 1], dim=1)
        (x, y), (xx, yy) = centroid.split(1, dim=1), (squares - centroid * centroid).split(1, dim=1)
        half_sum, xy = 0.5 * (xx + yy) + 1e-3, product - x * y
        roundness = ((xx * yy - xy * xy) / (half_sum * half_sum)).clamp(0.1, 1.0)
        # A slanted pupil loses area, and is further from the camera. The power is fitted to the simulator's optics.
        stretch = (1 + (1.0001 - roundness).sqrt()) / roundness.sqrt()  # The long axis over the short one.
        return centroid, (area * (4 / torch.pi)).sqrt() * stretch**0.6, torch.cat([xx, xy, yy], dim=1)

    def forward(self, images: Tensor, scale: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Turn (B, 1, H, W) grey levels into embeddings (B, 2K), and the `STATE` and `POSE` of `tracking.model`."""
        coarse = self.coarse_stage(images)
        refined = self.refinement_stage(images, scale, coarse.pupil, coarse.patch_side, coarse)
        visible_logit, apart_logit = refined.state_logits.split(1, dim=1)
        visible, apart = visible_logit.sigmoid(), (apart_logit - APART_MARGIN).sigmoid()
        lids_and_spread = apart * refined.lid_gap, refined.log_spread.exp(), apart * coarse.opening
        covariance = (coarse.patch_side / coarse.iris_diameter).square() * refined.covariance
        state = [coarse.iris_diameter, refined.pupil_diameter, visible, *lids_and_spread, covariance]
        embedding = (
            refined.pupil if coarse.others is None else torch.cat([refined.pupil, coarse.others.flatten(1)], dim=1)
        )
        return embedding, torch.cat(state, dim=1), self.pose(coarse, refined)


def _soft_mask(logits: Tensor) -> Tensor:
    return ((logits.sigmoid() - MASK_FLOOR) / (1 - 2 * MASK_FLOOR)).clamp(0, 1)
