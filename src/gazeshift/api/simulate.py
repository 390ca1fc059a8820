"""Write simulated recordings with known gaze."""

import csv
import json
import secrets
import shutil
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from os import PathLike
from pathlib import Path

import cv2
import numpy as np

from gazeshift.errors import OutputError, SettingsError
from gazeshift.outputs.progress import progress
from gazeshift.outputs.video import video_writer
from gazeshift.simulator.behaviour import FIXATION_S, GRID_DEG, Script, write_script
from gazeshift.simulator.wearer import Wearer
from gazeshift.storage.atomic import check_folder

_VERSION = 1
_SETTINGS_FILE = "simulation.json"
_FPS = 30
_VRGAZE_WH = (400, 400)
_TRUTHS = ("openness", "pupil_visible", "pupil_diameter_px", "pupil_x_px", "pupil_y_px")


def simulate(
    out: str | PathLike[str],
    *,
    layout: str = "recording",
    people: int | None = None,
    seed: int = 0,
    seconds: float = 40,
    slip_mm: float = 0.5,
) -> Path:
    """Render `people` wearers of one headset into the new folder `out`, and return it. docs/simulator.md has more."""
    if layout not in ("recording", "vrgaze"):
        raise SettingsError(f"The layout must be recording or vrgaze, got {layout!r}.")
    least_people, least_s = 1 if layout == "recording" else 2, (len(GRID_DEG) + 1) * FIXATION_S
    people = least_people if people is None else people
    for name, value, low, high in (
        ("people", people, least_people, 9999),
        ("seed", seed, 0, 2**62),
        ("seconds", seconds, least_s, 3600),
        ("slip-mm", slip_mm, 0, 5),
    ):
        if not low <= value <= high:
            raise SettingsError(f"--{name} must lie between {low:g} and {high:g}, got {value}.")

    out = Path(out)
    settings = dict(version=_VERSION, layout=layout, people=people, seed=seed, seconds=seconds, slip_mm=slip_mm)  # noqa: C408
    if (out / _SETTINGS_FILE).is_file() and json.loads((out / _SETTINGS_FILE).read_bytes()) == settings:
        return out
    if out.exists() and not (out.is_dir() and not any(out.iterdir())):
        raise OutputError(f"{out} exists and does not hold this simulation. Choose a new or empty folder.")
    check_folder(out)
    scratch = out / f".{secrets.token_hex(4)}.part"
    try:
        with progress("Simulating") as report:
            for person in range(people):
                wearer = Wearer(seed, person, _VRGAZE_WH) if layout == "vrgaze" else Wearer(seed, person)
                script = write_script(wearer.rng, seconds, _FPS, slip_mm)

                def advance(frame: int, person: int = person) -> None:
                    report((person + frame / (seconds * _FPS)) / people)

                if layout == "vrgaze":
                    held_out = person >= people - max(round(people / 10), 1)
                    _write_vrgaze(scratch, f"P{person:04d}", wearer, script, advance, held_out=held_out)
                else:
                    _write_recording(
                        scratch / f"person{person:02d}" if people > 1 else scratch, wearer, script, advance
                    )
        for path in list(scratch.iterdir()):
            path.rename(out / path.name)
        (out / _SETTINGS_FILE).write_text(json.dumps(settings) + "\n", encoding="utf-8")
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    return out


def _append_rows(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("a", encoding="utf-8", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        if not file.tell():
            table.writerow(header)
        table.writerows([round(cell, 4) if isinstance(cell, float) else cell for cell in row] for row in rows)


def _write_recording(folder: Path, wearer: Wearer, script: Script, advance: Callable[[int], None]) -> None:
    folder.mkdir(parents=True)
    truth = []
    with ExitStack() as stack:
        writers = {
            eye: stack.enter_context(video_writer(folder / f"{eye}.mp4", renderer.rig.size_wh, _FPS))
            for eye, renderer in wearer.eyes.items()
        }
        for frame, state in enumerate(script.states):
            row = [frame, frame / _FPS, state.yaw_deg, state.pitch_deg, state.pupil_mm, *state.slip.shift_mm]
            for eye, seen in wearer.render(state).items():
                writers[eye](seen.image, frame / _FPS)
                row += [seen.openness, seen.pupil_visible, seen.pupil_diameter_px, *seen.pupil_px]
            truth.append(row)
            advance(frame)
    header = ["frame", "time_s", "yaw_deg", "pitch_deg", "pupil_mm", "slip_x_mm", "slip_y_mm", "slip_z_mm"]
    _append_rows(folder / "truth.csv", header + [f"{eye}_{name}" for eye in wearer.eyes for name in _TRUTHS], truth)
    is_grid = script.segments < len(GRID_DEG)
    for name, part in (("calibrate.csv", is_grid), ("test.csv", ~is_grid)):
        rows = [(n, *script.targets_deg[n], script.segments[n]) for n in np.flatnonzero(part & script.on_target)]
        _append_rows(folder / name, ("frame", "yaw_deg", "pitch_deg", "target"), rows)


def _write_vrgaze(
    root: Path, person: str, wearer: Wearer, script: Script, advance: Callable[[int], None], *, held_out: bool
) -> None:
    """As in VRGaze, held-out people have only their fixations, and right eyes are stored mirrored."""
    folder = root / ("val" if held_out else "train")
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for frame in np.flatnonzero((script.is_still & script.on_target) | (not held_out)):
        eyes = wearer.render(script.states[frame])
        names = f"{person}_{frame:06d}_L.jpg", f"{person}_{frame:06d}_R_flipped.jpg"
        for name, image in zip(names, (eyes["left"].image, cv2.flip(eyes["right"].image, 1)), strict=True):
            cv2.imencode(".jpg", image)[1].tofile(folder / name)
        rows.append((*names, *script.targets_deg[frame]))
        advance(int(frame))
    table = root / ("metadata_val_static_points.csv" if held_out else "metadata_train.csv")
    _append_rows(table, ("image_l", "image_r", "gaze_yaw_degrees", "gaze_pitch_degrees"), rows)
