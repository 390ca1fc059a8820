"""`wild import`."""

from os import PathLike
from pathlib import Path

from gazeshift.wild.gat.published import convert_checkpoint


def import_checkpoint(checkpoint: str | PathLike[str], out: str | PathLike[str]) -> Path:
    """Turn a checkpoint of GaT's authors into a model folder. No code in the file is run.

    Args:
        checkpoint: A .ckpt file from github.com/idiap/gaze3d: a published one, or one that its training script wrote.
        out: The model's folder: a new one, or one that holds this checkpoint already.

    Returns:
        The folder.

    Raises:
        ModelError: The file is missing, damaged or no checkpoint of GaT.
        OutputError: `out` holds something else.
        SettingsError: The `vision` extra is not installed.
    """
    convert_checkpoint(Path(checkpoint), Path(out))
    return Path(out)
