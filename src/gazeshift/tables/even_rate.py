"""The gaze table on an even grid of times, as velocity filters and BIDS expect it."""

import math

import numpy as np

from gazeshift.errors import SettingsError
from gazeshift.sources.stream import frame_period_s
from gazeshift.tables.gaze_table import BLOCK_ROWS, Columns, Sink, in_order

GAP_PERIODS = 1.5  # A longer step between frames means that one is missing.
_MAX_ROWS = 100_000_000
_ROUNDING_S = 1e-6
_AXIS = ("_axis_x", "_axis_y", "_axis_z")
_BLENDED = ("_deg", "_px", "_mm", "openness", *_AXIS)
# By the last word of a column's name.
_IN_A_GAP: dict[str, float | str] = {"valid": False, "confidence": 0.0, "reason": "no_frame"}


def native_rate_hz(times_s: np.ndarray) -> float:
    """Return the camera's rate in whole frames a second, not counting its gaps."""
    steps_s, period_s = np.diff(times_s), frame_period_s(times_s)
    # The median alone is off where a container rounds times to milliseconds: 120 Hz would read as 125.
    usual_s = steps_s[(steps_s > 0) & (steps_s < GAP_PERIODS * period_s)]
    return float(max(round(1 / (usual_s.mean() if len(usual_s) else period_s)), 1))


def at_even_rate(sink: Sink, rate_hz: float, times_s: np.ndarray) -> Sink:
    """Return a sink for the blocks of a recording with these times, which passes on rows at multiples of 1/rate.

    Angles, axes, pixels and openness are interpolated between neighbouring frames, and all else is the nearest frame's.
    Beside a blink or a gap a row repeats the nearest frame, and inside a gap it is empty and invalid.
    """
    if np.ptp(times_s) * rate_hz > _MAX_ROWS:
        raise SettingsError(f"{np.ptp(times_s):.0f} s at {rate_hz:g} Hz is too many rows. Give a lower --rate.")
    period_s = frame_period_s(times_s)

    def last_tick(time_s: float) -> int:
        return math.floor((time_s + _ROUNDING_S) * rate_hz)

    tick = min(math.ceil((times_s[0] - _ROUNDING_S) * rate_hz), last_tick(times_s[-1]))
    previous: Columns = {}

    def write(block: Columns) -> None:
        nonlocal tick, previous
        if previous:
            block = {name: np.r_[previous[name], column] for name, column in block.items()}
        end = last_tick(block["time_s"][-1]) + 1
        for start in range(tick, end, BLOCK_ROWS):
            ticks = np.arange(start, min(start + BLOCK_ROWS, end))
            # pymovements' I-DT wants whole milliseconds, which time_s times 1000 misses by rounding.
            sink(in_order(_resampled(block, ticks / rate_hz, period_s) | {"time_ms": ticks * 1000 / rate_hz}))
        tick, previous = max(tick, end), {name: column[-1:] for name, column in block.items()}

    return write


def _resampled(block: Columns, grid_s: np.ndarray, period_s: float) -> Columns:
    times_s = block["time_s"]
    after = np.searchsorted(times_s, grid_s).clip(max=len(times_s) - 1)
    before = (after - 1).clip(min=0)
    step_s = times_s[after] - times_s[before]
    share = np.divide(grid_s - times_s[before], step_s, out=np.ones_like(grid_s), where=step_s > 0).clip(0, 1)
    near = np.where(share < 0.5, before, after)
    is_joined = (step_s > 0) & (step_s <= GAP_PERIODS * period_s)
    is_covered = is_joined | (np.abs(times_s[near] - grid_s) <= period_s / 2)
    rows = {}
    for name, column in block.items():
        values = column[near]
        if name.endswith(_BLENDED) and not name.endswith("angle_deg"):  # That one wraps.
            blend = column[before] * (1 - share) + column[after] * share
            values = np.where(is_joined & np.isfinite(blend), blend, values)
        rows[name] = np.where(is_covered, values, _IN_A_GAP.get(name.rpartition("_")[2], np.nan))
    for eye in (name.removesuffix(_AXIS[0]) for name in block if name.endswith(_AXIS[0])):
        length = np.linalg.norm([rows[eye + ending] for ending in _AXIS], axis=0)
        rows |= {eye + ending: rows[eye + ending] / length for ending in _AXIS}
    return rows | {"time_s": grid_s}
