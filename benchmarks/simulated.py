"""Slip, recentring, blinks, pupil size and confidence on simulated people whom no model has seen."""

import argparse
import logging
from itertools import product
from pathlib import Path

import numpy as np
from labelled import print_row

import gazeshift
from gazeshift.geometry import angle_between
from gazeshift.simulator.render import EyeState
from gazeshift.simulator.rig import Slip
from gazeshift.simulator.wearer import Wearer

_GRID_DEG = list(product((-25, -12.5, 0, 12.5, 25), repeat=2))
_PUT_ON_AGAIN_MM = 3


def events(flags: np.ndarray) -> list[set[int]]:
    edges = np.flatnonzero(np.diff(np.r_[0, flags, 0]))
    return [set(range(start, end)) for start, end in edges.reshape(-1, 2)]


def f1(found: np.ndarray, true: np.ndarray) -> tuple[int, int]:
    """Return the numerator and denominator of F1 over events, each matched to at most one that it overlaps."""
    unmatched, hits = events(found), 0
    for event in events(true):
        if match := next((other for other in unmatched if other & event), None):
            unmatched.remove(match)
            hits += 1
    return 2 * hits, len(events(found)) + len(events(true))


def render(wearer: Wearer, states: list[EyeState]) -> dict[str, np.ndarray]:
    rendered = [wearer.render(state) for state in states]
    return {eye: np.stack([one[eye].image for one in rendered]) for eye in wearer.eyes}


def measure(folder: Path, seed: int, model: Path | None) -> dict[str, np.ndarray | float]:
    profile = gazeshift.calibrate(folder, folder / "calibrate.csv", model=model).profile
    gaze, truth = gazeshift.track(folder, profile), np.genfromtxt(folder / "truth.csv", delimiter=",", names=True)
    scores = gazeshift.evaluate(gaze, folder / "test.csv")
    left = gaze | {name: gaze[f"left_{name}"] for name in ("yaw_deg", "pitch_deg", "valid")}
    valid, true_deg = gaze["valid"], np.c_[truth["yaw_deg"], truth["pitch_deg"]]
    errors_deg = angle_between(np.c_[gaze["yaw_deg"], gaze["pitch_deg"]][valid], true_deg[valid])

    wearer = Wearer(seed)
    sweep = [EyeState(*angles) for angles in _GRID_DEG]
    sizes = gazeshift.track(render(wearer, sweep), profile, fps=30)
    ratios = np.array([sizes[f"{eye}_pupil_diameter_px"] for eye in wearer.eyes])
    ratios /= np.nanmean(ratios, axis=1, keepdims=True)

    turn = wearer.rng.uniform(0, 2 * np.pi)
    moved = Slip((_PUT_ON_AGAIN_MM * np.cos(turn), _PUT_ON_AGAIN_MM * np.sin(turn), 0))
    inner_deg = np.array(_GRID_DEG) * 0.6
    probes = render(wearer, [EyeState(*angles, slip=moved) for angles in inner_deg])
    targets = {"frame": range(len(inner_deg)), "yaw_deg": inner_deg[:, 0], "pitch_deg": inner_deg[:, 1]}
    tracker = gazeshift.Tracker(profile)
    tracker.recentre(render(wearer, [EyeState(slip=moved)] * 10), fps=10)
    before, after = (
        gazeshift.evaluate(gazeshift.track(probes, p, fps=30), targets) for p in (profile, tracker.profile)
    )
    return {
        "both": scores["mean_deg"],
        "left": gazeshift.evaluate(left, folder / "test.csv")["mean_deg"],
        "constant": scores["constant_guess_deg"],
        "before": before["mean_deg"],
        "after": after["mean_deg"],
        "blinks": np.sum([f1(gaze[f"{e}_blink"] > 0, truth[f"{e}_openness"] < 0.25) for e in wearer.eyes], axis=0),
        "shut_but_valid": (valid & (truth["left_openness"] < 0.25)).sum(),
        "ratios": ratios,
        "by_frame": np.c_[gaze["confidence"][valid], errors_deg],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--videos", type=Path, required=True, help="Where simulated recordings are kept and reused.")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--seeds", type=int, nargs=2, default=(1000, 1012), metavar=("FIRST", "END"))
    options = parser.parse_args()
    logging.basicConfig(level=logging.ERROR)
    people = [
        measure(gazeshift.simulate(options.videos / str(seed), seed=seed, seconds=30, slip_mm=1), seed, options.model)
        for seed in range(*options.seeds)
    ]
    for key, name in (
        ("constant", "Constant guess"),
        ("both", "1 mm of slip, both eyes"),
        ("left", "1 mm of slip, left eye"),
        ("before", f"Put on again {_PUT_ON_AGAIN_MM} mm off"),
        ("after", "The same, recentred"),
    ):
        values = [person[key] for person in people]
        print_row(name, f"mean {np.mean(values):.2f}°, worst person {max(values):.2f}°")
    hits, total = np.sum([person["blinks"] for person in people], axis=0)
    print_row("Blink F1", f"{hits / total:.3f} over about {total // 2} blinks")
    print_row("Valid frames with the eye shut", sum(person["shut_but_valid"] for person in people))
    ratios = np.concatenate([person["ratios"] for person in people])
    deviation, largest = np.nanstd(ratios, axis=1).mean(), np.nanmax(np.abs(ratios - 1), axis=1).mean()
    print_row("Pupil size", f"deviation {deviation:.1%}, largest {largest:.1%}, empty {np.isnan(ratios).mean():.1%}")
    confidences, errors_deg = np.concatenate([person["by_frame"] for person in people]).T
    for low, high in ((0, 1), (1, 2), (2, 4), (4, 180)):
        if (chosen := (errors_deg >= low) & (errors_deg < high)).any():
            print_row(f"Confidence at {low} to {high}°", f"{confidences[chosen].mean():.2f} in {chosen.sum()} frames")


if __name__ == "__main__":
    main()
