"""What the page remembers from one run to the next."""

import logging
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError

from gazeshift.core.atomic import write_whole
from gazeshift.errors import OutputError, SettingsError
from gazeshift.outputs.avatar import AvatarSettings
from gazeshift.sources.framing import View

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
_MAX_BYTES = 1024**2

Side = Annotated[str, Field(pattern="^(left|right|both|face)$")]
ViewName = Literal["left", "right", "face"]
Display = Literal["screen", "headset", "speech", "beeps"]
Pattern = Literal["1", "3", "5", "9", "17", "moving"]


class ScreenPlacement(BaseModel):
    diagonal_in: float = Field(ge=4, le=400)
    distance_cm: float | None = Field(default=None, ge=10, le=1000)  # A webcam needs none.


class OutputChoice(BaseModel):
    is_on: bool
    address: str


class FormChoices(BaseModel):
    """What was last chosen in the page's forms."""

    display: Display = "screen"
    pattern: Pattern = "9"
    minutes: float = Field(default=5, ge=0.1, le=240)
    unticked: list[str] = []  # Recordings that training leaves out.


class _Versioned(BaseModel):
    format_version: int


class Settings(BaseModel):
    format_version: int = FORMAT_VERSION
    cameras: dict[Side, str] = {}
    swap: bool = False  # Holds only for these cameras.
    profile: str = "default"
    screen: ScreenPlacement | None = None
    # The next calibration's model and views, and the profile that they were chosen for.
    model: str | None = None
    views: dict[str, View] = {}
    chosen_for: str = ""
    outputs: dict[str, OutputChoice] = {}  # By kind.
    avatar: AvatarSettings = AvatarSettings()
    oscquery: bool = False
    choices: FormChoices = FormChoices()

    def save(self, path: Path) -> None:
        try:
            write_whole(path, self.model_dump_json(indent=1).encode())
        except (OSError, OutputError) as error:
            log.warning("The settings last only for this run. %s", error)

    @classmethod
    def load(cls, path: Path) -> "Settings":
        if not path.exists():
            return cls()
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(_MAX_BYTES)
        try:
            version = _Versioned.model_validate_json(text).format_version
            if version == FORMAT_VERSION:
                return cls.model_validate_json(text)
        except (ValidationError, SettingsError):
            kept = path.replace(path.with_suffix(".damaged.json"))
            log.warning("%s was damaged, so the settings start afresh. It is kept as %s.", path, kept.name)
            return cls()
        raise SettingsError(f"{path} has format version {version}. Upgrade gazeshift, or delete the file.")
