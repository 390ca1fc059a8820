"""Write simulated people in the layouts of the public datasets."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from gazeshift.datasets import nvgaze, openeds, vrgaze
from gazeshift.datasets.wearing_changes import Light, changing_light, with_changing_fit
from gazeshift.geometry import angles_to_plane, to_vector
from gazeshift.simulator.behaviour import Script, write_script
from gazeshift.simulator.render import EyeRenderer
from gazeshift.simulator.rig import Slip
from gazeshift.simulator.wearer import Wearer
from gazeshift.tables.text_table import write_cells

SIZES_WH = {"vrgaze": (400, 400), "openeds": (640, 400), "nvgaze": (640, 480)}
_FEATURES = ("image", *(f"{point}_{axis}_px" for point in ("pupil", "glint1", "glint2") for axis in "xy"))
_REFIT_MM = 1.0  # The deviation, along each axis, of a headset that is put on again.

Tables = dict[tuple[str, tuple[str, ...]], list[Sequence[object]]]  # Rows, by their file and their header, if any.


@dataclass(frozen=True)
class DatasetWriter:
    root: Path
    layout: str
    people: int
    wearings: int
    seed: int
    seconds: float
    fps: float
    slip_mm: float
    changes: bool
    kind: str
    size_wh: tuple[int, int] | None

    def write(self, report: Callable[[float], None], each: Callable[..., Iterable[Tables]] = map) -> None:
        """`each` maps over the people in order. A pool's `map` renders them side by side."""
        for done, tables in enumerate(each(self._write_images, range(self.people)), start=1):
            for (file, header), rows in tables.items():
                append_rows(self.root / file, header, rows)
            report(done / self.people)

    def _write_images(self, person: int) -> Tables:
        """Return the person's rows of each table."""
        last = nvgaze.held_out_count(self.people) if self.layout == "nvgaze" else max(round(self.people / 10), 1)
        wearer = Wearer(self.seed, person, self.size_wh or SIZES_WH[self.layout], kind=self.kind)
        tables: Tables = defaultdict(list)
        for number in range(self.wearings):
            script, lights = self._wearing(wearer, person, number)
            wearing = _Wearing(self, person, number, person >= self.people - last, wearer, script, lights, tables)
            {"vrgaze": wearing.as_vrgaze, "openeds": wearing.as_openeds, "nvgaze": wearing.as_nvgaze}[self.layout]()
        return tables

    def _wearing(self, wearer: Wearer, person: int, number: int) -> tuple[Script, dict[str, list[Light]]]:
        script = write_script(wearer.rng, self.seconds, self.fps, self.slip_mm)
        states, lights = script.states, {}
        if number:
            refit_mm = wearer.rng.normal(0, _REFIT_MM, 3)
            states = [replace(state, slip=Slip(tuple(refit_mm + state.slip.shift_mm))) for state in states]
        if self.changes:
            # Numbers of their own, so that the people and their looks are the same with changes as without.
            rng, times_s = np.random.default_rng([self.seed, 3, person, number]), np.arange(len(states)) / self.fps
            states = with_changing_fit(rng, times_s, states)
            lights = {eye: changing_light(rng, times_s) for eye in wearer.eyes}
        return replace(script, states=states), lights


def append_rows(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8", newline="") as file:
        if header and not file.tell():
            write_cells(file, [header])
        write_cells(file, ([round(cell, 4) if isinstance(cell, float) else cell for cell in row] for row in rows))


@dataclass(frozen=True)
class _Wearing:
    """Writes one wearing's images, and adds their rows to `tables`."""

    dataset: DatasetWriter
    person: int
    number: int
    held_out: bool
    wearer: Wearer
    script: Script
    lights: dict[str, list[Light]]  # For each eye and frame, or none if the light is steady.
    tables: Tables

    def _save(self, file: str, eye: str, renderer: EyeRenderer, frame: int, *, mirror: bool = False) -> None:
        """Write one image, and note its pupil and glints for features.csv."""
        seen, path = renderer.render(self.script.states[frame]), self.dataset.root / file
        image = self.lights[eye][frame].shine_on(seen.image) if self.lights else seen.image
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(cv2.imencode(path.suffix, cv2.flip(image, 1) if mirror else image)[1].tobytes())
        points_px = np.vstack([seen.pupil_px, seen.glints_px[:2]])
        if mirror:
            points_px[:, 0] = image.shape[1] - 1 - points_px[:, 0]
        cells = points_px.ravel().tolist() if seen.pupil_visible > 0.5 else [""] * points_px.size
        self.tables["features.csv", _FEATURES].append((file, *cells))

    def as_vrgaze(self) -> None:
        """Held-out people have only their fixations, and right eyes are stored mirrored."""
        script, table = self.script, vrgaze.TEST_TABLE if self.held_out else vrgaze.TRAIN_TABLE
        rows = self.tables[table, ("image_l", "image_r", *vrgaze.ANGLES, vrgaze.WEARING)]
        for frame in np.flatnonzero((script.is_still & script.on_target) | (not self.held_out)).tolist():
            stem = f"P{self.person:04d}_{self.number * len(script.states) + frame:06d}"
            names = f"{stem}_L.jpg", f"{stem}_R_flipped.jpg"
            for name, (eye, renderer) in zip(names, self.wearer.eyes.items(), strict=True):
                file = f"{'val' if self.held_out else 'train'}/{name}"
                self._save(file, eye, renderer, frame, mirror=eye == "right")
            # Until the eye has arrived, the target is not where it looks.
            angles_deg = script.targets_deg[frame] if script.on_target[frame] else ("", "")
            rows.append((*names, *angles_deg, self.number))

    def as_openeds(self) -> None:
        """The left eye from straight ahead, in short sequences."""
        part, length = ("validation", 55) if self.held_out else ("train", 100)
        left, states = self.wearer.eyes["left"], self.script.states
        ahead_mm = (*left.rig.aim_mm[:2], float(np.linalg.norm(left.rig.camera_mm)))
        renderer = EyeRenderer(left.anatomy, replace(left.rig, camera_mm=ahead_mm), seed=self.dataset.seed)
        for start in range(0, len(states), length):
            name = f"{self.person:04d}{self.number:02d}{start // length:04d}"
            for frame, state in enumerate(states[start : start + length]):
                self._save(f"{part}/sequences/{name}/{frame:03d}.png", "left", renderer, start + frame)
                gaze = to_vector((state.yaw_deg, state.pitch_deg))
                self.tables[f"{part}/labels/{name}.txt", ()].append((f"{frame:03d}", *gaze))
            self.tables[f"{part}/{openeds.PEOPLE_TABLE}", ("sequence", "person")].append((name, f"P{self.person:04d}"))

    def as_nvgaze(self) -> None:
        """Fixations only, with both eyes in one table."""
        script, name = self.script, f"{self.person + 1:0{max(len(str(self.dataset.people)), 2)}d}"
        rows = self.tables[f"{name}.csv", ("imagefile", "eye", *nvgaze.ANGLES)]
        for frame in np.flatnonzero(script.is_still & script.on_target).tolist():
            angles_rad = np.arctan(angles_to_plane(script.targets_deg[frame]) * (1, -1))
            for side, (eye, renderer) in enumerate(self.wearer.eyes.items()):
                image = f"{2 * (self.number * len(script.states) + frame) + side:06d}.jpg"
                self._save(f"{name}/{image}", eye, renderer, frame)
                rows.append((image, eye[0].upper(), *angles_rad))
