"""Lids, pupil size and gaze on simulated people of every kind, whom no model has seen."""

import argparse
import logging
from itertools import product
from pathlib import Path

import numpy as np
from labelled import print_row
from simulated import render

import gazeshift
from gazeshift.geometry import angle_between
from gazeshift.simulator.behaviour import GRID_DEG
from gazeshift.simulator.kinds import KINDS
from gazeshift.simulator.render import EyeState
from gazeshift.simulator.rig import Slip
from gazeshift.simulator.wearer import Wearer

_FRAMES_PER_TARGET = 6
_OPENNESSES = (0, 0.25, 0.5, 0.75, 1, 1.25)
_PUPILS_MM = (3, 5)
_LEAST_CONFIDENCES = (0, 0.65)


def calibrated(wearer: Wearer, model: Path | None) -> gazeshift.Profile:
    angles_deg = GRID_DEG.repeat(_FRAMES_PER_TARGET, axis=0)
    frames = render(wearer, [EyeState(*angles, pupil_mm=wearer.rng.uniform(3.5, 4.5)) for angles in angles_deg])
    table = {"frame": range(len(angles_deg)), "yaw_deg": angles_deg[:, 0], "pitch_deg": angles_deg[:, 1]}
    return gazeshift.calibrate(frames, table, model=model, fps=_FRAMES_PER_TARGET).profile


def stills(wearer: Wearer, profile: gazeshift.Profile, states: list[EyeState], *names: str) -> np.ndarray:
    """Return these columns for both eyes, shape (names, eyes, states). Each still lies seconds from the next."""
    table = gazeshift.track(render(wearer, states), profile, fps=0.5)
    return np.array([[table[f"{eye}_{name}"] for eye in wearer.eyes] for name in names])


def gaze_row(wearer: Wearer, profile: gazeshift.Profile) -> list[float]:
    """Return each eye's mean error after 1 mm of slip, the share of valid eyes, and a constant guess's error."""
    rng = np.random.default_rng(0)
    true_deg, slip = rng.uniform((-20, -15), (20, 15), (40, 2)), Slip((0.6, -0.8, 0))
    found = stills(wearer, profile, [EyeState(*angles, slip=slip) for angles in true_deg], "yaw_deg", "pitch_deg")
    errors_deg = angle_between(np.moveaxis(found, 0, -1), true_deg)
    return [np.nanmean(errors_deg), np.isfinite(errors_deg).mean(), angle_between((0, 0), true_deg).mean()]


def lid_errors(wearer: Wearer, profile: gazeshift.Profile) -> np.ndarray:
    """Return the errors of openness, shape (eyes, heights, directions)."""
    cases = list(product(_OPENNESSES, GRID_DEG))
    states = [EyeState(*angles, closure=1 - openness, squint=wearer.rng.random()) for openness, angles in cases]
    found = stills(wearer, profile, states, "openness")[0].reshape(2, len(_OPENNESSES), -1)
    return np.abs(found - np.array(_OPENNESSES)[:, None])


def pupil_rows(wearer: Wearer, profile: gazeshift.Profile) -> list[list[float]]:
    """Return a `pupil_row` for each of `_LEAST_CONFIDENCES`."""
    cases = product(_PUPILS_MM, *[(-25, -12.5, 0, 12.5, 25)] * 2)
    states = [EyeState(yaw_deg, pitch_deg, pupil_mm) for pupil_mm, yaw_deg, pitch_deg in cases]
    sizes_mm, confidences = stills(wearer, profile, states, "pupil_diameter_mm", "pupil_confidence")
    return [pupil_row(np.where(confidences > least, sizes_mm, np.nan)) for least in _LEAST_CONFIDENCES]


def pupil_row(sizes_mm: np.ndarray) -> list[float]:
    """Return a fixed pupil's deviation over gaze, the gain, the share measured, and the error of its millimetres."""
    logs = np.log(sizes_mm.reshape(2, len(_PUPILS_MM), -1))
    gain = np.nanmean(logs[:, 1] - logs[:, 0]) / np.log(_PUPILS_MM[1] / _PUPILS_MM[0])
    error = np.abs(np.nanmean(logs - np.log(_PUPILS_MM)[:, None], axis=(1, 2))).mean()
    return [np.nanmean(np.nanstd(logs, axis=2)), gain, np.isfinite(logs).mean(), error]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--seeds", type=int, nargs=2, default=(2000, 2006), metavar=("FIRST", "END"))
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    options = parser.parse_args()
    logging.basicConfig(level=logging.ERROR)
    print_row("Kind", "calibrated", "gaze error", "valid", "constant guess")
    lids, pupils = [], []
    for kind in options.kinds:
        rows = []
        for seed in range(*options.seeds):
            wearer = Wearer(seed, kind=kind)
            try:
                profile = calibrated(wearer, options.model)
            except gazeshift.GazeShiftError:
                continue
            rows.append(gaze_row(wearer, profile))
            if kind == "plain":
                lids.append(lid_errors(wearer, profile))
                pupils.append(pupil_rows(wearer, profile))
        print_row(kind, f"{len(rows)} of {len(range(*options.seeds))}", *np.nanmean(rows or [[np.nan]], axis=0))
    if lids:
        errors = np.concatenate(lids)
        print_row("Openness", *_OPENNESSES, "all", "worst direction", "always 1")
        by_direction, constant = np.nanmean(errors, axis=(0, 1)), np.abs(np.subtract(_OPENNESSES, 1)).mean()
        means = (*np.nanmean(errors, axis=(0, 2)), np.nanmean(errors), by_direction.max(), constant)
        print_row("Mean error", *(f"{mean:.3f}" for mean in means))
        print_row("Pupil confidence over", "deviation", "gain", "measured", "off")
        for least, row in zip(_LEAST_CONFIDENCES, np.nanmean(pupils, axis=0), strict=True):
            print_row(least, *map(format, row, (".2%", ".3f", ".0%", ".1%")))


if __name__ == "__main__":
    main()
