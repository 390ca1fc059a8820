"""Video files, with their true timestamps and rotation tags."""

from array import array
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.format import Flags
from av.video.reformatter import VideoReformatter

from gazeshift.errors import RecordingError
from gazeshift.sources.greying import Greyer
from gazeshift.sources.stream import ASSUMED_FPS, LIVE_START_TAG, StreamFacts, frame_period_s, steady_times

_EXACTLY_SEEKABLE = {"avi", "matroska", "mp4"}
_SEEK_WORTH_FRAMES = 60
_THREAD_WORTH_FRAMES = 256
_AHEAD_PIXELS = 1_200_000  # More would push the frames out of the CPU's cache.
_AHEAD_FRAMES = 48


class VideoStream:
    def __init__(self, path: Path, fps: float | None = None, *, colour: bool = False) -> None:
        self._path, self._colour = path, colour  # With `colour`, images are 8-bit RGB.
        self._reformatter, self._grey = VideoReformatter(), Greyer()
        self._key_frames = np.zeros(1, int)  # Where decoding can begin.
        if path.stat().st_size == 0:
            raise RecordingError(f"{path} is empty. Record or copy it again.")
        try:
            with self._open() as container:
                times_s, self._stamps = self._scan(container)
                recorded_live = LIVE_START_TAG in container.metadata
            first = next((frame for _, frame in self._decode()), None) if len(times_s) else None
        except av.FFmpegError as error:
            raise RecordingError(
                f"{path} cannot be read as video ({error.strerror}). It is another kind of file, or was cut short."
            ) from error
        if first is None:
            raise RecordingError(f"{path} holds no frame that can be decoded.")
        time_is_known = bool(np.isfinite(times_s).all())
        times_s, faults = steady_times(times_s if time_is_known else np.arange(len(times_s)) / (fps or ASSUMED_FPS))
        height, width = self._upright(first).shape[:2]
        self.facts = StreamFacts(
            str(path), (width, height), times_s, (path,), time_is_known or bool(fps), faults, recorded_live
        )

    def _open(self) -> InputContainer:
        # An absolute path is never taken for a protocol, and a playlist cannot reach beyond local files.
        container = av.open(
            str(self._path.absolute()), options={"protocol_whitelist": "file"}, metadata_errors="ignore"
        )
        if not container.streams.video or container.format.name == "tty":
            container.close()
            raise RecordingError(f"{self._path} holds no video. Give a video, a folder of images or an .npz file.")
        return container

    def _scan(self, container: InputContainer) -> tuple[np.ndarray, np.ndarray | None]:
        """Read the packets without decoding. Return each frame's time and, if they identify frames, its stamp."""
        stream = container.streams.video[0]
        # AVI keeps no presentation times: frames show in order, at the times of the stream's chunks.
        in_order = container.format.name == "avi"
        found, key_stamps, last_is_cut, last_ticks, identified = array("d"), array("d"), False, 0, True
        for packet in container.demux(stream):
            if packet.size and not packet.is_discard:
                stamp = packet.dts if in_order else packet.pts
                found.append(np.nan if stamp is None else stamp)
                if packet.is_keyframe:
                    key_stamps.append(found[-1])
                identified &= stamp == packet.pts
                last_is_cut, last_ticks = packet.is_corrupt, packet.duration or 0
        stamps = np.array(found)
        is_raw = container.format.flags & Flags.no_timestamps.value  # type: ignore[operator]
        if not len(stamps) or is_raw or np.isnan(stamps).any():
            return stamps * np.nan, None
        if stream.codec_context.has_b_frames:
            stamps.sort()
        tick_s = float(stream.time_base or 1)
        times_s = stamps * tick_s

        declared_s = (stream.frames if in_order else stream.duration or 0) * tick_s
        if not declared_s and len(container.streams) == 1:
            declared_s = (container.duration or 0) / av.time_base - times_s[0]
        found_s = float(np.ptp(times_s)) + last_ticks * tick_s
        complete = len(stamps) >= stream.frames > 0 and not last_is_cut
        if not complete and declared_s - found_s > max(3 * frame_period_s(times_s), 0.1):
            raise RecordingError(
                f"{self._path} is cut short: it should last {declared_s:.1f} s and ends after {found_s:.1f} s. "
                "Copy it again, or keep what is there with: ffmpeg -i FILE -c copy NEW.mkv"
            )
        if not identified or (in_order and stream.codec_context.has_b_frames) or (np.diff(stamps) <= 0).any():
            return times_s, None
        if _EXACTLY_SEEKABLE & set(container.format.name.split(",")):
            self._key_frames = np.r_[0, stamps.searchsorted(key_stamps)]
        return times_s, stamps

    def _decode(self, key_frame: int = 0) -> Iterator[tuple[int, av.VideoFrame]]:
        """Yield each frame that decodes, with its number, so that a lost frame shifts no later one."""
        number = key_frame - 1
        with self._open() as container:
            stream = container.streams.video[0]
            stream.codec_context.thread_count = 1  # Eye frames are too small to gain from slice threads.
            if key_frame and self._stamps is not None:
                container.seek(int(self._stamps[key_frame]), stream=stream)
            for packet in container.demux(stream):
                try:
                    frames = stream.decode(packet)
                except av.FFmpegError:
                    number += self._stamps is None
                    continue
                for frame in frames:
                    stamped = self._stamps is not None and frame.pts is not None
                    number = int(self._stamps.searchsorted(frame.pts)) if stamped else number + 1  # type: ignore
                    yield number, frame

    def _upright(self, frame: av.VideoFrame) -> np.ndarray:
        if self._colour:
            image = self._reformatter.reformat(frame, format="rgb24", threads=1).to_ndarray()
        else:
            image = self._grey(frame)
        quarter_turns = round(frame.rotation / 90)  # Both count anticlockwise.
        return np.rot90(image, quarter_turns) if quarter_turns else image

    def images(self, wanted: np.ndarray) -> Iterator[np.ndarray | None]:
        frames = self._frames(wanted)
        if len(wanted) > _THREAD_WORTH_FRAMES:
            width, height = self.facts.size_wh
            frames = _ahead(frames, min(_AHEAD_PIXELS // (width * height) + 1, _AHEAD_FRAMES))
        for frame in frames:
            try:
                image = None if frame is None else self._upright(frame)
            except av.FFmpegError as error:
                raise RecordingError(f"{self._path} has a frame that cannot be read ({error.strerror}).") from error
            yield image if image is not None and image.shape[1::-1] == self.facts.size_wh else None

    def _frames(self, wanted: np.ndarray) -> Iterator[av.VideoFrame | None]:
        decoded = self._decode()
        number, frame = -1, None
        try:
            for target in map(int, wanted):
                if target > number + _SEEK_WORTH_FRAMES:
                    key_frame = int(self._key_frames[self._key_frames.searchsorted(target, side="right") - 1])
                    if key_frame > number + _SEEK_WORTH_FRAMES:
                        decoded = self._decode(key_frame)
                while number < target:
                    number, frame = next(decoded, (len(self.facts.times_s), None))
                yield frame if number == target else None
        except av.FFmpegError as error:
            raise RecordingError(f"{self._path} cannot be read past frame {number} ({error.strerror}).") from error


def _ahead(frames: Iterator[av.VideoFrame | None], count: int) -> Iterator[av.VideoFrame | None]:
    """Decode on a thread that does nothing else, up to two batches of `count` frames before they are needed."""
    pool = ThreadPoolExecutor(1)
    try:
        pending = [pool.submit(list, islice(frames, count)) for _ in range(2)]
        while batch := pending.pop(0).result():
            pending.append(pool.submit(list, islice(frames, count)))
            yield from batch
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # The collector may call this from that very thread.
