"""The keypoint encoder's objectives: the `starter` and `fast` recipes."""

import numpy as np
import torch
from torch import Tensor

from gazeshift.geometry import aspect_scale
from gazeshift.simulator.stills import FIRST_OPENING_LABEL, LABELS
from gazeshift.training.dataset_frames import DatasetFrames, Frames
from gazeshift.training.engine.learner import ArrayBatch, Batch
from gazeshift.training.engine.shared_memory import shared_zeros
from gazeshift.training.networks.keypoint_encoder import KeypointEncoder
from gazeshift.training.networks.pupil_loss import (
    anchor_loss,
    opening_loss,
    pose_loss,
    pupil_loss,
    teacher_forced_stages,
    transformed_labels,
    transformed_points,
)
from gazeshift.training.networks.redirectors import KeypointRedirector
from gazeshift.training.objectives.augment import Motion, augmented_views, covered_cells, inverted
from gazeshift.training.objectives.face_shift import face_shift
from gazeshift.training.objectives.objective import Objective, encoder_inputs, image_batch
from gazeshift.training.objectives.pseudo_labels import PseudoLabeller
from gazeshift.training.recipe import Recipe

_ANY_RIG = Motion(shift=0.1, roll_deg=8, log_zoom=0.18, flip=True)
_SLIP = Motion(shift=0.08, roll_deg=5, log_zoom=0.08)
_REDIRECTION_WEIGHT = 30.0  # Squared errors of grey levels are small beside the pupil's loss.
_REHEARSED_SHARE = 0.5


class SimulatedObjective(Objective):
    """The pupil and the eye's state, from the simulator's labels."""

    encoder: KeypointEncoder

    def __init__(self, recipe: Recipe, frames: Frames) -> None:
        super().__init__(recipe, frames)
        self.encoder = KeypointEncoder(recipe.input_wh, recipe.keypoint_network.keypoints)

    def views(self, rows: np.ndarray, motion: Motion, rng: np.random.Generator) -> ArrayBatch:
        """Return moved and degraded views of labelled frames, with each transform and its inverse."""
        views, transforms = augmented_views(rows["image"], aspect_scale(rows["aspect"]), motion, rng)
        labels, outlines = np.split(rows["labels"], [FIRST_OPENING_LABEL], axis=1)
        return image_batch(rows) | {
            "images": views,
            "labels": labels,
            "openings": covered_cells(outlines.reshape(len(rows), -1, 2), transforms, self.encoder.cells_wh),
            "transforms": transforms,
            "inverse_transforms": inverted(transforms),
        }

    def pupil_losses(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return each view's loss, and its keypoints with the transform undone."""
        views, scale = encoder_inputs(batch)
        labels = transformed_labels(batch["labels"], batch["transforms"], scale)
        coarse, refined = teacher_forced_stages(self.encoder, views, scale, labels)
        # Redirection would trade the pupil's precision for a better picture, so it only reads that keypoint.
        points = refined.pupil.detach()[:, None]
        if coarse.others is not None:
            points = torch.cat([points, coarse.others], dim=1)
        losses = pupil_loss(self.encoder, coarse, refined, scale, labels)
        losses = losses + pose_loss(self.encoder.pose(coarse, refined), labels)
        losses = losses + opening_loss(coarse, batch["openings"], labels)
        return losses, transformed_points(points, batch["inverse_transforms"])

    def sample_batch(self, rng: np.random.Generator) -> ArrayBatch:
        return self.views(self.any_frames(rng), _ANY_RIG, rng)

    def forward(self, batch: Batch) -> Tensor:
        return self.pupil_losses(batch)[0].mean()


class KeypointObjective(SimulatedObjective):
    """Redirection through keypoints, without labels.

    A pseudo-labeller holds the first keypoint on the pupil. Simulated `stills`, if given, are rehearsed in every
    batch so that the encoder does not forget what the recordings rarely show, such as a shut eye.
    """

    def __init__(self, recipe: Recipe, frames: Frames, labeller: PseudoLabeller, stills: np.ndarray | None) -> None:
        super().__init__(recipe, frames)
        self.redirector = KeypointRedirector(recipe.keypoint_network.keypoints)
        self.pairs, self.labeller, self.stills = self.pair_sampler(), labeller, stills
        # A dataset's protocols see only embeddings, so there half of the keypoints follow the face and show slip.
        # A profile measures slip from the picture, and on real recordings it gained nothing from these anchors.
        self.anchors = recipe.keypoint_network.keypoints // 2 if isinstance(frames, DatasetFrames) else 0
        self.pseudo_labels = shared_zeros((len(frames), len(LABELS) + 1), np.float32)
        self.is_labelled = shared_zeros((len(frames),), bool)

    def sample_batch(self, rng: np.random.Generator) -> ArrayBatch:
        numbers = self.sample_pairs(rng)
        rows, count = np.array(self.frames[numbers]), len(numbers)
        unseen = ~self.is_labelled[numbers]
        if unseen.any():
            self.pseudo_labels[numbers[unseen]] = self.labeller(rows[unseen])
            self.is_labelled[numbers[unseen]] = True
        rows["labels"], weights = self.pseudo_labels[numbers, :-1], self.pseudo_labels[numbers, -1]
        if self.stills is not None:
            rehearsed = self.stills[rng.integers(len(self.stills), size=int(count * _REHEARSED_SHARE))]
            rows, weights = np.concatenate([rows, rehearsed]), np.r_[weights, np.ones(len(rehearsed))]
        batch = self.views(rows, _SLIP, rng) | {
            "targets": rows["image"][:count],
            "sample_weights": weights.astype(np.float32),
        }
        if self.anchors:
            pairs = zip(*np.split(batch["targets"], 2), strict=True)
            batch["shifts"] = np.array([face_shift(before, after) for before, after in pairs], np.float32)
        return batch

    def forward(self, batch: Batch) -> Tensor:
        losses, points = self.pupil_losses(batch)
        small = self.redirector.shrunk(batch["targets"][:, None].float())
        redirection = self.redirection_loss(self.redirector, small, points[: len(small)].flatten(1))
        loss = (losses * batch["sample_weights"]).mean() + _REDIRECTION_WEIGHT * redirection
        if self.anchors:
            loss = loss + anchor_loss(points[: len(small), -self.anchors :], batch["shifts"])
        return loss
