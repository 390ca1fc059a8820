"""The profile: one ONNX file whose graph turns prepared eye images into gaze, with its settings as metadata."""

import json
import zlib
from collections.abc import Collection
from dataclasses import asdict, dataclass
from math import isfinite
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gazeshift.core.atomic import write_whole
from gazeshift.core.history import keep_earlier
from gazeshift.core.runtime import open_session
from gazeshift.core.screen import Screen
from gazeshift.errors import ModelError, SettingsError
from gazeshift.sources.framing import Framing
from gazeshift.sources.recording import ONE_EYE, describe_eyes
from gazeshift.sources.stream import ASSUMED_FPS
from gazeshift.tracking.webcam.settings import FaceSettings

if TYPE_CHECKING:
    from onnx import ModelProto

FORMAT_VERSION = 2
SIGNATURE = b"gazeshift profile"  # The producer's name, which stands in a file's first bytes.
METADATA_KEY = "gazeshift"

# The graph's output `values` has GAZE_VALUES, each eye's FIRST_VALUES, and then the rest of each eye's EYE_VALUES,
# which format version 1 lacks. A face's has only a correction. The outline is the covariance of the pupil's points in
# pixels of the view, and slip is the part of gaze that makes up for it.
GAZE_VALUES = ("yaw_deg", "pitch_deg", "valid", "confidence")
FIRST_VALUES = (*GAZE_VALUES, "openness", "pupil_diameter_px", "pupil_seen", "pupil_x", "pupil_y", "match")
EYE_VALUES = (*FIRST_VALUES, "outline_xx", "outline_xy", "outline_yy", "slip_yaw_deg", "slip_pitch_deg", "spread")
HALF_CONFIDENCE_DEG = 3.0  # confidence = 1 / (1 + (expected error / this)²)
EDGE_KEY = "gazeshift.edge_graph"  # In Base64. It works on the camera's own pixels, so it is a graph of its own.
LIVE_KEY = "gazeshift.live"
PERIOD_KEY = "gazeshift.frame_period_s"
_SCREEN_KEY = "gazeshift.screen"
_REMEDY = "Give a file that `gazeshift calibrate` wrote, or calibrate again."
_MAX_BYTES = 1024**3
# A file ends with one more metadata entry, as protobuf spells it, which holds the CRC-32 of all that comes before.
_CHECKSUM_ENTRY = b"\x72\x1b\x0a\x0fgazeshift.crc32\x12\x08%08x"


@dataclass(frozen=True)
class EyeSettings:
    frame_wh: tuple[int, int]
    error_deg: float | None = None  # Cross-validated. None if there is no calibration.
    pupil_ahead: tuple[float, float] = (0, 0)
    usual_match: float = 0
    iris_px: float = 0  # Its diameter in the view, or 0 if not known.
    usual_openness: tuple[float, float, float] = (1, 0, 0)  # The graph's, ahead and per degree of yaw and pitch.
    to_camera: list[list[float]] | None = None  # (3, 3): from the direction of the graph's gaze to the optical axis.
    depth_weights: list[float] | None = None  # (4,): from that direction and a 1 to the pupil's relative depth.
    error_is_expected: bool = False  # The targets were too few to cross-validate.
    finds_pupil: bool = True  # If not, the graph's pupil and openness serve only to judge frames.

    def __post_init__(self) -> None:
        (width, height), (x, y) = self.frame_wh, self.pupil_ahead
        ahead, by_yaw, by_pitch = self.usual_openness
        error_deg = 0 if self.error_deg is None else self.error_deg
        numbers: tuple[float, ...] = (x, y, self.usual_match, error_deg, self.iris_px, ahead, by_yaw, by_pitch)
        numbers += tuple(np.reshape(self.to_camera, (3, 3)).flat) if self.to_camera else ()
        numbers += tuple(np.reshape(self.depth_weights, 4)) if self.depth_weights else ()
        if not (type(width) is type(height) is int and min(width, height) > 0 and all(map(isfinite, numbers))):
            raise ValueError(f"an eye's settings must be finite numbers, got {self}")


