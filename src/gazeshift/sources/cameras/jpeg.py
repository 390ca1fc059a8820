"""Find whole JPEGs in a stream of bytes that may lose some or gain junk, and decode them strictly."""

import re
from collections.abc import Callable
from contextlib import suppress

import av
import numpy as np

from gazeshift.sources.cameras.shot import DAMAGED, MAX_JPEG_BYTES, MAX_PIXELS, Shot

_START, _END, _SCAN_MARKER = b"\xff\xd8", b"\xff\xd9", 0xDA
_MAX_HEADER_BYTES = 4096

# Turns a header into the length that it declares and the device's time, where it gives them.
HeaderReader = Callable[[bytes], tuple[int | None, float | None]]


class _DamagedError(Exception):
    pass


class JpegSplitter:
    """Gives each frame as soon as its last byte is in, and after damage goes on at the very next header."""

    def __init__(self, header: re.Pattern[bytes], read_header: HeaderReader) -> None:
        self._header, self._read_header = header, read_header
        self._buffer = bytearray()
        self._declared: tuple[int | None, float | None] | None = None  # Of the frame that starts the buffer.

    def feed(self, chunk: bytes) -> list[Shot]:
        buffer = self._buffer
        buffer += chunk
        shots: list[Shot] = []
        while True:
            if self._declared is None:
                if (found := self._header.search(buffer)) is None:
                    del buffer[:-_MAX_HEADER_BYTES]
                    return shots
                self._declared = self._read_header(found[0])
                del buffer[: found.end()]
            length, device_s = self._declared
            try:
                if (end := _jpeg_end(buffer, length)) is None:
                    return shots
                shots.append(Shot(jpeg=bytes(buffer[:end]), device_s=device_s))
                del buffer[:end]
            except _DamagedError:
                shots.append(DAMAGED)  # Its bytes stay, since the next header may lie among them.
            self._declared = None


def _jpeg_end(buffer: bytearray, length: int | None) -> int | None:
    """Return where the JPEG that starts the buffer ends, or None while more of it may come."""
    limit = MAX_JPEG_BYTES if length is None else length
    if limit > MAX_JPEG_BYTES or not _START.startswith(buffer[:2]):
        raise _DamagedError
    scan = _scan_start(buffer)
    end = -1 if scan is None else buffer.find(_END, scan, limit)
    if scan is not None and buffer.find(_START, scan, limit if end < 0 else end) >= 0:
        raise _DamagedError
    if end < 0:
        if len(buffer) >= limit:
            raise _DamagedError
        return None
    end += len(_END)
    if length is not None and end < length:
        # Some cameras pad their frames. Anything else in the declared length means that bytes were lost.
        if buffer[end:length].strip(b"\0\r\n"):
            raise _DamagedError
        return end if len(buffer) >= length else None
    return end


def _scan_start(buffer: bytearray) -> int | None:
    """Step over the tables and metadata, in which a thumbnail may have markers of its own."""
    place = len(_START)
    while place + 4 <= len(buffer):
        if buffer[place] != 0xFF:
            raise _DamagedError
        if (marker := buffer[place + 1]) == _SCAN_MARKER:
            return place
        place += 1 if marker == 0xFF else 2 + int.from_bytes(buffer[place + 2 : place + 4])
    return None


class JpegDecoder:
    """FFmpeg can be told to refuse broken data, where OpenCV fills the rest with a grey that passes for an eyelid."""

    def __init__(self) -> None:
        self._codec = av.CodecContext.create("mjpeg", "r")
        self._codec.options = {"err_detect": "explode", "max_pixels": str(MAX_PIXELS)}
        self._codec.thread_count = 1

    def grey(self, jpeg: bytes) -> np.ndarray | None:
        with suppress(av.FFmpegError):
            for frame in self._codec.decode(av.Packet(jpeg)):
                if not frame.format.name.startswith("yuvj"):
                    return frame.to_ndarray(format="gray")
                luma = frame.planes[0]
                return np.frombuffer(memoryview(luma), np.uint8).reshape(-1, luma.line_size)[
                    : frame.height, : frame.width
                ]
        return None
