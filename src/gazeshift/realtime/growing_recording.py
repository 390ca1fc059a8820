"""The frame sets of videos that are still being written, as `track` will later find them."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from gazeshift.outputs.recorder import StoredFrame
from gazeshift.realtime.subjects.subject import FACE
from gazeshift.sources.cameras.camera import STALL_S
from gazeshift.sources.cameras.jpeg import JpegDecoder
from gazeshift.sources.framing import Framing
from gazeshift.sources.recording import FrameSet, pair_frames
from gazeshift.sources.stream import Frame

_STEP_S = 0.1
_LONG_AGO_S = -60.0


class _Timed(NamedTuple):
    time_s: float
    frame: Frame


class GrowingRecording:
    def __init__(
        self, sizes_wh: Mapping[str, tuple[int, int]], periods_s: Mapping[str, float], framing: Framing
    ) -> None:
        """`sizes_wh` and `periods_s` are by source."""
        self._sizes_wh, self._periods_s, self._framing = sizes_wh, periods_s, framing
        self.sizes_wh = {framing.eye_of(source): size_wh for source, size_wh in sizes_wh.items()}
        self.period_s = min(periods_s.values())
        # Each source's last frame before `_done_s`, and those after it. At the start, one that pairs with nothing.
        self._held = {source: deque([_Timed(_LONG_AGO_S, Frame(-1, None))]) for source in sizes_wh}
        self._done_s, self._count = _LONG_AGO_S, 0

    def frame_sets(self, stored: Iterable[StoredFrame]) -> Iterator[FrameSet]:
        """A frame set is settled once every camera has a later frame, or has stalled."""
        decode = JpegDecoder().rgb if FACE in self._sizes_wh else JpegDecoder().grey
        for source, time_s, jpeg in stored:
            image, held = decode(jpeg), self._held[source]
            if image is not None and image.shape[1::-1] != self._sizes_wh[source]:
                image = None
            held.append(_Timed(time_s, Frame(held[-1].frame.number + 1, image)))
            settled_s = max(min(frames[-1].time_s for frames in self._held.values()), time_s - STALL_S)
            if settled_s > self._done_s + _STEP_S:
                yield from self._until(settled_s)
        yield from self._until(np.inf)

    def _until(self, end_s: float) -> Iterator[FrameSet]:
        times_s = {source: np.array([one.time_s for one in held]) for source, held in self._held.items()}
        clock_s, places = pair_frames(times_s, self._periods_s)
        for row in np.flatnonzero((clock_s > self._done_s) & (clock_s <= end_s)):
            eyes = {
                self._framing.eye_of(source): held[places[source][row]].frame
                for source, held in self._held.items()
                if places[source][row] >= 0
            }
            yield FrameSet(self._count, float(clock_s[row]), eyes)
            self._count += 1
        self._done_s = end_s
        for held in self._held.values():
            while len(held) > 1 and held[1].time_s <= end_s:
                held.popleft()
