"""Recognise what kind of recording a path or an array is."""

import hashlib
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from gazeshift.errors import RecordingError, SettingsError
from gazeshift.sources.framing import Framing
from gazeshift.sources.images import IMAGE_SUFFIXES, ArrayStream, ImageStream, image_files
from gazeshift.sources.recording import ONE_EYE, Recording
from gazeshift.sources.stream import Stream
from gazeshift.sources.video import VideoStream

Source = str | PathLike[str] | np.ndarray | Mapping[str, np.ndarray]
VIDEO_SUFFIXES = {".avi", ".h264", ".m4v", ".mjpeg", ".mjpg", ".mkv", ".mov", ".mp4", ".mpg", ".ts", ".webm", ".wmv"}


def open_recording(source: Source, framing: Framing | None = None, fps: float | None = None) -> Recording:
    """Open a path, an array of frames, or arrays under the keys "left" and "right"."""
    framing = framing or Framing()
    if fps is not None and not 0 < fps < np.inf:
        raise SettingsError(f"--fps must be a positive number, got {fps}.")
    if isinstance(source, np.ndarray):
        return Recording("The array", {ONE_EYE: ArrayStream(source, fps)}, framing)
    if isinstance(source, Mapping):
        if not source or source.keys() - {"left", "right"}:
            raise RecordingError(f'Arrays of eyes must have the keys "left" or "right", got {list(source)}.')
        return Recording("The arrays", {eye: ArrayStream(frames, fps) for eye, frames in source.items()}, framing)
    path = Path(source)
    if not path.exists():
        raise RecordingError(f"{path} does not exist.")
    parts = _eye_paths(path) if path.is_dir() else {ONE_EYE: path}
    return Recording(str(path), {eye: _open_stream(part, fps) for eye, part in parts.items()}, framing)


def as_sources(given: Source | Sequence[Source]) -> list[Source]:
    return [given] if isinstance(given, str | PathLike | np.ndarray | Mapping) else list(given)


def recording_files(recording: Recording) -> list[Path]:
    return [file for stream in recording.streams.values() for file in stream.facts.files]


def fingerprint(recording: Recording) -> str:
    """Return a digest that changes when the recording's frames do."""
    digest = hashlib.sha256(repr((list(recording.streams), recording.sizes_wh)).encode())
    for stream in recording.streams.values():
        for file in stream.facts.files:
            status = file.stat()
            digest.update(repr((str(file.resolve()), status.st_size, status.st_mtime_ns)).encode())
        if isinstance(stream, ArrayStream) and not stream.facts.files:
            digest.update(np.ascontiguousarray(stream.frames).data)
    return digest.hexdigest()


def _eye_paths(folder: Path) -> dict[str, Path]:
    entries = sorted(p for p in folder.iterdir() if p.name[0] != ".")
    videos = [p for p in entries if p.suffix.lower() in {*VIDEO_SUFFIXES, ".npz"}]
    paths: dict[str, Path] = {}
    for eye in ("left", "right"):
        found = [p for p in entries if p.stem.lower() == eye and (p in videos or p.is_dir())]
        if len(found) > 1:
            raise RecordingError(f"{folder} has both {found[0].name} and {found[1].name}. Keep one for the {eye} eye.")
        if found:
            paths[eye] = found[0]
    if paths:
        return paths
    images = image_files(folder)
    if len(videos) == 1 and len(images) < 5:  # A few pictures beside a video are not the recording.
        return {ONE_EYE: videos[0]}
    if videos:
        raise RecordingError(
            f"{folder} holds several recordings, such as {videos[0].name}. "
            "Name the files themselves, or call a pair of eyes left.* and right.*."
        )
    return {ONE_EYE: folder}


def _open_stream(path: Path, fps: float | None) -> Stream:
    if path.is_dir():
        if not (files := image_files(path)):
            raise RecordingError(f"{path} holds no video, no images, and no left.* or right.*.")
        return ImageStream(str(path), files, fps)
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return ImageStream(str(path), [path], fps)
    return ArrayStream.from_npz(path, fps) if path.suffix.lower() == ".npz" else VideoStream(path, fps)
