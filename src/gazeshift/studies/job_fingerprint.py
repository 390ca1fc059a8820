"""All that a recording's results depend on, as one value, so that a rerun can skip finished work."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from gazeshift import __version__
from gazeshift.core.fingerprint import file_stamp, fingerprint
from gazeshift.errors import GazeShiftError
from gazeshift.sources.opening import source_files
from gazeshift.studies.track_job import Job
from gazeshift.tables.target_choice import device_kind
from gazeshift.tables.timestamps import timestamp_files
from gazeshift.tracking.model import model_folder
from gazeshift.tracking.profile import Profile


def job_fingerprint(job: Job) -> str:
    """Return a digest of the job's inputs, its settings and the package's version, or "" if an input is unreadable."""
    try:
        return fingerprint(*_parts(job))
    except (OSError, GazeShiftError):  # Running the job will say what is wrong with it.
        return ""


def _parts(job: Job) -> Iterator[object]:
    files: list[Path] = []  # Too long to read, so they count by size and time.
    if isinstance(job.source, str | PathLike):
        files += source_files(Path(job.source))
    else:
        yield from _content(job.source)
    if isinstance(job.timestamps, str | PathLike):
        files += timestamp_files(job.source, job.timestamps).values()
    else:
        yield from _content(job.timestamps)
    if job.profile is None:
        for folder in (model_folder(None), model_folder(job.model)):
            files += sorted(folder.glob("*.*"))
        yield job.framing
    yield [(file.name, file_stamp(file)) for file in files]

    yield from _content(job.profile)
    kind = device_kind(job.targets)
    yield from [kind] if kind else _content(job.targets)
    without_paths = replace(job.to, table=None, stem=None, overlay=None, blinks=None)
    yield __version__, without_paths, job.to.overlay is None, job.swap, job.fps, job.screen, job.webcam
    yield job.iris_mm


def _content(value: object) -> Iterator[object]:
    """Stand for a recording, profile or table by what it holds."""
    if value is None:
        yield None
    elif isinstance(value, Profile):
        yield value.graph
    elif isinstance(value, str | PathLike):
        yield Path(value).read_bytes()
    elif isinstance(value, Mapping):
        for name, column in value.items():
            yield name
            yield from _content(column)
    else:
        array = np.asarray(value)
        yield array.shape, array.dtype
        yield array
