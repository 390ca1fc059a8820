"""Read a gaze table back."""

from dataclasses import dataclass

import numpy as np

from gazeshift.errors import TableError
from gazeshift.sources.table import TableSource, read_table


@dataclass(frozen=True)
class Gaze:
    """One row for each frame."""

    times_s: np.ndarray
    angles_deg: np.ndarray  # (N, 2); meaningless where not valid.
    valid: np.ndarray

    def held_deg(self) -> np.ndarray:
        """Return the angles with each invalid row replaced by the last valid one or, at the start, the first."""
        rows = np.where(self.valid, np.arange(len(self.valid)), self.valid.argmax())
        return self.angles_deg[np.maximum.accumulate(rows)]


def read_gaze(source: TableSource) -> Gaze:
    table = read_table(source, ("frame", "time_s", "yaw_deg", "pitch_deg", "valid"))
    columns = table.columns
    table.refuse(columns["frame"] != np.arange(len(table.lines)), "frame", "every frame from 0 needs a row, in order")
    table.refuse(~(np.diff(columns["time_s"], prepend=-np.inf) >= 0), "time_s", "time must not fall")
    table.refuse(~np.isin(columns["valid"], (0, 1)), "valid", "it must be 1 or 0")
    valid = columns["valid"] == 1
    for name in ("yaw_deg", "pitch_deg"):
        table.refuse(valid & ~np.isfinite(columns[name]), name, "the row is marked valid")
    if not valid.any():
        raise TableError(f"{table.name} has no valid gaze. Was it tracked with a --profile?")
    return Gaze(columns["time_s"], np.stack([columns["yaw_deg"], columns["pitch_deg"]], axis=1), valid)
