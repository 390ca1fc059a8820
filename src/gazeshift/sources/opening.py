"""Recognise what kind of recording a path or an array is."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from os.path import normcase
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gazeshift.errors import RecordingError, SettingsError
from gazeshift.sources.arrays import ARRAY_NAME, ArrayStream, open_npz
from gazeshift.sources.clock import Timestamps, at_rate, check_fps, refuse_unequal_rates, with_clocks
from gazeshift.sources.framing import OTHER_EYE, Framing
from gazeshift.sources.images import IMAGE_SUFFIXES, ImageStream, image_files, images_among, is_stack
from gazeshift.sources.pairing import pair_by_count
from gazeshift.sources.recording import ONE_EYE, Recording
from gazeshift.sources.stream import Stream
from gazeshift.sources.video import VideoStream

if TYPE_CHECKING:
    from gazeshift.sources.devices.device import Device

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Timed:
    """A source that carries a clock for each of its cameras, in place of their own."""

    source: "Source"
    clocks: Mapping[str, Timestamps]

    def __str__(self) -> str:
        return _name(self.source)


Source = str | PathLike[str] | np.ndarray | Mapping[str, np.ndarray] | Timed
VIDEO_SUFFIXES = {".avi", ".h264", ".m4v", ".mjpeg", ".mjpg", ".mkv", ".mov", ".mp4", ".mpg", ".ts", ".webm", ".wmv"}
OVERLAY_ENDING = ".overlay.mp4"
_DEVICE_ENDINGS = ("info.json", "info.player.json", "_timestamps.npy", ".time", ".raw")
_FEW_IMAGES = 5  # Fewer pictures than this are not a recording if there is anything else.


def open_recording(
    source: Source, framing: Framing | None = None, fps: float | None = None, *, colour: bool = False
) -> Recording:
    """Open a path, an array of frames, or arrays under the keys "left" and "right".

    Frames are grey. With `colour`, all but a device's are 8-bit RGB.
    """
    framing = framing or Framing()
    check_fps(fps)
    name = _name(source)
    if device := open_device(source):
        if fps is not None:
            log.warning("%s has its device's stamp for each frame, so --fps does not apply to it.", name)
        return Recording(name, device.eye_streams(), framing, device)
    streams = _open_streams(source, colour)
    facts = {eye: stream.facts for eye, stream in streams.items()}
    if len(streams) == 2 and not isinstance(source, Timed):
        facts = pair_by_count(name, streams)
    if isinstance(source, Timed):
        if fps is not None:
            raise SettingsError("--timestamps gives the time of every frame. Leave --fps out.")
        facts = with_clocks(facts, source.clocks)
    elif fps is not None:
        refuse_unequal_rates(name, facts)
        facts = {eye: at_rate(one, fps) for eye, one in facts.items()}
    for eye, stream in streams.items():
        stream.facts = facts[eye]
    return Recording(name, streams, framing)


def _name(source: Source) -> str:
    if isinstance(source, np.ndarray | Mapping):
        return ARRAY_NAME
    return str(source if isinstance(source, Timed) else Path(source))


def _open_streams(source: Source, colour: bool) -> dict[str, Stream]:
    if isinstance(source, Timed):
        return _open_streams(source.source, colour)
    if isinstance(source, np.ndarray):
        return {ONE_EYE: ArrayStream(source, colour=colour)}
    if isinstance(source, Mapping):
        if not source or source.keys() - {"left", "right"}:
            raise RecordingError(f'Arrays of eyes must have the keys "left" or "right", got {list(source)}.')
        return {eye: ArrayStream(frames, colour=colour) for eye, frames in source.items()}
    return {eye: _open_stream(path, colour) for eye, path in camera_paths(Path(source)).items()}


def open_device(source: object) -> "Device | None":
    """Return the device that recorded a folder, or None for any other source. No video is read yet."""
    if not (isinstance(source, str | PathLike) and Path(source).is_dir()):
        return None
    if not any(path.name.endswith(_DEVICE_ENDINGS) for path in Path(source).iterdir()):
        return None  # Other recordings open faster without the readers below.
    from gazeshift.sources.devices.neon import Neon
    from gazeshift.sources.devices.pupil_core import PupilCore

    return next((kind(Path(source)) for kind in (Neon, PupilCore) if kind.recorded(Path(source))), None)


def find_recordings(path: Path, ignored: Path) -> list[Path]:
    """Return the recordings in and below a folder, except those in `ignored`, or else the path itself."""

    def search(folder: Path, above: frozenset[Path]) -> list[Path]:
        try:
            entries = _entries(folder)
        except OSError:  # Opening it will tell the user why.
            return [folder]
        if open_device(folder) or any(_eye_entries(entries, eye) for eye in OTHER_EYE):
            return [folder]
        videos, is_images = _contents(entries)
        seen = above | {folder.resolve()}
        below = [one for p in entries if p.is_dir() and p.resolve() not in seen for one in search(p, seen)]
        if not below and (len(videos), is_images) in ((1, False), (0, True)):
            return [folder]
        return videos + below

    return (path.is_dir() and search(path, frozenset([ignored.resolve()]))) or [path]


def source_files(path: Path) -> list[Path]:
    """Return the files that a recording's results depend on, without reading them."""
    if device := open_device(path):
        return device.files()
    return [file for part in camera_paths(path).values() for file in (image_files(part) if part.is_dir() else [part])]


