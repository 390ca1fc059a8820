"""The gaze table."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from math import nan
from pathlib import Path

import numpy as np

from gazeshift.core.atomic import replacing
from gazeshift.samples import EyeSample, Sample

GAZE_SIGNATURE = b"frame,time_s,yaw_deg,pitch_deg,valid,confidence"
BLOCK_ROWS = 4096
_FORMATS = (  # By how a column's name ends.
    (("valid", "_ns"), "%d"),
    (("frame", "blink"), "%.0f"),
    (("reason",), "%s"),
    (("_s",), "%.6f"),
    (("_deg",), "%.4f"),
    (("_px",), "%.2f"),
    (("axis_x", "axis_y", "axis_z"), "%.5f"),
    (("",), "%.3f"),
)
_LAST_FIELDS = ("expected_error_deg", "reason")  # Of the row and of each eye. They stand after all other columns.
SCREEN_COLUMNS = ("x_px", "y_px")  # Only where a screen is known, and after those.
_PAIR_COLUMNS = ("vergence_deg", "depth_m")  # Only for two eyes.
_END_FIELDS = (*EyeSample._fields[EyeSample._fields.index("reason") + 1 :], *_PAIR_COLUMNS)  # At the very end.
_ABSENT = EyeSample(None, None, None, False, 0, None, None, None, None, None, None, "no_frame")  # type: ignore[arg-type]

Columns = dict[str, np.ndarray]  # NaN, or "" in a reason, stands for an empty cell.
Sink = Callable[[Columns], None]
Writer = Callable[[Sample], None]


def column_names(eyes: Sequence[str]) -> list[str]:
    names = [*Sample._fields, *(f"{eye}_{name}" for eye in eyes for name in EyeSample._fields)]
    names.remove("eyes")
    return names


def gaze_columns(samples: Sequence[Sample], eyes: Sequence[str], *, has_screen: bool = False) -> Columns:
    """Return the gaze table of one or more samples as arrays."""
    cells = dict(zip(Sample._fields, zip(*samples, strict=True), strict=True))
    by_eye = cells.pop("eyes")
    left_out = (*(() if has_screen else SCREEN_COLUMNS), *(() if len(eyes) == 2 else _PAIR_COLUMNS))
    cells = {name: values for name, values in cells.items() if name not in left_out}
    for eye in eyes:
        own = zip(*(one.get(eye, _ABSENT) for one in by_eye), strict=True)
        cells |= {f"{eye}_{name}": values for name, values in zip(EyeSample._fields, own, strict=True)}
    return in_order({name: _column(name, values) for name, values in cells.items()})


def _column(name: str, values: tuple) -> np.ndarray:
    if name.endswith("reason"):
        return np.array([value or "" for value in values], object)
    if name == "frame" or name.endswith("valid"):
        return np.array(values)
    return np.array([nan if value is None else value for value in values], float)


def in_order(block: Columns) -> Columns:
    def rank(name: str) -> tuple[bool, ...]:
        return name.endswith(_END_FIELDS), name in SCREEN_COLUMNS, name.endswith(_LAST_FIELDS)

    return {name: block[name] for name in sorted(block, key=rank)}


@contextmanager
def in_blocks(sinks: Sequence[Sink], eyes: Sequence[str], *, has_screen: bool = False) -> Iterator[Writer]:
    """Yield a function that takes samples, and hands them to each sink as blocks of the gaze table's columns."""
    samples: list[Sample] = []

    def flush() -> None:
        block = gaze_columns(samples, eyes, has_screen=has_screen)
        samples.clear()
        for sink in sinks:
            sink(block)

    def write(sample: Sample) -> None:
        samples.append(sample)
        if len(samples) == BLOCK_ROWS:
            flush()

    yield write
    if samples:
        flush()


def format_rows(block: Columns, separator: str = ",", missing: str = "") -> str:
    line = separator.join(next(form for end, form in _FORMATS if name.endswith(end)) for name in block) + "\n"
    rows = zip(*(column.tolist() for column in block.values()), strict=True)
    return "".join([line % row for row in rows]).replace("nan", missing)


@contextmanager
def csv_sink(path: Path) -> Iterator[Sink]:
    """The header comes from the first block."""
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:

        def write(block: Columns) -> None:
            if not file.tell():
                file.write(",".join(block) + "\n")
            file.write(format_rows(block))

        yield write
