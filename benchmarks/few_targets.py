"""Error with no target and with a few, on labelled recordings and on simulated people whom no model has seen.

With no target, the error is that of the optical axis after the best rotation or mirroring, and no scaling. With some,
it is that of gaze on the test targets. Invalid frames count with the last valid one.
"""

import argparse
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from labelled import labelled_folders, print_row
from scipy.linalg import orthogonal_procrustes

import gazeshift
from gazeshift.errors import CalibrationError
from gazeshift.geometry import angle_between, to_angles, to_vector
from gazeshift.simulator.behaviour import GRID_DEG, write_script
from gazeshift.simulator.wearer import Wearer
from gazeshift.tables.gaze_reading import Gaze

_COUNTS = (1, 2, 3, 5, 9)
_GRID_ORDER = (0, 1, 3, 5, 7, 2, 4, 6, 8)  # The middle, the corners, the sides.
_FPS, _SECONDS, _SLIP_MM = 10, 25, 0.5

Table = dict[str, np.ndarray]


@dataclass(frozen=True)
class Case:
    name: str
    source: Path | dict[str, np.ndarray]
    tables: dict[int, Table]  # By their number of targets.
    test: Table
    true_axes: dict[str, np.ndarray] | None = None

    @property
    def fps(self) -> int | None:
        return None if isinstance(self.source, Path) else _FPS

    @property
    def test_deg(self) -> np.ndarray:
        return np.c_[self.test["yaw_deg"], self.test["pitch_deg"]]


def rows_of(table: Table, chosen: np.ndarray) -> Table:
    return {name: column[chosen] for name, column in table.items()}


def read(path: Path) -> Table:
    cells = np.genfromtxt(path, delimiter=",", names=True)
    return {name: cells[name] for name in cells.dtype.names}


def labelled(root: Path) -> Iterator[Case]:
    """calibrate_9.csv numbers its targets from the middle outwards."""
    for folder in labelled_folders(root):
        nine = read(folder / "calibrate_9.csv")
        tables = {count: rows_of(nine, nine["target"] < count) for count in _COUNTS}
        yield Case(folder.name, folder, tables, read(folder / "test.csv"))


def simulated(seeds: list[int], eyes: list[str]) -> Iterator[Case]:
    for seed in seeds:
        wearer = Wearer(seed)
        script = write_script(wearer.rng, _SECONDS, _FPS, _SLIP_MM)
        rendered = {eye: [wearer.eyes[eye].render(state) for state in script.states] for eye in eyes}
        yaw_deg, pitch_deg = script.targets_deg.T
        table = {"frame": np.arange(len(yaw_deg)), "yaw_deg": yaw_deg, "pitch_deg": pitch_deg}
        shown = {count: np.isin(script.segments, _GRID_ORDER[:count]) for count in _COUNTS}
        yield Case(
            str(seed),
            {eye: np.stack([one.image for one in rendered[eye]]) for eye in eyes},
            {count: rows_of(table, script.on_target & shown[count]) for count in _COUNTS},
            rows_of(table, script.on_target & (script.segments >= len(GRID_DEG))),
            {eye: np.array([one.axis for one in rendered[eye]]) for eye in eyes},
        )


def axis_errors_deg(case: Case) -> tuple[float, float]:
    """Return the turned error and, where the true axis is known, the error with no turning."""
    table, frames, errors_deg = gazeshift.track(case.source, fps=case.fps), case.test["frame"].astype(int), []
    for eye in case.true_axes or ["eye"]:
        axes = np.stack([table[f"{eye}_axis_{name}"] for name in "xyz"], axis=1)
        axes = to_vector(Gaze(table["time_s"], to_angles(-axes), np.isfinite(axes[:, 0])).held_deg()[frames])
        turned = axes @ orthogonal_procrustes(axes, to_vector(case.test_deg))[0]
        true_deg = to_angles(-case.true_axes[eye][frames]) if case.true_axes else np.full((1, 2), np.nan)
        errors_deg.append([angle_between(to_angles(turned), case.test_deg), angle_between(to_angles(axes), true_deg)])
    return tuple(np.mean(errors_deg, axis=(0, 2)))


def gaze_errors_deg(case: Case, count: int) -> tuple[float, float]:
    """Return the error, and the one that calibration stated."""
    try:
        calibration = gazeshift.calibrate(case.source, case.tables[count], fps=case.fps)
    except CalibrationError as error:
        print(f"{case.name}, {count} targets: {error}")
        return np.nan, np.nan
    gaze = gazeshift.track(case.source, calibration.profile, fps=case.fps)
    return gazeshift.evaluate(gaze, case.test)["mean_deg"], calibration.error_deg


def report(title: str, cases: list[Case], counts: list[int]) -> None:
    def row(name: str, errors_deg: np.ndarray) -> None:
        if np.isfinite(errors_deg).any():
            print_row(name, np.nanmean(errors_deg), *errors_deg)

    print_row(title, "mean", *(case.name for case in cases))
    row("Constant guess", np.array([angle_between(one.test_deg, one.test_deg.mean(axis=0)).mean() for one in cases]))
    turned_deg, unturned_deg = np.transpose([axis_errors_deg(case) for case in cases])
    row("No target, turned", turned_deg)
    row("No target, against the true axis", unturned_deg)
    for count in counts:
        errors_deg, stated_deg = np.transpose([gaze_errors_deg(case, count) for case in cases])
        row(f"Targets: {count}", errors_deg)
        row("  stated", stated_deg)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("roots", type=Path, nargs="*", help="Folders of labelled recordings.")
    parser.add_argument("--seeds", type=int, nargs="*", default=[], help="Of simulated people.")
    parser.add_argument("--eyes", nargs="+", choices=["left", "right"], default=["left", "right"], help="Of those.")
    parser.add_argument("--targets", type=int, nargs="*", choices=_COUNTS, default=list(_COUNTS))
    options = parser.parse_args()
    logging.basicConfig(level=logging.ERROR)
    for root in options.roots:
        report(root.name, list(labelled(root)), options.targets)
    if options.seeds:
        report("Simulated", list(simulated(options.seeds, options.eyes)), options.targets)


if __name__ == "__main__":
    main()