@dataclass(frozen=True)
class ProfileSettings:
    input_wh: tuple[int, int]
    framing: Framing
    eyes: dict[str, EyeSettings]
    face: FaceSettings | None = None  # With it, frames show a face, and `eyes` are the crops that are cut from it.

    @property
    def is_calibrated(self) -> bool:
        return all(eye.error_deg is not None for eye in self.eyes.values())

    @property
    def gives_gaze(self) -> bool:
        return self.is_calibrated or self.face is not None

    @property
    def error_deg(self) -> float:
        """The mean of the eyes' cross-validated errors."""
        return float(np.mean([eye.error_deg or 0 for eye in self.eyes.values()]))

    @property
    def error_is_expected(self) -> bool:
        return any(eye.error_is_expected for eye in self.eyes.values())

    def to_json(self) -> str:
        fields = {name: value for name, value in asdict(self).items() if value is not None}
        return json.dumps({"format_version": FORMAT_VERSION, **fields})


class Profile:
    """A wearer's calibration, which `calibrate` fits and a `Tracker` runs.

    It holds a coarse pattern of the skin around the wearer's eye, so treat it as personal data.

    Attributes:
        screen: The screen that it was calibrated on, or None.
    """

    def __init__(self, graph: bytes, name: str = "The profile") -> None:
        self.graph, self.name = graph, name
        self.session = open_session(graph, name, _REMEDY)
        try:
            fields = json.loads(self.metadata[METADATA_KEY])
            if (version := fields["format_version"]) not in (1, FORMAT_VERSION):
                raise ModelError(f"{name} has format version {version}. Upgrade gazeshift to open it.")
            face = FaceSettings.from_json(fields["face"]) if "face" in fields else None
            eyes = {k: EyeSettings(**v | {"frame_wh": tuple(v["frame_wh"])}) for k, v in fields["eyes"].items()}
            self.settings = ProfileSettings(tuple(fields["input_wh"]), Framing.from_json(fields["framing"]), eyes, face)
            self._check_against_graph()
            self.screen = Screen.from_json(self.metadata[_SCREEN_KEY]) if _SCREEN_KEY in self.metadata else None
        except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError, SettingsError) as error:
            raise ModelError(f"{name} is damaged or another kind of file. {_REMEDY}") from error

    def _check_against_graph(self) -> None:
        settings = self.settings
        shapes = {one.name: tuple(one.shape[1:]) for one in self.session.get_inputs()}
        if shapes != dict.fromkeys(settings.eyes, settings.input_wh[::-1]) or {*map(type, settings.input_wh)} != {int}:
            raise ValueError("the settings are another graph's")
        if settings.face is None:
            for eye, one in settings.eyes.items():
                settings.framing.view(eye).size_wh(one.frame_wh)

    @property
    def metadata(self) -> dict[str, str]:
        return dict(self.session.get_modelmeta().custom_metadata_map)

    @property
    def frame_period_s(self) -> float:
        """That of the recording that it was calibrated on."""
        return float(self.metadata.get(PERIOD_KEY, 1 / ASSUMED_FPS))

    @classmethod
    def of(cls, model: "ModelProto", settings: ProfileSettings, metadata: dict[str, str] | None = None) -> "Profile":
        """Make a profile of a graph that was just built."""
        import onnx

        model.producer_name = SIGNATURE.decode()
        onnx.helper.set_model_props(model, {METADATA_KEY: settings.to_json()} | (metadata or {}))
        return cls(model.SerializeToString())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Profile":
        """Read a profile, or raise `GazeShiftError` if the file is missing, damaged or of another kind."""
        path = Path(path)
        if not path.is_file():
            raise ModelError(f"{path} {'is a folder, not a profile' if path.exists() else 'does not exist'}. {_REMEDY}")
        with path.open("rb") as file:
            head = file.read(256)
            if SIGNATURE not in head:
                raise ModelError(f"{path} is {'not a profile' if head else 'empty'}. {_REMEDY}")
            if path.stat().st_size > _MAX_BYTES:
                raise ModelError(f"{path} is larger than 1 GiB, which no profile is. {_REMEDY}")
            content = head + file.read()
        entry = _CHECKSUM_ENTRY % 0
        if not content[-len(entry) :].startswith(entry[:-8]):  # The first release wrote none.
            return cls(content, str(path))
        if _with_checksum(graph := content[: -len(entry)]) != content:
            raise ModelError(f"{path} is damaged or has been altered. {_REMEDY}")
        return cls(graph, str(path))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the profile. One that it replaces is kept in the folder `PATH.earlier`."""
        content = _with_checksum(self.graph)
        keep_earlier(Path(path), content)
        write_whole(Path(path), content)

    def exported(self) -> bytes:
        """Return what `save` writes, without the note of when and how `live` made it."""
        if LIVE_KEY not in self.metadata:
            return _with_checksum(self.graph)
        import onnx

        model = onnx.load_from_string(self.graph)
        onnx.helper.set_model_props(model, {key: value for key, value in self.metadata.items() if key != LIVE_KEY})
        return _with_checksum(model.SerializeToString())

    def eye_for(self, eye: str, size_wh: tuple[int, ...], source_eyes: Collection[str], subject: str) -> str:
        """Return this profile's name for one of a source's eyes, or raise `ModelError` if it does not fit that eye.

        A lone eye of unknown side fits a lone eye. `subject` names the source in the message.
        """
        if self.settings.face:
            raise ModelError(f"{self.name} is for a face, but {subject} shows an eye. Calibrate without --face.")
        known = self.settings.eyes
        is_lone = len(known) == len(source_eyes) == 1 and (eye == ONE_EYE or ONE_EYE in known)
        name = next(iter(known)) if is_lone else eye
        if name not in known:
            raise ModelError(
                f"{self.name} is for {describe_eyes(known)}, but {subject} has {describe_eyes(source_eyes)}. "
                "Calibrate on a recording of the same kind."
            )
        width, height = known[name].frame_wh
        if size_wh != (width, height):
            raise ModelError(
                f"{self.name} is for frames of {width}x{height}, but {subject} has "
                f"{size_wh[0]}x{size_wh[1]}. Calibrate again with this camera."
            )
        return name

    def run(self, images: dict[str, np.ndarray]) -> np.ndarray:
        """Turn each eye's (N, H, W) prepared images into the (N, columns) `values`."""
        return self.session.run(["values"], images)[0]

    def eye_columns(self, eye: str) -> list[int]:
        """Return where an eye's `EYE_VALUES` stand in `values`."""
        values = next(output for output in self.session.get_outputs() if output.name == "values")
        eyes, columns = list(self.settings.eyes), np.arange(len(GAZE_VALUES), values.shape[1])
        blocks = np.split(columns, [len(eyes) * len(FIRST_VALUES)])
        return [column for block in blocks for column in np.split(block, len(eyes))[eyes.index(eye)].tolist()]

    def with_constants(self, constants: dict[str, np.ndarray]) -> "Profile":
        import onnx  # Tracking starts faster without it.

        model = onnx.load_from_string(self.graph)
        for tensor in model.graph.initializer:
            if tensor.name in constants:
                tensor.CopyFrom(onnx.numpy_helper.from_array(constants[tensor.name].astype(np.float32), tensor.name))
        return Profile(model.SerializeToString(), self.name)

    def with_settings(self, settings: ProfileSettings) -> "Profile":
        return self.with_metadata(METADATA_KEY, settings.to_json())

    def with_screen(self, screen: Screen | None) -> "Profile":
        """Return a profile whose gaze also comes in the pixels of this screen, if there is one."""
        return self if screen is None else self.with_metadata(_SCREEN_KEY, screen.to_json())

    def with_metadata(self, key: str, value: str, name: str | None = None) -> "Profile":
        import onnx

        model = onnx.load_from_string(self.graph)
        onnx.helper.set_model_props(model, self.metadata | {key: value})
        return Profile(model.SerializeToString(), name or self.name)


def _with_checksum(graph: bytes) -> bytes:
    """A graph with one wrong byte among its weights still runs, and would give wrong gaze without a word."""
    return graph + _CHECKSUM_ENTRY % zlib.crc32(graph)
