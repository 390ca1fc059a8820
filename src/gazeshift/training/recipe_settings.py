"""The settings of a recipe, by family. docs/training.md explains each.

A stored model's fingerprint covers their names, defaults and order.
"""

from typing import Annotated, Any, Literal, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StrictBool,
    StrictFloat,
    StrictInt,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from gazeshift.errors import SettingsError


def _must_be(expected: str) -> WrapValidator:
    """Word a type's refusal for someone who wrote a recipe file."""

    def validate(value: Any, check: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        try:
            return check(value)
        except ValidationError as error:
            choices = error.errors()[0].get("ctx", {}).get("expected")
            raise SettingsError(
                f"{info.field_name} must be {expected.format(choices=choices)}, got {value!r}."
            ) from None

    return WrapValidator(validate)


ONE_OF = _must_be("{choices}")
_Real = StrictInt | StrictFloat  # A whole number stays one, as it was written.
_Whole = Annotated[StrictInt, Field(gt=0, lt=10**12)]
_Pairing = Literal["time", "head-pose", "eye", "eyes", "person", "any", "closest"]

Positive = Annotated[_Real, Field(gt=0, lt=10**12), _must_be("a positive number")]
PositiveOrZero = Annotated[_Real, Field(ge=0, lt=10**12), _must_be("a positive number or 0")]
Count = Annotated[_Whole, _must_be("a positive whole number")]
Counts = Annotated[tuple[_Whole, ...], Field(min_length=1), _must_be("a list of positive whole numbers")]
Size = Annotated[tuple[_Whole, _Whole], _must_be("a width and a height, such as [128, 96]")]
Text = Annotated[str, _must_be("text in quotes")]
Switch = Annotated[StrictBool, _must_be("true or false")]
Names = Annotated[tuple[str, ...], Field(min_length=2), _must_be("a list of two or more names")]
Pairings = Annotated[tuple[_Pairing, ...], _must_be(f"a list of some of {', '.join(get_args(_Pairing))}")]


class Family(BaseModel):
    model_config = ConfigDict(frozen=True)


class Optimisation(Family):
    batch_size: Count
    learning_rate: Positive
    weight_decay: PositiveOrZero
    gradient_clip: Positive
    minutes: Positive | None = None
    steps: Count | None = None
    epochs: Positive | None = None


class Redirection(Family):
    """The pairs of frames, and the loss on a redirected one."""

    focus: Annotated[Literal["darkening", "attention"], ONE_OF] = "darkening"
    gamma: PositiveOrZero = 1.0
    pair_window_s: Positive = 30.0


class KeypointNetwork(Family):
    keypoints: Count = 1
    simulated_people: Count = 300


class Network(Family):
    """The networks of the methods that have no keypoints."""

    embedding_size: Count = 12
    gaze_channels: Counts = (8, 16, 32)
    gaze_repeats: Count = 1
    appearance_channels: Counts = (8, 16)
    appearance_repeats: Count = 1
    token_size: Count = 64
    encoder: Text | None = None


class Design(Family):
    """What the paper leaves open, and departures from it. The defaults are what a stored recipe without them means."""

    contrast: Annotated[Literal["raw", "local"], ONE_OF] = "raw"
    embedding_norm: Switch = False
    attention_block: Annotated[Literal["transformer", "authors"], ONE_OF] = "transformer"
    position_codes: Annotated[Literal["faint", "smooth", "none"], ONE_OF] = "faint"
    query_residual: Switch = False
    resnet_width: Count = 64
    decoder_channels: Counts | None = None
    jitter: Switch = False
    schedule: Annotated[Literal["linear", "constant"], ONE_OF] = "linear"


class Supervision(Family):
    """The baselines that learn from labels."""

    gaze_loss: Annotated[Literal["calibration-aware", "plain"], ONE_OF] = "calibration-aware"
    feature_table: Text = "features.csv"
    feature_image_column: Text = "image"
    feature_columns: Names = ("pupil_x_px", "pupil_y_px")


class Remote(Family):
    """What the recipes for eye crops from an ordinary camera add."""

    camera: Annotated[Literal["near", "remote"], ONE_OF] = "near"
    backbone: Annotated[Literal["mobilenet", "resnet18"], ONE_OF] = "mobilenet"
    pretrained: Text | None = None
    pairs: Pairings = ()
