"""GaT under the one training loop: balanced batches of stills and clips, and the angular loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
import torch
from torch import Tensor

from gazeshift.training.engine.learner import ArrayBatch, Batch, Learner
from gazeshift.training.networks.gaze_loss import angular_loss
from gazeshift.wild.datasets.clips import clip_gaps, clip_rows, is_moving
from gazeshift.wild.datasets.index import Heads
from gazeshift.wild.gat.model import CLIP_CENTRE
from gazeshift.wild.gat.network import GazeTransformer
from gazeshift.wild.training.augment import Augmentation
from gazeshift.wild.training.patches import Patches
from gazeshift.wild.training.recipe import GatRecipe


@dataclass(frozen=True)
class Pool:
    """One dataset's stills, or its clips."""

    patches: Patches
    gaze: np.ndarray  # For each row of the dataset.
    samples: np.ndarray  # (N, 1) or (N, 8) rows.
    is_black: np.ndarray  # For each place of `samples`.


def pools_of(heads: Heads, patches: Patches, mode: str, *, black_gaps: bool) -> list[Pool]:
    """With the mode "video", heads that have no neighbours still count, as stills."""
    readable = np.flatnonzero(patches.index["size"])
    clips = readable[clip_rows(heads[readable])]
    is_labelled = heads.has_gaze[readable]
    as_clip = is_labelled & is_moving(clips) & (mode != "image")
    as_still = is_labelled & ~(as_clip & (mode == "video"))
    is_black = clip_gaps(heads[readable]) & black_gaps
    stills = Pool(patches, heads.gaze, readable[as_still, None], is_black[as_still, CLIP_CENTRE, None])
    moving = Pool(patches, heads.gaze, clips[as_clip], is_black[as_clip])
    return [pool for pool in (stills, moving) if len(pool.samples)]


class GatLearner(Learner):
    def __init__(self, network: GazeTransformer, pools: Sequence[Pool], recipe: GatRecipe, processes: int = 1) -> None:
        super().__init__()
        self.network, self.pools, self.recipe, self._processes = network, pools, recipe, processes
        # The full size keeps a GPU busy as it is, and a recording for each shape would cost memory.
        self.is_replayable = self.is_replayable and network.size == "small"

    @property
    def epoch_steps(self) -> int:
        """In an epoch each pool is resampled to the pools' mean size, and has an equal share of the steps."""
        mean_batch = np.mean([self.recipe.batch(pool.samples.shape[1]) for pool in self.pools])
        return max(round(sum(len(pool.samples) for pool in self.pools) / mean_batch), 1)

    def sample_batch(self, rng: np.random.Generator) -> ArrayBatch:
        """A batch comes from one pool, so stills and clips never mix. Frames without a label get zeros."""
        pool, side_px = self.pools[int(rng.integers(len(self.pools)))], self.network.input_px
        count = ceil(self.recipe.batch(pool.samples.shape[1]) / self._processes)
        drawn = rng.integers(len(pool.samples), size=count)
        samples, is_black = pool.samples[drawn], pool.is_black[drawn]
        clips, gaze = np.empty((*samples.shape, side_px, side_px, 3), np.uint8), pool.gaze[samples]
        for number, rows in enumerate(samples.tolist()):
            change = Augmentation.random(rng) if self.recipe.augment else Augmentation()
            clips[number] = change.clip([pool.patches[row] for row in rows], side_px)
            gaze[number] = change.gaze(gaze[number])
        clips[is_black], gaze[is_black] = 0, 0
        return {"clips": clips, "gaze": np.nan_to_num(gaze).astype(np.float32)}

    def forward(self, batch: Batch) -> Tensor:
        """Return the mean angle over the frames that have a label."""
        predicted, gaze = self.network(batch["clips"]), batch["gaze"]
        is_labelled = gaze.any(dim=-1, keepdim=True)
        # An unlabelled frame is compared with itself, so it adds no angle, and has no gradient.
        filler = predicted.detach()
        loss = angular_loss(torch.where(is_labelled, predicted, filler), torch.where(is_labelled, gaze, filler))
        return loss / is_labelled.float().mean()
