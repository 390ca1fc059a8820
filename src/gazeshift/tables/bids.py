"""Gaze as eye-tracking recordings of a BIDS dataset."""

import gzip
import io
import json
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from gazeshift import __version__
from gazeshift.core.atomic import check_output, replacing, write_whole
from gazeshift.errors import OutputError
from gazeshift.sources.devices.device import Annotation
from gazeshift.tables.blinks import Blink
from gazeshift.tables.gaze_table import Columns, Sink, format_rows
from gazeshift.tables.text_table import write_cells

log = logging.getLogger(__name__)

_SIGNATURE = b'"SoftwareVersions": "gazeshift'
_GZIP_SIGNATURE = b"\x1f\x8b"
_RECORDINGS = {"left": "eye1", "right": "eye2", "cyclopean": "eye3"}
_MISSING = "n/a"
_COLUMNS = {  # By the gaze table's name: the name in BIDS, the unit and the meaning.
    "time_s": ("timestamp", "s", "Time since the start of the recording."),
    "yaw_deg": ("x_coordinate", "deg", "Yaw (azimuth) of gaze, positive to the wearer's right."),
    "pitch_deg": ("y_coordinate", "deg", "Pitch (elevation) of gaze, positive up."),
    "pupil_diameter_px": ("pupil_size", "pixel", "Pupil diameter in the eye's video, as if it faced the camera."),
    "confidence": ("confidence", None, "From 0 to 1. It is 0.5 for an expected error of 3 degrees."),
    "openness": ("openness", None, "The gap between the lids: 0 is shut, and 1 the wearer's usual."),
    "device_time_ns": ("device_time_ns", "ns", "The device's own clock, which is Unix time."),
    "device_time_s": ("device_time_s", "s", "The device's own clock."),
    "scene_x_px": ("scene_x_px", "pixel", "Gaze in the scene video, from its left edge."),
    "scene_y_px": ("scene_y_px", "pixel", "Gaze in the scene video, from its top edge."),
    "expected_error_deg": ("expected_error", "deg", "How far off the gaze should be, on average."),
    "reason": ("reason", None, "Why a row has no gaze."),
    "x_px": ("x_px", "pixel", "Gaze on the screen, from its left edge."),
    "y_px": ("y_px", "pixel", "Gaze on the screen, from its top edge."),
    "pupil_diameter_mm": ("pupil_diameter_mm", "mm", "Pupil diameter, by the iris's assumed diameter."),
    "axis_x": ("axis_x", None, "The optical axis, a unit vector in the eye camera's frame: to the picture's right."),
    "axis_y": ("axis_y", None, "The optical axis: down the picture."),
    "axis_z": ("axis_z", None, "The optical axis: away from the camera."),
    "vergence_deg": ("vergence", "deg", "The angle between the eyes' lines of sight, positive when converging."),
    "depth_m": ("depth", "m", "How far away those lines meet, for eyes that are 63 mm apart."),
}
_EVENT_COLUMNS = {
    "onset": {"Description": "When the event begins, on the recording's timestamps.", "Units": "s"},
    "duration": {"Description": "How long it lasts.", "Units": "s"},
    "trial_type": {
        "Description": "The kind of event.",
        "Levels": {
            "fixation": "Slow gaze in the head, by pymovements. It assumes a still head.",
            "saccade": "Fast gaze in the head, by pymovements. It assumes a still head.",
            "blink": "The eye that the message names is shut, for up to 0.5 s.",
            "closure": "That eye is shut for longer.",
            "annotation": "An event or annotation from the device's recording.",
        },
    },
    "message": {"Description": "An annotation's label, or the side of a shut eye."},
}


def bids_stem(labels: Mapping[str, str]) -> str:
    return "_".join(f"{key}-{labels[key]}" for key in ("sub", "ses", "task", "run") if key in labels)


def describe_dataset(root: Path) -> None:
    """Start a dataset, unless the folder is one already."""
    description = root / "dataset_description.json"
    if not description.exists():
        fields = {"Name": root.resolve().name, "BIDSVersion": "1.11.0", "DatasetType": "raw"}
        _write_json(description, fields | {"GeneratedBy": [{"Name": "gazeshift", "Version": __version__}]})


def warn_of_unlisted(root: Path, subjects: Iterable[str]) -> None:
    """BIDS wants every subject in participants.tsv, if there is one. Its other columns are not ours to fill."""
    if (table := root / "participants.tsv").is_file():
        listed = set(table.read_text(encoding="utf-8", errors="replace").split())
        if unlisted := sorted({f"sub-{subject}" for subject in subjects} - listed):
            log.warning("Add %s to %s, or the dataset will not validate.", ", ".join(unlisted), table)


def _write_json(path: Path, fields: Mapping[str, Any]) -> None:
    write_whole(path, (json.dumps(fields, indent=2) + "\n").encode())


def _sidecar(table: Path) -> Path:
    return table.with_name(table.name.removesuffix(".tsv.gz") + ".json")


