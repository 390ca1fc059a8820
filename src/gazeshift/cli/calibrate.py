"""The `calibrate` command."""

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
    RecordingArgument,
    Rotate,
    SideBySide,
    Swap,
    framing_from,
    model_framing,
)
from gazeshift.errors import SettingsError


def calibrate(
    recording: RecordingArgument,
    out: Annotated[Path, Option(help="The profile to write.")],
    targets: Annotated[Path | None, Option(help="A table of where the wearer looked, and when.")] = None,
    model: ModelOption = None,
    calibrator: Annotated[str, Option(metavar="default|ridge", help="ridge is the paper's linear fit.")] = "default",
    recentre: Annotated[bool, Option("--recentre", help="Correct a profile from a second of looking ahead.")] = False,
    profile: Annotated[Path | None, Option(help="The profile to recentre. By default, --out itself.")] = None,
    start_s: Annotated[float, Option(help="When the second of looking ahead begins.")] = 0,
    fps: Fps = None,
    crop: Crop = None,
    rotate: Rotate = None,
    mirror: Mirror = False,
    mirror_eye: MirrorEye = None,
    side_by_side: SideBySide = False,
    swap: Swap = False,
) -> None:
    """Fit a profile to a wearer from a few targets."""
    if recentre:
        if targets or model or crop or rotate or mirror or mirror_eye or swap:
            raise SettingsError("--recentre takes its settings from the profile, and no --targets.")
        gazeshift.recentre(recording, profile or out, out, start_s=start_s, fps=fps)
        print(f"Recentred {out}.")
        return
    if targets is None or profile is not None:
        raise SettingsError("Give --targets for a new profile, or --recentre to correct a --profile.")
    framing = framing_from(model_framing(model), crop, rotate, mirror, mirror_eye, side_by_side, swap)
    result = gazeshift.calibrate(recording, targets, out, model=model, calibrator=calibrator, framing=framing, fps=fps)
    for name, eye in result.eyes.items():
        lag = "" if eye.lag_s is None else f", lag {1000 * eye.lag_s:.0f} ms"
        print(f"{name.capitalize()}: cross-validated error {eye.error_deg:.2f}° from {eye.frames_used} frames{lag}")
        for target, miss_deg in eye.bad_targets.items():
            print(f"  Left out bad target {target}: the wearer looked {miss_deg:.1f}° away.")
        for target in eye.unseen_targets:
            print(f"  Left out bad target {target}: the pupil was hidden.")
