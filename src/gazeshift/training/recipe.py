"""Recipes: the settings of a training run, as TOML files."""

import re
import tomllib
from dataclasses import asdict, dataclass, fields, replace
from os import PathLike
from pathlib import Path
from typing import Any

from gazeshift.errors import SettingsError

_FOLDER = Path(__file__).with_name("recipes")
_KEYPOINT_METHODS = ("keypoints", "simulated")
_LABELLED_METHODS = ("supervised", "features")
_NEAR_METHODS = (*_KEYPOINT_METHODS, "concatenation", "features")
_REMOTE_METHODS = ("alignment", "autoencoder", "frozen", "simclr", "byol")
_PAIRS = ("time", "head-pose", "eyes", "person", "any")
_MOST_ALIGNED_SIZE = 400
_CHOICES = {
    "method": (*_NEAR_METHODS, "attention", "shared", "cross-encoder", "vae", "supervised", *_REMOTE_METHODS),
    "camera": ("near", "remote"),
    "backbone": ("mobilenet", "resnet18"),
    "gaze_loss": ("calibration-aware", "plain"),
    "init": ("starter", "none"),
    "focus": ("darkening", "attention"),
}
_LENGTHS = ("minutes", "steps", "epochs")
SMALL = "-small"
_MAY_BE_ZERO = {"gamma", "weight_decay"}


@dataclass(frozen=True)
class Recipe:
    """See docs/training.md for each setting."""

    method: str
    init: str
    input_wh: tuple[int, int]
    batch_size: int
    learning_rate: float
    weight_decay: float
    gradient_clip: float
    minutes: float | None = None
    steps: int | None = None
    epochs: float | None = None
    focus: str = "darkening"
    gamma: float = 1.0
    pair_window_s: float = 30.0
    keypoints: int = 1
    simulated_people: int = 300
    embedding_size: int = 12
    gaze_channels: tuple[int, ...] = (8, 16, 32)
    gaze_repeats: int = 1
    appearance_channels: tuple[int, ...] = (8, 16)
    appearance_repeats: int = 1
    token_size: int = 64
    encoder: str | None = None
    gaze_loss: str = "calibration-aware"
    feature_table: str = "features.csv"
    feature_image_column: str = "image"
    feature_columns: tuple[str, ...] = ("pupil_x_px", "pupil_y_px")
    camera: str = "near"
    backbone: str = "mobilenet"
    pretrained: str | None = None
    pairs: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.name in _CHOICES:
                if value not in _CHOICES[field.name]:
                    raise SettingsError(
                        f"{field.name} must be one of {', '.join(_CHOICES[field.name])}; got {value!r}."
                    )
            elif field.name == "feature_columns":
                if not (isinstance(value, tuple | list) and len(value) > 1 and all(type(n) is str for n in value)):
                    raise SettingsError(f"feature_columns must be a list of two or more names, got {value!r}.")
                object.__setattr__(self, field.name, tuple(value))
            elif field.name == "pairs":
                if not (isinstance(value, tuple | list) and all(kind in _PAIRS for kind in value)):
                    raise SettingsError(f"pairs must be a list of some of {', '.join(_PAIRS)}; got {value!r}.")
                object.__setattr__(self, field.name, tuple(value))
            elif field.type in (str, str | None):
                if not isinstance(value, str | None):
                    raise SettingsError(f"{field.name} must be text in quotes, got {value!r}.")
            elif "tuple" in str(field.type):
                if not (isinstance(value, tuple | list) and value and all(type(n) is int and n > 0 for n in value)):
                    raise SettingsError(f"{field.name} must be a list of positive whole numbers, got {value!r}.")
                object.__setattr__(self, field.name, tuple(value))
            elif value is not None:
                whole = "int" in str(field.type)
                is_number = type(value) is int or (isinstance(value, float) and not whole)
                if not (is_number and value < 1e12 and (value > 0 or (value == 0 and field.name in _MAY_BE_ZERO))):
                    raise SettingsError(f"{field.name} must be a positive {'whole ' * whole}number, got {value!r}.")
        if sum(getattr(self, name) is not None for name in _LENGTHS) != 1:
            raise SettingsError("Give only one of minutes, steps and epochs.")
        least_px = 32 if self.has_keypoints or self.is_remote else 2 ** (len(self.appearance_channels) + 3)
        if len(self.input_wh) != 2 or any(side % 16 or not least_px <= side <= 1024 for side in self.input_wh):
            raise SettingsError(f"input_wh must be two multiples of 16 from {least_px} to 1024, got {self.input_wh}.")
        if self.encoder is not None and (self._has_fixed_encoder or not re.fullmatch(r".+:\w+", self.encoder)):
            raise SettingsError('encoder is "file.py:Class" or "module:Class", and needs a base such as "paper-small".')
        if self.method == "supervised" and self.gaze_loss == "calibration-aware" and self.batch_size < 12:
            raise SettingsError(
                "The calibration-aware loss fits six terms to a batch, so batch_size must be 12 or more."
            )
        if self.method == "concatenation" and self.focus == "attention" and self.gamma:
            raise SettingsError('concatenation has no attention to focus by. Set gamma = 0 or focus = "darkening".')
        self._check_camera()

    def _check_camera(self) -> None:
        if self.method in (_NEAR_METHODS if self.is_remote else _REMOTE_METHODS):
            base = "paper" if self.is_remote else "remote"
            raise SettingsError(f'The method {self.method} is not for a {self.camera} camera. Try base = "{base}".')
        if self.backbone == "resnet18" and (self._has_fixed_encoder or self.encoder is not None):
            raise SettingsError('backbone = "resnet18" needs a base such as "remote", and no encoder of your own.')
        if self.pretrained is not None and self.backbone != "resnet18":
            raise SettingsError('pretrained weights need backbone = "resnet18".')
        if self.method == "alignment" and self.embedding_size > _MOST_ALIGNED_SIZE:
            raise SettingsError(f"embedding_size must be at most {_MOST_ALIGNED_SIZE}, got {self.embedding_size}.")
        if self.is_remote and self.method == "attention" and self.token_size % 2:
            raise SettingsError(f"Two heads share token_size, so it must be even; got {self.token_size}.")
        if self.is_remote and self.batch_size < 4:
            raise SettingsError(f"batch_size must be 4 or more for eye crops, got {self.batch_size}.")

    @property
    def is_remote(self) -> bool:
        return self.camera == "remote"

    @property
    def _has_fixed_encoder(self) -> bool:
        return self.has_keypoints or self.method == "alignment"

    @property
    def extra(self) -> str:
        """The install option that has the libraries for this recipe."""
        if self.method in ("simclr", "byol"):
            return "baselines"
        return "vision" if self.backbone == "resnet18" or (self.is_remote and self.method == "attention") else "train"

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
        home = (self.encoder or "").rpartition(":")[0]
        return Path(home) if home.endswith(".py") else None

    @property
    def pretrained_file(self) -> Path | None:
        return Path(self.pretrained) if self.pretrained and self.pretrained.endswith(".safetensors") else None

    def with_length(self, minutes: float | None, steps: int | None, epochs: float | None) -> "Recipe":
        unchanged = minutes is None and steps is None and epochs is None
        return self if unchanged else replace(self, minutes=minutes, steps=steps, epochs=epochs)

    def to_json(self) -> dict[str, Any]:
        """A model may be shared, so its settings do not say where the user's files are."""
        paths = ("encoder", "feature_table", *["pretrained"] * (self.pretrained_file is not None))
        return asdict(self) | {name: Path(text).name for name in paths if (text := getattr(self, name))}


