"""Learn an encoder from unlabelled eye video."""

import logging
import time
from collections.abc import Sequence
from importlib.util import find_spec
from os import PathLike
from pathlib import Path

from gazeshift.datasets.opening import is_dataset
from gazeshift.errors import ModelError, OutputError, SettingsError
from gazeshift.sources.framing import Framing
from gazeshift.sources.opening import Source, as_sources, fingerprint, open_recording
from gazeshift.storage.atomic import check_folder
from gazeshift.storage.model import CHECKPOINT_FILE, SETTINGS_FILE, STARTER, Model, ModelSettings
from gazeshift.training.dataset_frames import DatasetFrames, Frames
from gazeshift.training.frame_cache import DEFAULT_CAP_GB, FrameCache, digest
from gazeshift.training.labels import training_split
from gazeshift.training.recipe import Recipe, load_recipe

log = logging.getLogger(__name__)

_DECODING_SHARE = 0.2  # Of a time budget.


def train(
    recordings: Source | Sequence[Source],
    out: str | PathLike[str],
    *,
    recipe: str | PathLike[str] = "fast",
    minutes: float | None = None,
    steps: int | None = None,
    epochs: float | None = None,
    init: str | PathLike[str] | None = None,
    seed: int = 0,
    framing: Framing | None = None,
    fps: float | None = None,
    device: str = "auto",
    cache_dir: str | PathLike[str] | None = None,
    cache_gb: float = DEFAULT_CAP_GB,
) -> Path:
    """Train a model into the folder `out`, and return it. The same call resumes a stopped run.

    In place of recordings it takes a dataset's root, and reads only the training split.
    `minutes` is a budget for the whole call; `steps` and `epochs` give a run that `seed` repeats. `init` is a model
    to fine-tune, or "none" for random weights; by default the recipe decides.
    """
    started_s = time.monotonic()
    require_training_extra()
    out, plan, sources = Path(out), load_recipe(recipe).with_length(minutes, steps, epochs), as_sources(recordings)
    if (plan.method == "simulated") == bool(sources):
        raise SettingsError("This recipe takes no recordings." if sources else "Give at least one recording.")
    if not 0 <= seed < 2**63:
        raise SettingsError(f"The seed must be a whole number from 0, got {seed}.")
    start = _starting_model(plan, init)
    framing = framing or (start.settings.framing if start else Framing())
    if (root := next(filter(is_dataset, sources), None)) is not None:
        if len(sources) > 1:
            raise SettingsError(f"{root} is a dataset, so give it alone. --init carries a model on to other data.")
        split, key = training_split(Path(str(root)), plan)
        opened, sizes_wh, inputs = [], {split.size_wh}, [key]
    elif plan.needs_labels:
        raise SettingsError(f"The recipe {recipe} learns from labels, so give it a dataset's folder.")
    else:
        split, opened = None, [open_recording(source, framing, fps) for source in sources]
        sizes_wh, inputs = {size for r in opened for size in r.sizes_wh.values()}, [*map(fingerprint, opened)]
    if start is not None:
        start.check_crop(framing, sizes_wh)
    if plan.encoder_file is not None:
        inputs.append(digest(plan.encoder_file.read_bytes()))
    cache = FrameCache.at(cache_dir, cache_gb)

    start_key = start and digest(start.graph)
    settings = ModelSettings(
        input_wh=plan.input_wh,
        has_keypoints=plan.has_keypoints,
        reads_state=plan.method == "simulated" or (start is not None and start.settings.reads_state),
        framing=framing,
        frame_sizes_wh=[list(size) for size in sorted(sizes_wh)],
        recipe=plan.to_json(),
        fingerprint=digest(inputs, plan, framing, fps, seed, start_key, cache_gb),
        training=None,
    )
    if _is_finished(out, settings):
        log.info("%s is already trained with these inputs and settings.", out)
        return out

    from gazeshift.training.checks import check_dataset, check_moving_eyes
    from gazeshift.training.run import build_objective, train_model
    from gazeshift.training.team import Team

    team = Team(device)
    budget_s = plan.minutes and 60 * plan.minutes
    decoding_s = budget_s and _DECODING_SHARE * budget_s
    frames: Frames
    with team.leader_first():
        if split:
            frames = DatasetFrames.for_recipe(split, framing.left, plan, cache, decoding_s)
            check_dataset(frames)
        elif opened:
            frames = cache.recorded(opened, framing, plan.input_wh, decoding_s)
            names = [f"{r.name}, {eye} eye" if len(r.sizes_wh) > 1 else r.name for r in opened for eye in r.sizes_wh]
            check_moving_eyes(frames, names)
        else:
            frames = cache.simulated(plan.simulated_people, plan.input_wh)
        objective = build_objective(plan, frames, start, cache, seed)
    facts: dict[str, object] = {
        "started_from": start.folder.resolve().name if start else "random weights",
        "seed": seed,
    }
    # `benchmark` flags test people whom a model has seen, in this run or in one that it started from.
    seen = (start and start.settings.training) or {}
    if people := {*seen.get("people", []), *(split.person_keys() if split else [])}:
        facts["people"] = sorted(people)
    if split:
        facts["dataset"] = f"{split.root.resolve().name} ({split.layout})"
    check_folder(out)
    train_model(objective, settings, out, team, facts, budget_s and started_s + budget_s)
    return out


def clear_cache(cache_dir: str | PathLike[str] | None = None) -> int:
    """Delete the decoded frames that training has kept, and return the bytes freed. Other files stay."""
    return FrameCache.at(cache_dir).trim(0)


def require_training_extra(*more: str) -> None:
    if not all(
        find_spec(package) for package in ("torch", "safetensors", "onnxscript", "tensorboard", "accelerate", *more)
    ):
        raise SettingsError(
            'Training needs PyTorch and its companions. In the project\'s folder, run: pip install ".[train]"'
        )


def _starting_model(plan: Recipe, init: str | PathLike[str] | None) -> Model | None:
    choice = plan.init if init is None else init
    if choice == "none":
        return None
    model = Model(STARTER if choice == "starter" else choice)
    if model.settings.input_wh != plan.input_wh or model.settings.has_keypoints != plan.has_keypoints:
        raise ModelError(f"The model {choice} has another network than this recipe. Use its recipe, or --init none.")
    return model


def _is_finished(out: Path, settings: ModelSettings) -> bool:
    """Refuse a folder that holds anything but this run, and say whether the run is done."""
    if (out / SETTINGS_FILE).is_file():
        found = ModelSettings.load(out)
        if found.fingerprint == settings.fingerprint:
            return found.training is not None
        if found.training is not None or (out / CHECKPOINT_FILE).exists():
            raise OutputError(
                f"{out} holds the model of a run with other inputs or settings. Choose another --out, or delete it."
            )
    elif out.exists() and not (out.is_dir() and all(p.name[0] == "." for p in out.iterdir())):
        raise OutputError(f"{out} exists and is not a model. Choose another --out.")
    check_folder(out if out.exists() else out.parent)
    return False
