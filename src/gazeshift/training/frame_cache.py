"""Training frames at the network's size, decoded or simulated once and then kept in the cache."""

import itertools
import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np

from gazeshift.core.fingerprint import file_stamp, fingerprint, short_fingerprint
from gazeshift.core.progress import progress
from gazeshift.datasets.split import spread_rows
from gazeshift.simulator.stills import FRAMES_PER_PERSON, LABELS, labelled_stills
from gazeshift.sources.arrays import ArrayStream
from gazeshift.sources.framing import Framing
from gazeshift.sources.recording import FrameSet, Recording
from gazeshift.tracking.preprocessing import prepare_eyes
from gazeshift.training.picture_cache import FRAMES, PictureCache

log = logging.getLogger(__name__)

DECODED_PX_PER_S = 2e8  # Below a laptop core's rate. It is fixed, so that a budget picks the same frames each time.
_VERSION = 6  # Raise it when preprocessing or the simulator changes.
_BURST_FRAMES = 600  # Long enough that seeking to a key frame is a small part of the cost.
_SKIPPED_SHARE, _FRAMES_BETWEEN_SKIPS = 1 / 8, 30  # How a decoder that is late catches up.
_LEAST_SIMULATED_PEOPLE = 20
_NOTED_FILES = 200  # Of a folder of images.

Row = tuple[np.ndarray, int, float, float, np.ndarray | float]


def row_type(input_wh: tuple[int, int]) -> np.dtype:
    """`clip` numbers each eye of each recording. Only simulated stills have labels."""
    image = ("image", np.uint8, input_wh[::-1])
    return np.dtype([image, ("clip", "<i4"), ("time_s", "<f4"), ("aspect", "<f4"), ("labels", "<f4", len(LABELS))])


def recording_fingerprint(recording: Recording) -> str:
    """It changes when the recording's frames do."""
    parts: list[object] = [(list(recording.streams), recording.sizes_wh)]
    for stream in recording.streams.values():
        parts += [(str(file.resolve()), *file_stamp(file)) for file in stream.facts.files]
        if stream.facts.time_is_given:
            parts.append(stream.facts.times_s)
        if isinstance(stream, ArrayStream) and not stream.facts.files:
            parts.append(np.asarray(stream.frames))
    return fingerprint(*parts)


def frames_entry(cache: PictureCache, sources: Sequence[Path] | None, *settings: object) -> Path | None:
    return cache.entry(short_fingerprint(_VERSION, *settings), FRAMES, sources)


def write_frames(
    file: IO[bytes], cache: PictureCache, rows: Iterable[Row], kind: np.dtype, count: int, label: str
) -> None:
    """Write at most `count` rows, for which the cache makes room."""
    cache.make_room(count * kind.itemsize)
    with progress(label) as report:
        for done, row in enumerate(rows):
            file.write(np.array(row, kind).data)
            report(done / count)


def recorded_frames(
    cache: PictureCache,
    recordings: Sequence[Recording],
    framing: Framing,
    input_wh: tuple[int, int],
    decoding_s: float = np.inf,
) -> np.ndarray:
    """Return frames spread evenly over the recordings: as many as the cap holds and `decoding_s` allows."""
    kind = row_type(input_wh)
    eyes = np.array([len(recording.sizes_wh) for recording in recordings])
    lengths = np.array([len(recording) for recording in recordings])
    pixels = lengths * [sum(w * h for w, h in recording.sizes_wh.values()) for recording in recordings]
    decoded_shares = _fair_shares(pixels, decoding_s * DECODED_PX_PER_S)
    # A tenth of the cap is left for the simulated stills that training rehearses.
    kept_shares = _fair_shares(lengths * eyes * decoded_shares, 0.9 * cache.cap_bytes / kind.itemsize)
    picks = list(map(_pick, lengths, decoded_shares, kept_shares))
    count = int(eyes @ [len(frames) for frames in picks])
    costs = pixels * decoded_shares

    def rows(readers: Sequence[_PacedReader]) -> Iterator[Row]:
        clips = itertools.count()
        for recording, reader in zip(recordings, readers, strict=True):
            clip_of = {eye: next(clips) for eye in recording.sizes_wh}
            for frame_set in reader:
                for eye, prepared in prepare_eyes(frame_set.eyes, framing, input_wh).items():
                    yield prepared, clip_of[eye], frame_set.time_s, recording.aspect(eye), np.nan

    def write(file: IO[bytes]) -> bool:
        deadlines_s = time.monotonic() + decoding_s * costs.cumsum() / costs.sum()
        readers = list(map(_PacedReader, recordings, picks, deadlines_s))
        write_frames(file, cache, rows(readers), kind, count, "Decoding")
        if any(reader.has_skipped for reader in readers):
            log.info("Decoding was slow, so it skipped some frames to leave time for learning.")
            return False
        return True

    inputs = [recording_fingerprint(recording) for recording in recordings]
    entry = frames_entry(cache, _noted_files(recordings), inputs, framing, input_wh, fingerprint(*picks))
    return cache.get(entry, write).view(kind)


