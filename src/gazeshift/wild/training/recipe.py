"""The settings of one GaT training, and its schedule (section B). It needs no PyTorch."""

from dataclasses import dataclass
from math import cos, inf, pi

from gazeshift.errors import SettingsError
from gazeshift.wild.gat.crops import DEFAULT_SCALE

MODES = ("both", "image", "video")
WEIGHT_DECAY, GRADIENT_CLIP = 1e-3, 1.0
BETAS = (0.9, 0.95)  # As in the authors' code.
EPOCHS, LEAST_EPOCHS, PATIENCE_EPOCHS = 50, 20, 10
_WARM_UP_SHARE, _FIRST_RATE_SHARE = 5 / EPOCHS, 0.2
# The batch size, the learning rate, and how many stills of a batch one clip stands for.
_DEFAULTS = {"tiny": (120, 1e-4, 1), "small": (32, 2e-3, 4)}


@dataclass(frozen=True)
class GatRecipe:
    size: str = "tiny"
    mode: str = "both"  # How datasets of video are used: as stills and as clips, or as one of them.
    epochs: float | None = None
    steps: int | None = None
    minutes: float | None = None
    batch_size: int | None = None  # Over all processes.
    learning_rate: float | None = None
    crop_scale: float = DEFAULT_SCALE
    augment: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("size", self.size, tuple(_DEFAULTS))
        check_choice("mode", self.mode, MODES)
        check_crop_scale(self.crop_scale)
        if sum(length is not None for length in (self.epochs, self.steps, self.minutes)) > 1:
            raise SettingsError("Give only one of --epochs, --steps and --minutes.")
        for name in ("epochs", "steps", "minutes", "batch_size", "learning_rate"):
            if (value := getattr(self, name)) is not None and not 0 < value < inf:
                raise SettingsError(f"--{name.replace('_', '-')} must be a positive number, got {value}.")
        if not 0 <= self.seed < 2**63:
            raise SettingsError(f"The seed must be a whole number from 0, got {self.seed}.")

    def batch(self, frames: int) -> int:
        """How many stills, or clips, a step sees."""
        default, _, stills_per_clip = _DEFAULTS[self.size]
        return max((self.batch_size or default) // (1 if frames == 1 else stills_per_clip), 1)

    @property
    def black_gaps(self) -> bool:
        """The published size is trained as its authors train it. The small one has no figures of theirs to match."""
        return self.size == "tiny"

    @property
    def peak_rate(self) -> float:
        return self.learning_rate or _DEFAULTS[self.size][1]


def cosine_schedule(share_done: float) -> float:
    """Over 50 epochs at a peak of 1e-4, this rises from 2e-5 for 5 epochs."""
    if share_done < _WARM_UP_SHARE:
        return _FIRST_RATE_SHARE + (1 - _FIRST_RATE_SHARE) * share_done / _WARM_UP_SHARE
    return (1 + cos(pi * (share_done - _WARM_UP_SHARE) / (1 - _WARM_UP_SHARE))) / 2


def check_choice(option: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise SettingsError(f"--{option} must be {', '.join(choices[:-1])} or {choices[-1]}, got {value!r}.")


def check_crop_scale(scale: float) -> None:
    if not -0.9 <= scale <= 2:
        raise SettingsError(f"--crop-scale must lie between -0.9 and 2, got {scale}. -0.1 is 10% inside the head box.")