def as_sources(given: Source | Sequence[Source]) -> list[Source]:
    return [given] if isinstance(given, str | PathLike | np.ndarray | Mapping | Timed) else list(given)


def recording_files(recording: Recording) -> list[Path]:
    return [file for stream in recording.streams.values() for file in stream.facts.files]


def _entries(folder: Path) -> list[Path]:
    shown = (p for p in folder.iterdir() if p.name[0] != "." and not p.name.endswith(OVERLAY_ENDING))
    return sorted(shown, key=lambda path: normcase(path.name))  # As paths sort, but quicker.


def _is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES or path.suffix.lower() == ".npz"


def _contents(entries: list[Path]) -> tuple[list[Path], bool]:
    """Return the files that each hold a recording, and whether a series of images stands beside them."""
    videos, stacks, single_images = [*filter(_is_video, entries)], [], 0
    for image in images_among(entries):
        if is_stack(image):
            stacks.append(image)
        else:
            single_images += 1
        if single_images == _FEW_IMAGES:
            return videos, True
    return videos or stacks, False  # A stack beside a video or a series is a preview of it.


def _eye_entries(entries: list[Path], eye: str) -> list[Path]:
    return [p for p in entries if p.stem.lower() == eye and (_is_video(p) or p.is_dir() or is_stack(p))]


def camera_paths(folder: Path) -> dict[str, Path]:
    """Return the video, stack or folder of images that holds each camera's frames."""
    if not folder.exists():
        raise RecordingError(f"{folder} does not exist.")
    if not folder.is_dir():
        return {ONE_EYE: folder}
    entries = _entries(folder)
    paths: dict[str, Path] = {}
    for eye in ("left", "right"):
        found = _eye_entries(entries, eye)
        if len(found) > 1:
            raise RecordingError(f"{folder} has both {found[0].name} and {found[1].name}. Keep one for the {eye} eye.")
        if found:
            paths[eye] = found[0]
    if paths:
        return paths
    videos, is_images = _contents(entries)
    if len(videos) == 1 and not is_images:
        return {ONE_EYE: videos[0]}
    if videos:
        raise RecordingError(
            f"{folder} holds several recordings, such as {videos[0].name}. "
            "Name the files themselves, or call a pair of eyes left.* and right.*."
        )
    return {ONE_EYE: folder}


def _open_stream(path: Path, colour: bool) -> Stream:
    if path.is_dir():
        files = images_among(path.iterdir())
        if not files:
            message = f"{path} holds no video, no images, and no left.* or right.*."
            if any(entry.is_dir() for entry in _entries(path)):
                message += " Name the recordings inside it, or give `track` a folder as --out."
            raise RecordingError(message)
        stacks, _ = _contents(files)
        if stacks:
            raise RecordingError(
                f"{path} holds stacks of frames, such as {stacks[0].name}, not single images. "
                f"Put one stack in the folder's place, as {path.name}{stacks[0].suffix}."
            )
        return ImageStream(path, files, colour=colour)
    if is_stack(path):
        from gazeshift.sources.stacks import StackStream

        return StackStream(path, colour=colour)
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return ImageStream(path, [path], colour=colour)
    return open_npz(path, colour=colour) if path.suffix.lower() == ".npz" else VideoStream(path, colour=colour)
