"""The methods that the paper compares itself with (sections 5.1, A.1.1 and A.1.2)."""

from math import ceil

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import l1_loss, mse_loss

from gazeshift.geometry import to_vector
from gazeshift.training.dataset_frames import DatasetFrames, Frames
from gazeshift.training.encoders import autoencoder, flat_encoder
from gazeshift.training.engine.learner import ArrayBatch, Batch
from gazeshift.training.labels import feature_labels
from gazeshift.training.networks.gaze_loss import angular_loss, calibrated
from gazeshift.training.objectives.objective import Objective, encoder_inputs, image_batch
from gazeshift.training.objectives.pairs import Pairs, crops_of, pairs_for
from gazeshift.training.objectives.reconstruction import ReconstructingObjective
from gazeshift.training.recipe import Recipe

_RESIDUAL_WEIGHT = 0.5
_PIXEL_NOISE = 0.1  # The deviation of the VAE's Gaussian likelihood, for intensities from -1 to 1.
_UNCALIBRATED_WEIGHT = 0.1  # Calibration forgives any scale and offset, so something else must hold them.


class AutoencodingObjective(ReconstructingObjective):
    def __init__(self, recipe: Recipe, frames: Frames) -> None:
        super().__init__(recipe, frames)
        self.encoder, self.decoder = autoencoder(recipe)


class VaeObjective(AutoencodingObjective):
    """Reconstruct each frame by itself. The embedding is the posterior's mean."""

    def sample_batch(self, rng: np.random.Generator) -> ArrayBatch:
        return self.batch_of(self.any_frames(rng), rng)

    def forward(self, batch: Batch) -> Tensor:
        targets = self.targets(batch)
        means, log_variances = (part.float() for part in self.encoded(batch))
        decoded = self.decoder(means + torch.randn_like(means) * (0.5 * log_variances).exp())
        divergence = 0.5 * (means**2 + log_variances.exp() - log_variances - 1).sum(dim=1).mean()
        return mse_loss(decoded.float(), targets) + 2 * _PIXEL_NOISE**2 * divergence / targets[0].numel()


