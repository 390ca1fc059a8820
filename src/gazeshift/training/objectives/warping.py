"""The `redirection` recipe's objective: no label, no guide and no simulator."""

from functools import cache
from math import ceil

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from gazeshift.datasets.split import spread_rows
from gazeshift.geometry import aspect_scale
from gazeshift.training.changes import (
    COARSE_PX,
    FINE_PX,
    SIZE_WH,
    MovingPart,
    detail,
    find_blinks,
    followed_change,
    with_lids_drawn_shut,
)
from gazeshift.training.dataset_frames import DatasetFrames, Frames
from gazeshift.training.engine.learner import ArrayBatch, Batch, as_batch
from gazeshift.training.networks.layers import cell_centres
from gazeshift.training.networks.point_encoder import NOMINAL_IRIS_DIAMETER, PointEncoder
from gazeshift.training.networks.warp import Warp
from gazeshift.training.objectives.looks import fit_offsets
from gazeshift.training.objectives.objective import Objective
from gazeshift.training.objectives.pairs import PairSampler
from gazeshift.training.objectives.pseudo_labels import clip_sampler
from gazeshift.training.recipe import Recipe

_GROUP = 4  # Frames of one eye. Encoding costs the most, so each frame is redirected to all the others.
_PLACES = 768
_COARSE_SHARE = 0.375  # Of the groups. Fine detail is precise, but cannot pull a point across a saccade.
_SHUT_FRAMES = 3
_BLINK_WEIGHT = 0.1
_MISSED_BLINK_COST = 0.3  # Of a false one's, since blinks are rarer than in a batch.
_SHIFT, _TURN = 0.06, 0.04  # Deviations of the camera's motion, in image points and in radians or log zoom.
_SHADING, _GLARE, _NOISE = 0.14, 10.0, 2.0
_JUDGED_BATCHES, _JUDGED_CLIPS = 10, 6
_FAR_SHARE = 0.75  # Of the furthest travel.
_FITTED_FRAMES = 1000


