"""The `embed` and `export` commands."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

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
    Timestamps,
    framing_from,
    model_framing,
)


def embed(
    recording: RecordingArgument,
    out: Annotated[Path, Option(help="The .npy file to write.")],
    model: ModelOption = None,
    fps: Fps = None,
    timestamps: Timestamps = None,
    crop: Crop = None,
    rotate: Rotate = None,
    mirror: Mirror = False,
    mirror_eye: MirrorEye = None,
    side_by_side: SideBySide = False,
    swap: Swap = False,
) -> None:
    """Save the encoder's output for every frame."""
    framing = framing_from(model_framing(model), crop, rotate, mirror, mirror_eye, side_by_side, swap)
    frames, numbers = gazeshift.embed(recording, model, out, framing=framing, fps=fps, timestamps=timestamps).shape
    print(f"{frames} frames of {numbers} numbers")


def export(
    profile: Annotated[Path, Argument(metavar="PROFILE", help="A file from `calibrate`.")],
    out: Annotated[Path, Option(help="The .onnx file to write.")],
    float32: Annotated[bool, Option("--float32", help="For runtimes without 8-bit operators. It is slower.")] = False,
    calibration: Annotated[
        Path | None, Option(help="Write the wearer's numbers to this .npy file, so that --out serves every wearer.")
    ] = None,
    model: Annotated[Path | None, Option(help="For --calibration: the profile's model, if not the built-in.")] = None,
) -> None:
    """Write a profile as one ONNX file, and state its inputs. It holds a pattern of the wearer's skin."""
    print(gazeshift.export(profile, out, float32=float32, calibration=calibration, model=model))
