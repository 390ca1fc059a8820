"""One GaT training, from heads to a finished model folder."""

import logging
import shutil
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch

from gazeshift.core.fingerprint import short_fingerprint
from gazeshift.core.model_folder import CHECKPOINT_FILE
from gazeshift.errors import TrainingError
from gazeshift.training.engine.distributed import DistributedContext
from gazeshift.training.engine.learner import EarlyStopping, FitSettings
from gazeshift.training.engine.loop import fit
from gazeshift.training.picture_cache import PictureCache
from gazeshift.wild.axes import degrees_between
from gazeshift.wild.datasets.clips import clip_rows, is_moving
from gazeshift.wild.datasets.index import STILL, Heads
from gazeshift.wild.datasets.predicting import Method, predict_heads
from gazeshift.wild.gat.files import save_gat
from gazeshift.wild.gat.model import CLIP_FRAMES, PeopleSettings
from gazeshift.wild.gat.network import GazeTransformer
from gazeshift.wild.training import recipe as gat_recipe
from gazeshift.wild.training.learner import GatLearner, pools_of
from gazeshift.wild.training.patches import Patches
from gazeshift.wild.training.recipe import GatRecipe
from gazeshift.wild.training.seen import save_seen

log = logging.getLogger(__name__)

_LEAST_CHECK_STEPS = 50  # An epoch of a small dataset is too short to judge progress by.
_CPU_BATCH_PX, _GPU_BATCH_PX = 2**19, 2**24


class TorchModel:
    """A network where it trains, with the interface of `PeopleModel`."""

    def __init__(self, network: GazeTransformer, settings: PeopleSettings, device: torch.device) -> None:
        self.network, self.settings, self._device = network.to(device), settings, device

    @torch.no_grad()
    def gaze(self, clips: np.ndarray) -> np.ndarray:
        step = max((_CPU_BATCH_PX if self._device.type == "cpu" else _GPU_BATCH_PX) // clips[0, ..., 0].size, 1)
        return (
            torch.cat([self.network(part.to(self._device)) for part in torch.from_numpy(clips).split(step)])
            .cpu()
            .numpy()
        )


class _Validation:
    """The mean over datasets, and over the modes in training, of the error that `wild benchmark` would give."""

    def __init__(self, datasets: Sequence[Heads], model: TorchModel, modes: set[str]) -> None:
        self._datasets, self._model, self._modes = datasets, model, sorted(modes)
        self._rows = [np.flatnonzero(heads.has_gaze) for heads in datasets]
        self.picture_keys = [np.zeros(0, np.uint64) for _ in datasets]

    def __call__(self) -> float:
        errors_deg = []
        for number, heads in enumerate(self._datasets):
            modes = self._modes if is_moving(clip_rows(heads)).any() else ["image"]
            methods = [Method(self._model, mode, self._model.settings.crop_scale) for mode in modes]
            self._rows[number], gaze, self.picture_keys[number] = predict_heads(heads, self._rows[number], methods)
            errors_deg.append(degrees_between(gaze, heads.gaze[self._rows[number]]).mean())
        return float(np.mean(errors_deg))


def rows_to_train(heads: Heads, mode: str) -> np.ndarray:
    """Return the labelled rows and, for clips, the others of their tracks."""
    fills = (heads.tracks != STILL) & np.isin(heads.tracks, heads.tracks[heads.has_gaze]) & (mode != "image")
    return np.flatnonzero(heads.has_gaze | fills)


def train_gat(
    network: GazeTransformer,
    datasets: Sequence[Heads],
    validation: Sequence[Heads],
    recipe: GatRecipe,
    settings: PeopleSettings,
    out: Path,
    distributed: DistributedContext,
    facts: dict[str, object],
    seen_before: np.ndarray,
    cache: PictureCache,
) -> None:
    """Train into the claimed folder `out`. The settings are written last, and mark the model as finished."""
    pools, all_patches = [], []
    with distributed.main_process_first():
        cache.drop_stale()
        for number, heads in enumerate(datasets):
            rows, key = rows_to_train(heads, recipe.mode), short_fingerprint(settings.fingerprint, number)
            patches = Patches(heads, rows, network.input_px, recipe.crop_scale, cache, key)
            own = pools_of(heads, patches, recipe.mode, black_gaps=settings.black_gaps)
            if not own:
                raise TrainingError(f"{heads.name}: no picture with a label can be read. Check the paths and boxes.")
            pools += own
            all_patches.append(patches)
    learner = GatLearner(network, pools, recipe, distributed.world_size)
    counts = {
        mode: sum(len(pool.samples) for pool in pools if pool.samples.shape[1] == frames)
        for mode, frames in (("image", 1), ("video", CLIP_FRAMES))
    }
    modes = {mode for mode, count in counts.items() if count}
    check = _Validation(validation, TorchModel(network, settings, distributed.device), modes)
    fit_settings = _fit_settings(recipe, learner.epoch_steps, check if validation else None)
    log.info("Training on %d stills and %d clips, on the %s.", *counts.values(), distributed.device.type.upper())
    if not validation:
        log.info("There is no validation data, so the run keeps its last weights. --validation stops it early.")
    try:
        state = fit(learner, fit_settings, distributed, recipe.seed, out)
    except torch.OutOfMemoryError as error:
        raise TrainingError("The GPU is out of memory. Lower --batch-size, or use more GPUs.") from error

    seen = [seen_before, *check.picture_keys, *(patches.index["picture_key"] for patches in all_patches)]
    for patches in all_patches:
        patches.discard()
    if distributed.is_main_process:
        done = {"stills": counts["image"], "clips": counts["video"], "steps": state.steps, "recipe": asdict(recipe)}
        curves = {"losses": state.losses, "validation_deg": [round(error, 4) for error in state.errors]}
        run = {
            "seconds": round(state.seconds, 1),
            "device": distributed.device.type,
            "processes": distributed.world_size,
        }
        # A run that 0.2.0 began has its patches here, and a finished model may be shared.
        shutil.rmtree(out / "heads", ignore_errors=True)
        save_seen(out, np.concatenate(seen))
        save_gat(network.cpu().eval(), replace(settings, training=facts | done | run | curves), out)
        (out / CHECKPOINT_FILE).unlink(missing_ok=True)
    distributed.barrier()


def _fit_settings(recipe: GatRecipe, epoch_steps: int, check: _Validation | None) -> FitSettings:
    steps = recipe.steps or max(round((recipe.epochs or gat_recipe.EPOCHS) * epoch_steps), 1)
    every_steps = max(epoch_steps, _LEAST_CHECK_STEPS)
    # A run of 50 epochs lasts at least 20. A longer one keeps that share, or it might stop while it still warms up.
    least_share = 0 if recipe.minutes else gat_recipe.LEAST_EPOCHS / gat_recipe.EPOCHS
    least_steps = max(gat_recipe.LEAST_EPOCHS * every_steps, round(least_share * steps))
    return FitSettings(
        learning_rate=recipe.peak_rate,
        weight_decay=gat_recipe.WEIGHT_DECAY,
        gradient_clip=gat_recipe.GRADIENT_CLIP,
        steps=None if recipe.minutes else steps,
        seconds=recipe.minutes and 60 * recipe.minutes,
        schedule=gat_recipe.cosine_schedule,
        betas=gat_recipe.BETAS,
        stopping=EarlyStopping(every_steps, least_steps, gat_recipe.PATIENCE_EPOCHS, check) if check else None,
    )
