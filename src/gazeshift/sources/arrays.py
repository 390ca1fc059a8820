"""Frames in an array or an .npz file."""

import math
import zipfile
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from tokenize import TokenError

import numpy as np
from numpy.lib.format import open_memmap, read_array, read_array_header_1_0, read_magic

from gazeshift.errors import RecordingError
from gazeshift.sources.clock import at_rate
from gazeshift.sources.framing import to_grey, to_rgb
from gazeshift.sources.stream import ASSUMED_FPS, Stream, StreamFacts, steady_times

ARRAY_NAME = "<array>"  # For messages, in which it may stand anywhere in a sentence.
_IMAGE_MEMBER = "image.npy"


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    with path.open("rb") as file:
        try:
            yield zipfile.ZipFile(file)
        except (zipfile.BadZipFile, zlib.error, ValueError, TokenError, EOFError, RuntimeError, OSError) as error:
            raise RecordingError(f"{path} is not a whole .npz file of plain arrays ({error}).") from error
        except MemoryError as error:
            raise RecordingError(f"{path} does not fit in memory. Split it.") from error


def array_names(path: Path) -> set[str]:
    with _opened(path) as archive:
        return _names_in(archive)


def _names_in(archive: zipfile.ZipFile) -> set[str]:
    return {name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")}


def load_arrays(path: Path, names: Iterable[str]) -> dict[str, np.ndarray]:
    """Return those of `names` that an .npz file holds. No other array is read."""
    with _opened(path) as archive:
        present = _names_in(archive)
        return {name: read_array(archive.open(f"{name}.npy")) for name in names if name in present}


def map_npy(path: Path) -> np.ndarray:
    """Return an .npy file's array. Unlike reading, mapping checks the stated size against the file's."""
    if not path.is_file():
        raise RecordingError(f"{path} does not exist.")
    try:
        return open_memmap(path, "r")
    except Exception as error:  # NumPy reads the header as Python, so a damaged one can raise nearly anything.
        raise RecordingError(f"{path} is not a whole .npy file of plain numbers. Save it with numpy.save.") from error


def open_npz(path: Path, *, colour: bool = False) -> Stream:
    with _opened(path) as archive:
        names = _names_in(archive)
        if "image" not in names:
            raise RecordingError(f"{path} has no array named image, only: {', '.join(sorted(names))}.")
        times_s = read_array(archive.open("time_s.npy")) if "time_s" in names else None
        with archive.open(_IMAGE_MEMBER) as member:
            if read_magic(member) == (1, 0):
                shape, is_by_column, dtype = read_array_header_1_0(member)
                if not is_by_column:
                    if math.prod(shape) * dtype.itemsize > archive.getinfo(_IMAGE_MEMBER).file_size - member.tell():
                        raise EOFError(f"image has too few bytes for {dtype} of shape {shape}")
                    return _NpzStream(_facts(shape, dtype, times_s, path), shape[1:], dtype, member.tell(), colour)
        # An array that was saved transposed has no frame in one piece.
        return ArrayStream(read_array(archive.open(_IMAGE_MEMBER)), None, times_s, path, colour=colour)


class ArrayStream:
    def __init__(
        self,
        frames: np.ndarray,
        fps: float | None = None,
        times_s: np.ndarray | None = None,
        file: Path | None = None,
        *,
        colour: bool = False,
    ) -> None:
        self._convert = to_rgb if colour else to_grey
        self.frames, self.facts = frames, at_rate(_facts(frames.shape, frames.dtype, times_s, file), fps)

    def images(self, wanted: np.ndarray, *, ahead: bool = True) -> Iterator[np.ndarray | None]:
        return (self._convert(self.frames[number]) for number in wanted)


class _NpzStream:
    """Holds one frame at a time."""

    def __init__(
        self, facts: StreamFacts, frame_shape: tuple[int, ...], dtype: np.dtype, header_bytes: int, colour: bool
    ) -> None:
        self._convert = to_rgb if colour else to_grey
        self.facts = replace(facts, seek_frames=len(facts.times_s))
        self._frame, self._header_bytes = np.dtype((dtype, frame_shape)), header_bytes

    def images(self, wanted: np.ndarray, *, ahead: bool = True) -> Iterator[np.ndarray | None]:
        with _opened(self.facts.files[0]) as archive, archive.open(_IMAGE_MEMBER) as member:
            member.read(self._header_bytes)
            # The checksum covers the whole array, so nothing is skipped, and the rest is read before the last frame.
            chunks, number = iter(partial(member.read, self._frame.itemsize), b""), -1
            for target in map(int, wanted):
                chunk, number = next(islice(chunks, target - number - 1, None)), target
                if target == wanted[-1]:
                    deque(chunks, maxlen=0)
                yield self._convert(np.frombuffer(chunk, self._frame)[0])


def _facts(shape: tuple[int, ...], dtype: np.dtype, times_s: np.ndarray | None, file: Path | None) -> StreamFacts:
    name = str(file or ARRAY_NAME)
    if len(shape) not in (3, 4) or min(shape) < 1 or dtype not in (np.uint8, np.uint16):
        raise RecordingError(
            f"{name} must hold uint8 or uint16 frames of shape (count, height, width), got {dtype} of shape {shape}."
        )
    time_is_known = times_s is not None
    if times_s is None:
        times_s = np.arange(shape[0]) / ASSUMED_FPS
    if times_s.shape != shape[:1] or times_s.dtype.kind not in "fiu" or not np.isfinite(times_s).all():
        raise RecordingError(f"{name}: time_s must hold one finite number for each of the {shape[0]} frames.")
    times_s, faults = steady_times(times_s.astype(float))
    return StreamFacts(name, (shape[2], shape[1]), times_s, (file,) if file else (), time_is_known, faults)
