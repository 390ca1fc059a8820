"""Gaze for every frame of recordings."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gazeshift.errors import SettingsError
from gazeshift.geometry import USUAL_IRIS_MM
from gazeshift.sources.framing import Framing
from gazeshift.sources.opening import OVERLAY_ENDING, Source, as_sources
from gazeshift.studies.track_job import FilePath, Job, run_job
from gazeshift.studies.track_plan import destination, is_folder, list_jobs, table_format
from gazeshift.tables.timestamps import TimestampSource
from gazeshift.tracking.profile import Profile
from gazeshift.tracking.webcam.settings import Webcam, webcam_of

if TYPE_CHECKING:
    from gazeshift.core.screen import Screen
    from gazeshift.studies.events import EventSettings
    from gazeshift.tables.table import TableSource


def track(
    recordings: Source | Sequence[Source] = (),
    profile: FilePath | Profile | None = None,
    out: FilePath | None = None,
    *,
    blinks: FilePath | None = None,
    overlay: FilePath | None = None,
    model: FilePath | None = None,
    framing: Framing | None = None,
    swap: bool = False,
    fps: float | None = None,
    timestamps: TimestampSource | None = None,
    targets: "TableSource | None" = None,
    screen: "Screen | None" = None,
    table: "TableSource | None" = None,
    format: str | None = None,
    rate_hz: float | None = None,
    events: "bool | EventSettings" = False,
    overlays: bool = False,
    task: str = "gaze",
    eye: str | None = None,
    jobs: int | None = 1,
    force: bool = False,
    save_profiles: bool = False,
    wall_clock: bool = False,
    face: bool | Webcam = False,
    iris_mm: float = USUAL_IRIS_MM,
) -> dict[str, np.ndarray] | list[Path]:
    """Estimate gaze, the optical axis, openness, blinks and pupil size for every frame of one recording or many.

    Args:
        recordings: A video, image folder, array or device's folder, or several. With a folder as `out`, a folder
            stands for all the recordings in and below it.
        profile: The wearer's calibration. With neither this nor `targets`, eye cameras give no yaw and pitch,
            but each eye's optical axis, by an eyeball that is fitted to the recording itself.
        out: A .csv or .parquet file, or a folder. With none, the table is returned.
        blinks: Also write one recording's table of blinks to this .csv file.
        overlay: Also write one recording's video, with the results drawn in, to this .mp4 file.
        model: The model's folder, when there is no `profile`. By default the built-in one.
        framing: The crop, rotation and layout of the eyes, when there is no `profile`.
        swap: The two cameras have been exchanged.
        fps: The true frame rate, for images or in place of a video's stated one.
        timestamps: The time of each frame, in place of the recording's clock: a table with `time_s`, an .npy file or
            an array. Of several recordings, each has the file of that name in its own folder.
        targets: Calibrate each recording on these instead of taking a profile: "markers", "neon", or a table. If any
            recording has a table of that name in its folder, each must have its own.
        screen: The screen on which to give `x_px` and `y_px`, and in whose pixels the targets are. By default, the
            profile's.
        table: Lists recordings, each with its own profile or targets.
        format: What a folder gets: "csv", "parquet" or "bids".
        rate_hz: Write rows at this even rate instead of one for each frame.
        events: Also write fixations, saccades and blinks beside each table.
        overlays: Also write an overlay video beside each table.
        task: The task's name in BIDS.
        eye: Which eye a lone video shows, "left" or "right", for BIDS.
        jobs: How many recordings to track at once; None suits the machine. Above 1 it starts processes, so a script
            must call this under `if __name__ == "__main__":`.
        force: Track again what an earlier run into the same folder finished.
        save_profiles: Keep in a folder the profiles fitted to `targets`, which hold a pattern of each wearer's skin.
            Beside a single file, the profile is always kept.
        wall_clock: Keep a device's Unix times in a folder's tables. A single file always has them.
        face: The pictures show a face, which gives a rough gaze with no calibration. A profile knows it already.
        iris_mm: The diameter of the wearer's iris, which is the scale of `pupil_diameter_mm`.

    Returns:
        Each recording's gaze table as a path or, with no `out`, one table's columns, with NaN for empty numbers.

    Raises:
        SettingsError: The arguments do not fit together.
        OutputError: An output cannot be written, or would replace something else or something that was changed.
        RecordingError: A recording cannot be read, or some of several failed. `summary.csv` then says which.
        ModelError: The profile or model is damaged, or is for another camera.
        TableError: A table cannot be used.
        CalibrationError: The targets do not give a sound calibration, or `events` has neither that nor an axis.
    """
    path = None if out is None else Path(out)
    folder = path if is_folder(path) else None
    if path is None and (events or overlays):
        raise SettingsError("Events and overlays are written beside a table, so they need an --out.")
    if jobs is not None and jobs < 1:
        raise SettingsError(f"--jobs must be 1 or more, got {jobs}.")
    to = replace(
        destination(table_format(path, format), rate_hz, events, task, eye),
        blinks=blinks,
        overlay=overlay,
        # A folder of results gets passed on, so it holds what is personal only if that is asked for.
        save_profile=save_profiles or folder is None,
        wall_clock=wall_clock or folder is None,
    )

    loaded = profile if profile is None or isinstance(profile, Profile) else Profile.load(profile)
    if loaded is not None and (model is not None or framing not in (None, loaded.settings.framing)):
        raise SettingsError("A profile holds its own model, crop, rotation and layout. Leave those options out.")
    if loaded is not None and targets is not None:
        raise SettingsError("Give a --profile, or --targets to calibrate each recording, but not both.")
    if screen is not None and not face and loaded is None and targets is None and table is None:
        raise SettingsError("Screen pixels need a --profile, --targets to calibrate on, or --face.")
    common = Job("", loaded, targets, to, model, framing, swap, fps, screen, timestamps, webcam_of(face), iris_mm)
    listed = list_jobs(as_sources(recordings), table, common, folder)
    if len(listed) > 1 and (folder is None or blinks or overlay):
        raise SettingsError(
            "Several recordings need a folder as --out, and take no --blinks or --overlay. "
            "--events and --overlays write those for each."
        )

    if folder is not None:
        from gazeshift.studies.batch import track_batch  # One recording starts faster without it.

        return track_batch(listed, folder, at_once=jobs, overlays=overlays, force=force)
    job = listed[0]
    if path is None:
        return run_job(job).columns
    if overlays and overlay is None:
        overlay = path.with_suffix(OVERLAY_ENDING)
    run_job(replace(job, to=replace(job.to, table=path, stem=path.with_suffix(""), overlay=overlay)))
    return [path]
