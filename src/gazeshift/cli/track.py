"""The `track` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import gazeshift
from gazeshift.cli.face_options import CameraCm, Face, FovDeg, face_from
from gazeshift.cli.options import (
    Crop,
    Fps,
    Mirror,
    MirrorEye,
    ModelOption,
    Rotate,
    SideBySide,
    Swap,
    Timestamps,
    framing_from,
    model_framing,
)
from gazeshift.cli.target_options import DistanceCm, ScreenCm, ScreenPx, screen_from
from gazeshift.errors import SettingsError

_RECORDINGS_HELP = (
    "Videos, image folders, .npz files, folders with left.* and right.*, "
    "Pupil Core or Neon folders, or a folder of these."
)


def track(
    out: Annotated[Path, Option(help="A .csv or .parquet file, or a folder for one table per recording.")],
    recordings: Annotated[list[Path] | None, Argument(metavar="RECORDING...", help=_RECORDINGS_HELP)] = None,
    profile: Annotated[
        Path | None, Option(help="Without one, eye cameras give the optical axis, and a face a rough gaze.")
    ] = None,
    targets: Annotated[
        Path | None, Option(metavar="FILE|markers|neon", help="Calibrate each recording on its own targets instead.")
    ] = None,
    table: Annotated[Path | None, Option(help="A table of recordings, each with its profile or targets.")] = None,
    format: Annotated[str | None, Option(metavar="csv|parquet|bids", help="What a folder as --out gets.")] = None,
    rate: Annotated[float | None, Option(metavar="HZ", help="Write rows at this even rate, not one per frame.")] = None,
    events: Annotated[
        bool, Option("--events", help="Also write fixations, saccades and blinks. They assume a still head.")
    ] = False,
    saccade_deg_s: Annotated[
        float | None, Option(help="The speed that parts saccades from fixations. By default 30.")
    ] = None,
    min_fixation_s: Annotated[float | None, Option(help="The shortest fixation. By default 0.06.")] = None,
    task: Annotated[str, Option(help="The task's name in BIDS.")] = "gaze",
    eye: Annotated[str | None, Option(metavar="left|right", help="Which eye a lone video shows, for BIDS.")] = None,
    jobs: Annotated[int | None, Option(help="Recordings tracked at once. By default, one for every two cores.")] = None,
    force: Annotated[bool, Option("--force", help="Track again what an earlier run finished.")] = False,
    save_profiles: Annotated[
        bool,
        Option("--save-profiles", help="Keep in a folder the profiles fitted to --targets. They hold skin patterns."),
    ] = False,
    wall_clock: Annotated[
        bool, Option("--wall-clock", help="Keep a device's Unix times in a folder's tables. A single file has them.")
    ] = False,
    blinks: Annotated[Path | None, Option(help="Also write a .csv table of each eye's blinks.")] = None,
    overlay: Annotated[Path | None, Option(help="Also write an .mp4 video with the results drawn in.")] = None,
    overlays: Annotated[bool, Option("--overlays", help="Write such a video beside each table.")] = False,
    face: Face = False,
    camera_cm: CameraCm = None,
    fov_deg: FovDeg = None,
    screen_px: ScreenPx = None,
    screen_cm: ScreenCm = None,
    distance_cm: DistanceCm = None,
    model: ModelOption = None,
    fps: Fps = None,
    timestamps: Timestamps = None,
    crop: Crop = None,
    rotate: Rotate = None,
    mirror: Mirror = False,
    mirror_eye: MirrorEye = None,
    side_by_side: SideBySide = False,
    swap: Swap = False,
    iris_mm: Annotated[
        float | None, Option(help="The iris's diameter, which is the scale of pupil_diameter_mm. By default 11.8.")
    ] = None,
) -> None:
    """Estimate gaze for every frame."""
    from gazeshift.geometry import USUAL_IRIS_MM
    from gazeshift.tracking.profile import Profile

    loaded = None if profile is None else Profile.load(profile)
    base = loaded.settings.framing if loaded else model_framing(model)
    framing = framing_from(base, crop, rotate, mirror, mirror_eye, side_by_side, False)
    given = {"saccade_deg_s": saccade_deg_s, "min_fixation_s": min_fixation_s}
    settings = None
    if thresholds := {name: value for name, value in given.items() if value is not None}:
        from gazeshift.studies.events import EventSettings

        if not events:
            raise SettingsError("--saccade-deg-s and --min-fixation-s go with --events.")
        settings = EventSettings(**thresholds)
    tables = gazeshift.track(
        recordings or [],
        loaded,
        out,
        blinks=blinks,
        overlay=overlay,
        model=model,
        framing=framing,
        swap=swap,
        fps=fps,
        timestamps=timestamps,
        targets=targets,
        screen=screen_from(screen_px, screen_cm, distance_cm),
        table=table,
        format=format,
        rate_hz=rate,
        events=settings or events,
        overlays=overlays,
        task=task,
        eye=eye,
        jobs=jobs,
        force=force,
        save_profiles=save_profiles,
        wall_clock=wall_clock,
        face=face_from(face, camera_cm, fov_deg),
        iris_mm=USUAL_IRIS_MM if iris_mm is None else iris_mm,
    )
    print(*tables, sep="\n")
