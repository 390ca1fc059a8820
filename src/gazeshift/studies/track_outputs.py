"""The files that `track` writes for one recording. Each format's libraries load only when it is asked for."""

import logging
import re
from contextlib import ExitStack
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gazeshift.core.atomic import check_output
from gazeshift.core.suffixes import check_suffix
from gazeshift.errors import SettingsError
from gazeshift.sources.recording import ONE_EYE, OTHER_EYE, Recording
from gazeshift.tables.blinks import Blink, BlinkLog
from gazeshift.tables.frame_numbers import with_frame_numbers
from gazeshift.tables.gaze_table import (
    GAZE_SIGNATURE,
    Columns,
    Sink,
    Writer,
    column_names,
    csv_sink,
)
from gazeshift.tables.text_table import header_signature, write_rows
from gazeshift.tracking.profile import SIGNATURE as PROFILE_SIGNATURE
from gazeshift.tracking.tracker import Tracker

if TYPE_CHECKING:
    from gazeshift.studies.events import EventSettings
    from gazeshift.studies.trace import Trace
    from gazeshift.tables.bids import BidsRun

log = logging.getLogger(__name__)

FORMATS = ("csv", "parquet", "bids")
_BLINKS_SIGNATURES = (header_signature(Blink._fields), b"start_s,end_s,duration_s\r\n")  # As release 0.2 wrote it.
_ADDED_COLUMN = re.compile(r"time_ms|device_time_n?s|unix_time_s|scene_frame|(scene_)?[xy]_px")
_FIRST_CELLS = re.compile(r"\d*,-?\d+\.\d{6},")  # A spreadsheet or pandas saves time_s with fewer zeros.


@dataclass(frozen=True)
class Destination:
    table: Path | None = None  # For BIDS, the dataset's folder. None keeps the table in memory.
    stem: Path | None = None  # The other files are named by adding an ending to this.
    format: str = "csv"
    rate_hz: float | None = None
    events: "EventSettings | None" = None
    blinks: str | PathLike[str] | None = None
    overlay: str | PathLike[str] | None = None
    eye: str | None = None  # Which one a video of one eye shows.
    labels: dict[str, str] = field(default_factory=dict)  # The subject, session, task and run in BIDS.
    save_profile: bool = True  # If it was fitted to the recording's targets.
    wall_clock: bool = True

    @property
    def needs_clock(self) -> bool:
        return bool(self.rate_hz or self.events or self.blinks) or self.format == "bids"

    def refuse_if_it_needs_gaze(self) -> None:
        """Call it for a recording that has no calibration."""
        if self.format == "bids":
            raise SettingsError("BIDS tables hold gaze, which needs a calibration. Give a --profile, or --targets.")


def check_table(to: Destination, inputs: list[object]) -> None:
    """Claim the gaze table's file. BIDS names its files after the eyes, so `Outputs` claims those."""
    if to.table and to.format == "csv":
        check_output(to.table, "gaze table", GAZE_SIGNATURE, inputs, looks_unchanged=_looks_unchanged)
    elif to.table and to.format == "parquet":
        from gazeshift.tables.parquet import check_parquet

        check_parquet(to.table, inputs)


def _looks_unchanged(table: Path) -> bool:
    with table.open(encoding="utf-8", errors="replace") as file:
        header, first_row = file.readline().strip().split(","), file.readline()
    others = set(header) - set(column_names([ONE_EYE, *OTHER_EYE]))
    return all(map(_ADDED_COLUMN.fullmatch, others)) and _FIRST_CELLS.match(first_row) is not None


