"""MPIIGaze's normalised eye patches: a .mat file for each day of each person."""

import logging
import zlib
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError
from scipy.spatial.transform import Rotation

from gazeshift.datasets.crops import PATCH_WH, Crops
from gazeshift.errors import RecordingError, TableError
from gazeshift.geometry import to_angles

log = logging.getLogger(__name__)

DAYS, LISTS = "Data/Normalized", "Evaluation Subset/sample list for eye image"
_SIDES = ("left", "right")
_DAMAGE = (MatReadError, zlib.error, OSError, ValueError, TypeError, KeyError, AttributeError, IndexError)


def recognises(root: Path) -> bool:
    return any((root / DAYS).glob("p*/day*.mat"))


def read(root: Path, *, held_out: bool, labelled: bool) -> Crops:
    """Training gets both eyes of every picture. Testing gets those of the evaluation lists, where there are any."""
    uses_lists = held_out and (root / LISTS).is_dir()
    if held_out and not uses_lists:
        log.warning("%s is missing, so all images are tested and not the published 45,000.", root / LISTS)
    parts, patches, paths, missing = list[dict[str, np.ndarray]](), list[np.ndarray](), list[Path](), 0
    for folder in sorted(path for path in (root / DAYS).glob("p*") if path.is_dir()):
        listed = _listed(root / LISTS / f"{folder.name}.txt") if uses_lists else None
        missing += 0 if listed is None else len(listed)
        for path in sorted(folder.glob("day*.mat")):
            day = _read_day(path, labelled)
            day["picture"] += len(paths) << 32
            if listed is not None:
                # An entry that a list repeats counts as often as it is listed, as in the published results.
                row_of = {name: row for row, name in enumerate(day["name"].tolist())}
                rows = np.array([row_of[name] for name in listed if name in row_of], int)
                day, missing = {name: column[rows] for name, column in day.items()}, missing - len(rows)
            patches.extend(day.pop("image"))
            parts.append(day)
            paths.append(path)
    if not patches:
        raise TableError(f"{root / LISTS} names no image that is in {DAYS}. Extract the whole dataset into {root}.")
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return Crops.of("mpiigaze", root, patches.__getitem__, paths, columns, missing=missing)


def _listed(path: Path) -> list[str]:
    if not path.is_file():
        raise TableError(f"{path} does not exist. Extract the whole dataset again.")
    names = []
    for number, line in enumerate(path.read_text(encoding="utf-8-sig", errors="replace").splitlines(), start=1):
        if cells := line.split():
            if len(cells) != 2 or cells[1] not in _SIDES:
                raise TableError(f"{path}, line {number} is not an image's name and left or right. Extract it again.")
            names.append(f"{path.stem}/{cells[0]} {cells[1]}")
    return names


def _read_day(path: Path, labelled: bool) -> dict[str, np.ndarray]:
    """Return the left eyes, then the right ones."""
    try:
        with path.open("rb") as file:
            day = loadmat(file, squeeze_me=True, struct_as_record=False)
        files, eyes = np.atleast_1d(day["filenames"]).astype(str), [getattr(day["data"], side) for side in _SIDES]

        def both(field: str, *shape: int) -> np.ndarray:  # A day of one image has lost its first axis.
            return np.concatenate([getattr(eye, field).reshape(len(files), *shape) for eye in eyes])

        facing = Rotation.from_rotvec(both("pose", 3)).as_matrix()[:, :, 2]
        columns = {"image": np.ascontiguousarray(both("image", *PATCH_WH[::-1]), np.uint8)}
        if labelled:
            columns["gaze_deg"] = to_angles(-both("gaze", 3))
    except _DAMAGE as error:
        raise RecordingError(f"{path} is damaged, or is not a day of MPIIGaze. Extract it again.") from error
    # The dataset has no clock. Its files are numbered in order, so each counts as one second.
    order = np.tile(np.argsort(np.argsort(files)), 2)
    person, stem = path.parent.name, f"{path.parent.name}/{path.stem}"
    return columns | {
        "name": np.array([f"{stem}/{file.strip()} {side}" for side in _SIDES for file in files.tolist()]),
        "person": np.full(len(order), person),
        "day": np.full(len(order), path.stem),
        "picture": order.astype(np.int64),
        "time_s": order.astype(float),
        "is_right": np.arange(len(order)) >= len(files),
        "pose_deg": to_angles(facing),
    }
