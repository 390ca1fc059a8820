"""Pupils and blinks in real pictures with labels, from `track` with no profile.

A set is a folder with eye.npz and labels.csv, whose columns are frame, x_px, y_px, major_px, minor_px and shut, and
are empty where unknown. Distances count in long axes of the labelled pupil.
"""

import argparse
import logging
from pathlib import Path

import numpy as np
import peer
from labelled import print_row

import gazeshift

_FOUND, _WRONG = 0.25, 0.5


def pupil_scores(centres_px: np.ndarray, labels: np.ndarray) -> list[str]:
    """Return the shares that are found and wrong, and the median error of the found."""
    misses = np.linalg.norm(centres_px - np.c_[labels["x_px"], labels["y_px"]], axis=1) / labels["major_px"]
    misses = misses[np.isfinite(labels["x_px"])]
    scores = (misses < _FOUND).mean(), (misses > _WRONG).mean(), np.median(misses[misses < _FOUND])
    return [f"{score:.1%}" for score in scores]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path, nargs="+")
    options = parser.parse_args()
    logging.basicConfig(level=logging.ERROR)
    print_row("Set", "found", "wrong", "centre error", "called shut", "shut missed", "median openness when shut")
    for folder in options.sets:
        labels = np.genfromtxt(folder / "labels.csv", delimiter=",", names=True)
        table = gazeshift.track(folder / "eye.npz")
        is_blink, is_shut = table["eye_blink"] == 1, labels["shut"] == 1
        lids = [f"{is_blink[np.isfinite(labels['x_px'])].mean():.1%}"]
        if is_shut.any():
            lids += [f"{1 - is_blink[is_shut].mean():.1%}", f"{np.nanmedian(table['eye_openness'][is_shut]):.2f}"]
        print_row(folder.name, *pupil_scores(np.c_[table["eye_pupil_x_px"], table["eye_pupil_y_px"]], labels), *lids)
        if peer.is_installed():
            pupils, _ = peer.detect(np.load(folder / "eye.npz")["image"])
            centres_px = [
                one["location"] if one["confidence"] > peer.MIN_CONFIDENCE else [np.nan] * 2 for one in pupils
            ]
            print_row(f"{folder.name}, peer", *pupil_scores(np.array(centres_px), labels))


if __name__ == "__main__":
    main()