class Outputs:
    """Claims the other files before the work begins. Those still open on `stack` vanish if it unwinds with an error."""

    def __init__(
        self,
        to: Destination,
        tracker: Tracker,
        recording: Recording,
        inputs: list[object],
        stack: ExitStack,
        *,
        is_fitted: bool,
    ) -> None:
        self.files: list[Path] = []
        self.writers: list[Writer] = []  # For each sample.
        self._to, self._tracker, self._recording, self._inputs = to, tracker, recording, inputs
        self._blocks: list[Columns] = []
        self._bids: BidsRun | None = None
        self._traces: list[Trace] = []  # Of gaze or, with no calibration, of each eye's axis.
        self._annotations = recording.device.annotations() if recording.device and to.stem else []
        if self._annotations and not to.wall_clock:
            from gazeshift.tables.wall_clock import undated

            self._annotations = [*map(undated, self._annotations)]
        self._beside: dict[str, Path] = {}  # By what each holds.
        self._blink_log = BlinkLog(recording.times_s)
        self._blink_tables: list[Path] = []
        self._has_seen_lids = False
        paths = [Path(path).resolve() for path in (to.table, to.blinks, to.overlay) if path is not None]
        if len(set(paths)) < len(paths):
            raise SettingsError("--out, --blinks and --overlay must be different files.")

        self.sinks = [self._open_table(stack)]  # For each block of the gaze table.
        if to.events:
            self._open_events()
            self._claim_blinks(Path(f"{to.stem}.blinks.csv"))
        if to.blinks is not None:
            self._claim_blinks(Path(to.blinks))
        if self._blink_tables:
            self.writers.append(self._blink_log.add)
            self.sinks.append(self._look_for_lids)
        if self._annotations and not self._bids:
            self._claim_table("annotations", self._annotations[0]._fields)
        if is_fitted and to.save_profile and to.stem:
            self._beside["profile"] = self._claim(Path(f"{to.stem}.fitted.profile"), "profile", PROFILE_SIGNATURE)
        if to.overlay is not None:
            from gazeshift.outputs.overlay import check_overlay, overlay_writer

            check_overlay(path := Path(to.overlay), inputs)
            self.files.append(path)
            names, has_gaze = tracker.names(recording), tracker.profile.settings.gives_gaze
            self.writers.append(stack.enter_context(overlay_writer(path, recording, names, has_gaze=has_gaze)))

    def _claim(self, path: Path, kind: str, signature: bytes | tuple[bytes, ...]) -> Path:
        if path.resolve() in map(Path.resolve, self.files):
            raise SettingsError(f"{path} would be two of this command's outputs. Choose another name for one.")
        check_output(path, kind, signature, self._inputs)
        self.files.append(path)
        return path

    def _claim_table(self, kind: str, header: tuple[str, ...]) -> None:
        path = Path(f"{self._to.stem}.{kind}.csv")
        self._beside[kind] = self._claim(path, f"table of {kind}", header_signature(header))

    def _claim_blinks(self, path: Path) -> None:
        check_suffix(path, "blink table", ".csv", ".txt")
        self._blink_tables.append(self._claim(path, "blink table", _BLINKS_SIGNATURES))

    def _look_for_lids(self, block: Columns) -> None:
        self._has_seen_lids |= any(np.isfinite(block[f"{eye}_blink"]).any() for eye in self._tracker.eyes)

    def _open_table(self, stack: ExitStack) -> Sink:
        to, recording, rate_hz = self._to, self._recording, self._to.rate_hz
        sink: Sink = self._blocks.append
        if to.table and to.format == "csv":
            self.files.append(to.table)
            sink = stack.enter_context(csv_sink(to.table))
        elif to.table and to.format == "parquet":
            from gazeshift.tables.parquet import parquet_sink

            self.files.append(to.table)
            sink = stack.enter_context(parquet_sink(to.table))
        elif to.table:
            rate_hz = rate_hz or self._native_rate_hz()
            sink = self._open_bids(stack, to.table, rate_hz)
        if recording.device:
            from gazeshift.calibration.reference import scene_targets
            from gazeshift.tables.device_columns import with_device_columns
            from gazeshift.tables.wall_clock import without_wall_clock

            profile = self._tracker.profile
            if recording.device.camera and profile.settings.is_calibrated and not scene_targets(profile):
                log.warning(
                    "%s: the profile's targets were not in the scene video, so scene pixels are right only "
                    "if its yaw 0, pitch 0 lies on the scene camera's axis.",
                    recording.name,
                )
            if not to.wall_clock:
                sink = without_wall_clock(sink)
            sink = with_device_columns(sink, recording, resampled=rate_hz is not None)
        if rate_hz:
            from gazeshift.tables.even_rate import at_even_rate

            sink = at_even_rate(sink, rate_hz, recording.times_s)
        return with_frame_numbers(sink, recording)

    def _native_rate_hz(self) -> float:
        from gazeshift.tables.even_rate import native_rate_hz

        return native_rate_hz(self._recording.times_s)

    def _open_bids(self, stack: ExitStack, root: Path, rate_hz: float) -> Sink:
        from gazeshift.tables.bids import BidsRun, bids_stem

        sides = {name: self._side(eye, name) for eye, name in self._tracker.names(self._recording).items()}
        self._bids = run = BidsRun(root, bids_stem(self._to.labels), sides)
        self.files += run.claim(self._inputs, with_events=bool(self._to.events or self._annotations))
        device = self._recording.device
        facts = {"Manufacturer": "Pupil Labs", "ManufacturersModelName": device.model} if device else {}
        return stack.enter_context(run.sink(rate_hz, self._to.labels["task"], facts))

    def _side(self, eye: str, name_in_profile: str) -> str:
        told = eye, self._to.eye, Path(self._recording.name).stem.lower(), name_in_profile
        for name in told:
            if name is not None and name in OTHER_EYE:
                return name
        log.warning("%s does not say which eye it shows, so BIDS calls it cyclopean. Give --eye.", self._recording.name)
        return "cyclopean"

    def _open_events(self) -> None:
        from gazeshift.studies.events import EVENT_COLUMNS
        from gazeshift.studies.trace import Trace
        from gazeshift.tables.even_rate import at_even_rate

        gives_gaze = self._tracker.profile.settings.gives_gaze
        self._traces = [Trace()] if gives_gaze else [Trace(axis_of=eye) for eye in self._tracker.eyes]
        for trace in self._traces:
            self.sinks.append(at_even_rate(trace.add, self._native_rate_hz(), self._recording.times_s))
        for kind, header in EVENT_COLUMNS.items():
            self._claim_table(f"{kind}s", header)

    def finish(self) -> None:
        """Write what needs the whole recording, or is small."""
        events: dict[str, Columns] = {}
        if self._to.events:
            from gazeshift.studies.events import detect_events

            trace = max(self._traces, key=lambda one: one.valid.sum())
            events = detect_events(trace, self._native_rate_hz(), self._to.events, self._tracker.screen)
        for kind, columns in events.items():
            write_rows(self._beside[f"{kind}s"], list(columns), zip(*columns.values(), strict=True))
        blinks = self._blink_log.blinks()
        for path in self._blink_tables:
            write_rows(path, Blink._fields, blinks)
            if not self._has_seen_lids:
                log.warning("%s is empty because no frame's lids could be read, not because there was no blink.", path)
        if self._bids and (events or self._annotations):
            self._bids.write_events(events, blinks if events else [], self._annotations)
        if "annotations" in self._beside:
            write_rows(self._beside["annotations"], self._annotations[0]._fields, self._annotations)
        if "profile" in self._beside:
            self._tracker.profile.save(self._beside["profile"])

    def columns(self) -> Columns:
        """Return the gaze table, if it had no file to go to."""
        names = self._blocks[0] if self._blocks else ()
        return {name: np.concatenate([block[name] for block in self._blocks]) for name in names}
