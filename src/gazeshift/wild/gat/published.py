"""The weights that GaT's authors published: their download, and their conversion into a model folder."""

import hashlib
import logging
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from gazeshift.core.atomic import check_folder, is_vacant, sole_writer
from gazeshift.core.downloads import PublishedFile, fetch, models_folder
from gazeshift.core.extras import require
from gazeshift.core.model_folder import SETTINGS_FILE
from gazeshift.errors import ModelError, OutputError, SettingsError
from gazeshift.wild.gat.crops import DEFAULT_SCALE
from gazeshift.wild.gat.model import PeopleSettings

log = logging.getLogger(__name__)

PUBLISHED_URL = (
    "https://media.githubusercontent.com/media/idiap/gaze3d/f2c13de3ae1910878a25fe15fc809d9d03e83d8b/checkpoints"
)
PUBLISHED_SHA256 = {
    "gat_gaze360.ckpt": "41c439c38c64e7110c22748c9dd288e2ffd17e92c605c2cfc7134df1559f330e",
    "gat_stwsge_gaze360_gf.ckpt": "a3712eadc4fe2ee87e4d6f34e10e9c917492ae575be3ce7503dd26ff40af107a",
}
DEFAULT_CHECKPOINT = "gat_stwsge_gaze360_gf.ckpt"
LICENCE = "CC BY-NC 4.0"
TERMS = (
    "Pierre Vuillecard and Jean-Marc Odobez (Idiap) published GaT's weights at github.com/idiap/gaze3d under "
    f"{LICENCE}: for non-commercial use only, with credit to them. The download is 126 MB, and converting it needs "
    "PyTorch, from gazeshift's `vision` extra."
)


def convert_checkpoint(path: Path, folder: Path) -> None:
    if not path.is_file():
        raise ModelError(f"{path} {'is a folder' if path.is_dir() else 'does not exist'}. Give a .ckpt file.")
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    _check_out(folder, digest)
    require("vision", "Converting a checkpoint", "torch", "torchvision")
    from gazeshift.wild.gat.checkpoint import read_checkpoint
    from gazeshift.wild.gat.files import save_gat

    network = read_checkpoint(path)
    facts = {"imported_from": path.name}
    if digest in PUBLISHED_SHA256.values():
        facts["licence"] = LICENCE
    with sole_writer(folder):
        _check_out(folder, digest)
        # Unfinished settings claim the folder, so that an import that is cut off can be run again.
        settings = PeopleSettings(network.size, network.input_px, DEFAULT_SCALE, digest, None, black_gaps=True)
        if not (folder / SETTINGS_FILE).exists():
            settings.save(folder)
        save_gat(network, replace(settings, training=facts), folder)


def _check_out(folder: Path, digest: str) -> None:
    if (folder / SETTINGS_FILE).is_file():
        try:
            is_ours = PeopleSettings.load(folder).fingerprint == digest
        except ModelError:
            is_ours = False
        if not is_ours:
            raise OutputError(f"{folder} holds another model. Choose another --out, or delete it.")
    elif not is_vacant(folder):
        raise OutputError(f"{folder} exists and is not a model. Choose another --out.")
    check_folder(folder if folder.exists() else folder.parent)


def published_model(accept_licence: bool | Callable[[str], bool]) -> Path:
    """Return the folder of the authors' best model, which is downloaded and converted once the user agrees."""
    folder = models_folder() / Path(DEFAULT_CHECKPOINT).stem
    if (folder / SETTINGS_FILE).is_file() and PeopleSettings.load(folder).training is not None:
        log.info("Using the published weights, which are for non-commercial use only (%s).", LICENCE)
        return folder
    if not (accept_licence(TERMS) if callable(accept_licence) else accept_licence):
        raise SettingsError(f"{TERMS} To download them, run `gazeshift wild predict` with --accept-licence.")
    require("vision", "Converting a checkpoint", "torch", "torchvision")
    if accept_licence is True:
        log.warning(TERMS)
    site = os.environ.get("GAZESHIFT_WEIGHTS_URL", PUBLISHED_URL).rstrip("/")
    name = DEFAULT_CHECKPOINT
    [checkpoint] = fetch(PublishedFile(name, f"{site}/{name}", PUBLISHED_SHA256[name]))
    convert_checkpoint(checkpoint, folder)
    if checkpoint.parent == folder.parent and not os.environ.get("GAZESHIFT_MODELS"):  # It is no file of the user's.
        checkpoint.unlink()
    return folder
