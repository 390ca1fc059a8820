"""Which rows make the clip around each head: frames -3 to +4 at 8 fps, whatever the video's rate."""

import numpy as np

from gazeshift.sources.stream import nearest
from gazeshift.wild.datasets.index import STILL, Heads
from gazeshift.wild.gat.model import CLIP_CENTRE, CLIP_FPS, CLIP_FRAMES
from gazeshift.wild.prediction.gat_gaze import GAP_S, LONGEST_STEP_S

_OFFSETS_S = (np.arange(CLIP_FRAMES) - CLIP_CENTRE) / CLIP_FPS


def _runs(heads: Heads) -> list[np.ndarray]:
    """Return the rows of each stretch of a track that has several frames and no pause, in the order of time."""
    order = np.lexsort((heads.times_s, heads.tracks))
    tracks, times_s = heads.tracks[order], heads.times_s[order]
    breaks = (np.diff(tracks) != 0) | (np.diff(times_s) > LONGEST_STEP_S) | (tracks[1:] == STILL)
    return [run for run in np.split(order, np.flatnonzero(breaks) + 1) if len(run) > 1]


def clip_rows(heads: Heads) -> np.ndarray:
    """Return (N, 8) rows. A clip never crosses a pause in its track: there, and at the ends, a row repeats."""
    clips = np.repeat(np.arange(len(heads))[:, None], CLIP_FRAMES, axis=1)
    for run in _runs(heads):
        run_s = heads.times_s[run]
        clips[run] = run[nearest(run_s, run_s[:, None] + _OFFSETS_S)]
    return clips


def clip_gaps(heads: Heads) -> np.ndarray:
    """Say where the rows of `clip_rows` only stand in for a frame that the track lacks, shape (N, 8)."""
    reach_s = np.full(len(heads), GAP_S)
    for run in _runs(heads):  # A slow video lacks no frame, though none lies at the very time.
        reach_s[run] *= max(np.median(np.diff(heads.times_s[run])) * CLIP_FPS, 1)
    return np.abs(heads.times_s[clip_rows(heads)] - heads.times_s[:, None] - _OFFSETS_S) > reach_s[:, None]


def is_moving(clips: np.ndarray) -> np.ndarray:
    """Say which clips hold more than one frame."""
    return clips[:, 0] != clips[:, -1]
