"""What the methods share that redraw whole frames from an embedding."""

import numpy as np
from torch import Tensor

from gazeshift.geometry import aspect_scale
from gazeshift.training.dataset_frames import Frames
from gazeshift.training.encoders import contrast_step
from gazeshift.training.engine.learner import ArrayBatch, Batch
from gazeshift.training.objectives.augment import Motion, augmented_views
from gazeshift.training.objectives.objective import Objective, encoder_inputs, image_batch
from gazeshift.training.recipe import Recipe

CROP_JITTER = Motion(shift=0.06, roll_deg=2.5, log_zoom=0.05)


class ReconstructingObjective(Objective):
    def __init__(self, recipe: Recipe, frames: Frames) -> None:
        super().__init__(recipe, frames)
        self.contrast = contrast_step(recipe)

    def batch_of(self, rows: np.ndarray, rng: np.random.Generator) -> ArrayBatch:
        if not self.recipe.design.jitter:
            return image_batch(rows)
        views, _ = augmented_views(rows["image"], aspect_scale(rows["aspect"]), CROP_JITTER, rng)
        return image_batch(rows) | {"views": views}

    def encoded(self, batch: Batch) -> tuple[Tensor, ...]:
        """Run the encoder, on the jittered views if there are any. It cannot then pass on how a crop was cut or lit."""
        return self.encoder(*encoder_inputs(batch | {"images": batch.get("views", batch["images"])}))

    def target_levels(self, batch: Batch) -> Tensor:
        """Return the grey levels to be redrawn, shape (B, 1, H, W)."""
        return self.contrast(encoder_inputs(batch)[0])

    def targets(self, batch: Batch) -> Tensor:
        """Return them as the decoder's intensities, from -1 to 1."""
        return self.target_levels(batch) / 127.5 - 1
