"""Fixations and saccades, detected by pymovements.

Gaze is measured in the head. An eye that holds a spot while the head turns is moving, so these assume a still head.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gazeshift.core.extras import import_research
from gazeshift.core.screen import Screen
from gazeshift.errors import SettingsError
from gazeshift.geometry import angle_between
from gazeshift.studies.trace import Trace
from gazeshift.tables.gaze_table import Columns

_SPAN = ("start_s", "end_s", "duration_s")
_ENDS = ("start_yaw_deg", "start_pitch_deg", "end_yaw_deg", "end_pitch_deg")
EVENT_COLUMNS = {
    "fixation": (*_SPAN, "yaw_deg", "pitch_deg", "spread_deg", "assumes"),
    "saccade": (*_SPAN, "amplitude_deg", "peak_deg_s", *_ENDS, "assumes"),
}
_VELOCITY_WINDOW_S = 0.035
_MIN_SACCADE_DEG = 1.0  # Anything smaller is within a head-mounted camera's noise.


@dataclass(frozen=True)
class EventSettings:
    """How fixations are told from saccades.

    Attributes:
        saccade_deg_s: Faster gaze is a saccade, and slower gaze a fixation.
        min_fixation_s: The shortest fixation.
    """

    saccade_deg_s: float = 30
    min_fixation_s: float = 0.06

    def __post_init__(self) -> None:
        if not 0 < self.saccade_deg_s < 1000:
            raise SettingsError(f"--saccade-deg-s must lie between 0 and 1000, got {self.saccade_deg_s}.")
        if not 0 <= self.min_fixation_s <= 5:
            raise SettingsError(f"--min-fixation-s must lie between 0 and 5 seconds, got {self.min_fixation_s}.")


def detect_events(
    trace: Trace, rate_hz: float, settings: EventSettings, screen: Screen | None = None
) -> dict[str, Columns]:
    """Return the columns of each kind of event, from a trace at an even rate. No gaze event spans a blink or a gap."""
    detectors = import_research("pymovements.events", "--events")
    angles_deg, times_s = trace.angles_deg.astype(float), trace.times_s
    velocities = _velocities_deg_s(angles_deg, rate_hz)
    speeds = np.linalg.norm(velocities, axis=1)

    # Without timesteps, pymovements counts in rows and an event lasts one row less than it has.
    least_rows = max(round(settings.min_fixation_s * rate_hz), 1)
    slow = detectors.ivt(velocities, minimum_duration=least_rows - 1, velocity_threshold=settings.saccade_deg_s)
    threshold = (settings.saccade_deg_s,) * 2
    fast = detectors.microsaccades(velocities, minimum_duration=0, threshold=threshold, threshold_factor=1)

    def span(rows: slice) -> tuple[float, float, float]:
        duration_s = (rows.stop - rows.start) / rate_hz
        return times_s[rows.start], times_s[rows.start] + duration_s, duration_s

    found: dict[str, list[tuple]] = {"fixation": [], "saccade": []}
    for rows in _rows(slow):
        middle_deg = angles_deg[rows].mean(axis=0)
        spread_deg = np.sqrt(np.square(angle_between(angles_deg[rows], middle_deg)).mean())
        found["fixation"].append((*span(rows), *middle_deg, spread_deg, "still head"))
    for rows in _rows(fast):
        # Movement that runs into a blink or a gap has no known end, and is mostly the lid's doing.
        if rows.start > 0 and rows.stop < len(speeds) and np.isfinite(speeds[[rows.start - 1, rows.stop]]).all():
            start_deg, end_deg = angles_deg[rows.start - 1], angles_deg[rows.stop]
            if (amplitude_deg := float(angle_between(start_deg, end_deg))) >= _MIN_SACCADE_DEG:
                size = amplitude_deg, speeds[rows].max()
                found["saccade"].append((*span(rows), *size, *start_deg, *end_deg, "still head"))
    events = {
        kind: {name: np.array([row[place] for row in found[kind]]) for place, name in enumerate(names)}
        for kind, names in EVENT_COLUMNS.items()
    }
    if trace.axis_of is not None:
        for columns in events.values():
            for name in columns.keys() & {"yaw_deg", "pitch_deg", *_ENDS}:
                columns[name] = np.full(len(columns[name]), np.nan)
    if screen is not None:
        middles_deg = zip(events["fixation"]["yaw_deg"], events["fixation"]["pitch_deg"], strict=True)
        points_px = np.reshape([screen.point_px(*middle) or (np.nan, np.nan) for middle in middles_deg], (-1, 2))
        events["fixation"] |= {"x_px": points_px[:, 0], "y_px": points_px[:, 1]}
    return events


def _velocities_deg_s(angles_deg: np.ndarray, rate_hz: float) -> np.ndarray:
    """Return (N, 2) velocities on the sphere, which are NaN wherever the window touches invalid gaze."""
    transforms = import_research("pymovements.transforms.numpy", "--events")
    window = max(round(_VELOCITY_WINDOW_S * rate_hz) // 2 * 2 + 1, 3)
    velocities = transforms.pos2vel(
        angles_deg, rate_hz, "savitzky_golay", window_length=window, polyorder=1, mode="nearest"
    )
    velocities[:, 0] *= np.cos(np.radians(angles_deg[:, 1]))
    return np.where(np.isfinite(angles_deg), velocities, np.nan)


def _rows(events: Any) -> list[slice]:
    return [slice(int(first), int(last) + 1) for first, last in events.frame.select("onset", "offset").iter_rows()]
