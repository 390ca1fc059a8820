"""Time and resident memory of each command on an hour at 120 Hz, made by looping a labelled recording."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from labelled import calibration_tables, print_row
from processes import run_python
from videos import FPS, write_looped

from gazeshift.sources.opening import open_recording, recording_files


def measure(*arguments: object) -> None:
    run = run_python("-m", "gazeshift", *arguments)
    quarters_mb = [round(quarter.max()) for quarter in np.array_split(np.array(run.resident_mb), 4)]
    print_row(arguments[0], run.wall_s, max(quarters_mb), quarters_mb)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="One labelled recording, with tables that count frames.")
    parser.add_argument("--video-minutes", type=float, default=60)
    parser.add_argument("--minutes", type=float, default=5, help="The training budget.")
    options = parser.parse_args()
    print_row("Command", "seconds", "peak MB", "peak MB in each quarter of the run")
    with tempfile.TemporaryDirectory() as name:
        video, model, profile, cache = (Path(name) / part for part in ("long.mp4", "model", "profile", "cache"))
        write_looped(recording_files(open_recording(options.folder))[0], video, round(options.video_minutes * 60 * FPS))
        measure("train", video, "--out", model, "--minutes", options.minutes, "--cache-dir", cache)
        table = calibration_tables(options.folder)[-1]
        measure("calibrate", video, "--targets", table, "--model", model, "--out", profile)
        measure("track", video, "--profile", profile, "--out", Path(name) / "gaze.csv")


if __name__ == "__main__":
    main()
