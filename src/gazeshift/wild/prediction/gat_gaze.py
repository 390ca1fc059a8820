"""Gaze for every head, from stills or from clips, while only a second or so of the video is held."""

from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from gazeshift.errors import SettingsError
from gazeshift.wild.axes import unit
from gazeshift.wild.camera import CameraFootage
from gazeshift.wild.footage import Footage
from gazeshift.wild.gat.crops import crop_head
from gazeshift.wild.gat.model import CLIP_CENTRE, CLIP_FPS, CLIP_FRAMES, PeopleModel
from gazeshift.wild.prediction.head_boxes import centres, sides
from gazeshift.wild.prediction.scene import Head, Scene, visible_heads

OUTPUTS_PER_CLIP = 3
LONGEST_STEP_S = 2.5 / CLIP_FPS  # Frames that lie further apart have a gap between them.
GAP_S = 0.51 / CLIP_FPS  # A place in a clip that lies further from every frame has none.
_JUMP_HEADS = 1.5  # A box that moves further in one frame marks a cut.
_MAX_WAITING_FRAMES = 64

Deliver = Callable[[np.ndarray], None]  # Takes the (T, 3) gaze of one still or clip.


class _Batch:
    """Stills or clips that wait until there are enough to keep the device busy."""

    def __init__(self, model: PeopleModel, frames: int, crop_scale: float) -> None:
        self._model, self._size = model, model.batch_size(frames)
        self.black_gaps = model.settings.black_gaps
        self.crop = partial(crop_head, side_px=model.settings.input_px, scale=crop_scale)
        self._jobs: list[tuple[list[np.ndarray], Deliver]] = []

    def add(self, crops: list[np.ndarray], deliver: Deliver) -> None:
        self._jobs.append((crops, deliver))
        if len(self._jobs) >= self._size:
            self.run()

    def run(self) -> None:
        jobs, self._jobs = self._jobs, []
        if jobs:
            for (_, deliver), gaze in zip(jobs, self._model.gaze(np.array([crops for crops, _ in jobs])), strict=True):
                deliver(gaze)


class _Tracklet:
    """One person's frames with no gap or cut. Past an end a clip is black, or repeats the frame there.

    With `outputs` of None, each frame gets a clip of its own and that clip's fourth output, as in the paper. Otherwise
    frames are sampled at 8 fps, a clip answers for its `outputs` middle samples, and the rest is interpolated.
    """

    def __init__(self, batch: _Batch, outputs: int | None, start_s: float) -> None:
        self._batch, self._outputs, self._start_s = batch, outputs, start_s
        first = CLIP_CENTRE if outputs is None else (CLIP_FRAMES - outputs) // 2
        self._used = slice(first, first + (outputs or 1))
        self._offsets_s = [(place - first) / CLIP_FPS for place in range(CLIP_FRAMES)]
        self._newest: tuple[float, np.ndarray, np.ndarray] | None = None  # Cropped later, if it proves to be a sample.
        self._samples_taken = self._clips_made = 0
        self._times_s: list[float] = []
        self._crops: list[np.ndarray] = []
        self._covered_s = -np.inf  # Clips have been made for the frames up to here.
        self._waiting: deque[tuple[float, Head]] = deque()
        self._known: tuple[float, np.ndarray] | None = None

    def continues(self, time_s: float, box: np.ndarray) -> bool:
        assert self._newest is not None
        last_s, _, last_box = self._newest
        return 0 < time_s - last_s <= LONGEST_STEP_S and np.hypot(*centres(box - last_box)) < _JUMP_HEADS * sides(box)

    def add(self, time_s: float, image: np.ndarray, head: Head) -> None:
        if self._newest is not None:
            due = int(((self._newest[0] + time_s) / 2 - self._start_s) * CLIP_FPS) + 1
            if self._outputs is None or due > self._samples_taken:
                self._sample()
            self._samples_taken = due
        self._newest = (time_s, image, head.box_xyxy)
        self._waiting.append((time_s, head))
        while self._times_s and self._next_clip_s() + self._offsets_s[-1] <= self._times_s[-1]:
            self._make_clip()

    def end(self) -> None:
        self._sample()
        while self._covered_s < self._times_s[-1]:
            self._make_clip()

    def _sample(self) -> None:
        assert self._newest is not None
        time_s, image, box = self._newest
        self._times_s.append(time_s)
        self._crops.append(self._batch.crop(image, box))
        self._newest = None

    def _next_clip_s(self) -> float:
        """Return the time of the first output that the next clip is made for."""
        if self._outputs is None:
            return next(time_s for time_s in self._times_s if time_s > self._covered_s)
        return self._start_s + self._clips_made * self._outputs / CLIP_FPS

    def _make_clip(self) -> None:
        middles_s = [(a + b) / 2 for a, b in zip(self._times_s, self._times_s[1:], strict=False)]
        clip_s = self._next_clip_s()
        chosen = [bisect_left(middles_s, clip_s + offset_s) for offset_s in self._offsets_s]
        crops, used_s = [self._crops[i] for i in chosen], [self._times_s[i] for i in chosen[self._used]]
        if self._batch.black_gaps:
            for place in self._places_past_the_ends(clip_s, chosen):
                crops[place] = np.zeros_like(crops[place])
        self._clips_made, self._covered_s = self._clips_made + 1, used_s[-1]
        del self._times_s[: chosen[0]], self._crops[: chosen[0]]
        self._batch.add(crops, partial(self._deliver, used_s))

    def _places_past_the_ends(self, clip_s: float, chosen: list[int]) -> list[int]:
        """The last sample keeps its first place, however late that is, since the output there answers for it."""
        times_s = [clip_s + offset_s for offset_s in self._offsets_s]
        before = [place for place, time_s in enumerate(times_s) if time_s < self._start_s - GAP_S]
        repeats = range(chosen.index(chosen[-1]) + 1, CLIP_FRAMES)
        return before + [place for place in repeats if times_s[place] > self._times_s[-1] + GAP_S]

    def _deliver(self, times_s: list[float], gazes: np.ndarray) -> None:
        for end_s, end in zip(times_s, gazes[self._used], strict=True):
            start_s, start = self._known or (-np.inf, end)
            while self._waiting and self._waiting[0][0] <= end_s:
                time_s, head = self._waiting.popleft()
                head.gaze = unit(end + (end_s - time_s) / (end_s - start_s) * (start - end))
            if end_s > start_s:  # Below 8 fps, one frame is sampled twice.
                self._known = end_s, end