def built_in_names() -> list[str]:
    """Leave out the variants of `paper-small`, which add its ending to a variant of `paper`."""
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def _built_in(name: str) -> Recipe | None:
    is_shrunk = name not in built_in_names()
    if (stem := name.removesuffix(SMALL) if is_shrunk else name) not in built_in_names():
        return None
    settings = tomllib.loads((_FOLDER / f"{stem}.toml").read_text(encoding="utf-8"))
    if "base" not in settings:
        return None if is_shrunk else Recipe(**settings)
    base = _built_in(settings.pop("base") + SMALL * is_shrunk)
    return base and _overridden(base, settings)


def _overridden(base: Recipe, settings: dict[str, Any]) -> Recipe:
    if unknown := settings.keys() - {field.name for field in fields(Recipe)}:
        raise SettingsError(f"there is no setting {min(unknown)!r}.")
    cleared: dict[str, Any] = dict.fromkeys(_LENGTHS) if settings.keys() & _LENGTHS else {}
    return replace(base, **cleared | settings)


def load_recipe(name_or_file: str | PathLike[str]) -> Recipe:
    """Load a built-in recipe, or a file whose settings override those of its `base` (by default `fast`)."""
    if isinstance(name_or_file, str) and (recipe := _built_in(name_or_file)):
        return recipe
    path, names = Path(name_or_file), f"{', '.join(built_in_names())}, or a variant of paper with {SMALL} added"
    if not path.is_file():
        raise SettingsError(f"{path} is neither a recipe file nor one of: {names}.")
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if not settings:
            raise SettingsError("it has no settings.")
        if (base := _built_in(base_name := str(settings.pop("base", "fast")))) is None:
            raise SettingsError(f"base must be one of {names}; got {base_name!r}.")
        recipe = _overridden(base, settings)
        if recipe.encoder_file is not None:
            if not (path.parent / recipe.encoder_file).is_file():
                raise SettingsError(f"the encoder's file {path.parent / recipe.encoder_file} does not exist.")
            recipe = replace(recipe, encoder=str(path.resolve().parent / settings["encoder"]))
        if recipe.pretrained_file is not None:
            if not (weights := path.resolve().parent / recipe.pretrained_file).is_file():
                raise SettingsError(f"the pretrained weights {weights} do not exist.")
            recipe = replace(recipe, pretrained=str(weights))
        return recipe
    except (SettingsError, tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise SettingsError(f"{path}: {error}") from error
