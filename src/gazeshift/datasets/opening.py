"""Recognise a dataset from its folder."""

from os import PathLike
from pathlib import Path
from types import ModuleType

import numpy as np

from gazeshift.datasets import nvgaze, openeds, vrgaze
from gazeshift.datasets.split import Split
from gazeshift.errors import RecordingError, TableError


def _reader(source: object) -> ModuleType | None:
    if not (isinstance(source, str | PathLike) and Path(source).is_dir()):
        return None
    return next((reader for reader in (vrgaze, openeds, nvgaze) if reader.recognises(Path(source))), None)


def is_dataset(source: object) -> bool:
    return _reader(source) is not None


def check_dataset_root(root: str | PathLike[str]) -> ModuleType:
    """Return the dataset's reader."""
    if (reader := _reader(root)) is None:
        problem = "is not a dataset" if Path(root).exists() else "does not exist"
        raise RecordingError(
            f"{root} {problem}. Give the folder that holds VRGaze's {vrgaze.TEST_TABLE}, OpenEDS2020's "
            "validation/sequences, or NVGaze's NN.csv. `gazeshift simulate --layout vrgaze` makes one."
        )
    return reader


def open_split(root: str | PathLike[str], *, held_out: bool, labelled: bool) -> Split:
    """Index the training or the held-out split. Gaze is read only if `labelled`, and rows without it are dropped."""
    split: Split = check_dataset_root(root).read(Path(root), held_out=held_out, labelled=labelled)
    if labelled and not len(split := split[np.isfinite(split.angles_deg).all(axis=1)]):
        part = "held-out" if held_out else "training"
        raise TableError(f"{root} has no gaze labels for its {part} split. Extract the labels too.")
    return split.present()
