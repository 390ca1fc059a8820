"""What redirection gains: the default recipe with and without it, and redirection alone, on many kinds of picture.

A model is trained on each kind's videos, without labels, and is also tested with faults that it has not seen.
"""

import argparse
import logging
import shutil
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from accuracy import Method, blurred_pixels, constant_guess, error_and_valid_share, score_folders, tracked
from harder_copies import FAULTS, as_bytes, slipping_camera
from labelled import calibration_tables, decode_grey, labelled_folders, print_row
from public_recordings import write_lossless

import gazeshift
from gazeshift.errors import CalibrationError, TrainingError
from gazeshift.geometry import angle_between
from gazeshift.tables.targets import read_targets

Change = Callable[[np.ndarray, int], np.ndarray]  # Alters one frame, given its number.


def no_pupil(image: np.ndarray, frame: int) -> np.ndarray:
    """The pupil is as grey as the iris, as in a dark eye under visible light."""
    return as_bytes(np.maximum(image, 105) - 80 + np.random.default_rng(frame).normal(0, 2, image.shape))


def edges(image: np.ndarray, frame: int) -> np.ndarray:
    return as_bytes(15 * np.hypot(*np.gradient(cv2.GaussianBlur(image.astype(float), (0, 0), 1.5))))


CAMERAS: dict[str, Change] = {
    "negative": lambda image, _: 255 - image,
    "no_pupil": no_pupil,
    "edges": edges,
    "solarised": lambda image, _: as_bytes(255 - 2 * np.abs(image - 110.0)),
}


def with_slip(camera: Change, image: np.ndarray, frame: int) -> np.ndarray:
    return camera(slipping_camera(image, frame), frame)


def copies(folders: list[Path], out: Path, change: Change) -> list[Path]:
    for folder in folders:
        if not (video := out / folder.name / "eye.avi").exists():
            shutil.copytree(folder, video.parent, ignore=shutil.ignore_patterns("*.avi"), dirs_exist_ok=True)
            images = decode_grey(folder)
            write_lossless(video, map(change, images, range(len(images))), images[0].shape[::-1])
    return [out / folder.name for folder in folders]


def with_expected_error(model: Path | None, folder: Path, table: Path) -> tuple[float, ...]:
    """Return the error, the valid share, the expected error, and the share of valid rows that are within twice that."""
    gaze = tracked(model, folder, table)
    test = read_targets(folder / "test.csv", gaze["time_s"])
    errors_deg = angle_between(np.c_[gaze["yaw_deg"], gaze["pitch_deg"]][test.frames], test.angles_deg)
    is_valid, expected_deg = gaze["valid"][test.frames] > 0, gaze["expected_error_deg"][test.frames]
    honesty = expected_deg[is_valid].mean(), (errors_deg < 2 * expected_deg)[is_valid].mean()
    return *error_and_valid_share(gaze, folder), *honesty


def report(name: str, method: Method, tested: dict[str, list[Path]]) -> None:
    for kind, folders in tested.items():
        try:
            errors_deg, valid, *honesty = np.moveaxis(score_folders(method, folders), -1, 0)
        except CalibrationError:
            print_row(kind, name, "refused")
        else:
            stated = [" / ".join(f"{value:.2f}" for value in values.mean(axis=0)) for values in honesty]
            print_row(kind, name, errors_deg.mean(), *errors_deg.mean(axis=0), f"{valid.mean():.1%}", *stated)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="A folder of clean labelled recordings.")
    parser.add_argument("--out", type=Path, required=True, help="For copies and models; finished ones are reused.")
    parser.add_argument("--kinds", nargs="*", choices=["clean", *CAMERAS], default=["clean", *CAMERAS])
    parser.add_argument("--recipes", nargs="*", default=["fast", "self-training", "redirection"])
    parser.add_argument("--seeds", type=int, nargs="*", default=[0, 1, 2])
    parser.add_argument("--steps", type=int, help="In place of the recipes' five minutes.")
    options = parser.parse_args()
    logging.basicConfig(level=logging.ERROR)
    clean = labelled_folders(options.root)

    tables = [table.stem for table in calibration_tables(clean[0])]
    print_row("Picture", "Method", "mean", *tables, "valid", "expected", "within twice the expected")
    for kind in options.kinds:
        changes = (
            FAULTS if kind == "clean" else {kind: CAMERAS[kind], f"{kind}+slip": partial(with_slip, CAMERAS[kind])}
        )
        tested = {"clean": clean} if kind == "clean" else {}
        tested |= {name: copies(clean, options.out / name, change) for name, change in changes.items()}
        report("Constant guess", constant_guess, {kind: tested[kind]})
        report("Blurred pixels", blurred_pixels, tested)
        report("Built-in model", partial(with_expected_error, None), tested)
        for recipe, seed in product(options.recipes, options.seeds):
            name, model = f"{recipe}, seed {seed}", options.out / "models" / f"{kind}-{recipe}-{seed}"
            try:
                gazeshift.train(tested[kind], model, recipe=recipe, steps=options.steps, seed=seed)
            except TrainingError:
                print_row(kind, name, "refused")
            else:
                report(name, partial(with_expected_error, model), tested)


if __name__ == "__main__":
    main()
