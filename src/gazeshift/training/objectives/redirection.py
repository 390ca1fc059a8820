"""The paper's objective: redraw a frame with the gaze of another."""

import numpy as np
from torch import Tensor

from gazeshift.training.dataset_frames import Frames
from gazeshift.training.encoders import flat_encoder, flat_redirector
from gazeshift.training.engine.learner import ArrayBatch, Batch
from gazeshift.training.objectives.reconstruction import ReconstructingObjective
from gazeshift.training.recipe import Recipe


class AttentionObjective(ReconstructingObjective):
    """GazeShift as published or, as an ablation, with concatenation in the place of attention."""

    def __init__(self, recipe: Recipe, frames: Frames) -> None:
        super().__init__(recipe, frames)
        self.encoder, self.redirector = flat_encoder(recipe, recipe.network.embedding_size), flat_redirector(recipe)
        self.pairs = self.pair_sampler()

    def sample_batch(self, rng: np.random.Generator) -> ArrayBatch:
        return self.batch_of(self.frames[self.sample_pairs(rng)], rng)

    def forward(self, batch: Batch) -> Tensor:
        (embeddings,) = self.encoded(batch)
        return self.redirection_loss(self.redirector, self.target_levels(batch), embeddings)
