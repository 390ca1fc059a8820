"""What `--model` names: the face networks, the authors' GaT, or a GaT's folder."""

import logging
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path

from gazeshift.core.downloads import find
from gazeshift.core.model_folder import SETTINGS_FILE
from gazeshift.faces.networks import FaceNetworks
from gazeshift.faces.published import FACE_FILES
from gazeshift.wild.gat.model import PeopleModel
from gazeshift.wild.gat.published import published_model

log = logging.getLogger(__name__)

FACES, GAT = "faces", "gat"
ModelName = str | PathLike[str] | PeopleModel | None
Consent = bool | Callable[[str], bool]


def built_in_name(model: ModelName) -> str | None:
    """Return FACES or GAT, or None for a model of the user's. A folder of such a name that holds a model is theirs."""
    if model is None:
        return FACES
    is_built_in = str(model) in (FACES, GAT) and not Path(str(model), SETTINGS_FILE).exists()
    return str(model) if is_built_in else None


def with_default(models: Sequence[str]) -> list[str]:
    """Add the default model to those that are compared, unless that would start a download which nobody asked for."""
    if FACES in map(built_in_name, models):
        return [*models]
    if models and not all(map(find, FACE_FILES)):
        log.info("Add --model faces to score the default beside these. It downloads 5 MB.")
        return [*models]
    return [*models, FACES]


def open_model(
    model: ModelName, accept_licence: Consent = False, device: str = "auto", threads: int | None = None
) -> PeopleModel | FaceNetworks:
    if isinstance(model, PeopleModel):
        return model
    name = built_in_name(model)
    if model is None or name == FACES:
        return FaceNetworks()
    return PeopleModel(published_model(accept_licence) if name == GAT else model, device, threads)
