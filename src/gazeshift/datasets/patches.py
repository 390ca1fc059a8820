"""Plain arrays of eye crops in one .npz: `image` and any of `gaze`, `head_pose`, `subject` and `time_s`."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from gazeshift.datasets.crops import Crops
from gazeshift.errors import RecordingError
from gazeshift.sources.framing import to_grey
from gazeshift.sources.images import ArrayStream
from gazeshift.sources.opening import VIDEO_SUFFIXES

_MARKS = {"gaze", "head_pose", "subject"}  # With none of them, the file is a recording.


def _file(root: Path) -> Path | None:
    """The file itself, or the only recording in a folder."""
    paths = root.glob("[!.]*") if root.is_dir() else [root]
    found = [path for path in paths if path.suffix.lower() in {".npz", *VIDEO_SUFFIXES}]
    return found[0] if len(found) == 1 and found[0].suffix.lower() == ".npz" else None


def array_names(root: Path) -> set[str]:
    if (path := _file(root)) is None or not zipfile.is_zipfile(path):
        return set()
    try:
        with zipfile.ZipFile(path) as archive:
            return {name.removesuffix(".npy") for name in archive.namelist()}
    except zipfile.BadZipFile:  # Opening it as a recording says so.
        return set()


def recognises(root: Path) -> bool:
    return "image" in (names := array_names(root)) and bool(names & _MARKS)


def read(root: Path, *, held_out: bool, labelled: bool) -> Crops:
    path = _file(root)
    assert path is not None
    stream, names = ArrayStream.from_npz(path, None), array_names(path)
    count = len(stream.frames)
    try:
        with np.load(path) as file:
            arrays = {name: file[name] for name in names & {"subject", "head_pose", *["gaze"] * labelled}}
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError) as error:
        raise RecordingError(f"{path} is not a whole .npz file of plain arrays ({error}).") from error

    columns = {
        "name": np.strings.add(f"{path.name}/", np.arange(count).astype(f"U{len(str(count))}")),
        "person": _people(path, arrays.get("subject", np.full(count, path.stem)), count),
    }
    for name, column in (("gaze", "gaze_deg"), ("head_pose", "pose_deg")):
        if name in arrays:
            columns[column] = _degrees(path, name, arrays[name], count)
    if "time_s" in names:
        columns["time_s"] = stream.facts.times_s
    return Crops.of("arrays", root, lambda number: to_grey(stream.frames[number]), [path], columns)


def _people(path: Path, subjects: np.ndarray, count: int) -> np.ndarray:
    if subjects.shape != (count,) or subjects.dtype.kind not in "iuUS":
        raise RecordingError(f"{path}: subject must hold a whole number or a name for each of the {count} images.")
    names, places = np.unique(subjects, return_inverse=True)
    return (names.astype(str) if names.dtype.kind in "US" else np.array([f"p{n:02d}" for n in names]))[places]


def _degrees(path: Path, name: str, radians: np.ndarray, count: int) -> np.ndarray:
    if radians.shape != (count, 2) or radians.dtype.kind not in "fiu":
        raise RecordingError(f"{path}: {name} must hold yaw and pitch, of shape ({count}, 2); got {radians.shape}.")
    if (beyond := np.abs(radians) > np.pi).any():
        raise RecordingError(f"{path}: {name} must be in radians, and has {radians[beyond][0]:g}. Use np.radians.")
    return np.degrees(radians.astype(float))
