"""Recipes: the settings of a training run, as TOML files."""

import tomllib
from dataclasses import asdict, dataclass, fields, replace
from os import PathLike
from pathlib import Path
from typing import Any

from gazeshift.errors import SettingsError

_FOLDER = Path(__file__).with_name("recipes")
_CHOICES = {
    "method": ("keypoints", "attention", "simulated"),
    "init": ("starter", "none"),
    "focus": ("darkening", "attention"),
}
_LENGTHS = ("minutes", "steps", "epochs")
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

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.name in _CHOICES:
                if value not in _CHOICES[field.name]:
                    raise SettingsError(
                        f"{field.name} must be one of {', '.join(_CHOICES[field.name])}; got {value!r}."
                    )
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
        least_px = 2 ** (len(self.appearance_channels) + 3) if self.method == "attention" else 32
        if len(self.input_wh) != 2 or any(side % 16 or not least_px <= side <= 1024 for side in self.input_wh):
            raise SettingsError(f"input_wh must be two multiples of 16 from {least_px} to 1024, got {self.input_wh}.")

    def with_length(self, minutes: float | None, steps: int | None, epochs: float | None) -> "Recipe":
        unchanged = minutes is None and steps is None and epochs is None
        return self if unchanged else replace(self, minutes=minutes, steps=steps, epochs=epochs)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def load_recipe(name_or_file: str | PathLike[str]) -> Recipe:
    """Load a built-in recipe, or a file whose settings override those of its `base` (by default `fast`)."""
    built_in = {path.stem: path for path in sorted(_FOLDER.glob("*.toml"))}
    if name_or_file in built_in:
        return Recipe(**tomllib.loads(built_in[str(name_or_file)].read_text(encoding="utf-8")))
    path = Path(name_or_file)
    if not path.is_file():
        raise SettingsError(f"{path} is neither a recipe file nor one of: {', '.join(built_in)}.")
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if not settings:
            raise SettingsError("it has no settings.")
        if (base := str(settings.pop("base", "fast"))) not in built_in:
            raise SettingsError(f"base must be one of {', '.join(built_in)}; got {base!r}.")
        if unknown := settings.keys() - {field.name for field in fields(Recipe)}:
            raise SettingsError(f"there is no setting {min(unknown)!r}.")
        cleared: dict[str, Any] = dict.fromkeys(_LENGTHS) if settings.keys() & _LENGTHS else {}
        return replace(load_recipe(base), **cleared | settings)
    except (SettingsError, tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise SettingsError(f"{path}: {error}") from error
