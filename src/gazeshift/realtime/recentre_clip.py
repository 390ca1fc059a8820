"""The pictures of a look straight ahead, kept with a calibration's so that a refit can repeat the recentre."""

import asyncio
import io
import zlib
from pathlib import Path

import numpy as np
import onnx

from gazeshift.core.atomic import write_whole
from gazeshift.errors import CalibrationError
from gazeshift.realtime.loop import TrackingLoop
from gazeshift.realtime.rig import RigFrame
from gazeshift.realtime.subjects.subject import FACE
from gazeshift.tracking.profile import Profile
from gazeshift.tracking.tracker import Tracker

_CLIP_S = 1.0
_LEAST_FRAMES, _MOST_FRAMES = 5, 30
_MOST_FACE_FRAMES = 8  # They are large, and are kept.

Clip = dict[str, np.ndarray]  # (N, H, W) by source, or (N, H, W, 3) RGB for a face.


async def capture_clip(loop: TrackingLoop) -> Clip:
    """Take the next second of each source that the profile is for."""
    engine = loop.engine
    if engine is None or not engine.gives_gaze:
        raise CalibrationError("Recentring needs a calibration for these cameras.")
    frames: list[RigFrame] = []
    with loop.frames.added(frames.append):
        await asyncio.sleep(_CLIP_S)
    series = {}
    for source, (width, height) in engine.sizes_wh.items():
        if engine.takes([source]):
            images = [frame.images[source] for frame in frames if source in frame.images]
            series[source] = [image for image in images if image.shape[:2] == (height, width)]
    count = min(*map(len, series.values()), _MOST_FACE_FRAMES if FACE in series else _MOST_FRAMES)
    if count < _LEAST_FRAMES:
        raise CalibrationError("Cannot recentre: a camera gave too few frames.")
    return {
        source: np.stack([images[step * len(images) // count] for step in range(count)])
        for source, images in series.items()
    }


def recentred_on(clip: Clip, profile: Profile) -> Profile:
    tracker = Tracker(profile)
    recording = clip[FACE][..., ::-1] if FACE in clip else clip  # Arrays in colour are BGR.
    tracker.recentre(recording, len(next(iter(clip.values()))) / _CLIP_S)
    return tracker.profile


def is_recentred(profile: Profile) -> bool:
    return bool(_offsets_deg(profile).any())


def save_clip(clip: Clip, pictures: Path, profile: Profile) -> None:
    """Keep the clip on which `profile` was recentred, in place of any earlier one."""
    content = io.BytesIO()
    np.savez(content, allow_pickle=False, **clip)
    for earlier in pictures.glob("recentre-*.npz"):
        earlier.unlink()
    write_whole(_clip_path(pictures, profile), content.getvalue())


def load_clip(pictures: Path, profile: Profile) -> Clip | None:
    path = _clip_path(pictures, profile)
    if not path.exists():
        return None
    with np.load(path) as arrays:
        return dict(arrays)


def _clip_path(pictures: Path, profile: Profile) -> Path:
    """The name ties a clip to one recentre, since a profile may be restored, or recentred by another command."""
    face = profile.settings.face
    offsets_deg = np.array(face.offset_deg) if face else _offsets_deg(profile)
    return pictures / f"recentre-{zlib.crc32(offsets_deg.tobytes()):08x}.npz"


def _offsets_deg(profile: Profile) -> np.ndarray:
    tensors = onnx.load_from_string(profile.graph).graph.initializer
    return np.array([onnx.numpy_helper.to_array(one) for one in tensors if one.name.endswith("/offset_deg")])
