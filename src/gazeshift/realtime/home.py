"""The folder in which `live` keeps settings, profiles, recordings and models."""

import hashlib
import os
import re
import secrets
import time
from itertools import count
from os import PathLike
from pathlib import Path

from platformdirs import user_data_path

from gazeshift.core.atomic import check_folder
from gazeshift.errors import ModelError, SettingsError
from gazeshift.realtime.subjects.subject import FACE_VIDEO
from gazeshift.tracking.model import ModelSettings

_SUFFIX = ".profile"
_NAME = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)\w[\w ()-]{0,79}", re.IGNORECASE)  # Windows reserves some.
_KEY_BYTES = 12


class Home:
    def __init__(self, folder: str | PathLike[str] | None = None) -> None:
        chosen = folder or os.environ.get("GAZESHIFT_HOME") or user_data_path("gazeshift", appauthor=False)
        self.folder = Path(chosen).absolute()
        self.settings = self.folder / "settings.json"
        self.profiles = self.folder / "profiles"
        self.calibrations = self.folder / "calibrations"
        self.recordings = self.folder / "recordings"
        self.models = self.folder / "models"
        self.training = self.folder / "training"  # The job and the decoded frames of an unfinished training.

    def create(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # It holds pictures of eyes.
        check_folder(self.profiles)

    def key(self) -> str:
        """Return the page's key. It lasts, so that a bookmark or an open tab still works after a restart."""
        self.create()
        path = self.folder / "key"
        if not path.exists() or len(path.read_bytes()) != _KEY_BYTES:
            path.touch(mode=0o600)
            path.write_bytes(secrets.token_bytes(_KEY_BYTES))
        return path.read_bytes().hex()

    def profile(self, name: str) -> Path:
        if not (_NAME.fullmatch(name) or name in self.profile_names()):
            raise SettingsError("A profile's name has up to 80 letters, digits, spaces, dashes and brackets.")
        return self.profiles / f"{name}{_SUFFIX}"

    def profile_names(self) -> list[str]:
        return sorted(path.stem for path in self.profiles.glob(f"[!.]*{_SUFFIX}"))

    def new_pictures(self, profile: Path) -> Path:
        """Return a new folder for a calibration's pictures. Its name goes into the profile, so it is no date."""
        own = hashlib.sha256(os.fsencode(profile.resolve())).hexdigest()[:12]
        return self.calibrations / own / secrets.token_hex(6)

    def pictures(self) -> dict[str, Path]:
        """Return each calibration's pictures by name. They are found after a profile or this folder is renamed."""
        return {folder.name: folder for folder in self.calibrations.glob("*/*")}

    def recording_names(self) -> list[str]:
        return sorted({path.parent.name for path in self.recordings.glob("*/*.mkv")})

    def shows_a_face(self, recording: str) -> bool:
        return (self.recordings / recording / FACE_VIDEO).exists()

    def finished_models(self) -> list[Path]:
        return [folder for folder in sorted(self.models.glob("*")) if _is_finished(folder)]

    def shorten(self, text: str) -> str:
        """Leave this folder's path out of a message for the page."""
        pictures = re.escape(str(self.calibrations)) + r"[/\\]\w+[/\\][\w-]+([/\\]\w+\.\w+)?"
        text = re.sub(pictures, "this calibration", text)
        text = text[:1].upper() + text[1:] if text.startswith("this calibration") else text
        return text.replace(f"{self.folder}{os.sep}", "")


def dated(parent: Path) -> Path:
    """Return an unused path that is named after the present moment."""
    stamp = time.strftime("%Y-%m-%d_%H-%M-%S")
    paths = (parent / (stamp if number == 1 else f"{stamp}_{number}") for number in count(1))
    return next(path for path in paths if not path.exists())


def _is_finished(model: Path) -> bool:
    try:
        return ModelSettings.load(model).training is not None
    except ModelError:
        return False
