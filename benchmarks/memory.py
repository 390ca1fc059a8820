"""Time and resident memory of each command on an hour at 120 Hz, made by looping a labelled recording."""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from fractions import Fraction
from itertools import cycle, islice
from pathlib import Path

import av
import numpy as np
import psutil
from labelled import calibration_tables, print_row

from gazeshift.sources.opening import open_recording, recording_files

_FPS = 120


def write_looped(video: Path, out: Path, minutes: float) -> None:
    """Repeat the packets as they are, which needs a video without B-frames."""
    with av.open(video) as source, av.open(out, "w") as looped:
        packets = [(bytes(p), p.is_keyframe) for p in source.demux(video=0) if p.size]
        stream = looped.add_stream_from_template(source.streams.video[0])
        stream.time_base = Fraction(1, _FPS)
        for number, (content, is_keyframe) in enumerate(islice(cycle(packets), round(minutes * 60 * _FPS))):
            packet = av.Packet(content)
            packet.stream, packet.time_base, packet.is_keyframe = stream, Fraction(1, _FPS), is_keyframe
            packet.pts, packet.dts, packet.duration = number, number, 1
            looped.mux(packet)


def measure(*arguments: object) -> None:
    started_s, resident_mb = time.perf_counter(), []
    process = psutil.Popen([sys.executable, "-m", "gazeshift", *map(str, arguments)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            resident_mb.append(process.memory_info().rss / 1e6)
        time.sleep(0.02)
    if process.returncode:
        sys.exit(f"gazeshift {arguments[0]} failed.")
    quarters_mb = [round(quarter.max()) for quarter in np.array_split(np.array(resident_mb), 4)]
    print_row(arguments[0], time.perf_counter() - started_s, max(quarters_mb), quarters_mb)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="One labelled recording, with tables that count frames.")
    parser.add_argument("--video-minutes", type=float, default=60)
    parser.add_argument("--minutes", type=float, default=5, help="The training budget.")
    options = parser.parse_args()
    print_row("Command", "seconds", "peak MB", "peak MB in each quarter of the run")
    with tempfile.TemporaryDirectory() as name:
        video, model, profile, cache = (Path(name) / part for part in ("long.mp4", "model", "profile", "cache"))
        write_looped(recording_files(open_recording(options.folder))[0], video, options.video_minutes)
        measure("train", video, "--out", model, "--minutes", options.minutes, "--cache-dir", cache)
        table = calibration_tables(options.folder)[-1]
        measure("calibrate", video, "--targets", table, "--model", model, "--out", profile)
        measure("track", video, "--profile", profile, "--out", Path(name) / "gaze.csv")


if __name__ == "__main__":
    main()
