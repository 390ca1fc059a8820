"""Share a long recording among threads. Decoding is most of the cost, so each worker decodes its own chunks."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from math import ceil
from typing import TypeVar

import numpy as np

from gazeshift.core.ahead import batches_ahead
from gazeshift.core.cores import usable_cores
from gazeshift.sources.recording import FrameSet, Recording

_LEAST_CHUNK_FRAMES, _CHUNK_FRAMES = 256, 4096
_MOST_WORKERS = 4  # Each holds the interpreter for about a sixth of its time.
_INDEXED_FRAMES = 900_000  # Each reader of an MP4 file holds its own index, of 60 bytes a frame.

Result = TypeVar("Result")


def worker_count(recording: Recording) -> int:
    """One, unless several workers would lose little time in getting to their frames."""
    least_frames = max(_LEAST_CHUNK_FRAMES, *(4 * stream.facts.seek_frames for stream in recording.streams.values()))
    if least_frames > _CHUNK_FRAMES:
        return 1
    affordable = max(_INDEXED_FRAMES // len(recording), 2) // len(recording.streams)
    return max(min(usable_cores(), _MOST_WORKERS, affordable, len(recording) // least_frames), 1)


def in_chunks(
    recording: Recording, work: Callable[[Iterator[FrameSet]], Iterator[Result]], frames: range | None = None
) -> Iterator[Result]:
    """Yield what `work` would for these frame sets, by default all. It must give one result for each."""
    frames = frames or range(len(recording))
    workers, count = worker_count(recording), len(frames)
    if workers == 1:
        yield from work(recording.frame_sets(np.arange(frames.start, frames.stop)))
        return
    chunks_per_worker = ceil(count / workers / _CHUNK_FRAMES)
    chunk_frames = ceil(count / workers / chunks_per_worker)
    worker_of = np.arange(count) // chunk_frames % workers
    parts = [frames.start + np.flatnonzero(worker_of == worker) for worker in range(workers)]
    with recording.readers(parts) as readers, ExitStack() as stack:
        chunks = [stack.enter_context(batches_ahead(work(reader), chunk_frames)) for reader in readers]
        for turn in range(ceil(count / chunk_frames)):
            yield from next(chunks[turn % workers])
