"""Sample-to-sample jitter on labelled recordings, beside that of Pupil Labs' detector, which undoes no slip.

A step is the change of gaze between two frames, less the target's. Only steps that both methods measured count.
"""

import argparse
import logging
from pathlib import Path

import numpy as np
import peer
from labelled import calibration_tables, decode_grey, labelled_folders, print_row

import gazeshift


def jitter_deg(folder: Path, model: Path | None) -> list[float]:
    """Return the median step of the peer, `track` and `Tracker.update`, and then their root mean squares."""
    images, table = decode_grey(folder), calibration_tables(folder)[1]
    centres_px, is_good = peer.good_centres_px(images)
    tracker = gazeshift.Tracker(gazeshift.calibrate(images, table, model=model, fps=30).profile)
    gazes_deg = [np.where(is_good[:, None], peer.gaze_deg(centres_px, is_good, table), np.nan)]
    for samples in ([*tracker.track(images, 30)], [*map(gazeshift.Tracker(tracker.profile).update, images)]):
        gazes_deg.append(np.array([(sample.yaw_deg, sample.pitch_deg) for sample in samples], float))
    frames, targets_deg = peer.read_table(folder / "test.csv")
    steps_deg = np.linalg.norm(np.diff(np.array(gazes_deg)[:, frames] - targets_deg, axis=1), axis=2)
    steps_deg = steps_deg[:, (np.diff(frames) == 1) & np.isfinite(steps_deg).all(axis=0)]
    return [*np.median(steps_deg, axis=1), *np.sqrt(np.square(steps_deg).mean(axis=1))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("roots", type=Path, nargs="+", help="Folders of labelled recordings of one eye.")
    parser.add_argument("--model", type=Path)
    options = parser.parse_args()
    if not peer.is_installed():
        raise SystemExit(peer.ABSENT)
    logging.basicConfig(level=logging.ERROR)
    print_row("Step in degrees", "median: peer", "file", "camera", "root mean square: peer", "file", "camera")
    for root in options.roots:
        rows = {folder.name: jitter_deg(folder, options.model) for folder in labelled_folders(root)}
        for name, row in (*rows.items(), ("mean", np.mean([*rows.values()], axis=0))):
            print_row(f"{root.name}, {name}", *(f"{value:.3f}" for value in row))


if __name__ == "__main__":
    main()
