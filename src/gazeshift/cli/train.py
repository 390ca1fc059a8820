"""The `train` and `clear-cache` commands."""

from pathlib import Path
from typing import Annotated

from typer import Option

import gazeshift
from gazeshift.cli.face_options import Face
from gazeshift.cli.options import (
    CacheOption,
    Crop,
    Fps,
    Mirror,
    MirrorEye,
    RecordingsArgument,
    Rotate,
    SideBySide,
    Swap,
    Timestamps,
    framing_from,
    model_framing,
)

Device = Annotated[str, Option(metavar="auto|cpu|cuda|mps", help="By default a GPU, if one starts.")]
CacheSize = Annotated[float, Option(help="The cache's size limit.")]


def train(
    out: Annotated[Path, Option(help="The model's folder. The same command resumes a stopped run.")],
    recordings: RecordingsArgument = [],  # noqa: B006  # Typer copies it. The starter recipe takes none.
    recipe: Annotated[
        str | None,
        Option(
            metavar="NAME|FILE.toml",
            help="Such as redirection or paper. By default fast, or remote-fast for eye crops.",
        ),
    ] = None,
    minutes: Annotated[float | None, Option(help="A budget for the whole command. The fast recipe's is 5.")] = None,
    steps: Annotated[int | None, Option(help="Train for this many steps, repeatably.")] = None,
    epochs: Annotated[float | None, Option(help="Train for this many passes over the frames, repeatably.")] = None,
    init: Annotated[str | None, Option(metavar="MODEL|none", help="Fine-tune a model, or start from random.")] = None,
    seed: Annotated[int, Option(help="Chooses the first weights and the batches.")] = 0,
    leave_out: Annotated[str | None, Option(metavar="PERSON", help="In a dataset of eye crops, skip this one.")] = None,
    face: Face = False,
    device: Device = "auto",
    cache_dir: CacheOption = None,
    cache_gb: CacheSize = 1.5,
    fps: Fps = None,
    timestamps: Timestamps = None,
    crop: Crop = None,
    rotate: Rotate = None,
    mirror: Mirror = False,
    mirror_eye: MirrorEye = None,
    side_by_side: SideBySide = False,
    swap: Swap = False,
) -> None:
    """Learn a gaze encoder from unlabelled eye video, or from a dataset."""
    framing = framing_from(model_framing(init), crop, rotate, mirror, mirror_eye, side_by_side, swap)
    model = gazeshift.train(
        recordings or [],
        out,
        recipe=recipe,
        minutes=minutes,
        steps=steps,
        epochs=epochs,
        init=init,
        seed=seed,
        leave_out=leave_out,
        framing=framing,
        fps=fps,
        timestamps=timestamps,
        device=device,
        cache_dir=cache_dir,
        cache_gb=cache_gb,
        face=face,
    )
    print(model)


def clear_cache(
    cache_dir: CacheOption = None,
    recording: Annotated[Path | None, Option(help="Delete only the pictures of this recording or folder.")] = None,
) -> None:
    """Delete the eye images, heads and head boxes that training has kept."""
    print(f"Freed {gazeshift.clear_cache(cache_dir, recording=recording) / 1e6:.0f} MB.")
