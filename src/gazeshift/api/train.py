"""Learn an encoder from unlabelled eye video."""

import time
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from gazeshift.core.extras import require
from gazeshift.sources.framing import Framing
from gazeshift.sources.opening import Source, as_sources
from gazeshift.tables.timestamps import TimestampSource
from gazeshift.tracking.model import ModelSettings
from gazeshift.training.budget import TimeBudget
from gazeshift.training.job import EncoderJob
from gazeshift.training.output_folder import is_trained, sole_trainer
from gazeshift.training.picture_cache import DEFAULT_CAP_GB, PictureCache
from gazeshift.training.recipe import Recipe


def train(
    recordings: Source | Sequence[Source],
    out: str | PathLike[str],
    *,
    recipe: str | PathLike[str] | Recipe | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    epochs: float | None = None,
    init: str | PathLike[str] | None = None,
    seed: int = 0,
    leave_out: str | None = None,
    framing: Framing | None = None,
    fps: float | None = None,
    timestamps: TimestampSource | None = None,
    device: str = "auto",
    cache_dir: str | PathLike[str] | None = None,
    cache_gb: float = DEFAULT_CAP_GB,
    face: bool = False,
) -> Path:
    """Train a gaze encoder without labels. The same call resumes a stopped run, and skips a finished one.

    Args:
        recordings: One or several paths or arrays of frames, or a dataset's folder, of which only the training split
            is read.
        out: The model's folder.
        recipe: A built-in recipe's name, or a TOML file. By default "fast" or, for a face or eye crops,
            "remote-fast". Where its starting model cannot follow the pupil, "fast" turns into "redirection".
        minutes: A budget for the whole call, of which learning gets at least 60%. The "fast" recipe's is 5.
        steps: Train for this many steps instead, in a run that `seed` repeats.
        epochs: Train for this many passes over the frames instead, in a run that `seed` repeats.
        init: A model to fine-tune, "starter", or "none" for random weights. By default the recipe decides.
        seed: Chooses the first weights and the batches.
        leave_out: A person to skip in a dataset of eye crops, which has no held-out split of its own.
        framing: How to crop, turn and mirror the frames. It travels with the model. By default, that of `init`.
        fps: The true frame rate, for images or in place of a video's stated one.
        timestamps: The time of each frame, in place of the recording's clock: a table with `time_s`, an .npy file or
            an array.
        device: "cpu", "cuda", "mps", or "auto" for a GPU if one starts.
        cache_dir: Where decoded frames are kept. By default `GAZESHIFT_CACHE`, or the user's cache folder.
        cache_gb: The most that those frames may take.
        face: The recordings show one person's face. Its eyes are cut out, and the model is for `calibrate` with `face`.

    Returns:
        The model's folder.

    Raises:
        SettingsError: An option or the recipe is invalid, or the `train` extra is not installed.
        RecordingError: A recording or the dataset cannot be read.
        ModelError: `init` is damaged, or does not fit the recipe.
        OutputError: `out` cannot be written, holds anything but this run, or is being written by another.
        TrainingError: No open eye that moves was seen, or the run learnt nothing. No model is written.
    """
    started_s = time.monotonic()
    require("train", "Training")
    job = EncoderJob.of(
        as_sources(recordings),
        recipe,
        (minutes, steps, epochs),
        init=init,
        seed=seed,
        leave_out=leave_out,
        framing=framing,
        fps=fps,
        timestamps=timestamps,
        face=face,
    )
    cache = PictureCache.at(cache_dir, cache_gb)
    cache.drop_stale()
    out, settings = Path(out), job.model_settings(cache_gb)
    # Without the lock, since the folder may be read-only.
    if is_trained(out, settings.fingerprint, ModelSettings.load, job.earlier_fingerprint(cache_gb)):
        return out
    with sole_trainer(out):
        if not is_trained(out, settings.fingerprint, ModelSettings.load):
            from gazeshift.training.run import train_model

            train_model(job, settings, out, cache, TimeBudget(job.recipe.optimisation.minutes, started_s), device)
    return out


def clear_cache(cache_dir: str | PathLike[str] | None = None, *, recording: str | PathLike[str] | None = None) -> int:
    """Delete what training has kept of users' pictures: eye images, heads and their boxes. Downloaded models stay.

    Args:
        cache_dir: The cache's folder. By default `GAZESHIFT_CACHE`, or the user's cache folder.
        recording: Delete only the pictures of this recording, or of all that are in this folder, and of those that no
            longer exist. It may have been deleted already.

    Returns:
        The bytes freed.
    """
    cache = PictureCache.at(cache_dir)
    return cache.clear() if recording is None else cache.forget(Path(recording))