def simulated_frames(
    cache: PictureCache, people: int, input_wh: tuple[int, int], simulating_s: float = np.inf
) -> np.ndarray:
    """Return the stills of as many of the people as there is time for. The next call goes on with the rest."""
    kind, count = row_type(input_wh), people * FRAMES_PER_PERSON
    entry, deadline_s = frames_entry(cache, [], people, input_wh), time.monotonic() + simulating_s
    assert entry is not None

    def rows(kept: np.ndarray) -> Iterator[Row]:
        yield from kept
        for person in range(len(kept) // FRAMES_PER_PERSON, people):
            if person >= _LEAST_SIMULATED_PEOPLE and time.monotonic() >= deadline_s:
                return
            for image, aspect, labels in labelled_stills(person, input_wh):
                yield image, person, 0, aspect, labels

    def write(file: IO[bytes]) -> bool:
        kept = np.fromfile(entry, kind) if entry.exists() else np.zeros(0, kind)
        write_frames(file, cache, rows(kept), kind, count, "Simulating")
        return True

    if entry.exists() and entry.stat().st_size < count * kind.itemsize:
        cache.put(entry, write)
    return cache.get(entry, write).view(kind)


class _PacedReader:
    """Yields a recording's picked frame sets. Whenever it falls behind its deadline, it skips ahead."""

    def __init__(self, recording: Recording, frames: np.ndarray, deadline_s: float) -> None:
        self._recording, self._frames, self._deadline_s = recording, frames, deadline_s
        self.has_skipped = False

    def __iter__(self) -> Iterator[FrameSet]:
        started_s, count = time.monotonic(), len(self._frames)
        seconds_per_frame = (self._deadline_s - started_s) / count
        skip, done = max(round(_SKIPPED_SHARE * count), 1), 0
        while done < count:
            for since_skip, frame_set in enumerate(self._recording.frame_sets(self._frames[done:]), start=1):
                yield frame_set
                done += 1
                is_late = time.monotonic() - started_s > (done + skip) * seconds_per_frame
                if is_late and since_skip >= _FRAMES_BETWEEN_SKIPS and done < count:
                    done, self.has_skipped = done + skip, True
                    break
            else:
                return


def _noted_files(recordings: Sequence[Recording]) -> list[Path] | None:
    """Return the files that stand for the recordings, or None if one is an array."""
    streams = [stream.facts.files for recording in recordings for stream in recording.streams.values()]
    if not all(streams):
        return None
    return [files[number] for files in streams for number in spread_rows(len(files), _NOTED_FILES)]


def _fair_shares(sizes: np.ndarray, allowance: float) -> np.ndarray:
    """Return the share of each size to keep, so that small ones stay whole and large ones end up equal."""
    ordered = np.sort(sizes)
    ceilings = (allowance - np.r_[0, ordered.cumsum()[:-1]]) / np.arange(len(sizes), 0, -1)
    return np.minimum(ceilings.max() / sizes, 1)


def _pick(count: int, decoded_share: float, kept_share: float) -> np.ndarray:
    """Return frame numbers from evenly spaced bursts, which let the decoder skip what lies between."""
    frames = np.arange(count)
    frames = frames[frames % round(_BURST_FRAMES / decoded_share) < _BURST_FRAMES]
    return frames[np.unique(np.linspace(0, len(frames) - 1, max(int(len(frames) * kept_share), 2)).astype(int))]
