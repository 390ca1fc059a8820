"""What the folders of all models share: their files' names, and model.json."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from gazeshift.core.atomic import write_whole
from gazeshift.errors import ModelError

SETTINGS_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"
CHECKPOINT_FILE = "checkpoint.safetensors"

Settings = TypeVar("Settings")


@dataclass(frozen=True)
class ModelFormat:
    kind: str | None  # As model.json spells it. A model of eyes has none.
    version: int
    purpose: str
    written_by: str

    def save(self, folder: Path, fields: dict[str, Any]) -> None:
        header = {"format_version": self.version} | ({"kind": self.kind} if self.kind else {})
        write_whole(folder / SETTINGS_FILE, json.dumps(header | fields, indent=1).encode() + b"\n")

    def load(self, folder: Path, parse: Callable[[dict[str, Any], int], Settings]) -> Settings:
        """`parse` turns the fields of a version into settings, and may raise whatever wrong ones cause."""
        path, fix = folder / SETTINGS_FILE, f"Give a folder that {self.written_by} wrote."
        if folder.is_file():
            raise ModelError(f"{folder} is a file. {fix}")
        if not path.is_file():
            problem = f"is not a model: it has no {SETTINGS_FILE}" if folder.exists() else "does not exist"
            raise ModelError(f"{folder} {problem}. {fix}")
        try:
            fields = json.loads(path.read_bytes())
            version, kind = fields.pop("format_version"), fields.pop("kind", None)
            if kind != self.kind:
                other = next(one for one in (EYES, PEOPLE) if one.kind == kind)
                raise ModelError(f"{folder} is a model for {other.purpose}, not for {self.purpose}. {fix}")
            if version not in range(1, self.version + 1):
                raise ModelError(f"{folder} has format version {version}. Upgrade gazeshift to open it.")
            return parse(fields, version)
        except (ValueError, KeyError, TypeError, AttributeError, StopIteration) as error:
            raise ModelError(f"{path} is damaged. Restore it from a copy, or run {self.written_by} again.") from error


EYES = ModelFormat(None, 2, "near-eye cameras", "`gazeshift train`")
PEOPLE = ModelFormat("people", 1, "people in ordinary images", "`gazeshift wild import` or `gazeshift wild train`")