def is_video_mode(footage: Footage | CameraFootage, mode: str | None) -> bool:
    if mode not in (None, "image", "video"):
        raise SettingsError(f"--mode must be image or video, got {mode!r}.")
    if mode == "video" and footage.is_stills:
        raise SettingsError(f"{footage.name} is no video. Use --mode image or, for the frames of one, give --fps.")
    is_moving = not footage.is_stills and footage.period_s <= LONGEST_STEP_S
    return mode == "video" if mode else is_moving


def _in_order(scenes: Iterable[Scene], batch: _Batch) -> Iterator[Scene]:
    """Yield each scene as soon as all its heads have their gaze."""
    waiting: deque[Scene] = deque()
    for scene in scenes:
        scene.image = None
        waiting.append(scene)
        if len(waiting) > _MAX_WAITING_FRAMES:
            batch.run()
        while waiting and all(head.gaze is not None for head in waiting[0].heads):
            yield waiting.popleft()
    batch.run()
    yield from waiting


def gaze_in_stills(scenes: Iterable[Scene], model: PeopleModel, crop_scale: float) -> Iterator[Scene]:
    batch = _Batch(model, 1, crop_scale)

    def deliver(head: Head, gazes: np.ndarray) -> None:
        head.gaze = gazes[0]

    def queued() -> Iterator[Scene]:
        for scene in scenes:
            for head in visible_heads(scene):
                batch.add([batch.crop(scene.image, head.box_xyxy)], partial(deliver, head))  # type: ignore[arg-type]
            yield scene

    return _in_order(queued(), batch)


def gaze_in_clips(
    scenes: Iterable[Scene], model: PeopleModel, crop_scale: float, outputs: int | None = OUTPUTS_PER_CLIP
) -> Iterator[Scene]:
    batch = _Batch(model, CLIP_FRAMES, crop_scale)

    def queued() -> Iterator[Scene]:
        tracklets: dict[str, _Tracklet] = {}
        for scene in scenes:
            heads = {head.person: head for head in visible_heads(scene)}
            for person, tracklet in list(tracklets.items()):
                if scene.is_cut or person not in heads or not tracklet.continues(scene.time_s, heads[person].box_xyxy):
                    tracklets.pop(person).end()
            for person, head in heads.items():
                if person not in tracklets:
                    tracklets[person] = _Tracklet(batch, outputs, scene.time_s)
                tracklets[person].add(scene.time_s, scene.image, head)  # type: ignore[arg-type]
            yield scene
        for tracklet in tracklets.values():
            tracklet.end()

    return _in_order(queued(), batch)
