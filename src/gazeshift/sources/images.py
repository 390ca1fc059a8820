"""Folders of images, .npz files and arrays."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from gazeshift.errors import RecordingError
from gazeshift.sources.framing import to_grey
from gazeshift.sources.stream import StreamFacts, steady_times

IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
ASSUMED_FPS = 30.0


def read_image(path: Path) -> np.ndarray | None:
    """Return a grey 8- or 16-bit image, or None if the file is damaged."""
    encoded = np.fromfile(path, np.uint8)  # cv2.imread cannot open every name on Windows.
    try:
        image = cv2.imdecode(encoded, cv2.IMREAD_ANYDEPTH)
    except cv2.error:  # An empty file, or a header that claims an absurd size.
        return None
    return None if image is None else to_grey(image)


def image_files(folder: Path) -> list[Path]:
    """Return a folder's images in the order that people count them: 2.png before 10.png."""

    def order(path: Path) -> list[str | int]:
        return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", path.name.lower()))]

    return sorted((p for p in folder.iterdir() if p.suffix.lower() in IMAGE_SUFFIXES and p.name[0] != "."), key=order)


class ImageStream:
    def __init__(self, name: str, files: list[Path], fps: float | None) -> None:
        first = next((image for image in map(read_image, files) if image is not None), None)
        if first is None:
            raise RecordingError(f"{name}: no image can be read.")
        times_s = np.arange(len(files)) / (fps or ASSUMED_FPS)
        self.facts = StreamFacts(name, (first.shape[1], first.shape[0]), times_s, tuple(files), fps is not None)

    def images(self, wanted: np.ndarray) -> Iterator[np.ndarray | None]:
        for number in wanted:
            image = read_image(self.facts.files[number])
            yield image if image is not None and image.shape[::-1] == self.facts.size_wh else None


class ArrayStream:
    def __init__(
        self, frames: np.ndarray, fps: float | None, times_s: np.ndarray | None = None, file: Path | None = None
    ) -> None:
        name = str(file or "The array")
        if frames.ndim not in (3, 4) or not len(frames) or frames.dtype not in (np.uint8, np.uint16):
            raise RecordingError(
                f"{name} must hold uint8 or uint16 frames of shape (count, height, width), "
                f"got {frames.dtype} of shape {frames.shape}."
            )
        time_is_known = times_s is not None or fps is not None
        if times_s is None:
            times_s = np.arange(len(frames)) / (fps or ASSUMED_FPS)
        if times_s.shape != (len(frames),) or times_s.dtype.kind not in "fiu" or not np.isfinite(times_s).all():
            raise RecordingError(f"{name}: time_s must hold one finite number for each of the {len(frames)} frames.")
        times_s, faults = steady_times(times_s.astype(float))
        self.frames = frames
        size_wh = (frames.shape[2], frames.shape[1])
        self.facts = StreamFacts(name, size_wh, times_s, (file,) if file else (), time_is_known, faults)

    @classmethod
    def from_npz(cls, path: Path, fps: float | None) -> "ArrayStream":
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
                if "image" not in arrays:
                    raise RecordingError(f"{path} has no array named image, only: {', '.join(arrays.files)}.")
                return cls(arrays["image"], fps, arrays.get("time_s"), path)
        except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, NotImplementedError) as error:
            raise RecordingError(f"{path} is not a whole .npz file of plain arrays ({error}).") from error
        except MemoryError as error:
            raise RecordingError(f"{path} does not fit in memory. Split it, or save the frames as a video.") from error

    def images(self, wanted: np.ndarray) -> Iterator[np.ndarray | None]:
        return (to_grey(self.frames[number]) for number in wanted)
