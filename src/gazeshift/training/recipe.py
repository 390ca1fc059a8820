"""A recipe: the method and the settings of one training run, built in or from a TOML file."""

import re
import tomllib
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import model_validator

from gazeshift.errors import SettingsError
from gazeshift.training.recipe_settings import (
    ONE_OF,
    Design,
    Family,
    KeypointNetwork,
    Network,
    Optimisation,
    Redirection,
    Remote,
    Size,
    Supervision,
)

NearEyeMethod = Literal["keypoints", "warp", "simulated", "features"]
AnyCameraMethod = Literal["attention", "concatenation", "shared", "cross-encoder", "vae", "supervised"]
RemoteMethod = Literal["alignment", "autoencoder", "frozen", "simclr", "byol"]

SMALL = "-small"  # Ends the name of a variant of `paper` that is shrunk as `paper-small` is.
_FOLDER = Path(__file__).with_name("recipes")
_KEYPOINT_METHODS = ("keypoints", "warp", "simulated")
_LABELLED_METHODS = ("supervised", "features")
_SEPARATE_METHODS = ("attention", "concatenation")  # They have an appearance encoder.
_LENGTHS = ("minutes", "steps", "epochs")
_MOST_ALIGNED_SIZE = 400
_FAMILIES: dict[str, type[Family]] = {
    "optimisation": Optimisation,
    "redirection": Redirection,
    "keypoint_network": KeypointNetwork,
    "network": Network,
    "supervision": Supervision,
    "remote": Remote,
    "design": Design,
}


class Recipe(Family):
    """Recipe files and model.json list all settings in one flat table, which `from_settings` sorts into families."""

    method: Annotated[Literal[NearEyeMethod, AnyCameraMethod, RemoteMethod], ONE_OF]
    init: Annotated[Literal["starter", "none"], ONE_OF]
    input_wh: Size
    optimisation: Optimisation
    redirection: Redirection
    keypoint_network: KeypointNetwork
    network: Network
    supervision: Supervision
    remote: Remote
    design: Design

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> "Recipe":
        rest, families = dict(settings), {}
        for name, family in _FAMILIES.items():
            families[name] = family(**{key: rest.pop(key) for key in family.model_fields if key in rest})
        if unknown := rest.keys() - {"method", "init", "input_wh"}:
            raise SettingsError(f"there is no setting {min(unknown)!r}.")
        return cls.model_validate(rest | families)

    def settings(self) -> dict[str, Any]:
        flat = {"method": self.method, "init": self.init, "input_wh": self.input_wh}
        for name in _FAMILIES:
            flat |= dict(getattr(self, name))
        return flat

    def __repr__(self) -> str:
        """A stored model's fingerprint covers this text."""
        unsaid = Design.model_fields if self.design == Design() else ()
        said = (f"{name}={value!r}" for name, value in self.settings().items() if name not in unsaid)
        return f"Recipe({', '.join(said)})"

    def overridden(self, /, **changes: Any) -> "Recipe":
        """A new length takes the place of the old one, whichever its unit."""
        cleared = dict.fromkeys(_LENGTHS) if changes.keys() & _LENGTHS else {}
        return self.from_settings(self.settings() | cleared | changes)

    def with_network_of(self, settings: Mapping[str, Any]) -> "Recipe":
        """Take the sizes and the design of a stored model, if it has this method and no encoder of a user's own."""
        stored = self.from_settings(settings)
        is_alike = (stored.method, stored.is_remote) == (self.method, self.is_remote)
        if not is_alike or self.has_keypoints or stored.network.encoder is not None:
            return self
        return self.overridden(input_wh=stored.input_wh, **dict(stored.network), **dict(stored.design))

    def with_length(self, minutes: float | None, steps: int | None, epochs: float | None) -> "Recipe":
        unchanged = minutes is None and steps is None and epochs is None
        return self if unchanged else self.overridden(minutes=minutes, steps=steps, epochs=epochs)

    def to_json(self) -> dict[str, Any]:
        """A model may be shared, so its settings do not say where the user's files are."""
        settings = self.settings()
        settings["feature_table"] = Path(self.supervision.feature_table).name
        if self.network.encoder is not None:
            settings["encoder"] = Path(self.network.encoder).name
        if self.pretrained_file is not None:
            settings["pretrained"] = self.pretrained_file.name
        return settings

    @property
    def is_remote(self) -> bool:
        return self.remote.camera == "remote"

    @property
    def _has_fixed_encoder(self) -> bool:
        return self.has_keypoints or self.method == "alignment"

    @property
    def extra(self) -> str:
        """The install option that has the libraries for this recipe."""
        if self.method in ("simclr", "byol"):
            return "baselines"
        has_resnet = self.remote.backbone == "resnet18" or (self.is_remote and self.method in _SEPARATE_METHODS)
        return "vision" if has_resnet else "train"

    @property
    def has_keypoints(self) -> bool:
        return self.method in _KEYPOINT_METHODS

    @property
    def needs_labels(self) -> bool:
        return self.method in _LABELLED_METHODS

    @property
    def is_self_supervised(self) -> bool:
        return self.method not in (*_LABELLED_METHODS, "simulated", "frozen")

    @property
    def encoder_file(self) -> Path | None:
        home = (self.network.encoder or "").rpartition(":")[0]
        return Path(home) if home.endswith(".py") else None

    @property
    def pretrained_file(self) -> Path | None:
        name = self.remote.pretrained or ""
        return Path(name) if name.endswith(".safetensors") else None

    @model_validator(mode="after")
    def _check_optimisation(self) -> Self:
        if sum(getattr(self.optimisation, name) is not None for name in _LENGTHS) != 1:
            raise SettingsError("Give only one of minutes, steps and epochs.")
        batch_size = self.optimisation.batch_size
        if self.method == "supervised" and self.supervision.gaze_loss == "calibration-aware" and batch_size < 12:
            raise SettingsError(
                "The calibration-aware loss fits six terms to a batch, so batch_size must be 12 or more."
            )
        if self.is_remote and batch_size < 4:
            raise SettingsError(f"batch_size must be 4 or more for eye crops, got {batch_size}.")
        return self

    @model_validator(mode="after")
    def _check_network(self) -> Self:
        network, redirection = self.network, self.redirection
        least_px = 32 if self.has_keypoints or self.is_remote else 2 ** (len(network.appearance_channels) + 3)
        if any(side % 16 or not least_px <= side <= 1024 for side in self.input_wh):
            raise SettingsError(f"input_wh must be two multiples of 16 from {least_px} to 1024, got {self.input_wh}.")
        if network.encoder is not None and (self._has_fixed_encoder or not re.fullmatch(r".+:\w+", network.encoder)):
            raise SettingsError('encoder is "file.py:Class" or "module:Class", and needs a base such as "paper-small".')
        if self.method == "concatenation" and redirection.focus == "attention" and redirection.gamma:
            raise SettingsError('concatenation has no attention to focus by. Set gamma = 0 or focus = "darkening".')
        if self.method == "warp" and self.keypoint_network.keypoints < 2:
            raise SettingsError("One keypoint follows the face, so this method needs keypoints = 2 or more.")
        if self.method == "alignment" and network.embedding_size > _MOST_ALIGNED_SIZE:
            raise SettingsError(f"embedding_size must be at most {_MOST_ALIGNED_SIZE}, got {network.embedding_size}.")
        if self.is_remote and self.method == "attention" and network.token_size % 2:
            raise SettingsError(f"Two heads share token_size, so it must be even; got {network.token_size}.")
        return self

    @model_validator(mode="after")
    def _check_decoder(self) -> Self:
        channels = self.design.decoder_channels or ()
        if self.is_remote and len(channels) > 3:
            raise SettingsError(f"decoder_channels has at most three widths for eye crops, got {list(channels)}.")
        return self

    @model_validator(mode="after")
    def _check_camera(self) -> Self:
        remote = self.remote
        if self.method in get_args(NearEyeMethod if self.is_remote else RemoteMethod):
            base = "paper" if self.is_remote else "remote"
            raise SettingsError(f'The method {self.method} is not for a {remote.camera} camera. Try base = "{base}".')
        if remote.backbone == "resnet18" and (self._has_fixed_encoder or self.network.encoder is not None):
            raise SettingsError('backbone = "resnet18" needs a base such as "remote", and no encoder of your own.')
        if remote.pretrained is not None and remote.backbone != "resnet18":
            raise SettingsError('pretrained weights need backbone = "resnet18".')
        return self