class SharedObjective(AutoencodingObjective):
    """Table 5's first row: one encoder, the target's gaze joined to the source's appearance, and squared error."""

    def __init__(self, recipe: Recipe, frames: Frames) -> None:
        super().__init__(recipe, frames)
        self.pairs = self.pair_sampler()

    def sample_batch(self, rng: np.random.Generator) -> ArrayBatch:
        return self.batch_of(self.frames[self.sample_pairs(rng)], rng)

    def gazes_and_appearances(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """As with separate encoders, appearance is read from the frames as they are."""
        gazes, appearances = self.encoded(batch)
        return gazes, self.encoder(*encoder_inputs(batch))[1] if self.recipe.design.jitter else appearances

    def forward(self, batch: Batch) -> Tensor:
        gazes, appearances = self.gazes_and_appearances(batch)
        decoded = self.decoder(torch.cat([gazes, _partners(appearances)], dim=1))
        return mse_loss(decoded.float(), self.targets(batch))


class CrossEncoderObjective(SharedObjective):
    """Two frames of one eye swap their appearance and, in a dataset of both eyes, two eyes swap their gaze."""

    def __init__(self, recipe: Recipe, frames: Frames) -> None:
        super().__init__(recipe, frames)
        self.other_eyes = crops.other_eyes() if (crops := crops_of(frames)) else np.zeros((0, 2), int)

    def pair_sampler(self) -> Pairs:
        return pairs_for(self.frames, self.recipe, with_eyes=False)

    def sample_batch(self, rng: np.random.Generator) -> ArrayBatch:
        frames, other_eyes = self.frames, self.other_eyes
        is_binocular = isinstance(frames, DatasetFrames) and (frames.split.eyes == 2 or len(other_eyes) > 0)
        count = ceil(self.recipe.optimisation.batch_size / (4 if is_binocular else 2))
        rows = frames[self.pairs.sample(count, rng)]
        if isinstance(frames, DatasetFrames) and is_binocular:
            if len(other_eyes):
                left, right = (frames[numbers] for numbers in other_eyes[rng.integers(len(other_eyes), size=count)].T)
            else:
                left, right = frames.frame_sets(rng.integers(len(frames.split), size=count))[0].T
            right["image"] = right["image"][..., ::-1].copy()  # Mirrored, it looks the other way.
            rows = np.concatenate([rows[:count], left, rows[count:], right])
        return self.batch_of(rows, rng) | {"is_one_eye": np.arange(len(rows)) % (len(rows) // 2) < count}

    def forward(self, batch: Batch) -> Tensor:
        (gazes, appearances), is_one_eye = self.gazes_and_appearances(batch), batch["is_one_eye"][:, None]
        swapped = [
            torch.where(is_one_eye, gazes, _partners(gazes)),
            torch.where(is_one_eye, _partners(appearances), appearances),
        ]
        decoded, targets = self.decoder(torch.cat(swapped, dim=1)).float(), self.targets(batch)
        residual = l1_loss(decoded - _partners(decoded), targets - _partners(targets))
        return l1_loss(decoded, targets) + _RESIDUAL_WEIGHT * residual


def _partners(values: Tensor) -> Tensor:
    return values.roll(len(values) // 2, dims=0)


class SupervisedObjective(Objective):
    """The Siamese network: one encoder for both eyes, and a head from their joined embeddings to a gaze vector."""

    frames: DatasetFrames

    def __init__(self, recipe: Recipe, frames: DatasetFrames) -> None:
        super().__init__(recipe, frames)
        self.encoder = flat_encoder(recipe, recipe.network.embedding_size)
        # A linear head, because calibration takes its place and should be able to do all that it did.
        self.head = nn.Linear(frames.split.eyes * recipe.network.embedding_size, 3)
        self.head.bias.data = torch.tensor([0.0, 0.0, 1.0])

    def sample_batch(self, rng: np.random.Generator) -> ArrayBatch:
        rows, frame_sets = self.frames.frame_sets(
            rng.integers(len(self.frames.split), size=self.recipe.optimisation.batch_size)
        )
        return image_batch(rows.ravel()) | {
            "gazes": to_vector(self.frames.split.angles_deg[frame_sets]).astype(np.float32)
        }

    def forward(self, batch: Batch) -> Tensor:
        (embeddings,), wanted = self.encoder(*encoder_inputs(batch)), batch["gazes"]
        with torch.autocast(wanted.device.type, enabled=False):  # Angles need more digits than half precision has.
            predicted = self.head(embeddings.float().reshape(len(wanted), -1))
            loss = angular_loss(predicted, wanted)
            if self.recipe.supervision.gaze_loss == "calibration-aware":
                loss = angular_loss(calibrated(predicted, wanted), wanted) + _UNCALIBRATED_WEIGHT * loss
        return loss


class FeatureObjective(Objective):
    """The embedding is the pupil's centre and the glints, each column standardised so that its unit does not matter."""

    def __init__(self, recipe: Recipe, frames: DatasetFrames) -> None:
        super().__init__(recipe, frames)
        self.encoder = flat_encoder(recipe, len(recipe.supervision.feature_columns))
        labels = np.ma.masked_invalid(feature_labels(frames.split, recipe))
        spread = labels.std(axis=(0, 1)) + 1e-9
        self.labels, self.frame_sets = ((labels - labels.mean(axis=(0, 1))) / spread).filled(np.nan), frames.frame_sets

    def sample_batch(self, rng: np.random.Generator) -> ArrayBatch:
        count, eyes = self.labels.shape[:2]
        rows, frame_sets = self.frame_sets(rng.integers(count, size=ceil(self.recipe.optimisation.batch_size / eyes)))
        return image_batch(rows.ravel()) | {"features": self.labels[frame_sets].astype(np.float32)}

    def forward(self, batch: Batch) -> Tensor:
        (found,), wanted = self.encoder(*encoder_inputs(batch)), batch["features"].flatten(0, 1)
        known = wanted.isfinite()
        return ((found.float() - wanted.nan_to_num()).abs() * known).sum() / known.sum().clamp(min=1)
