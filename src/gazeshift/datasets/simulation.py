"""A simulation's folder, which appears whole and is rendered only once."""

import json
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from gazeshift.core.atomic import is_vacant, needing_room, sole_writer
from gazeshift.core.progress import progress
from gazeshift.core.scratch import scratch_beside
from gazeshift.datasets.simulated import SIZES_WH, DatasetWriter
from gazeshift.datasets.simulated_recording import FPS, write_recording
from gazeshift.errors import OutputError, SettingsError
from gazeshift.simulator.behaviour import FIXATION_S, GRID_DEG
from gazeshift.simulator.kinds import KINDS
from gazeshift.simulator.wearer import Wearer

RECORDING = "recording"  # The layout that is not a dataset's.
PLAIN = "plain"  # The kind of wearer and camera that is the default.
_VERSION = 1
_SETTINGS_FILE = "simulation.json"
_RENDERED = ".simulation.whole"


def least_people(layout: str) -> int:
    """A dataset needs one to train on and one to test."""
    return 1 if layout == RECORDING else 2


@dataclass(frozen=True)
class Simulation:
    layout: str
    people: int
    seed: int
    seconds: float
    slip_mm: float
    wearings: int
    fps: float
    changes: bool = False
    kind: str = PLAIN
    size_wh: tuple[int, int] | None = None  # Of a dataset's images, in place of its layout's own.

    def __post_init__(self) -> None:
        if self.layout not in (RECORDING, *SIZES_WH):
            raise SettingsError(f"The layout must be one of {RECORDING}, {', '.join(SIZES_WH)}; got {self.layout!r}.")
        if self.kind not in KINDS:
            raise SettingsError(f"--kind must be one of {', '.join(KINDS)}; got {self.kind!r}.")
        if self.layout == RECORDING and (self.wearings, self.fps, self.changes) != (1, FPS, False):
            raise SettingsError("--wearings, --fps and --changes are for the datasets' layouts. Add --layout vrgaze.")
        for name, value, low, high in (
            ("people", self.people, least_people(self.layout), 9999),
            ("seed", self.seed, 0, 2**62),
            ("seconds", self.seconds, (len(GRID_DEG) + 1) * FIXATION_S, 3600),
            ("slip-mm", self.slip_mm, 0, 5),
            ("wearings", self.wearings, 1, 99),
            ("fps", self.fps, 2, 120),
        ):
            if not low <= value <= high:
                raise SettingsError(f"--{name} must lie between {low:g} and {high:g}, got {value}.")

    def write(self, out: Path, each: Callable[..., Iterable] = map) -> None:
        """`each` maps over a dataset's people, as in `DatasetWriter.write`."""
        if self._is_in(out) and not (out / _RENDERED).exists():  # Without the lock, since it may be read-only.
            return
        with sole_writer(out):
            _move_into_place(out)
            if not self._is_in(out):
                self._render(out, each)
                _move_into_place(out)

    def _render(self, out: Path, each: Callable[..., Iterable]) -> None:
        if not is_vacant(out):
            raise OutputError(f"{out} exists and does not hold this simulation. Choose a new or empty folder.")
        with needing_room(out), scratch_beside(out / "simulation") as scratch, progress("Simulating") as report:
            if self.layout == RECORDING:
                self._write_recordings(scratch, report)
            else:
                DatasetWriter(scratch, **asdict(self)).write(report, each)
            (scratch / _SETTINGS_FILE).write_text(json.dumps(self._to_json()) + "\n", encoding="utf-8")
            scratch.rename(out / _RENDERED)

    def _write_recordings(self, root: Path, report: Callable[[float], None]) -> None:
        for person in range(self.people):

            def report_person(share: float, person: int = person) -> None:
                report((person + share) / self.people)

            folder = root / f"person{person:02d}" if self.people > 1 else root
            wearer = Wearer(self.seed, person, kind=self.kind)
            write_recording(folder, wearer, self.seconds, self.slip_mm, report_person)

    def _to_json(self) -> dict[str, object]:
        settings = {"version": _VERSION, **asdict(self)}
        if self.layout == RECORDING:
            del settings["wearings"], settings["fps"]
        if not self.changes:
            del settings["changes"]
        if self.kind == PLAIN:
            del settings["kind"]
        if size_wh := settings.pop("size_wh"):
            settings["size_wh"] = list(size_wh)
        return settings

    def _is_in(self, out: Path) -> bool:
        try:
            return bool(json.loads((out / _SETTINGS_FILE).read_bytes()) == self._to_json())
        except (OSError, ValueError):
            return False


def _move_into_place(out: Path) -> None:
    """Move a whole rendering up into `out`. If a kill interrupts that, the next run goes on with it."""
    if (out / _RENDERED).is_dir():
        for path in sorted((out / _RENDERED).iterdir(), key=lambda path: path.name == _SETTINGS_FILE):
            if (out / path.name).exists():
                raise OutputError(f"{out / path.name} is in the simulation's way. Move it, and run the command again.")
            path.rename(out / path.name)
        (out / _RENDERED).rmdir()
