"""Live frames and targets as a recording folder, which stays readable however the program ends."""

import logging
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import NamedTuple, TextIO

import av
import cv2
import numpy as np

from gazeshift.core.atomic import check_folder
from gazeshift.errors import OutputError
from gazeshift.sources.stream import LIVE_START_TAG, PERIOD_TAG
from gazeshift.tables.text_table import write_cells

log = logging.getLogger(__name__)

_TICK_S = Fraction(1, 1000)  # Matroska's.
_FLUSH_S = 0.25
# A disk that falls further behind loses frames, and tracking never waits for it.
_MAX_WAITING, _MAX_WAITING_BYTES = 1000, 512 * 1024**2
_JPEG_QUALITY = 95
_SILENT_S = 3.0


class Span(NamedTuple):
    """A target and when it showed, on `time.perf_counter`."""

    start_s: float
    end_s: float
    yaw_deg: float
    pitch_deg: float
    point_px: tuple[float, float] | None = None  # With it, the table has pixels in place of angles.

    def place(self) -> dict[str, float]:
        if self.point_px is None:
            return {"yaw_deg": self.yaw_deg, "pitch_deg": self.pitch_deg}
        return {"x_px": round(self.point_px[0], 1), "y_px": round(self.point_px[1], 1)}


class StoredFrame(NamedTuple):
    """A frame as a reader of its video will find it."""

    side: str
    time_s: float  # On the recording's clock.
    jpeg: bytes


class _Picture(NamedTuple):
    side: str
    time_s: float
    image: np.ndarray
    jpeg: bytes | None


class _Video:
    """JPEGs in Matroska, which needs no index and no ending."""

    def __init__(self, path: Path, shape: tuple[int, ...], started_unix_s: float, period_s: float | None) -> None:
        options = {"cluster_time_limit": str(round(_FLUSH_S * 1000)), "flush_packets": "1"}
        self._container = av.open(str(path.absolute()), "w", format="matroska", container_options=options)
        self._container.metadata[LIVE_START_TAG] = f"{started_unix_s:.6f}"
        if period_s is not None:
            self._container.metadata[PERIOD_TAG] = repr(period_s)
        self._stream = self._container.add_mux_stream("mjpeg", width=shape[1], height=shape[0], time_base=_TICK_S)
        self._tick = -1

    @property
    def end_s(self) -> float:
        return self._tick * float(_TICK_S)  # To the last bit as a reader computes it.

    def write(self, jpeg: bytes, time_s: float) -> None:
        packet = av.Packet(jpeg)
        packet.stream, packet.time_base, packet.is_keyframe = self._stream, _TICK_S, True
        packet.pts = packet.dts = self._tick = max(round(time_s / _TICK_S), self._tick + 1)
        self._container.mux(packet)

    def close(self) -> None:
        self._container.close()


class Recorder:
    """Writes left.mkv and right.mkv, or face.mkv, and tables of targets, on a thread of its own."""

    def __init__(
        self,
        folder: Path,
        on_stored: Callable[[StoredFrame], object] | None = None,
        periods_s: Mapping[str, float] | None = None,
    ) -> None:
        """With `periods_s`, by side, the videos state the frame periods by which a reader is to pair them."""
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise OutputError(f"{folder} exists and is not an empty folder. Choose another place for the recording.")
        check_folder(folder)
        self.folder, self._on_stored, self._periods_s = folder, on_stored, periods_s or {}
        self.seconds = 0.0
        self.failure: str | None = None
        self._dropped = 0
        self.origin_s: float | None = None  # When the recording's clock is 0, on `time.perf_counter`.
        self._videos: dict[str, _Video] = {}
        self._spans: list[tuple[str, Span]] = []
        self._queue: SimpleQueue[_Picture | tuple[str, Span] | None] = SimpleQueue()
        self._thread = Thread(target=self._run, name="recorder", daemon=True)
        self._thread.start()

    def add_frame(self, side: str, time_s: float, image: np.ndarray, jpeg: bytes | None) -> None:
        """A camera's own `jpeg` is stored as it is."""
        if self._queue.qsize() >= min(_MAX_WAITING, _MAX_WAITING_BYTES / image.nbytes):
            self._dropped += 1
        elif self.failure is None:
            self._queue.put(_Picture(side, time_s, image, jpeg))

    def add_target(self, table: str, span: Span) -> None:
        self._queue.put((table, span))

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join()
        if self._dropped:
            log.warning("%s lacks %d frames, because the disk was too slow.", self.folder, self._dropped)

    def _run(self) -> None:
        try:
            with ExitStack() as files:
                while (item := self._queue.get()) is not None:
                    if isinstance(item, _Picture):
                        self._write_picture(item, files)
                        self._write_spans(margin_s=2 * _FLUSH_S)
                    else:
                        self._spans.append(item)
            self._write_spans(margin_s=0)
        except (OSError, av.FFmpegError) as error:
            self.failure = f"Recording to {self.folder} stopped ({error.strerror}). What was written is kept."
            log.error("%s", self.failure)

    def _write_picture(self, picture: _Picture, files: ExitStack) -> None:
        side, time_s, image, jpeg = picture
        if self.origin_s is None:
            self.origin_s = time_s
        if side not in self._videos:
            started_unix_s = time.time() - (time.perf_counter() - self.origin_s)
            self._videos[side] = _Video(
                self.folder / f"{side}.mkv", image.shape, started_unix_s, self._periods_s.get(side)
            )
            files.callback(self._videos[side].close)
        jpeg = jpeg or encode_jpeg(image, _JPEG_QUALITY)
        self._videos[side].write(jpeg, time_s - self.origin_s)
        self.seconds = max(self.seconds, time_s - self.origin_s)
        if self._on_stored is not None:
            self._on_stored(StoredFrame(side, self._videos[side].end_s, jpeg))

    def _write_spans(self, margin_s: float) -> None:
        """A target waits until its frames are on disk, since a table that outlasts its video is refused."""
        if not self._spans or self.origin_s is None:
            return
        ends_s = [video.end_s for video in self._videos.values()]
        safe_s = self.origin_s + min(end_s for end_s in ends_s if end_s > max(ends_s) - _SILENT_S) - margin_s
        while self._spans and self._spans[0][1].start_s <= safe_s:
            table, span = self._spans.pop(0)
            start_s, end_s = (round(max(time_s - self.origin_s, 0), 4) for time_s in (span.start_s, span.end_s))
            if end_s > start_s:
                with appending(self.folder / table) as file:
                    row = {"start_s": start_s, "end_s": end_s} | span.place()
                    write_cells(file, [row.values()] if file.tell() else [row.keys(), row.values()])


def encode_jpeg(image: np.ndarray, quality: int) -> bytes:
    """`image` is grey or RGB."""
    ordered = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    return cv2.imencode(".jpg", ordered, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


@contextmanager
def appending(table: Path) -> Iterator[TextIO]:
    """Add all that is written, or nothing: half a row, left by a full disk, would read as another number."""
    whole_bytes = table.stat().st_size if table.exists() else 0
    try:
        with table.open("a", encoding="utf-8", errors="backslashreplace", newline="") as file:
            yield file
    except OSError:
        os.truncate(table, whole_bytes)
        raise
