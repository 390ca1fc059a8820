"""The methods that only eye crops have. The others are the near-eye ones, with other networks and pairs."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import l1_loss

from gazeshift.datasets.split import numbered, spread_rows
from gazeshift.geometry import aspect_scale
from gazeshift.training.dataset_frames import Frames
from gazeshift.training.encoders import flat_encoder
from gazeshift.training.engine.learner import ArrayBatch, Batch
from gazeshift.training.networks.aligning_encoder import AligningEncoder
from gazeshift.training.networks.alignment_loss import alignment_loss
from gazeshift.training.objectives.augment import augmented_views, inverted
from gazeshift.training.objectives.baselines import VaeObjective
from gazeshift.training.objectives.objective import Objective, encoder_inputs, image_batch
from gazeshift.training.objectives.pairs import crops_of
from gazeshift.training.objectives.reconstruction import CROP_JITTER
from gazeshift.training.recipe import Recipe

_PROJECTION_FRAMES = 6000
_LEAST_PEOPLE, _LEAST_PICTURES = 5, 500  # With fewer, what the eyes share would be fitted to these faces.


class AlignmentObjective(Objective):
    """Warp the two crops of a pair onto each other."""

    encoder: AligningEncoder

    def __init__(self, recipe: Recipe, frames: Frames) -> None:
        super().__init__(recipe, frames)
        self.encoder, self.pairs = AligningEncoder(recipe.input_wh, recipe.network.embedding_size), self.pair_sampler()

    def sample_batch(self, rng: np.random.Generator) -> ArrayBatch:
        rows = self.frames[self.sample_pairs(rng)]
        views, transforms = augmented_views(rows["image"], aspect_scale(rows["aspect"]), CROP_JITTER, rng)
        return image_batch(rows) | {"views": views, "inverse_transforms": inverted(transforms)}

    def forward(self, batch: Batch) -> Tensor:
        images, scale = encoder_inputs(batch)
        return alignment_loss(self.encoder, images, batch["views"][:, None].float(), batch["inverse_transforms"], scale)

    def finish(self) -> None:
        encoder, crops = self.encoder.cpu().eval(), crops_of(self.frames)
        if crops is not None and len(other_eyes := crops.other_eyes()) >= _LEAST_PICTURES:
            other_eyes = other_eyes[spread_rows(len(other_eyes), _PROJECTION_FRAMES // 2)]
            people = numbered(crops.people[other_eyes[:, 0]])
            if people.max() + 1 >= _LEAST_PEOPLE:
                encoder.fit_projection(self._images(other_eyes.ravel()), torch.tensor(people))
                return
        encoder.fit_projection(self._images(spread_rows(len(self.frames), _PROJECTION_FRAMES)))

    def _images(self, numbers: np.ndarray) -> Tensor:
        return torch.tensor(self.frames[numbers]["image"])[:, None]


class AutoencoderObjective(VaeObjective):
    """Reconstruct each crop from its own embedding."""

    def forward(self, batch: Batch) -> Tensor:
        return l1_loss(self.decoder(self.encoded(batch)[0]).float(), self.targets(batch))


class FrozenObjective(Objective):
    """Pretrained features as they are. It takes no step."""

    def __init__(self, recipe: Recipe, frames: Frames) -> None:
        super().__init__(recipe, frames)
        self.encoder = flat_encoder(recipe, recipe.network.embedding_size)
