"""Gaze for every frame of recordings."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from os import PathLike
from pathlib import Path

import numpy as np

from gazeshift.api.inputs import open_for_model
from gazeshift.errors import GazeShiftError, RecordingError, SettingsError
from gazeshift.outputs.gaze_table import (
    BLINKS_SIGNATURE,
    GAZE_SIGNATURE,
    blink_writer,
    gaze_columns,
    gaze_writer,
)
from gazeshift.outputs.progress import progress
from gazeshift.samples import Sample
from gazeshift.sources.framing import Framing
from gazeshift.sources.opening import Source, as_sources
from gazeshift.sources.recording import Recording
from gazeshift.storage.atomic import check_output
from gazeshift.storage.model import Model
from gazeshift.storage.profile import Profile
from gazeshift.tracking.tracker import Tracker

log = logging.getLogger(__name__)

FilePath = str | PathLike[str]


def track(
    recordings: Source | Sequence[Source],
    profile: FilePath | Profile | None = None,
    out: FilePath | None = None,
    *,
    blinks: FilePath | None = None,
    overlay: FilePath | None = None,
    model: FilePath | None = None,
    framing: Framing | None = None,
    swap: bool = False,
    fps: float | None = None,
) -> dict[str, np.ndarray] | list[Path]:
    """Write each recording's gaze table and return the paths or, with no `out`, return one table's columns.

    `out` is a .csv file, or a folder. With no `profile` the tables hold openness, blinks and pupil size but no gaze,
    from `model` or the built-in one and with `framing`. `swap` says that the cameras have been exchanged.
    """
    sources = as_sources(recordings)
    to_folder = out is not None and (Path(out).is_dir() or Path(out).suffix.lower() != ".csv")
    if len(sources) != 1 and (not to_folder or blinks or overlay):
        raise SettingsError("Several recordings need a folder as --out, and take no --blinks or --overlay.")
    loaded = profile if profile is None or isinstance(profile, Profile) else Profile.load(profile)
    if loaded is not None and (model is not None or framing not in (None, loaded.settings.framing)):
        raise SettingsError("A profile holds its own model, crop, rotation and layout. Leave those options out.")

    def start(source: Source) -> tuple[Tracker, Recording]:
        tracker = Tracker(loaded or _state_profile(source, model, framing, fps), swap=swap)
        recording = tracker.open(source, fps)
        if not recording.time_is_known:
            log.warning("%s has no clock, so time_s supposes 30 frames a second. Give --fps.", recording.name)
        return tracker, recording

    if out is None:
        tracker, recording = start(sources[0])
        return gaze_columns(_run(tracker, recording, None, blinks, overlay, [*sources, profile]), tracker.eyes)
    tables = [Path(out) / f"{name}.csv" for name in _distinct_names(sources)] if to_folder else [Path(out)]
    failures = 0
    for source, table in zip(sources, tables, strict=True):
        try:
            valid = [sample.valid for sample in _run(*start(source), table, blinks, overlay, [*sources, profile])]
            log.info("Wrote %d rows to %s%s.", len(valid), table, f", {np.mean(valid):.1%} valid" if loaded else "")
        except GazeShiftError as error:
            if len(sources) == 1:
                raise
            failures += 1
            log.error("%s", error)
    if failures:
        raise RecordingError(f"{failures} of {len(sources)} recordings failed. The others' tables are in {out}.")
    return tables


def _state_profile(source: Source, model: FilePath | None, framing: Framing | None, fps: float | None) -> Profile:
    from gazeshift.calibration.assembly import assemble_profile  # Tracking with a profile starts faster without it.

    encoder = Model(model)
    recording, framing = open_for_model(source, encoder, framing, fps)
    return assemble_profile(encoder.state_reader, framing, recording.sizes_wh)


def _run(
    tracker: Tracker,
    recording: Recording,
    table: Path | None,
    blinks: FilePath | None,
    overlay: FilePath | None,
    inputs: list[object],
) -> Iterator[Sample]:
    """Yield the samples while writing them. The files appear only when the last one is done."""
    paths = [Path(path).resolve() for path in (table, blinks, overlay) if path is not None]
    if len(set(paths)) < len(paths):
        raise SettingsError("--out, --blinks and --overlay must be different files.")
    with ExitStack() as stack:
        writers = []
        if table is not None:
            check_output(table, "gaze table", GAZE_SIGNATURE, inputs)
            writers.append(stack.enter_context(gaze_writer(table, tracker.eyes)))
        if blinks is not None:
            check_output(Path(blinks), "blink table", BLINKS_SIGNATURE, inputs)
            writers.append(stack.enter_context(blink_writer(Path(blinks))))
        if overlay is not None:
            from gazeshift.outputs.overlay import check_overlay, overlay_writer

            check_overlay(Path(overlay), inputs)
            writers.append(stack.enter_context(overlay_writer(Path(overlay), recording, tracker.names(recording))))
        report = stack.enter_context(progress(f"Tracking {recording.name}"))
        for sample in tracker.track(recording):
            for write in writers:
                write(sample)
            if sample.frame % 256 == 0:
                report(sample.frame / len(recording))
            yield sample


def _distinct_names(sources: Sequence[Source]) -> list[str]:
    """Name each table after its recording, with as many parent folders as tell them apart."""
    paths = [Path(s).resolve() if isinstance(s, str | PathLike) else Path(f"array{n}") for n, s in enumerate(sources)]
    parts = [(*path.parent.parts[1:], path.name if path.is_dir() else path.stem) for path in paths]
    for depth in range(1, max(map(len, parts)) + 1):
        names = ["_".join(one[-depth:]) for one in parts]
        if len({name.casefold() for name in names}) == len(names):
            return names
    return [f"{one[-1]}_{number}" for number, one in enumerate(parts, start=1)]
