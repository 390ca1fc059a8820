"""Run models over a dataset's heads, for scores, validation and pseudo-labels."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from gazeshift.core.progress import progress
from gazeshift.faces.networks import FaceNetworks
from gazeshift.wild.datasets.clips import clip_gaps, clip_rows, is_moving
from gazeshift.wild.datasets.index import Heads
from gazeshift.wild.datasets.pictures import Pictures, picture_key
from gazeshift.wild.gat.crops import crop_head
from gazeshift.wild.gat.model import CLIP_CENTRE, PeopleSettings
from gazeshift.wild.prediction.face_gaze import eye_frame_gaze, face_in_box, start_track

_CHUNK_HEADS = 128


class GazeModel(Protocol):
    settings: PeopleSettings

    def gaze(self, clips: np.ndarray) -> np.ndarray: ...


class Method(NamedTuple):
    model: GazeModel
    mode: str  # "image", or "video": the fourth output of the clip around a head, if it has neighbours.
    crop_scale: float

    @property
    def crop(self) -> tuple[int, float]:
        return self.model.settings.input_px, self.crop_scale

    def clip_gaze(self, clips: np.ndarray, is_gap: np.ndarray) -> np.ndarray:
        """Run the model on (B, 8, side, side, 3) crops, with the (B, 8) gaps as it has learnt them."""
        if self.model.settings.black_gaps:
            clips = np.where(is_gap[..., None, None, None], 0, clips)
        return self.model.gaze(clips)


class Predictions(NamedTuple):
    rows: np.ndarray  # (N,) those whose picture could be read.
    gaze: np.ndarray  # (methods, N, 3)
    picture_keys: np.ndarray  # (N,)


def predict_heads(
    heads: Heads, rows: np.ndarray, methods: Sequence[Method], report: Callable[[float], None] = lambda share: None
) -> Predictions:
    """Every method sees the same decoded pictures, a chunk of neighbouring heads at a time."""
    pictures, clips, gaps = Pictures(heads), clip_rows(heads)[rows], clip_gaps(heads)[rows]
    if all(method.mode == "image" for method in methods):
        clips = np.broadcast_to(rows[:, None], clips.shape)
    gaze, keys = np.full((len(methods), len(rows), 3), np.nan), np.zeros(len(rows), np.uint64)
    is_read = np.zeros(len(rows), bool)
    order = np.lexsort((heads.frames[rows], heads.files[rows], heads.times_s[rows], heads.tracks[rows]))
    for start in range(0, len(rows), _CHUNK_HEADS):
        chunk = order[start : start + _CHUNK_HEADS]
        crops, found_keys, indices, is_unread = _clip_crops(pictures, clips[chunk], methods)
        has_centre = found_keys[indices[:, CLIP_CENTRE]] > 0
        chunk, indices, is_gap = chunk[has_centre], indices[has_centre], (gaps[chunk] | is_unread)[has_centre]
        is_read[chunk], keys[chunk] = True, found_keys[indices[:, CLIP_CENTRE]]
        for method, result in zip(methods, gaze, strict=True):
            as_clip, own = is_moving(clips[chunk]) & (method.mode == "video"), crops[method.crop]
            if as_clip.any():
                result[chunk[as_clip]] = method.clip_gaze(own[indices[as_clip]], is_gap[as_clip])[:, CLIP_CENTRE]
            if not as_clip.all():
                result[chunk[~as_clip]] = method.model.gaze(own[indices[~as_clip, CLIP_CENTRE, None]])[:, 0]
        report(start / len(rows))
    pictures.report_unread(rows[~is_read], len(rows))
    return Predictions(rows[is_read], gaze[:, is_read], keys[is_read])


def predict_clips(heads: Heads, rows: np.ndarray, method: Method) -> np.ndarray:
    """Return all outputs of the clips around a few rows, shape (N, 8, 3)."""
    crops, _, indices, is_unread = _clip_crops(Pictures(heads), clip_rows(heads)[rows], [method])
    return method.clip_gaze(crops[method.crop][indices], clip_gaps(heads)[rows] | is_unread)


def predict_faces(heads: Heads, rows: np.ndarray, networks: FaceNetworks) -> np.ndarray:
    """Return the (N, 3) gaze of the rising `rows`, each from its own picture. It is NaN where no face shows."""
    pictures, gaze = Pictures(heads), np.full((len(rows), 3), np.nan)
    with progress(f"Reading the faces of {heads.name}") as report:
        done = 0
        for own, image in pictures.visit(rows, lambda _, image: image):
            for row in own:
                box = pictures.box(row, image)
                face = None if box is None else face_in_box(start_track(networks, image, box), image, 0, box)
                if face is not None:
                    gaze[rows.searchsorted(row)] = eye_frame_gaze(face)
            done += len(own)
            report(done / len(rows))
    return gaze


def _clip_crops(
    pictures: Pictures, clips: np.ndarray, methods: Sequence[Method]
) -> tuple[dict[tuple[int, float], np.ndarray], np.ndarray, np.ndarray, np.ndarray]:
    """Return `_crops` of the (N, 8) rows, each row's index into those, and which could not be read.

    A clip's centre stands in for a neighbour that cannot be read.
    """
    needed, indices = np.unique(clips, return_inverse=True)
    crops, keys = _crops(pictures, needed, {method.crop for method in methods})
    is_unread = keys[indices] == 0
    return crops, keys, np.where(is_unread, indices[:, CLIP_CENTRE, None], indices), is_unread


def _crops(
    pictures: Pictures, rows: np.ndarray, kinds: set[tuple[int, float]]
) -> tuple[dict[tuple[int, float], np.ndarray], np.ndarray]:
    """Return each kind of crop of the rising `rows`, and their pictures' keys, which are 0 where there is no crop."""
    crops = {kind: np.zeros((len(rows), kind[0], kind[0], 3), np.uint8) for kind in kinds}
    keys = np.zeros(len(rows), np.uint64)

    def cut(own: np.ndarray, image: np.ndarray) -> None:
        key = picture_key(image)
        for row, place in zip(own, rows.searchsorted(own), strict=True):
            if (box := pictures.box(row, image)) is not None:
                keys[place] = key
                for kind in kinds:
                    crops[kind][place] = crop_head(image, box, *kind)

    for _ in pictures.visit(rows, cut):
        pass
    return crops, keys
