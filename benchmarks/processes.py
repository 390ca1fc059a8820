"""Run Python in a process of its own, and watch its time and memory."""

import os
import sys
import tempfile
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

_POLL_S = 0.01


class Run(NamedTuple):
    wall_s: float
    cpu_s: float  # 0 on Windows.
    resident_mb: list[float]  # Of the process itself, at even intervals.
    output: str


def run_python(*arguments: object, environment: dict[str, str] | None = None) -> Run:
    command = [sys.executable, *map(str, arguments)]
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as output:
        started_s, before, resident_mb = time.perf_counter(), os.times(), [0.0]
        process = psutil.Popen(command, stdout=output, stderr=output, env={**os.environ, **(environment or {})})
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                resident_mb.append(process.memory_info().rss / 1e6)
            time.sleep(_POLL_S)
        wall_s, after = time.perf_counter() - started_s, os.times()
        output.seek(0)
        if process.returncode:
            raise RuntimeError(f"{' '.join(command)} failed:\n{output.read()[-2000:]}")
        return Run(wall_s, sum(after[2:4]) - sum(before[2:4]), resident_mb, output.read())
