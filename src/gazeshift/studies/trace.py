"""The few columns of a gaze table that events and quality are computed from."""

from array import array

import numpy as np

from gazeshift.geometry import to_angles
from gazeshift.tables.gaze_table import Columns


class Trace:
    """Collects 20 bytes a row, so that hours of gaze stay small.

    With `axis_of`, its angles are those of that eye's optical axis. They serve for speeds and distances, not as gaze.
    """

    def __init__(self, axis_of: str | None = None) -> None:
        self.axis_of = axis_of
        self._times_s, self._values = array("d"), array("f")

    def add(self, block: Columns) -> None:
        blinks = np.reshape([block[name] for name in block if name.endswith("_blink")], (-1, len(block["time_s"])))
        is_shut = (blinks == 1).any(axis=0) & ~(blinks == 0).any(axis=0)  # An absent eye has no say.
        self._times_s.frombytes(block["time_s"].tobytes())
        if self.axis_of is None:
            angles_deg = np.c_[block["yaw_deg"], block["pitch_deg"]]
        else:
            angles_deg = to_angles(-np.stack([block[f"{self.axis_of}_axis_{name}"] for name in "xyz"], axis=1))
        self._values.frombytes(np.c_[angles_deg, is_shut].astype(np.float32).tobytes())

    @property
    def times_s(self) -> np.ndarray:
        return np.frombuffer(self._times_s)

    @property
    def angles_deg(self) -> np.ndarray:
        """(N, 2), with NaN where gaze is not valid."""
        return np.frombuffer(self._values, np.float32).reshape(-1, 3)[:, :2]

    @property
    def valid(self) -> np.ndarray:
        return np.isfinite(self.angles_deg[:, 0])

    @property
    def is_shut(self) -> np.ndarray:
        return np.frombuffer(self._values, np.float32)[2::3] > 0
