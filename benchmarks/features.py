"""Time every feature, as a command and as a Python call, on a small input and on one ten times as large.

Each runs in a new process with an empty cache. A command's time includes starting Python, and a call's does not.
"""

import argparse
import json
import logging
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from feature_inputs import FRAMES, HEADS, SCENE_FRAMES, Inputs
from feature_layouts import EYE_LAYOUTS, HEAD_LAYOUTS
from labelled import print_row
from processes import run_python
from videos import FPS

_LARGE = 10
_BOTH, _COMMAND, _CALL = ("command", "call"), ("command",), ("call",)
_LIVE_S = 0.5


class Feature(NamedTuple):
    small: str | None  # What the small input is. None if the feature's work has no size.
    function: str  # As Python names it.
    arguments: Callable[[Inputs, Path], dict[str, object]]  # Given a folder for outputs. A leading * marks no flag.
    interfaces: tuple[str, ...] = _BOTH


def _tracking(source: Callable[[Inputs], Path], eyes: str | None = None, **options: object) -> Feature:
    def arguments(i: Inputs, out: Path) -> dict[str, object]:
        profile = {"profile": i.profile(eyes)} if eyes else {}
        return {"*recordings": source(i), "out": out / "gaze.csv", **profile, **options}

    return Feature(f"{FRAMES} frames", "track", arguments)


def _reading(reader: str, name: str, count: int) -> Feature:
    return Feature(f"{count} pictures", reader, lambda i, _: {"root": i.layout(name)}, _CALL)


FEATURES = {
    "start-up": Feature(None, "--help", lambda *_: {}, _COMMAND),
    "train": Feature(
        f"{FRAMES} frames, 20 steps", "train", lambda i, out: {"*recordings": i.videos(), "out": out / "m", "steps": 20}
    ),
    "calibrate": Feature(
        "18 targets",
        "calibrate",
        lambda i, out: {"*recording": i.videos(), "targets": i.targets("calibrate"), "out": out / "profile"},
    ),
    "track": _tracking(Inputs.videos, "both"),
    "embed": Feature(f"{FRAMES} frames", "embed", lambda i, out: {"*recording": i.videos(), "out": out / "e.npy"}),
    "export": Feature(None, "export", lambda i, out: {"*profile": i.profile("both"), "out": out / "gaze.onnx"}),
    "evaluate": Feature(
        f"{FRAMES} rows",
        "evaluate",
        lambda i, out: {"*gaze": i.gaze(), "targets": i.targets("test"), "report": out / "report.html"},
    ),
    "benchmark": Feature("2 people, 1 split", "benchmark", lambda i, _: {"*dataset": i.dataset(), "splits": 1}),
    "inspect": Feature(
        f"{FRAMES} frames",
        "inspect",
        lambda i, out: {"*model": "starter", "*recordings": i.videos(), "report": out / "report.html"},
    ),
    "live": Feature(
        f"{_LIVE_S} s at {FPS} Hz",
        "live",
        lambda i, out: {
            **{eye: i.videos() / f"{eye}.mp4" for eye in ("left", "right")},
            **{"profile": i.profile("both"), "home": out, "page": False, "seconds": _LIVE_S * i.scale},
        },
    ),
    "wild-train": Feature(
        f"{HEADS} heads, 5 steps",
        "wild.train",
        lambda i, out: {"*data": i.heads(), "out": out / "model", "size": "small", "steps": 5},
    ),
    "wild-predict": Feature(
        f"{SCENE_FRAMES} frames of 720p, 2 boxes",
        "wild.predict",
        lambda i, out: {"*source": i.scene(), "out": out / "gaze.csv", "model": i.people_model(), "boxes": i.boxes()},
    ),
    "wild-benchmark": Feature(
        f"{HEADS} heads", "wild.benchmark", lambda i, _: {"*data": i.heads(), "models": i.people_model()}
    ),
    "read-images": _tracking(Inputs.images, "left", fps=FPS),
    "read-npz": _tracking(Inputs.arrays, "left", fps=FPS),
    "read-pupil-core": _tracking(Inputs.pupil_core),
    "read-neon": _tracking(Inputs.neon),
    **{f"read-{name}": _reading("eye_reader", name, count) for name, (_, count) in EYE_LAYOUTS.items()},
    **{f"read-{name}": _reading("head_reader", name, count) for name, (_, count) in HEAD_LAYOUTS.items()},
}


def _command_line(function: str, arguments: dict[str, object]) -> list[object]:
    words: list[object] = [*function.split(".")]
    for name, value in arguments.items():
        flag = {"models": "model"}.get(name, name)
        words += [value] if name[0] == "*" else [f"--no-{flag}"] if value is False else [f"--{flag}", value]
    return words


def measure(feature: Feature, interface: str, inputs: Inputs) -> tuple[float, float, float]:
    """Return the seconds, the whole process's CPU seconds, and its peak resident MB."""
    with tempfile.TemporaryDirectory() as out:
        arguments, cache = feature.arguments(inputs, Path(out)), {"GAZESHIFT_CACHE": f"{out}/cache"}
        if interface == "command":
            run = run_python("-m", "gazeshift", *_command_line(feature.function, arguments), environment=cache)
            return run.wall_s, run.cpu_s, max(run.resident_mb)
        call = json.dumps([feature.function, {k.lstrip("*"): value for k, value in arguments.items()}], default=str)
        run = run_python(Path(__file__).with_name("feature_call.py"), call, environment=cache)
        return float(run.output.rpartition("Seconds:")[2].split()[0]), run.cpu_s, max(run.resident_mb)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inputs", type=Path, required=True, help="Where inputs are kept and reused; about 1 GB.")
    parser.add_argument("--only", nargs="+", default=[""], metavar="NAME", help=f"Starts of: {', '.join(FEATURES)}.")
    parser.add_argument("--interface", choices=_BOTH)
    options = parser.parse_args()
    logging.basicConfig(level=logging.ERROR)
    if unknown := [start for start in options.only if not any(name.startswith(start) for name in FEATURES)]:
        parser.error(f"no feature's name starts with {unknown[0]}")
    sizes = [Inputs(options.inputs.absolute(), scale) for scale in (1, _LARGE)]
    print_row("Feature", "Small input", "As a", "s", "s at ×10", "growth", "CPU s at ×10", "MB", "MB at ×10")
    for name, feature in FEATURES.items():
        for interface in feature.interfaces if name.startswith(tuple(options.only)) else ():
            if options.interface in (None, interface):
                small_s, _, small_mb = measure(feature, interface, sizes[0])
                if feature.small is None:
                    print_row(name, "", interface, small_s, "", "", "", round(small_mb), "")
                    continue
                large_s, cpu_s, large_mb = measure(feature, interface, sizes[1])
                times = small_s, large_s, f"{large_s / small_s:.1f}", cpu_s
                print_row(name, feature.small, interface, *times, round(small_mb), round(large_mb))


if __name__ == "__main__":
    main()
