"""Mean error on labelled recordings, beside trivial baselines and a peer. Training reads only the videos."""

import argparse
import logging
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import peer
from labelled import calibration_tables, labelled_folders, print_row

import gazeshift
from gazeshift.calibration.fitting import fit_eye
from gazeshift.geometry import angle_between
from gazeshift.sources.opening import open_recording
from gazeshift.tables.targets import read_targets

# From a folder and a table to the error, the valid share and any more.
Method = Callable[[Path, Path], tuple[float, ...]]


def tracked(model: Path | None, folder: Path, table: Path) -> Mapping[str, np.ndarray]:
    return gazeshift.track(folder, gazeshift.calibrate(folder, table, model=model).profile)


def error_and_valid_share(gaze: Mapping[str, np.ndarray], folder: Path) -> tuple[float, float]:
    return gazeshift.evaluate(gaze, folder / "test.csv")["mean_deg"], gaze["valid"].mean()


def with_model(model: Path | None, folder: Path, table: Path) -> tuple[float, float]:
    return error_and_valid_share(tracked(model, folder, table), folder)


def with_own_model(models: dict[Path, Path], folder: Path, table: Path) -> tuple[float, float]:
    return with_model(models[folder], folder, table)


def constant_guess(folder: Path, table: Path) -> tuple[float, float]:
    known, test = (read_targets(t, open_recording(folder).times_s) for t in (table, folder / "test.csv"))
    return angle_between(test.angles_deg, known.angles_deg.mean(axis=0)).mean(), 1


def blurred_pixels(folder: Path, table: Path) -> tuple[float, float]:
    recording = open_recording(folder)
    known, test = (read_targets(t, recording.times_s) for t in (table, folder / "test.csv"))

    def pixels(frames: np.ndarray) -> np.ndarray:
        images = (
            np.hstack([frame.image for frame in frame_set.eyes.values()]) for frame_set in recording.frame_sets(frames)
        )
        small = (cv2.resize(image, (40, 30), interpolation=cv2.INTER_AREA).astype(float) for image in images)
        return np.array([cv2.GaussianBlur(image, (0, 0), 1.5).ravel() for image in small])

    mapping = fit_eye(pixels(known.frames), known, None).mapping
    return angle_between(mapping.predict(pixels(test.frames))[0], test.angles_deg).mean(), 1


def score_folders(method: Method, folders: list[Path]) -> np.ndarray:
    """Return the error and the valid share for each folder and each of its tables, shape (folders, tables, 2)."""
    return np.array([[method(folder, table) for table in calibration_tables(folder)] for folder in folders])


def report(name: str, method: Method, sets: list[list[Path]]) -> None:
    scores = [score_folders(method, folders) for folders in sets]
    errors, valid = scores[0][..., 0], scores[0][..., 1]
    harder = [score[..., 0].mean() for score in scores[1:]]
    print_row(name, errors.mean(), *errors.mean(axis=0), *errors.mean(axis=1), f"{valid.mean():.1%}", *harder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="A folder of labelled recordings, which are trained on and tested.")
    parser.add_argument("--harder", type=Path, nargs="*", default=[], help="More such folders, which are only tested.")
    parser.add_argument("--models", type=Path, required=True, help="Where models are kept; finished ones are reused.")
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--seeds", type=int, nargs="*", default=[0, 1, 2])
    parser.add_argument("--from-random", action="store_true", help="Also train with --init none.")
    parser.add_argument("--each", type=float, metavar="MINUTES", help="Also train on each one, and on all but each.")
    options = parser.parse_args()
    logging.basicConfig(level=logging.ERROR)
    sets = [labelled_folders(root) for root in (options.root, *options.harder)]
    folders = sets[0]

    columns = [*(t.stem for t in calibration_tables(folders[0])), *(f.name for f in folders), "valid"]
    print_row("Method", "mean", *columns, *(root.name for root in options.harder))
    report("Constant guess", constant_guess, sets)
    report("Blurred pixels", blurred_pixels, sets)
    if peer.is_installed():
        report(peer.NAME, peer.score, sets)
    else:
        print(peer.ABSENT, file=sys.stderr)
    report("Built-in model", partial(with_model, None), sets)
    for seed in options.seeds:
        model = gazeshift.train(folders, options.models / f"seed{seed}", minutes=options.minutes, seed=seed)
        report(f"Trained, seed {seed}", partial(with_model, model), sets)
    if options.from_random:
        model = gazeshift.train(folders, options.models / "random", minutes=options.minutes, init="none")
        report("Trained from random weights", partial(with_model, model), sets)
    for name, alone in (("Trained on that one alone", True), ("Trained on the others", False)) if options.each else ():
        models = {
            folder: gazeshift.train(
                [f for f in folders if (f == folder) == alone],
                options.models / f"{'only' if alone else 'without'}-{folder.name}",
                minutes=options.each,
            )
            for folder in folders
        }
        report(name, partial(with_own_model, models), sets[:1])


if __name__ == "__main__":
    main()