def built_in_names() -> list[str]:
    """Leave out the variants of `paper-small`, which add its ending to a variant of `paper`."""
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def _built_in(name: str) -> Recipe | None:
    is_shrunk = name not in built_in_names()
    stem = name.removesuffix(SMALL) if is_shrunk else name
    if stem not in built_in_names():
        return None
    settings = tomllib.loads((_FOLDER / f"{stem}.toml").read_text(encoding="utf-8"))
    if "base" not in settings:
        return None if is_shrunk else Recipe.from_settings(settings)
    base_name = settings.pop("base")
    base = _built_in(base_name + SMALL if is_shrunk else base_name)
    return None if base is None else base.overridden(**settings)


def _choices() -> str:
    return f"{', '.join(built_in_names())}, or a variant of paper with {SMALL} added"


def load_recipe(name_or_file: str | PathLike[str]) -> Recipe:
    """Load a built-in recipe, or a file whose settings override those of its `base` (by default `fast`)."""
    if isinstance(name_or_file, str) and (recipe := _built_in(name_or_file)):
        return recipe
    path = Path(name_or_file)
    if not path.is_file():
        raise SettingsError(f"{path} is neither a recipe file nor one of: {_choices()}.")
    try:
        return _read_file(path)
    except UnicodeDecodeError as error:
        raise SettingsError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{path}: {error}. Write TOML, with lines such as gamma = 0.5.") from error
    except SettingsError as error:
        raise SettingsError(f"{path}: {error}") from error


def _read_file(path: Path) -> Recipe:
    """The files that a recipe names lie beside it."""
    settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    if not settings:
        raise SettingsError("it has no settings.")
    base_name = str(settings.pop("base", "fast"))
    base = _built_in(base_name)
    if base is None:
        raise SettingsError(f"base must be one of {_choices()}; got {base_name!r}.")
    recipe, folder = base.overridden(**settings), path.resolve().parent
    if recipe.encoder_file is not None:
        if not (folder / recipe.encoder_file).is_file():
            raise SettingsError(f"the encoder's file {folder / recipe.encoder_file} does not exist.")
        recipe = recipe.overridden(encoder=str(folder / settings["encoder"]))
    if recipe.pretrained_file is not None:
        weights = folder / recipe.pretrained_file
        if not weights.is_file():
            raise SettingsError(f"the pretrained weights {weights} do not exist.")
        recipe = recipe.overridden(pretrained=str(weights))
    return recipe
