"""The `track` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

import gazeshift
from gazeshift.cli.options import (
    Crop,
    Fps,
    Mirror,
    MirrorEye,
    ModelOption,
    RecordingsArgument,
    Rotate,
    SideBySide,
    Swap,
    framing_from,
    model_framing,
)


def track(
    recordings: RecordingsArgument,
    out: Annotated[Path, Option(help="A .csv file, or a folder for one table per recording.")],
    profile: Annotated[Path | None, Option(help="Without one, only openness, blinks and pupil size.")] = None,
    blinks: Annotated[Path | None, Option(help="Also write a table of blinks.")] = None,
    overlay: Annotated[Path | None, Option(help="Also write an .mp4 video with the results drawn in.")] = None,
    model: ModelOption = None,
    fps: Fps = None,
    crop: Crop = None,
    rotate: Rotate = None,
    mirror: Mirror = False,
    mirror_eye: MirrorEye = None,
    side_by_side: SideBySide = False,
    swap: Swap = False,
) -> None:
    """Estimate gaze for every frame."""
    from gazeshift.storage.profile import Profile

    loaded = profile and Profile.load(profile)
    base = loaded.settings.framing if loaded else model_framing(model)
    framing = framing_from(base, crop, rotate, mirror, mirror_eye, side_by_side, False)
    tables = gazeshift.track(
        recordings, loaded, out, blinks=blinks, overlay=overlay, model=model, framing=framing, swap=swap, fps=fps
    )
    print(*tables, sep="\n")