@contextmanager
def _zipped(path: Path) -> Iterator[TextIO]:
    with (
        replacing(path) as scratch,
        scratch.open("wb") as file,
        gzip.GzipFile("", "wb", 6, file, mtime=0) as zipped,  # BIDS wants no name or date in the header.
        io.TextIOWrapper(zipped, "utf-8", "backslashreplace", newline="") as text,
    ):
        yield text


class BidsRun:
    """The files of one recording: one table for each eye and, with two eyes, one for their joint gaze."""

    def __init__(self, root: Path, stem: str, sides: Mapping[str, str]) -> None:
        """`sides` says of each eye in the gaze table whether it is left, right or cyclopean."""
        folder = root.joinpath(*(part for part in stem.split("_") if part.startswith(("sub-", "ses-"))), "beh")
        self._sides = {f"{eye}_": side for eye, side in sides.items()} | ({"": "cyclopean"} if len(sides) > 1 else {})
        self._tables = {
            prefix: folder / f"{stem}_recording-{_RECORDINGS[side] if len(sides) > 1 else 'eye1'}_physio.tsv.gz"
            for prefix, side in self._sides.items()
        }
        self.main_table = [*self._tables.values()][-1]
        self._events = self.main_table.with_name(self.main_table.name.replace("_physio.", "_physioevents."))

    def claim(self, inputs: Iterable[object], *, with_events: bool) -> list[Path]:
        """Check every file that will be written, and return them with the main table first."""
        tables = [*reversed(self._tables.values())]
        if with_events:
            tables.append(self._events)
        for table in tables:
            if table.exists() and not _sidecar(table).exists():  # A zipped table cannot show who wrote it.
                raise OutputError(f"{table} exists and is not an earlier export. Choose another output, or delete it.")
            check_output(_sidecar(table), "gazeshift sidecar", _SIGNATURE, inputs)
            check_output(table, "export", _GZIP_SIGNATURE, inputs)
        return [*tables, *map(_sidecar, tables)]

    @contextmanager
    def sink(self, rate_hz: float, task: str, facts: Mapping[str, Any]) -> Iterator[Sink]:
        """Take blocks at an even rate. `facts` go into every sidecar."""
        sidecars: dict[str, dict[str, Any]] = {}
        with ExitStack() as stack:
            files = {prefix: stack.enter_context(_zipped(table)) for prefix, table in self._tables.items()}

            def write(block: Columns) -> None:
                for prefix, file in files.items():
                    names = self._names(block, prefix)
                    columns = {name: block[full] for name, full in names.items()}
                    columns["reason"] = np.where(columns["reason"] == "", _MISSING, columns["reason"])
                    file.write(format_rows(columns, "\t", _MISSING))
                    if prefix not in sidecars:
                        start = {"TaskName": task, "SamplingFrequency": rate_hz, "StartTime": block["time_s"][0]}
                        sidecars[prefix] = {**start, **facts, **self._describe(prefix, list(names))}

            yield write
            for prefix, fields in sidecars.items():
                self._write_sidecar(self._tables[prefix], fields)

    def _names(self, block: Columns, prefix: str) -> dict[str, str]:
        """Return which of the gaze table's columns fills each of one table's."""
        is_main = self._tables[prefix] == self.main_table
        names = {}
        for name in _COLUMNS:
            if prefix + name in block:
                names[name] = prefix + name
            elif name in block and (is_main or name == "time_s"):
                names[name] = name
        return names

    def _describe(self, prefix: str, names: list[str]) -> dict[str, Any]:
        columns = {
            column: {"Description": meaning} | ({"Units": unit} if unit else {})
            for column, unit, meaning in map(_COLUMNS.__getitem__, names)
        }
        return {
            "PhysioType": "eyetrack",
            "RecordedEye": self._sides[prefix],
            "SampleCoordinateSystem": "eye-in-head",
            "Columns": list(columns),
            **columns,
        }

    def write_events(
        self, spans: Mapping[str, Columns], blinks: Sequence[Blink], annotations: Sequence[Annotation]
    ) -> None:
        """`spans` has the start_s and duration_s of each kind of event."""
        rows = [(one.time_s, one.duration_s, "annotation", " ".join(one.label.split())) for one in annotations]
        for kind, columns in spans.items():
            rows += [(*span, kind, "") for span in zip(columns["start_s"], columns["duration_s"], strict=True)]
        for blink in blinks:
            kind = "closure" if blink.kind == "closure" else "blink"
            rows.append((blink.start_s, blink.duration_s, kind, self._sides[f"{blink.eye}_"]))
        with _zipped(self._events) as file:
            write_cells(file, ((*event, label or _MISSING) for *event, label in sorted(rows)), "\t")
            fields = {"Description": "Events in the gaze.", "OnsetSource": "timestamp", "Columns": list(_EVENT_COLUMNS)}
            self._write_sidecar(self._events, fields | _EVENT_COLUMNS)

    @staticmethod
    def _write_sidecar(table: Path, fields: Mapping[str, Any]) -> None:
        _write_json(_sidecar(table), {"SoftwareVersions": f"gazeshift {__version__}", **fields})
