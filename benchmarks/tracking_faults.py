"""How often valid gaze is wrong when cameras and eyes misbehave, and what the rules cost when they do not.

"Alone" is the profile's graph, which judges each frame by itself. "File" is `track`, and "camera" is `Tracker.update`.
"""

import argparse
import logging
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
from labelled import calibration_tables, labelled_folders, print_row

import gazeshift
from gazeshift.geometry import angle_between
from gazeshift.simulator.behaviour import GRID_DEG, write_script
from gazeshift.simulator.render import EyeState
from gazeshift.simulator.wearer import Wearer
from gazeshift.sources.framing import resized
from gazeshift.sources.opening import open_recording
from gazeshift.tables.targets import read_targets

FPS = 30
Eyes = dict[str, np.ndarray]
Case = tuple[str, gazeshift.Profile, Eyes, np.ndarray]  # Its name, profile, frames and true gaze, NaN where unknown.


def frames_of(source: Path) -> np.ndarray:
    return np.array([frame_set.eyes["eye"].image for frame_set in open_recording(source).frame_sets()])


def compressed(frames: np.ndarray, crf: int) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        with av.open(path := Path(folder, "eye.mp4"), "w") as container:
            # x264's pictures depend on how many threads it has.
            stream = container.add_stream("libx264", FPS, {"crf": str(crf), "preset": "veryfast", "threads": "1"})
            stream.codec_context.height, stream.codec_context.width = frames.shape[1:]
            for image in frames:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="gray")))
            container.mux(stream.encode())
        return frames_of(path)


def frozen(frames: np.ndarray, seconds: float, rng: np.random.Generator) -> np.ndarray:
    count, changed = round(seconds * FPS), frames.copy()
    start = rng.integers(2 * FPS, len(frames) - count)
    changed[start : start + count] = frames[start]
    return changed


def render(wearer: Wearer, states: list[EyeState], vergence_deg: np.ndarray | float = 0) -> Eyes:
    halves_deg = np.broadcast_to(vergence_deg, len(states)) / 2
    return {
        eye: np.array(
            [
                wearer.eyes[eye].render(replace(state, yaw_deg=state.yaw_deg + sign * half_deg)).image
                for state, half_deg in zip(states, halves_deg, strict=True)
            ]
        )
        for eye, sign in (("left", 1), ("right", -1))
    }


def gaze_of(states: list[EyeState]) -> np.ndarray:
    return np.array([(state.yaw_deg, state.pitch_deg) for state in states])