class WarpObjective(Objective):
    """The points of frames that were moved and relit must, without that motion, warp the untouched frames."""

    encoder: PointEncoder
    pairs: PairSampler

    def __init__(self, recipe: Recipe, frames: Frames) -> None:
        super().__init__(recipe, frames)
        keypoints, self._clip_sample = recipe.keypoint_network.keypoints, clip_sampler(frames)
        self.encoder, self.warp = PointEncoder(recipe.input_wh, keypoints), Warp(keypoints)
        self.moving_part = cache(lambda clip: MovingPart.of(self._clip_sample(clip)["image"]))
        clips, times_s = np.array(frames["clip"]), np.array(frames["time_s"])
        is_shut, self.is_open = np.zeros(len(frames), bool), np.ones(len(frames), bool)
        if not isinstance(frames, DatasetFrames):  # Its frames are not decoded yet, and seldom follow one another.
            for clip in np.unique(clips):
                own = np.flatnonzero(clips == clip)
                is_shut[own], self.is_open[own] = find_blinks((frames["image"][n] for n in own), times_s[own])
        self.shut_frames, self.other_frames = np.flatnonzero(is_shut), np.flatnonzero(~is_shut)
        self.pairs = PairSampler(clips[~is_shut], times_s[~is_shut], recipe.redirection.pair_window_s)

    def sample_batch(self, rng: np.random.Generator) -> ArrayBatch:
        groups = self.pairs.sample_groups(ceil(self.recipe.optimisation.batch_size / _GROUP), _GROUP, rng)
        numbers = self.other_frames[groups.ravel()]
        rows = self.frames[numbers]
        images, parts = [_halved(image) for image in rows["image"]], [*map(self.moving_part, rows["clip"].tolist())]
        shut = [self._shut_eye(images[i], parts[i], rng) for i in rng.integers(len(rows), size=_SHUT_FRAMES)]
        bands = np.where(np.arange(len(groups))[:, None] < _COARSE_SHARE * len(groups), COARSE_PX, FINE_PX)
        return {
            "images": np.array(images + shut),
            "scales": aspect_scale(np.resize(rows["aspect"], len(rows) + len(shut))).astype(np.float32),
            "details": np.reshape(
                [*map(detail, images, bands.repeat(_GROUP, axis=0))], (*groups.shape, *SIZE_WH[::-1])
            ),
            "is_open": self.is_open[numbers, None],
            "places": np.array([part.sample_places(_PLACES, rng) for part in parts[::_GROUP]]),
        }

    def _shut_eye(self, image: np.ndarray, part: MovingPart, rng: np.random.Generator) -> np.ndarray:
        if len(self.shut_frames) and rng.random() < 0.4:
            return _halved(self.frames[rng.choice(self.shut_frames, 1)]["image"][0])
        return with_lids_drawn_shut(image, part, rng)

    def forward(self, batch: Batch) -> Tensor:
        views, transforms = _moved_and_relit(batch["images"][:, None], batch["scales"])
        points, _, open_logits = self.encoder.read_halved(views)
        with torch.autocast(views.device.type, enabled=False):
            points = points @ transforms[..., :2].mT + transforms[:, None, :, 2]
            false_blinks = (batch["is_open"] * nn.functional.softplus(-open_logits[:-_SHUT_FRAMES])).mean()
            blinks = false_blinks + _MISSED_BLINK_COST * nn.functional.softplus(open_logits[-_SHUT_FRAMES:]).mean()
            return self._errors(batch, points).mean() + _BLINK_WEIGHT * blinks

    def _errors(self, batch: Batch, points: Tensor) -> Tensor:
        return self.warp(batch["details"], points[:-_SHUT_FRAMES].unflatten(0, (-1, _GROUP)), batch["places"])

    @torch.no_grad()
    def finish(self) -> None:
        self.cpu().eval()
        torch.manual_seed(0)
        self._put_iris_first()
        self._fit_offsets()

    @torch.no_grad()
    def redrawn_share(self) -> float:
        """Return how much less the frames of a group differ once they are redirected."""
        rng, errors = np.random.default_rng(0), torch.zeros(2)
        for _ in range(_JUDGED_BATCHES):
            batch = as_batch(self.sample_batch(rng))
            points = self.encoder.read_halved(batch["images"][:, None]).points
            errors += torch.stack([self._errors(batch, one).mean() for one in (points, torch.zeros_like(points))])
        return float(1 - errors[0] / errors[1])

    def _put_iris_first(self) -> None:
        """Calibration tries an eyeball on the first point. Of those that travel far, take the one that holds best."""
        travel, changes, clips = [], [], np.unique(self.frames["clip"])
        for clip in clips[spread_rows(len(clips), _JUDGED_CLIPS)]:
            images = self._clip_sample(clip)["image"]
            points = self.encoder.read_halved(_halved_batch(images)).points[:, :-1].numpy().astype(float)
            travel.append(points.std(axis=0).sum(axis=1))
            changes.append([followed_change(images, one, NOMINAL_IRIS_DIAMETER) for one in points.swapaxes(0, 1)])
        travels_far = np.mean(travel, axis=0) >= _FAR_SHARE * np.mean(travel, axis=0).max()
        iris = int(np.where(travels_far, np.mean(changes, axis=0), np.inf).argmin())
        for values in (*self.encoder.heat_maps.parameters(), self.encoder.nudges, *self.warp.parameters()):
            values[[0, iris]] = values[[iris, 0]]

    def _fit_offsets(self) -> None:
        rows = self.frames[self.other_frames[spread_rows(len(self.other_frames), _FITTED_FRAMES)]]
        images, scales = _halved_batch(rows["image"]), torch.tensor(aspect_scale(rows["aspect"])).float()

        def read(views: Tensor) -> tuple[Tensor, Tensor]:
            outputs = [self.encoder.read_halved(part) for part in views.split(64)]
            return torch.cat([one.points.flatten(1) for one in outputs]), torch.cat([one.looks for one in outputs])

        points, looks = read(images)
        noise = torch.cat([read(_moved_and_relit(images, scales)[0])[1] - looks for _ in range(2)])
        self.encoder.to_offsets.copy_(fit_offsets(points, looks, noise, torch.tensor(rows["clip"].tolist())))


def _halved(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image.astype(np.float32), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def _halved_batch(images: np.ndarray) -> Tensor:
    return torch.tensor(np.array([_halved(image) for image in images]))[:, None]


def _moved_and_relit(images: Tensor, scales: Tensor) -> tuple[Tensor, Tensor]:
    """Return views of (B, 1, H, W) images, and (B, 2, 3) matrices from a view's image points to its image's.

    It is milder than `augmented_views`, whose curves and noise would drown the faint edges that may be all there is.
    """
    count, _, height, width = images.shape
    roll, log_zoom = _TURN * torch.randn(2, count, device=images.device)
    cos, sin = log_zoom.exp() * roll.cos(), log_zoom.exp() * roll.sin()
    linear = torch.stack([cos, -sin, sin, cos], dim=1).view(count, 2, 2) * scales[:, None] / scales[:, :, None]
    transforms = torch.cat([linear, _SHIFT * torch.randn_like(linear[..., :1])], dim=2)
    with torch.autocast(images.device.type, enabled=False):
        grid = nn.functional.pad(cell_centres(width, height, images.device), (0, 1), value=1) @ transforms.mT
        grid = grid.view(count, height, width, 2)
        views = nn.functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
    strengths = torch.rand(count, 3, 1, 1, device=images.device)
    fields = strengths[:, :2] * torch.randn(count, 2, 3, 3, device=images.device)
    shading, glare = nn.functional.interpolate(fields, (height, width), mode="bilinear", align_corners=True).split(1, 1)
    noise = strengths[:, 2:] * torch.randn_like(views[:1])
    return views * (1 + _SHADING * shading) + _GLARE * glare + _NOISE * noise, transforms
