"""The `calibrate` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

import gazeshift
from gazeshift.cli.face_options import CameraCm, Face, FovDeg, face_from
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
    Timestamps,
    framing_from,
    model_framing,
)
from gazeshift.cli.target_options import (
    TARGETS_METAVAR,
    Between,
    DistanceCm,
    ScreenCm,
    ScreenPx,
    screen_from,
    span_from,
)
from gazeshift.errors import SettingsError


def calibrate(
    recording: RecordingArgument,
    out: Annotated[Path, Option(help="The profile to write.")],
    targets: Annotated[
        Path | None,
        Option(
            metavar=TARGETS_METAVAR,
            help="A table of where the wearer looked and when, Pupil Core's markers, or Neon's own gaze.",
        ),
    ] = None,
    between: Between = None,
    face: Face = False,
    camera_cm: CameraCm = None,
    fov_deg: FovDeg = None,
    screen_px: ScreenPx = None,
    screen_cm: ScreenCm = None,
    distance_cm: DistanceCm = None,
    model: ModelOption = None,
    calibrator: Annotated[str, Option(metavar="default|ridge", help="ridge is the paper's linear fit.")] = "default",
    recentre: Annotated[bool, Option("--recentre", help="Correct a profile from a second of looking ahead.")] = False,
    profile: Annotated[Path | None, Option(help="The profile to recentre. By default, --out itself.")] = None,
    start_s: Annotated[float, Option(help="When the second of looking ahead begins.")] = 0,
    fps: Fps = None,
    timestamps: Timestamps = None,
    crop: Crop = None,
    rotate: Rotate = None,
    mirror: Mirror = False,
    mirror_eye: MirrorEye = None,
    side_by_side: SideBySide = False,
    swap: Swap = False,
) -> None:
    """Fit a profile to a wearer from one target or more."""
    has_screen = screen_px is not None or screen_cm is not None  # A distance alone is that of the targets.
    screen, between_s = screen_from(screen_px, screen_cm, distance_cm) if has_screen else None, span_from(between)
    if recentre:
        if any(
            (targets, screen, distance_cm, between_s, model, crop, rotate, mirror, mirror_eye, swap, camera_cm, fov_deg)
        ):
            raise SettingsError("--recentre takes its settings from the profile, and no --targets.")
        gazeshift.recentre(recording, profile or out, out, start_s=start_s, fps=fps, timestamps=timestamps)
        print(f"Recentred {out}.")
        return
    if targets is None or profile is not None:
        raise SettingsError("Give --targets for a new profile, or --recentre to correct a --profile.")
    framing = framing_from(model_framing(model), crop, rotate, mirror, mirror_eye, side_by_side, swap)
    result = gazeshift.calibrate(
        recording,
        targets,
        out,
        model=model,
        calibrator=calibrator,
        framing=framing,
        fps=fps,
        timestamps=timestamps,
        screen=screen,
        between_s=between_s,
        distance_cm=distance_cm,
        face=face_from(face, camera_cm, fov_deg),
    )
    print(result.describe())
