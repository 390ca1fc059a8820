"""The checkpoints of GaT's authors, whose trunk has the names of Omnivore's Swin transformer."""

import re
import warnings
from pathlib import Path
from zipfile import is_zipfile

import torch
from torch import Tensor
from torch.serialization import get_unsafe_globals_in_checkpoint, safe_globals

from gazeshift.errors import ModelError
from gazeshift.wild.gat.network import GazeTransformer

_RENAMES = (  # From our names to theirs. Our `features` alternate between a stage's blocks and its patch merging.
    (r"features\.([0246])\.", lambda found: f"layers.{int(found[1]) // 2}.blocks."),
    (r"features\.([135])\.", lambda found: f"layers.{int(found[1]) // 2}.downsample."),
    (r"mlp\.0\.", "mlp.fc1."),
    (r"mlp\.3\.", "mlp.fc2."),
    (r"^trunk\.", "encoder.encoder."),
    (r"^head\.", "decoder.gaze.layers.0."),
)
_WRAPPERS = r"^model\.(_orig_mod\.)?"  # From the training script, and from torch.compile within it.
_UNUSED = "encoder.encoder.depth_patch_embed."  # Omnivore can also read depth maps.
_FIX = "Download it again from github.com/idiap/gaze3d; a clone needs `git lfs pull`."


def authors_name(name: str) -> str:
    for pattern, replacement in _RENAMES:
        name = re.sub(pattern, replacement, name)  # type: ignore[call-overload]
    return name


class _Inert:
    """Stands in for a class or function that a checkpoint names, so that nothing of the file's is imported or run."""

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, _: object) -> None:
        pass


def _plain_dict(*_: object) -> dict:
    return {}


def _load_weights_only(path: Path) -> object:
    """The authors' training script also pickles its settings, its loss and the network itself."""
    with warnings.catch_warnings(action="ignore"):  # It warns about the pickle protocols of foreign files.
        foreign = get_unsafe_globals_in_checkpoint(path) if is_zipfile(path) else []
        # The loader fills only plain dictionaries, and the settings keep a cache in a defaultdict.
        stand_ins = [(_plain_dict if name == "collections.defaultdict" else _Inert, name) for name in foreign]
        with safe_globals(list(stand_ins)):
            return torch.load(path, map_location="cpu", weights_only=True)


def read_checkpoint(path: Path) -> GazeTransformer:
    """Return the network, with every weight from the file: none is left random."""
    try:
        saved = _load_weights_only(path)
    except Exception as error:  # Other files fail in every way.
        raise ModelError(
            f"{path} is cut short, is another kind of file, or holds Python objects, which are not safe to load. {_FIX}"
        ) from error
    tensors = saved.get("state_dict", saved) if isinstance(saved, dict) else None
    if not isinstance(tensors, dict):
        raise ModelError(f"{path} is not a checkpoint of GaT: it has no state_dict. {_FIX}")
    network = GazeTransformer("tiny")
    unwrapped = {re.sub(_WRAPPERS, "", str(name)): value for name, value in tensors.items()}
    left = {name: value for name, value in unwrapped.items() if not name.startswith(_UNUSED)}
    for name, own in network.state_dict().items():
        theirs = authors_name(name)
        value = left.pop(theirs, None)
        if name.endswith("relative_position_index"):  # It follows from the window's size.
            continue
        if not isinstance(value, Tensor) or value.shape != own.shape:
            raise ModelError(f"{path} is not a checkpoint of GaT: it lacks {theirs} of shape {[*own.shape]}. {_FIX}")
        if not value.isfinite().all():
            raise ModelError(f"{path} is damaged: {theirs} is not finite. {_FIX}")
        own.copy_(value)
    if extra := [name for name in left if name.startswith(("encoder.", "decoder.gaze."))]:
        raise ModelError(f"{path} holds a larger network than GaT, with {extra[0]}. {_FIX}")
    return network.eval()
