"""From eye cameras' frames to samples: one at a time from a camera, or with a look ahead from a recording."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from math import ceil
from typing import TYPE_CHECKING

import numpy as np

from gazeshift.core.runtime import BoundRun
from gazeshift.samples import Sample
from gazeshift.sources.framing import Framing, to_grey
from gazeshift.sources.recording import FrameSet, Recording
from gazeshift.sources.stream import Frame, frame_period_s
from gazeshift.tracking.axis import Vergence
from gazeshift.tracking.chunks import in_chunks, worker_count
from gazeshift.tracking.eye_reader import BATCH, EyeReader, Measured, Row
from gazeshift.tracking.profile import Profile
from gazeshift.tracking.recentring import recentred
from gazeshift.tracking.sampling import eye_scale, to_sample
from gazeshift.tracking.slip_filter import SlipFilter
from gazeshift.tracking.validity import Validity
from gazeshift.tracking.validity.notices import Notices
from gazeshift.tracking.validity.reading import LOOK_AHEAD_S, MOST_FRAMES_AHEAD, Reading

if TYPE_CHECKING:
    from gazeshift.core.staged_run import StagedRun

_TURN_IMAGES = 512  # The decoder and the network push each other out of the CPU's cache, so they take long turns,
_TURN_PX = 2**24  # as far as the frames that wait fit in this much memory.


class EyePipeline:
    def __init__(self, profile: Profile, framing: Framing, iris_mm: float) -> None:
        self.profile, self.framing = profile, framing
        settings = profile.settings
        self.eyes = tuple(settings.eyes)
        self._scales = {
            eye: eye_scale(framing.view(eye).size_wh(one.frame_wh), one, iris_mm) for eye, one in settings.eyes.items()
        }
        self._reader = EyeReader(profile, framing)
        self._shapes: dict[str, tuple[int, ...]] = {}  # Of the last `update`, and the profile's names for its eyes.
        self._names: dict[str, str] = {}
        self._vergence = Vergence(profile)
        self._last_readings: dict[str, Reading] = {}
        self._forget()

    def names(self, sizes_wh: Mapping[str, tuple[int, int]], subject: str) -> dict[str, str]:
        """Return the profile's name for each eye of a source, and refuse a source that it does not fit."""
        return {eye: self.profile.eye_for(eye, sizes_wh[eye], sizes_wh, subject) for eye in sizes_wh}

    def update(
        self,
        images: Mapping[str, np.ndarray],
        numbers: Mapping[str, int] | None,
        frame: int,
        time_s: float,
        camera_s: float,
        on_gaze: Callable[[Sample], object] | None = None,
    ) -> Sample:
        """`images` and `numbers` are by source. The sample gets `time_s`, and lids are timed by `camera_s`.

        `on_gaze` gets the same gaze and lids sooner, before the pupil's edge is measured.
        """
        greys, shapes = {}, {}
        for source, image in images.items():
            eye = self.framing.eye_of(source)
            greys[eye], shapes[eye] = Frame(numbers[source] if numbers else frame, to_grey(image)), image.shape
        if shapes != self._shapes:
            self._names = self.names({eye: (shape[1], shape[0]) for eye, shape in shapes.items()}, "the frame")
            self._shapes = shapes
        if numbers and len(self.eyes) > 1:
            row, measured = self._read_new(greys, frame, camera_s)
        else:
            row = Row(frame, camera_s, self._reader.fill(greys, self._names, self._run.inputs, 0))
            (measured,) = self._reader.read([row], self._run())
        self._judge(measured)
        if on_gaze is not None:
            on_gaze(to_sample(frame, time_s, measured.readings, measured.fused, self._scales, self._vergence))
        self._reader.refine_pupils([row], [measured])
        return self._sample(measured, time_s)

    def _read_new(self, greys: Mapping[str, Frame], frame: int, camera_s: float) -> tuple[Row, Measured]:
        """Two cameras take turns, so an eye whose frame is only paired again keeps its reading."""
        last, kept, new = self._last_readings, {}, {}
        for source, grey in greys.items():
            eye = self._names[source]
            if eye in last and last[eye].number == grey.number:
                kept[eye] = last[eye]
            else:
                new[source] = grey
        row = Row(frame, camera_s, self._reader.fill(new, self._names, self._staged_run.inputs, 0))
        (measured,) = self._reader.read([row], self._staged_run(unchanged=kept))
        self._last_readings = dict(sorted((kept | measured.readings).items()))
        return row, measured._replace(readings=self._last_readings)

    @cached_property
    def _run(self) -> BoundRun:
        return BoundRun(self.profile.session, self._reader.new_inputs(1), "values")

    @cached_property
    def _staged_run(self) -> "StagedRun":
        from gazeshift.core.staged_run import StagedRun  # Tracking starts faster without onnx.

        return StagedRun(self.profile.graph, self._reader.new_inputs(1), "values")

    def track(self, recording: Recording, frames: range | None = None) -> Iterator[Sample]:
        self._forget()
        # With one worker, a thread decodes just ahead, and a long block would keep it waiting.
        frame_px = sum(width * height for width, height in recording.sizes_wh.values())
        turn = min(_TURN_IMAGES // len(self.eyes), _TURN_PX // frame_px)
        block = BATCH if worker_count(recording) == 1 else max(turn, BATCH)
        names = self.names(recording.sizes_wh, recording.name)
        measured = in_chunks(recording, partial(self._reader.measure, names=names, block=block), frames)
        return self._samples(measured, frame_period_s(recording.times_s))

    def follow(
        self, frame_sets: Iterator[FrameSet], sizes_wh: Mapping[str, tuple[int, int]], period_s: float
    ) -> Iterator[Sample]:
        """Track a recording while it is being made, with the result that `track` will give."""
        self._forget()
        return self._samples(self._reader.measure(frame_sets, self.names(sizes_wh, "the recording"), BATCH), period_s)

    def recentred(self, recording: Recording, frames: np.ndarray) -> Profile:
        """Return a profile for which these frames look straight ahead."""
        inputs = self._reader.new_inputs(len(frames))
        rows = self._reader.rows(recording.frame_sets(frames), self.names(recording.sizes_wh, recording.name), inputs)
        return recentred(self.profile, inputs, {eye for row in rows for eye in row.shown})

    def _forget(self) -> None:
        self._validity, self._notices = Validity(self.profile.settings.eyes), Notices(self.profile.name)
        self._last_readings = {}
        self._slip_filters = {eye: SlipFilter() for eye in self.eyes}

    def _judge(self, measured: Measured) -> None:
        for eye, reading in measured.readings.items():
            self._slip_filters[eye].steady(reading)
        self._validity.judge(measured.readings, measured.time_s)

    def _samples(self, measured: Iterator[Measured], period_s: float) -> Iterator[Sample]:
        frames_ahead = min(ceil(LOOK_AHEAD_S / period_s), MOST_FRAMES_AHEAD)
        waiting: deque[Measured] = deque()
        for newest in measured:
            self._judge(newest)
            waiting.append(newest)
            if len(waiting) > frames_ahead:
                oldest = waiting.popleft()
                yield self._sample(oldest, oldest.time_s)
        for oldest in waiting:
            yield self._sample(oldest, oldest.time_s)

    def _sample(self, measured: Measured, time_s: float) -> Sample:
        sample = to_sample(measured.frame, time_s, measured.readings, measured.fused, self._scales, self._vergence)
        self._notices.add(sample)
        return sample