def lid_states(rng: np.random.Generator, falling_frames: int) -> list[EyeState]:
    closures = np.r_[np.zeros(8), np.linspace(0, 1, falling_frames), np.linspace(1, 0, max(falling_frames // 2, 6))]
    places_deg = rng.uniform((-20, -15), (20, 15), (4, 2))
    return [EyeState(*place_deg, closure=closure) for place_deg in places_deg for closure in closures]


def simulated_cases(seed: int) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    size_wh = [(240, 180), (192, 192), (320, 240)][seed % 3]
    wearer = Wearer(seed, 0, size_wh)
    script = write_script(wearer.rng, 25, FPS, rng.uniform(0, 1.5))
    whole, start = render(wearer, script.states), len(GRID_DEG) * FPS
    rows = np.flatnonzero(script.on_target[:start])
    table = {"frame": rows, "yaw_deg": script.targets_deg[rows, 0], "pitch_deg": script.targets_deg[rows, 1]}
    both = gazeshift.calibrate(whole, table, fps=FPS).profile
    lone = gazeshift.calibrate({"left": whole["left"]}, table, fps=FPS).profile
    left, right, states = whole["left"][start:], whole["right"][start:], script.states[start:]
    truth = gaze_of(states)

    yield "Sound: two eyes", both, {"left": left, "right": right}, truth
    yield "Sound: one eye", lone, {"left": left}, truth
    yield "Sound: strong compression", both, {"left": compressed(left, 40), "right": compressed(right, 40)}, truth
    yield "Sound: every frame twice", lone, {"left": left.repeat(2, axis=0)}, truth.repeat(2, axis=0)
    vergence_deg = np.interp(np.arange(150), [30, 40, 100, 110], [0, 18, 18, 6])
    yield "Sound: vergence up to 18°", both, render(wearer, states[:150], vergence_deg), truth[:150]

    for name, count in (("blinks", 4), ("slow lids", 24)):
        lids = lid_states(rng, count)
        eyes = render(wearer, lids)
        yield f"{name.capitalize()}, two eyes", both, eyes, gaze_of(lids)
        yield f"{name.capitalize()}, one eye", lone, {"left": eyes["left"]}, gaze_of(lids)
    yield "Exchanged cameras", both, {"left": right, "right": left}, truth
    yield "One eye mirrored", both, {"left": left, "right": right[:, :, ::-1]}, truth
    yield "Exchanged and mirrored", both, {"left": right[:, :, ::-1], "right": left[:, :, ::-1]}, truth
    stranger = render(Wearer(seed, 1, size_wh), states[::4])
    yield "Another wearer", both, stranger, truth[::4]
    handed_on = {"left": np.r_[left[:120], stranger["left"]]}
    yield "Another wearer, midway", lone, handed_on, np.r_[truth[:120], truth[::4]]
    for late in (rng.integers(6, 20), FPS, rng.integers(35, 90)):
        yield "One video late", both, {"left": left[:-late], "right": right[late:]}, truth[:-late]
    for seconds in (rng.uniform(1, 3), 8):
        yield "One camera frozen", both, {"left": left, "right": frozen(right, seconds, rng)}, truth
        yield "The only camera frozen", lone, {"left": frozen(left, seconds, rng)}, truth
    yield "Frozen, then compressed", lone, {"left": compressed(frozen(left, 8, rng), 20)}, truth
    noise = rng.normal(90, 20, left[:90].shape).clip(0, 255).astype(np.uint8)
    yield "No eye in view", lone, {"left": np.r_[left[:90], noise]}, truth[:180]


def labelled(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    frames = frames_of(folder)
    test, truth = read_targets(folder / "test.csv", np.arange(len(frames)) / FPS), np.full((len(frames), 2), np.nan)
    truth[test.frames] = test.angles_deg
    return frames, truth


def real_cases(root: Path, harder: list[Path], seed: int) -> Iterator[Case]:
    rng, folders = np.random.default_rng(seed), labelled_folders(root)
    for kind in (root, *harder):
        for folder in labelled_folders(kind):
            frames, truth = labelled(folder)
            for table in calibration_tables(folder)[:2]:
                profile = gazeshift.calibrate(folder, table).profile
                yield f"Sound: {kind.name}", profile, {"left": frames}, truth
            if kind != root:
                continue
            yield "Sound: strong compression", profile, {"left": compressed(frames, 40)}, truth
            yield "Mirrored", profile, {"left": frames[:, :, ::-1]}, truth
            other, other_truth = labelled(folders[folders.index(folder) - 1])
            yield "Another sitting", profile, {"left": other}, other_truth
            yield "Frozen", profile, {"left": frozen(frames, rng.uniform(1, 8), rng)}, truth
            yield "Frozen, then compressed", profile, {"left": compressed(frozen(frames, 8, rng), 23)}, truth


def tracked(profile: gazeshift.Profile, eyes: Eyes) -> dict[str, np.ndarray]:
    """Return yaw, pitch and the expected error of each frame, NaN unless it is valid, for each way of tracking."""
    tracker = gazeshift.Tracker(profile)
    one_by_one = [tracker.update(**dict(zip(eyes, images, strict=True))) for images in zip(*eyes.values(), strict=True)]
    inputs = [np.array([resized(image, profile.settings.input_wh) for image in one]) for one in eyes.values()]
    values = profile.run(dict(zip(tracker.eyes, inputs, strict=True)))
    return {"alone": np.where(values[:, 2:3] > 0, values[:, :3], np.nan)} | {
        way: np.array([(sample.yaw_deg, sample.pitch_deg, sample.expected_error_deg) for sample in samples], float)
        for way, samples in (("file", tracker.track(eyes, FPS)), ("camera", one_by_one))
    }


def report(title: str, cases: Iterator[Case]) -> None:
    results = defaultdict(lambda: defaultdict(list))
    for name, profile, eyes, truth in cases:
        for way, found in tracked(profile, eyes).items():
            results[name][way].append(np.c_[np.isfinite(found[:, 0]), angle_between(found[:, :2], truth), found[:, 2]])

    def share(part: np.ndarray) -> str:
        return f"{part.mean():.1%}" if len(part) else "none"

    ways = ("alone", "file", "camera")
    print_row(title, *(f"over 5°: {way}" for way in ways), "worst run: file", "over 2°: file", "kept: file", "camera")
    for name, runs in results.items():
        rows = {way: np.concatenate(runs[way]) for way in ways}
        errors_deg = {way: one[np.isfinite(one[:, 1]), 1] for way, one in rows.items()}
        worst = max((run[:, 1] > 5).sum() / max(np.isfinite(run[:, 1]).sum(), 1) for run in runs["file"])
        is_good = (rows["alone"][:, 0] > 0) & ~(rows["alone"][:, 1] > 2)
        kept = [share(rows[way][is_good, 0]) if name.startswith("Sound") else "" for way in ways[1:]]
        wrong = [share(errors_deg[way] > 5) for way in ways]
        print_row(name, *wrong, f"{worst:.1%}", share(errors_deg["file"] > 2), *kept)
    print_row("Expected error", "mean expected", "mean true", "true under twice the expected", "lowest run")
    for name in (name for name in results if name.startswith("Sound")):
        runs = [run[np.isfinite(run[:, 1]), 1:].T for run in results[name]["file"]]
        true_deg, expected_deg = np.concatenate(runs, axis=1)
        lowest = min((true < 2 * expected).mean() for true, expected in runs)
        print_row(name, expected_deg.mean(), true_deg.mean(), share(true_deg < 2 * expected_deg), f"{lowest:.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="*", default=range(100, 108), help="One simulated wearer each.")
    parser.add_argument(
        "--real", type=Path, nargs="*", help="Labelled recordings of one eye, then their harder copies."
    )
    options = parser.parse_args()
    logging.basicConfig(level=logging.ERROR)
    if options.seeds:
        report("Simulated", (case for seed in options.seeds for case in simulated_cases(seed)))
    if options.real:
        report("Real", real_cases(options.real[0], options.real[1:], max(options.seeds, default=0)))


if __name__ == "__main__":
    main()
