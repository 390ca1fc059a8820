"""The profile: one ONNX file whose graph turns prepared eye images into gaze, with its settings as metadata."""

import json
from dataclasses import asdict, dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np

from gazeshift.errors import ModelError
from gazeshift.sources.framing import Framing
from gazeshift.storage.atomic import write_whole
from gazeshift.storage.runtime import open_session

FORMAT_VERSION = 1
SIGNATURE = b"gazeshift profile"  # The producer's name, which stands in a file's first bytes.
METADATA_KEY = "gazeshift"

# The graph's output `values` has GAZE_VALUES, then EYE_VALUES for each eye.
GAZE_VALUES = ("yaw_deg", "pitch_deg", "valid", "confidence")
EYE_VALUES = (*GAZE_VALUES, "openness", "pupil_diameter_px", "pupil_seen", "pupil_x", "pupil_y", "match")
_REMEDY = "Give a file that `gazeshift calibrate` wrote, or calibrate again."


@dataclass(frozen=True)
class EyeSettings:
    frame_wh: tuple[int, int]
    error_deg: float | None = None  # Cross-validated. None if there is no calibration.
    pupil_ahead: tuple[float, float] = (0, 0)
    usual_match: float = 0


@dataclass(frozen=True)
class ProfileSettings:
    input_wh: tuple[int, int]
    framing: Framing
    eyes: dict[str, EyeSettings]

    @property
    def is_calibrated(self) -> bool:
        return all(eye.error_deg is not None for eye in self.eyes.values())

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)})


class Profile:
    def __init__(self, graph: bytes, name: str = "The profile") -> None:
        self.graph, self.name = graph, name
        self.session = open_session(graph, name, _REMEDY)
        try:
            fields = json.loads(self.session.get_modelmeta().custom_metadata_map[METADATA_KEY])
            if fields["format_version"] != FORMAT_VERSION:
                raise ModelError(f"{name} has format version {fields['format_version']}. Upgrade gazeshift to open it.")
            eyes = {k: EyeSettings(**v | {"frame_wh": tuple(v["frame_wh"])}) for k, v in fields["eyes"].items()}
            self.settings = ProfileSettings(tuple(fields["input_wh"]), Framing.from_json(fields["framing"]), eyes)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ModelError(f"{name} is damaged or another kind of file. {_REMEDY}") from error

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Profile":
        path = Path(path)
        if not path.is_file():
            raise ModelError(f"{path} {'is a folder, not a profile' if path.exists() else 'does not exist'}. {_REMEDY}")
        with path.open("rb") as file:
            head = file.read(256)
            if SIGNATURE not in head:
                raise ModelError(f"{path} is {'not a profile' if head else 'empty'}. {_REMEDY}")
            return cls(head + file.read(), str(path))

    def save(self, path: str | PathLike[str]) -> None:
        write_whole(Path(path), self.graph)

    @cached_property
    def blank(self) -> np.ndarray:
        """The input that stands for an absent eye."""
        return np.zeros(self.settings.input_wh[::-1], np.uint8)

    def run(self, images: dict[str, np.ndarray]) -> np.ndarray:
        """Turn each eye's (N, H, W) prepared images into the (N, columns) `values`."""
        return self.session.run(["values"], images)[0]

    def with_constants(self, constants: dict[str, np.ndarray]) -> "Profile":
        import onnx  # Tracking starts faster without it.

        model = onnx.load_from_string(self.graph)
        for tensor in model.graph.initializer:
            if tensor.name in constants:
                tensor.CopyFrom(onnx.numpy_helper.from_array(constants[tensor.name].astype(np.float32), tensor.name))
        return Profile(model.SerializeToString(), self.name)
