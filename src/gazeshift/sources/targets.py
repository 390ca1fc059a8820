"""Target tables: where the wearer was asked to look, and when."""

from dataclasses import dataclass

import numpy as np

from gazeshift.errors import TableError
from gazeshift.geometry import angle_between
from gazeshift.sources.stream import frame_period_s, nearest
from gazeshift.sources.table import Table, TableSource, read_table

_GROUP_S = 0.5
_MAX_PURSUIT_STEP_DEG = 3.0  # A longer step between rows is a jump to another target.
_MAX_PURSUIT_GAP_S = 0.26


@dataclass(frozen=True)
class Targets:
    """One row for each labelled frame, in the order of the frames."""

    frames: np.ndarray
    times_s: np.ndarray
    angles_deg: np.ndarray  # (N, 2)
    groups: np.ndarray  # The name of the target that each row belongs to.

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: np.ndarray) -> "Targets":
        return Targets(self.frames[rows], self.times_s[rows], self.angles_deg[rows], self.groups[rows])

    def thinned(self, most_rows: int) -> "Targets":
        """Keep every n-th row of each target, so that a brief target is not lost among long ones."""
        order = np.argsort(self.groups, kind="stable")
        place_in_group = np.arange(len(self)) - np.searchsorted(self.groups[order], self.groups[order])
        kept = np.sort(order[place_in_group % -(-len(self) // most_rows) == 0])
        return self[kept[:: len(kept) // (2 * most_rows) + 1]]

    def continues(self) -> np.ndarray:
        """Say of each row but the first whether it follows on from the one before, with no jump or pause."""
        return _continues(self.times_s, self.angles_deg)

    def runs(self) -> list[np.ndarray]:
        """Split the rows where the target jumps or the labels pause."""
        return np.split(np.arange(len(self)), np.flatnonzero(~self.continues()) + 1)


def _continues(times_s: np.ndarray, angles_deg: np.ndarray) -> np.ndarray:
    steps_deg = angle_between(angles_deg[1:], angles_deg[:-1])
    return (np.diff(times_s) < _MAX_PURSUIT_GAP_S) & (steps_deg < _MAX_PURSUIT_STEP_DEG)


def read_targets(source: TableSource, times_s: np.ndarray, *, time_is_known: bool = True) -> Targets:
    """Read a target table and place its rows on the frames of a recording that has these times."""
    table = read_table(source, ("yaw_deg", "pitch_deg"), ("frame", "time_s", "start_s", "end_s"), text=("target",))
    columns = table.columns
    for name, limit_deg in (("yaw_deg", 90), ("pitch_deg", 90)):
        table.refuse(~(np.abs(columns[name]) <= limit_deg), name, f"it must be degrees within ±{limit_deg}, not pixels")

    if "frame" in columns:
        frames = columns["frame"]
        inside = (frames >= 0) & (frames < len(times_s)) & (frames == np.round(frames))
        table.refuse(~inside, "frame", f"the recording has the frames 0 to {len(times_s) - 1}")
        frames, rows = frames.astype(int), np.arange(len(frames))
    elif not ("time_s" in columns or {"start_s", "end_s"} <= columns.keys()):
        raise TableError(f"{table.name} needs a column frame, or time_s, or both start_s and end_s.")
    elif not time_is_known:
        raise TableError(f"{table.name} gives times, but the recording has no clock. Give its rate with --fps.")
    elif {"start_s", "end_s"} <= columns.keys():
        frames, rows = _frames_in_spans(table, times_s)
    else:
        frames, rows = _frames_at_times(table, times_s)

    angles_deg = np.stack([columns["yaw_deg"], columns["pitch_deg"]], axis=1)
    frames, first, same_frame = np.unique(frames, return_index=True, return_inverse=True)
    clash = np.flatnonzero((angles_deg[rows] != angles_deg[rows[first]][same_frame]).any(axis=1))
    if len(clash):
        lines = table.lines[[rows[first[same_frame[clash[0]]]], rows[clash[0]]]]
        raise TableError(f"{table.name}, lines {lines[0]} and {lines[1]} give one frame two different targets.")
    if not len(frames):
        raise TableError(f"{table.name}: the recording has no frame at any of the targets' times.")
    rows = rows[first]
    groups = _groups(times_s[frames], angles_deg[rows])
    if "target" in columns:
        groups = np.where(columns["target"][rows] == "", groups, columns["target"][rows])
    return Targets(frames, times_s[frames], angles_deg[rows], groups)


def _refuse_outside(table: Table, column: str, times_s: np.ndarray) -> None:
    end_s = times_s[-1] + frame_period_s(times_s)
    inside = (table.columns[column] >= 0) & (table.columns[column] <= end_s)
    table.refuse(~inside, column, f"times are seconds from the start, and the recording lasts {end_s:.2f} s")


def _frames_at_times(table: Table, times_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    _refuse_outside(table, "time_s", times_s)
    frames = nearest(times_s, table.columns["time_s"])
    misses_s = np.abs(times_s[frames] - table.columns["time_s"])
    # Where rows come faster than frames the nearest one counts, and a row in a gap of the video is dropped.
    rows = np.argsort(misses_s, kind="stable")
    rows = rows[misses_s[rows] <= 2 * frame_period_s(times_s)]
    rows = rows[np.unique(frames[rows], return_index=True)[1]]
    return frames[rows], rows


def _frames_in_spans(table: Table, times_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    _refuse_outside(table, "start_s", times_s)
    start_s, end_s = table.columns["start_s"], table.columns["end_s"]
    table.refuse(~(end_s > start_s), "end_s", "it must come after start_s")
    # Containers and tables round times to a millisecond; a frame at the very end belongs to the next target.
    starts, ends = np.searchsorted(times_s, [start_s - 6e-4, end_s - 6e-4])
    if (ends - starts).sum() > 2 * len(times_s):
        raise TableError(f"{table.name}: the targets' spans overlap. Each moment can have only one target.")
    frames = np.concatenate([np.arange(start, end) for start, end in zip(starts, ends, strict=True)])
    return frames, np.repeat(np.arange(len(starts)), ends - starts)


def _groups(times_s: np.ndarray, angles_deg: np.ndarray) -> np.ndarray:
    """Name still targets by their angles and moving ones by their half second."""
    changes = np.r_[True, (angles_deg[1:] != angles_deg[:-1]).any(axis=1)]
    glides = np.r_[False, _continues(times_s, angles_deg), False]
    starts = np.flatnonzero(changes)
    ends = np.r_[starts[1:], len(times_s)]
    brief = times_s[ends - 1] - times_s[starts] < _MAX_PURSUIT_GAP_S
    is_moving = brief & (glides[starts] | glides[ends])
    names = [
        f"{times_s[start] // _GROUP_S * _GROUP_S:.1f} s" if moving else "({:g}°, {:g}°)".format(*angles_deg[start] + 0)
        for start, moving in zip(starts, is_moving, strict=True)
    ]
    return np.repeat(names, ends - starts)
