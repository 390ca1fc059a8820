"""The model folder."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from gazeshift.core.model_folder import EYES, SETTINGS_FILE
from gazeshift.core.runtime import open_session
from gazeshift.errors import ModelError
from gazeshift.geometry import aspect_scale
from gazeshift.sources.framing import Framing

ENCODER_FILE = "encoder.onnx"
STARTER = Path(__file__).parents[1] / "starter"

# The columns of an encoder's second output. Diameters are in even units, and the spread in iris diameters. Openness is
# in `USUAL_LID_GAP_MM`, and so rests on a guess of the picture's scale. The opening is the area between the lids, in
# even units, which needs none. `COVARIANCE` is that of the pupil's points, in iris radii along even units.
COVARIANCE = ("pupil_xx", "pupil_xy", "pupil_yy")
STATE = ("iris_diameter", "pupil_diameter", "pupil_visible", "openness", "spread", "opening", *COVARIANCE)
# Of its third, for a camera that has turned to face the pupil: how far the optical axis leans along the picture's x and
# y, the direction of the head's up, and 1 if the nose lies to the right of an upright picture or -1 if to the left.
POSE = ("axis_x", "axis_y", "up_x", "up_y", "nose")
_OPENING_POWER = 1.2  # The network leans towards the usual opening. This is fitted to simulated wearers.
_BATCH = 32


def model_folder(name: str | PathLike[str] | None) -> Path:
    """No name means the built-in model. So does "starter", unless a model here has that name."""
    if name is None or (str(name) == "starter" and not Path(name, SETTINGS_FILE).exists()):
        return STARTER
    return Path(name)


def state_column(states: np.ndarray, *names: str) -> np.ndarray:
    """Return columns of states, shape (N, names)."""
    return states[..., [STATE.index(name) for name in names]]


def linear_opening(states: np.ndarray) -> np.ndarray:
    """Return what grows in proportion to one eye's gap between the lids, shape (N, 1)."""
    return state_column(states, "opening") ** _OPENING_POWER


@dataclass(frozen=True)
class ModelSettings:
    input_wh: tuple[int, int]
    has_keypoints: bool  # The embedding is image points, and the first is the pupil if it `finds_pupil`.
    reads_state: bool  # The encoder also gives `STATE`.
    framing: Framing
    frame_sizes_wh: list[list[int]]  # Of the eyes that it was trained on.
    recipe: dict[str, Any]
    fingerprint: str
    training: dict[str, Any] | None  # What the run did; None until it has finished.

    @property
    def is_remote(self) -> bool:
        """It reads eye crops from an ordinary camera, not a headset's close-ups."""
        return self.recipe.get("camera") == "remote"

    @property
    def finds_pupil(self) -> bool:
        """If not, its first keypoint only moves with the eye, and its state tells only an open eye from a shut one."""
        return self.recipe.get("method") != "warp"

    def save(self, folder: Path) -> None:
        EYES.save(folder, asdict(self))

    @classmethod
    def load(cls, folder: Path) -> "ModelSettings":
        def parse(fields: dict[str, Any], version: int) -> "ModelSettings":
            if version == 1:  # Its states had no ellipse and another openness, so the built-in model reads them.
                fields["reads_state"] = False
            fields |= {"input_wh": tuple(fields["input_wh"]), "framing": Framing.from_json(fields["framing"])}
            return cls(**fields)

        return EYES.load(folder, parse)


class Model:
    """A finished model's encoder, without PyTorch. With no folder it is the starter model."""

    def __init__(self, folder: str | PathLike[str] | None = None) -> None:
        self.folder = model_folder(folder)
        self.settings = ModelSettings.load(self.folder)
        if self.settings.training is None:
            raise ModelError(f"{self.folder} has not finished training. Run the same `gazeshift train` again.")
        path = self.folder / ENCODER_FILE
        self.graph = path.read_bytes()
        self._session = open_session(self.graph, str(path), "Restore it from a copy, or train again.")

    @cached_property
    def state_reader(self) -> "Model":
        """The model that tells blinks and pupil size: this one, or else the starter."""
        return self if self.settings.reads_state else Model()

    def check_crop(self, framing: Framing, sizes_wh: Iterable[tuple[int, int]]) -> None:
        """Refuse to carry the model's crop over to frames of another size."""
        own, known = self.settings.framing, self.settings.frame_sizes_wh
        crops = (own.left.crop, own.right.crop)
        for width, height in sizes_wh:
            if any(crops) and crops == (framing.left.crop, framing.right.crop) and [width, height] not in known:
                raise ModelError(
                    f"{self.folder} crops frames of {known[0][0]}x{known[0][1]}, but the recording's are "
                    f"{width}x{height}. Give a --crop for this size."
                )

    def encode(self, images: np.ndarray, aspect: float | np.ndarray) -> list[np.ndarray]:
        """Return the embeddings of (N, H, W) prepared images and, if the encoder reads them, their states."""
        return self._run(images, aspect)[: 1 + self.settings.reads_state]

    def encode_with_poses(self, images: np.ndarray, aspect: float | np.ndarray) -> list[np.ndarray]:
        """Also return each image's `POSE`, for a model that knows pupils. One frame's is several degrees off."""
        return self._run(images, aspect)

    def _run(self, images: np.ndarray, aspect: float | np.ndarray) -> list[np.ndarray]:
        scales = np.broadcast_to(aspect_scale(aspect), (len(images), 2)).astype(np.float32)
        batches = [
            self._session.run(
                None, {"image": images[i : i + _BATCH, None].astype(np.float32), "scale": scales[i : i + _BATCH]}
            )
            for i in range(0, len(images), _BATCH)
        ]
        return [np.concatenate(output) for output in zip(*batches, strict=True)]
