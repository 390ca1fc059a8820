"""What the benchmarks on labelled recordings share.

A labelled recording is a folder with one video, test.csv and any number of calibrate*.csv tables.
"""

import json
import shlex
import subprocess
from pathlib import Path

PEER_HELP = "A command that takes the folders and prints JSON: for each, mean_deg, ms_per_frame and each table's error."


def labelled_folders(root: Path) -> list[Path]:
    folders = sorted(table.parent for table in root.rglob("test.csv"))
    if not folders:
        raise SystemExit(f"{root} holds no folder with a test.csv.")
    return folders


def calibration_tables(folder: Path) -> list[Path]:
    return sorted(folder.glob("calibrate*.csv"), key=lambda table: table.stat().st_size)


def run_peer(command: str, folders: list[Path]) -> dict[Path, dict[str, float]]:
    scores = json.loads(subprocess.check_output([*shlex.split(command), *map(str, folders)]))
    return {folder: scores[str(folder)] for folder in folders}


def print_row(*cells: object) -> None:
    print("|", " | ".join(f"{c:.2f}" if isinstance(c, float) else str(c) for c in cells), "|", flush=True)
