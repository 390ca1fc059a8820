"""What each method learns from. An objective owns its networks and draws its own batches."""

import numpy as np
import torch
from torch import Tensor, nn

from gazeshift.geometry import even_scale
from gazeshift.networks.focused_loss import darkening_focus, focused_loss
from gazeshift.networks.keypoint_encoder import KeypointEncoder
from gazeshift.networks.pupil_loss import guided_look, moved_labels, moved_points, pupil_loss
from gazeshift.networks.redirectors import KeypointRedirector
from gazeshift.simulator.stills import LABELS
from gazeshift.training.augment import Motion, moved_views
from gazeshift.training.dataset_frames import Frames
from gazeshift.training.encoders import flat_encoder, flat_redirector
from gazeshift.training.guides import Guide
from gazeshift.training.pairs import PairSampler
from gazeshift.training.recipe import Recipe

_ANY_RIG = Motion(shift=0.1, roll_deg=8, log_zoom=0.18, flip=True)
_SLIP = Motion(shift=0.08, roll_deg=5, log_zoom=0.08)
_REDIRECTION_WEIGHT = 30.0  # Squared errors of grey levels are small beside the pupil's loss.
_REHEARSED_SHARE = 0.5


class Objective(nn.Module):
    encoder: nn.Module

    def __init__(self, recipe: Recipe, frames: Frames) -> None:
        super().__init__()
        self.recipe, self.frames = recipe, frames

    def forward(self, rng: np.random.Generator) -> Tensor:
        """Draw a batch and return its loss."""
        raise NotImplementedError

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(values)).to(next(self.parameters()).device).float()

    def inputs(self, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        """Return what an encoder takes for these frames."""
        return self.tensor(rows["image"])[:, None], self.tensor(even_scale(rows["aspect"]))

    def redirection_loss(self, redirector: nn.Module, targets: Tensor, embeddings: Tensor) -> Tensor:
        """Redirect each frame of each pair to its partner's gaze."""
        targets = targets / 127.5 - 1
        sources = targets.roll(len(targets) // 2, dims=0)
        redirected, attention = redirector(sources, embeddings)
        attends = self.recipe.focus == "attention" and attention is not None
        focus = attention if attends else darkening_focus(sources, targets)
        return focused_loss(redirected, targets, focus, self.recipe.gamma)

    def pair_sampler(self) -> PairSampler:
        return PairSampler(np.array(self.frames["clip"]), np.array(self.frames["time_s"]), self.recipe.pair_window_s)


class AttentionObjective(Objective):
    """GazeShift as published or, as an ablation, with concatenation in the place of attention."""

    def __init__(self, recipe: Recipe, frames: Frames) -> None:
        super().__init__(recipe, frames)
        self.encoder, self.redirector = flat_encoder(recipe, recipe.embedding_size), flat_redirector(recipe)
        self.pairs = self.pair_sampler()

    def forward(self, rng: np.random.Generator) -> Tensor:
        images, scale = self.inputs(self.frames[self.pairs.draw(-(-self.recipe.batch_size // 2), rng)])
        (embeddings,) = self.encoder(images, scale)
        return self.redirection_loss(self.redirector, images, embeddings)


class SimulatedObjective(Objective):
    """The pupil and the eye's state, from the simulator's labels."""

    encoder: KeypointEncoder

    def __init__(self, recipe: Recipe, frames: Frames) -> None:
        super().__init__(recipe, frames)
        self.encoder = KeypointEncoder(recipe.input_wh, recipe.keypoints)

    def look(self, rows: np.ndarray, motion: Motion, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Show the encoder moved and degraded views. Return each one's loss, and its keypoints with the move undone."""
        scales = even_scale(rows["aspect"])
        views, moves = moved_views(rows["image"], scales, motion, rng)
        labels, scale = moved_labels(self.tensor(rows["labels"]), self.tensor(moves)), self.tensor(scales)
        glance, look = guided_look(self.encoder, self.tensor(views)[:, None], scale, labels)
        # Redirection would trade the pupil's precision for a better picture, so it only reads that keypoint.
        points = look.pupil.detach()[:, None]
        if glance.others is not None:
            points = torch.cat([points, glance.others], dim=1)
        undo = np.linalg.inv(moves[..., :2])
        unmoved = moved_points(points, self.tensor(np.dstack([undo, -undo @ moves[..., 2:]])))
        return pupil_loss(self.encoder, glance, look, scale, labels), unmoved

    def forward(self, rng: np.random.Generator) -> Tensor:
        rows = self.frames[rng.integers(len(self.frames), size=self.recipe.batch_size)]
        return self.look(rows, _ANY_RIG, rng)[0].mean()


class KeypointObjective(SimulatedObjective):
    """Redirection through keypoints, without labels.

    A guide holds the first keypoint on the pupil. Simulated `stills`, if given, are rehearsed in every batch so that
    the encoder does not forget what the recordings rarely show, such as a shut eye.
    """

    def __init__(self, recipe: Recipe, frames: Frames, guide: Guide, stills: np.ndarray | None) -> None:
        super().__init__(recipe, frames)
        self.redirector = KeypointRedirector(recipe.keypoints)
        self.pairs, self.guide, self.stills = self.pair_sampler(), guide, stills
        self.guesses = np.full((len(frames), len(LABELS) + 1), np.nan, np.float32)

    def forward(self, rng: np.random.Generator) -> Tensor:
        numbers = self.pairs.draw(-(-self.recipe.batch_size // 2), rng)
        if len(unseen := numbers[np.isnan(self.guesses[numbers, 0])]):
            self.guesses[unseen] = self.guide(self.frames[unseen])
        rows, count = np.array(self.frames[numbers]), len(numbers)
        rows["labels"], trust = self.guesses[numbers, :-1], self.guesses[numbers, -1]
        if self.stills is not None:
            rehearsed = self.stills[rng.integers(len(self.stills), size=int(count * _REHEARSED_SHARE))]
            rows, trust = np.concatenate([rows, rehearsed]), np.r_[trust, np.ones(len(rehearsed))]
        losses, points = self.look(rows, _SLIP, rng)
        small = self.redirector.shrunk(self.tensor(rows["image"][:count])[:, None])
        redirection = self.redirection_loss(self.redirector, small, points[:count].flatten(1))
        return (losses * self.tensor(trust)).mean() + _REDIRECTION_WEIGHT * redirection
