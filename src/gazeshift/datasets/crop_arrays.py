"""Plain arrays of eye crops in one .npz: `image` and any of `gaze`, `head_pose`, `subject`, `picture` and `time_s`."""

from pathlib import Path

import numpy as np

from gazeshift.datasets.crops import Crops
from gazeshift.datasets.split import numbered
from gazeshift.errors import RecordingError
from gazeshift.sources.arrays import ArrayStream, array_names, load_arrays
from gazeshift.sources.framing import to_grey
from gazeshift.sources.opening import VIDEO_SUFFIXES

_MARKS = {"gaze", "head_pose", "subject"}  # With none of them, the file is a recording.


def _file(root: Path) -> Path | None:
    """The file itself, or the only recording in a folder."""
    paths = root.glob("[!.]*") if root.is_dir() else [root]
    found = [path for path in paths if path.suffix.lower() in {".npz", *VIDEO_SUFFIXES}]
    return found[0] if len(found) == 1 and found[0].suffix.lower() == ".npz" else None


def names_in(root: Path) -> set[str]:
    try:
        return array_names(path) if (path := _file(root)) else set()
    except (RecordingError, OSError):  # Opening it as a recording says so.
        return set()


def recognises(root: Path) -> bool:
    names = names_in(root)
    return "image" in names and bool(names & _MARKS)


def read(root: Path, *, held_out: bool, labelled: bool) -> Crops:
    path = _file(root)
    assert path is not None
    unlabelled = ["image", "time_s", "subject", "head_pose", "picture"]
    arrays = load_arrays(path, [*unlabelled, "gaze"] if labelled else unlabelled)
    stream = ArrayStream(arrays["image"], None, arrays.get("time_s"), path)
    count = len(stream.frames)

    columns = {
        "name": np.strings.add(f"{path.name}/", np.arange(count).astype(f"U{len(str(count))}")),
        "person": _people(path, arrays.get("subject", np.full(count, path.stem)), count),
    }
    for name, column in (("gaze", "gaze_deg"), ("head_pose", "pose_deg")):
        if name in arrays:
            columns[column] = _degrees(path, name, arrays[name], count)
    if "picture" in arrays:
        columns["picture"] = _pictures(path, arrays["picture"], columns["person"])
        columns["day"] = _places_in_pictures(columns["picture"])  # Keeps the two eyes apart, as two wearings.
    if "time_s" in arrays:
        columns["time_s"] = stream.facts.times_s
    return Crops.of("arrays", root, lambda number: to_grey(stream.frames[number]), [path], columns)


def _check_names(path: Path, name: str, values: np.ndarray, count: int) -> None:
    if values.shape != (count,) or values.dtype.kind not in "iuUS":
        raise RecordingError(f"{path}: {name} must hold a whole number or a name for each of the {count} images.")


def _pictures(path: Path, pictures: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Number the pictures. Two people may use the same names for theirs."""
    _check_names(path, "picture", pictures, len(people))
    numbers = numbered(people, pictures)
    crops_in = np.bincount(numbers)[numbers]
    if crops_in.max() > 2:
        row = crops_in.argmax()
        raise RecordingError(
            f"{path}: picture {pictures[row]} has {crops_in[row]} crops of one person. "
            "Only the two eyes of one picture may share a picture; give subject too if it shows several people."
        )
    return numbers


def _places_in_pictures(pictures: np.ndarray) -> np.ndarray:
    """Return 0 for the first crop of each picture, and 1 for its second."""
    places = np.ones(len(pictures), int)
    places[np.unique(pictures, return_index=True)[1]] = 0
    return places


def _people(path: Path, subjects: np.ndarray, count: int) -> np.ndarray:
    _check_names(path, "subject", subjects, count)
    names, places = np.unique(subjects, return_inverse=True)
    return (names.astype(str) if names.dtype.kind in "US" else np.array([f"p{n:02d}" for n in names]))[places]


def _degrees(path: Path, name: str, radians: np.ndarray, count: int) -> np.ndarray:
    if radians.shape != (count, 2) or radians.dtype.kind not in "fiu":
        raise RecordingError(f"{path}: {name} must hold yaw and pitch, of shape ({count}, 2); got {radians.shape}.")
    if (beyond := np.abs(radians) > np.pi).any():
        raise RecordingError(f"{path}: {name} must be in radians, and has {radians[beyond][0]:g}. Use np.radians.")
    return np.degrees(radians.astype(float))
