"""One training run, from frames to a finished model folder."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import inf
from pathlib import Path

import torch

from gazeshift.core.atomic import check_folder, write_whole
from gazeshift.core.model_folder import CHECKPOINT_FILE
from gazeshift.errors import TrainingError
from gazeshift.tracking.model import ENCODER_FILE, Model, ModelSettings
from gazeshift.training.budget import TimeBudget
from gazeshift.training.checks import check_frames, check_loss_fell, check_not_collapsed
from gazeshift.training.dataset_frames import DatasetFrames, Frames
from gazeshift.training.engine.checkpoint import RunState
from gazeshift.training.engine.distributed import DistributedContext
from gazeshift.training.engine.learner import FitSettings
from gazeshift.training.engine.loop import fit
from gazeshift.training.frame_cache import recorded_frames, simulated_frames
from gazeshift.training.job import EncoderJob
from gazeshift.training.objectives import baselines
from gazeshift.training.objectives import remote as remote_objectives
from gazeshift.training.objectives.keypoints import KeypointObjective, SimulatedObjective
from gazeshift.training.objectives.objective import Objective
from gazeshift.training.objectives.pseudo_labels import consensus_labels, dark_pupil_labeller
from gazeshift.training.objectives.redirection import AttentionObjective
from gazeshift.training.objectives.warping import WarpObjective
from gazeshift.training.onnx_export import encoder_graph
from gazeshift.training.picture_cache import PictureCache
from gazeshift.training.pretrained import load_pretrained
from gazeshift.training.recipe import Recipe
from gazeshift.training.route import describe_redirection, describe_refinement, is_blind
from gazeshift.training.weights import save_weights, start_from

log = logging.getLogger(__name__)

_OBJECTIVES: dict[str, Callable[..., Objective]] = {
    "attention": AttentionObjective,
    "concatenation": AttentionObjective,
    "shared": baselines.SharedObjective,
    "cross-encoder": baselines.CrossEncoderObjective,
    "vae": baselines.VaeObjective,
    "supervised": baselines.SupervisedObjective,
    "features": baselines.FeatureObjective,
    "warp": WarpObjective,
    "simulated": SimulatedObjective,
    "alignment": remote_objectives.AlignmentObjective,
    "autoencoder": remote_objectives.AutoencoderObjective,
    "frozen": remote_objectives.FrozenObjective,
}


def build_objective(
    recipe: Recipe, frames: Frames, init: Model | None, cache: PictureCache, seed: int, simulating_s: float = inf
) -> Objective:
    torch.manual_seed(seed)
    objective: Objective
    if recipe.extra == "baselines":
        from gazeshift.training.objectives.contrastive import ByolObjective, SimclrObjective

        objective = (SimclrObjective if recipe.method == "simclr" else ByolObjective)(recipe, frames)
    elif recipe.method != "keypoints":
        objective = _OBJECTIVES[recipe.method](recipe, frames)
    elif init is not None:
        stills = simulated_frames(cache, recipe.keypoint_network.simulated_people, recipe.input_wh, simulating_s)
        objective = KeypointObjective(recipe, frames, partial(consensus_labels, init.state_reader), stills)
    else:
        objective = KeypointObjective(recipe, frames, dark_pupil_labeller(frames), None)
    if init is not None:
        start_from(objective, init.folder)
    elif recipe.remote.pretrained is not None:
        for name, module in objective.named_modules():
            if name.endswith(".resnet"):
                load_pretrained(module, recipe.remote.pretrained)
    return objective


def train_model(
    job: EncoderJob, settings: ModelSettings, out: Path, cache: PictureCache, budget: TimeBudget, device: str
) -> None:
    """Train into `out`. Its settings are written first, to claim the folder, and last, to mark it finished."""
    distributed = DistributedContext(device)
    with distributed.main_process_first():
        frames = _load_frames(job, cache, budget)
        if _needs_redirection(job, frames, out):
            job = job.by_redirection()
            settings = replace(settings, recipe=job.recipe.to_json())
        check_frames(frames, job.recipe, job.data.clip_names)
        objective = build_objective(job.recipe, frames, job.start, cache, job.seed, budget.simulating_s)
    check_folder(out)
    if distributed.is_main_process:
        settings.save(out)
    log.info("Training on %d frames, on the %s.", len(frames), distributed.device.type.upper())
    state = RunState()
    if job.recipe.method != "frozen":
        fit_settings = _fit_settings(job.recipe, len(frames), distributed.world_size, budget)
        state = fit(objective, fit_settings, distributed, job.seed, out)
    if distributed.is_main_process:
        objective.finish()
        _check_result(job, objective, state, out)
        facts = job.origin() | {"device": distributed.device.type, "processes": distributed.world_size}
        _save_model(objective, settings, out, facts, state)
        if gain := _describe_gain(job, objective, out):
            log.info("%s", gain)
    distributed.barrier()


def _needs_redirection(job: EncoderJob, frames: Frames, out: Path) -> bool:
    redirects = job.recipe.method == "keypoints" and job.recipe.keypoint_network.keypoints > 1
    if not redirects or job.start is None:
        return False
    if (out / CHECKPOINT_FILE).exists():  # Its frames may be others now, but it must go on as it began.
        return not ModelSettings.load(out).finds_pupil
    return not isinstance(frames, DatasetFrames) and is_blind(job.start.state_reader, frames, job.data.clip_names)


def _describe_gain(job: EncoderJob, objective: Objective, out: Path) -> str | None:
    if isinstance(objective, WarpObjective):
        return describe_redirection(objective.redrawn_share(), blink_frames=len(objective.shut_frames))
    if isinstance(objective, KeypointObjective) and job.start is not None and job.start.settings.reads_state:
        return describe_refinement(job.start, Model(out), objective.frames)
    return None


def _load_frames(job: EncoderJob, cache: PictureCache, budget: TimeBudget) -> Frames:
    recipe, data = job.recipe, job.data
    if data.split is not None:
        return DatasetFrames.for_recipe(data.split, job.framing.left, recipe, cache, budget.decoding_s)
    if data.recordings:
        return recorded_frames(cache, data.recordings, job.framing, recipe.input_wh, budget.decoding_s)
    return simulated_frames(cache, recipe.keypoint_network.simulated_people, recipe.input_wh, budget.decoding_s)


def _fit_settings(recipe: Recipe, frames: int, processes: int, budget: TimeBudget) -> FitSettings:
    given = recipe.optimisation
    steps = given.steps
    if given.epochs is not None:
        steps = round(given.epochs * frames / (given.batch_size * processes))
    settings = FitSettings(given.learning_rate, given.weight_decay, given.gradient_clip, steps, budget.learning_s())
    return replace(settings, schedule=lambda _: 1.0) if recipe.design.schedule == "constant" else settings


def _check_result(job: EncoderJob, objective: Objective, state: RunState, out: Path) -> None:
    try:
        check_not_collapsed(objective)
        # A model that starts well may have nothing left to gain.
        if job.start is None and job.recipe.remote.pretrained is None:
            check_loss_fell(state)
    except TrainingError:
        (out / CHECKPOINT_FILE).unlink(missing_ok=True)  # It would bar a better run from this folder.
        raise


def _save_model(objective: Objective, settings: ModelSettings, out: Path, facts: dict, state: RunState) -> None:
    save_weights(objective, out)
    graph = encoder_graph(objective.encoder, settings.input_wh, with_state=settings.reads_state)
    write_whole(out / ENCODER_FILE, graph)
    done = {"frames": len(objective.frames), "steps": state.steps, "seconds": round(state.seconds, 1)}
    if isinstance(objective.frames, DatasetFrames) and (skipped := objective.frames.skipped()):
        log.warning("%s: %d images are missing or damaged, and were skipped.", objective.frames.split.root, skipped)
        done["skipped_images"] = skipped
    replace(settings, training=facts | done | {"losses": state.losses}).save(out)
    (out / CHECKPOINT_FILE).unlink(missing_ok=True)
