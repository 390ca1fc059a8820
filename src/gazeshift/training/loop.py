"""The one training loop, with its schedule and checkpoints."""

import json
import logging
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import safetensors.torch
import torch

from gazeshift.errors import TrainingError
from gazeshift.outputs.progress import progress
from gazeshift.storage.atomic import write_whole
from gazeshift.training.devices import has_bfloat16
from gazeshift.training.objectives import Objective
from gazeshift.training.weights import read_tensors

log = logging.getLogger(__name__)

CHECKPOINT_EVERY_S = 15.0
_WARM_UP_SHARE = 0.04
_CURVE_POINTS = 100


@dataclass
class RunState:
    steps: int = 0
    share_done: float = 0.0
    seconds: float = 0.0
    planned_s: float | None = None  # The training time that a budget left, fixed when the run first starts.
    losses: list[float] = field(default_factory=list)  # Means over equal parts of the run.


def fit(objective: Objective, device: torch.device, seed: int, checkpoint: Path, available_s: float | None) -> RunState:
    """Train for the recipe's steps or epochs, or else for `available_s`. A checkpoint, if there is one, is resumed."""
    recipe = objective.recipe
    objective.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(
        objective.parameters(), betas=(0.9, 0.98), weight_decay=recipe.weight_decay, fused=True
    )
    state = _resume(checkpoint, objective, optimiser) if checkpoint.exists() else RunState(planned_s=available_s)
    total_steps = recipe.steps or max(round((recipe.epochs or 0) * len(objective.frames) / recipe.batch_size), 1)
    half_precision = has_bfloat16(device)
    saved_s = time.monotonic()
    started_s, recent = saved_s - state.seconds, []

    with progress("Training") as report:
        while state.share_done < 1:
            rate = min(0.01 + state.share_done / _WARM_UP_SHARE, 1 - state.share_done)
            optimiser.param_groups[0]["lr"] = recipe.learning_rate * rate
            # Seeding each step makes a resumed run equal to one that was never stopped.
            rng = np.random.default_rng([seed, state.steps])
            torch.manual_seed(int(rng.integers(2**63)))
            with torch.autocast(device.type, torch.bfloat16, enabled=half_precision):
                loss = objective(rng)
            optimiser.zero_grad()
            loss.backward()
            norm = torch.nn.utils.clip_grad_norm_(
                objective.parameters(), recipe.gradient_clip, foreach=device.type != "mps"
            )
            if not norm.isfinite():
                raise TrainingError(f"Training diverged at step {state.steps}. Lower the recipe's learning_rate.")
            optimiser.step()

            now_s = time.monotonic()
            state.steps, state.seconds = state.steps + 1, now_s - started_s
            state.share_done = state.seconds / state.planned_s if state.planned_s else state.steps / total_steps
            recent.append(loss.item())
            if state.share_done * _CURVE_POINTS >= len(state.losses) + 1:
                state.losses.append(round(float(np.mean(recent)), 5))
                recent.clear()
            if now_s - saved_s > CHECKPOINT_EVERY_S:
                _save(checkpoint, objective, optimiser, state)
                saved_s = now_s
            report(state.share_done)
    return state


def _save(path: Path, objective: Objective, optimiser: torch.optim.Optimizer, state: RunState) -> None:
    tensors = {f"weights/{name}": value for name, value in objective.state_dict().items()}
    for number, moments in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{number}/{name}": value for name, value in moments.items()}
    packed = {name: value.cpu().contiguous() for name, value in tensors.items()}
    write_whole(path, safetensors.torch.save(packed, {"state": json.dumps(asdict(state))}))


def _resume(path: Path, objective: Objective, optimiser: torch.optim.Optimizer) -> RunState:
    tensors, notes = read_tensors(path, "Delete it to train from the start.")
    weights, saved, parameters = {}, optimiser.state_dict(), list(objective.parameters())
    for name, value in tensors.items():
        match name.split("/"):
            case ["weights", key]:
                weights[key] = value
            case ["optimiser", number, key]:
                # The fused optimiser walks memory in order, so its moments must be laid out like their weights.
                laid_out = torch.empty_like(parameters[int(number)]).copy_(value) if value.ndim else value
                saved["state"].setdefault(int(number), {})[key] = laid_out
    objective.load_state_dict(weights)
    optimiser.load_state_dict(saved)
    state = RunState(**json.loads(notes["state"]))
    log.info("Resuming at step %d, %.0f%% done.", state.steps, 100 * state.share_done)
    return state
