"""The folder of a GaT model."""

from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from onnxruntime import InferenceSession

from gazeshift.core.model_folder import PEOPLE
from gazeshift.errors import ModelError
from gazeshift.wild.runtime import open_large_session

CLIP_FRAMES = 8
CLIP_FPS = 8.0
CLIP_CENTRE = 3  # A clip covers frames -3 to +4 around the one that it is scored on.
GRAPH_FILES = {1: "still.onnx", CLIP_FRAMES: "clip.onnx"}
REMEDY = f"Restore it from a copy, or run {PEOPLE.written_by} again."
_CPU_BATCH_PX = 2**18  # More than this at once falls out of the CPU's cache.
_GPU_BATCH_PX = 2**22


@dataclass(frozen=True)
class PeopleSettings:
    """What a GaT's folder says of it.

    Attributes:
        size: "tiny" or "small".
        input_px: The side of its head crops.
        crop_scale: A crop is 1 + this times the head box.
        fingerprint: Of what it was made from.
        training: What the run did, or where the weights came from; None until it has finished.
        black_gaps: It has learnt black frames where a clip has none, as the authors' models have. Or else the nearest
            frame repeats.
    """

    size: str
    input_px: int
    crop_scale: float
    fingerprint: str
    training: dict[str, Any] | None
    black_gaps: bool = False

    def save(self, folder: Path) -> None:
        PEOPLE.save(folder, asdict(self))

    @classmethod
    def load(cls, folder: Path) -> "PeopleSettings":
        def parse(fields: dict[str, Any], version: int) -> "PeopleSettings":
            fields.update(input_px=int(fields["input_px"]), crop_scale=float(fields["crop_scale"]))
            fields.setdefault("black_gaps", "imported_from" in (fields["training"] or {}))  # 0.2.0 did not store it.
            return cls(**fields)

        return PEOPLE.load(folder, parse)


class PeopleModel:
    """A finished GaT on ONNX Runtime. Open it once to use it for many calls of `predict`.

    Args:
        folder: A folder from `import_checkpoint` or `train`.
        device: "auto", "cpu" or "cuda". A GPU needs onnxruntime-gpu.
        threads: By default, one for each core.

    Raises:
        ModelError: The folder holds no finished GaT.
    """

    def __init__(self, folder: str | PathLike[str], device: str = "auto", threads: int | None = None) -> None:
        self.folder = Path(folder)
        self.settings = PeopleSettings.load(self.folder)
        if self.settings.training is None:
            raise ModelError(f"{self.folder} has not finished training. Run the same `gazeshift wild train` again.")
        self._device, self._threads = device, threads
        self._sessions: dict[int, InferenceSession] = {}

    def session(self, frames: int) -> InferenceSession:
        """Load the graph for stills or for clips on first use, since most runs need only one."""
        if frames not in self._sessions:
            path = self.folder / GRAPH_FILES[frames]
            session = open_large_session(path, REMEDY, self._device, self._threads)
            if session.get_inputs()[0].shape[1:] != [frames, self.settings.input_px, self.settings.input_px, 3]:
                raise ModelError(f"{path} belongs to another model. {REMEDY}")
            self._sessions[frames] = session
        return self._sessions[frames]

    def batch_size(self, frames: int) -> int:
        """How many stills or clips run best at once."""
        on_cpu = self.session(frames).get_providers()[0] == "CPUExecutionProvider"
        return max((_CPU_BATCH_PX if on_cpu else _GPU_BATCH_PX) // (frames * self.settings.input_px**2), 1)

    def gaze(self, clips: np.ndarray) -> np.ndarray:
        """Turn (B, T, side, side, 3) uint8 RGB head crops, with T 1 or 8, into (B, T, 3) unit vectors."""
        side = self.settings.input_px
        if clips.dtype != np.uint8 or clips.shape[2:] != (side, side, 3) or clips.shape[1] not in GRAPH_FILES:
            raise ModelError(
                f"{self.folder} takes uint8 crops of shape (count, 1 or {CLIP_FRAMES}, {side}, {side}, 3), "
                f"got {clips.dtype} of shape {clips.shape}."
            )
        count, frames = clips.shape[:2]
        session, step = self.session(frames), self.batch_size(frames)
        gaze = np.empty((count, frames * 3), np.float32)
        for start in range(0, count, step):
            gaze[start : start + step] = session.run(None, {"clips": clips[start : start + step]})[0]
        return gaze.reshape(count, frames, 3)
