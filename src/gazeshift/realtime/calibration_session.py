"""A calibration or a check, from its first target to its result. The page draws the targets, and this times them."""

import asyncio
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from gazeshift.errors import CalibrationError
from gazeshift.outputs.recorder import Span
from gazeshift.realtime.accuracy_check import score_check
from gazeshift.realtime.candidate import TARGETS_FILE
from gazeshift.realtime.health import describe
from gazeshift.realtime.loop import TrackingLoop
from gazeshift.realtime.origin import Origin
from gazeshift.realtime.profiles import ProfileManager
from gazeshift.realtime.recording import recording
from gazeshift.realtime.target_sequence import Place, TargetSequence
from gazeshift.samples import Sample

CHECK_FILE = "check.csv"
SETTLE_S = 0.7  # For the eye to arrive.
DWELL_S = 0.7
PATIENCE_S = 10.0
_LEAST_FRAMES = 5  # Of each camera, at each target.
_MAX_GLIDE_S = 0.1  # A page that pauses for longer shows no moving target.
_MAX_SPANS = 20_000
_LONGEST_S = 300.0


class CalibrationSession:
    """Whatever ends it early leaves the profile as it was, and no pictures behind."""

    def __init__(
        self,
        loop: TrackingLoop,
        profiles: ProfileManager,
        sequence: TargetSequence,
        pictures: Path | None,
        on_target: Callable[[str, Span], None],
    ) -> None:
        """With no folder for `pictures` it is a check. `on_target` gets each target, with the name of its table."""
        self.sequence, self._loop, self._profiles, self._pictures = sequence, loop, profiles, pictures
        self._path, self._on_target = profiles.path, on_target
        self._deadline_s = time.perf_counter() + _LONGEST_S
        self._is_closed = False
        self._spans: list[Span] = []
        self._samples: list[Sample] = []
        self._passed: tuple[float, Place] | None = None
        self._listening = ExitStack()
        if pictures is None:
            self._listening.enter_context(loop.samples.added(self._samples.append))
        else:
            self._recorder = self._listening.enter_context(recording(loop, pictures))

    @property
    def is_overdue(self) -> bool:
        return time.perf_counter() > self._deadline_s

    async def dwell(self, target_deg: Place) -> None:
        """Return once a target that has just appeared has been seen for long enough. After a stall it starts again."""
        rig, give_up_s = self._loop.rig, time.perf_counter() + PATIENCE_S
        has_stalled = True
        while has_stalled:
            await asyncio.sleep(SETTLE_S)
            start_s, has_stalled = time.perf_counter(), False
            due = {side: camera.frame_count + _LEAST_FRAMES for side, camera in rig.cameras.items()}
            await asyncio.sleep(DWELL_S)
            while lacking := [side for side, count in due.items() if rig.cameras[side].frame_count < count]:
                if time.perf_counter() > give_up_s:
                    raise CalibrationError(f"{describe(rig, lacking[0])} stalled for too long. Nothing has changed.")
                has_stalled |= rig.cameras[lacking[0]].is_stalled
                await asyncio.sleep(0.05)
        self._add(Span(start_s, time.perf_counter(), *target_deg))

    def glide(self, target_deg: Place) -> None:
        """The moving target has just been drawn here."""
        now_s = time.perf_counter()
        if self._passed is not None:
            start_s, place_deg = self._passed
            self._add(Span(start_s, min(now_s, start_s + _MAX_GLIDE_S), *place_deg))
        self._passed = now_s, target_deg

    def _add(self, span: Span) -> None:
        if self._is_closed:
            raise CalibrationError("Cancelled.")
        if self.sequence.is_in_pixels and self.sequence.screen is not None:
            span = span._replace(point_px=self.sequence.screen.point_px(span.yaw_deg, span.pitch_deg))
        if len(self._spans) < _MAX_SPANS:
            self._spans.append(span)
            self._on_target(CHECK_FILE if self._pictures is None else TARGETS_FILE, span)
            if self._pictures is not None:
                self._recorder.add_target(TARGETS_FILE, span)

    async def finish(self) -> None:
        self._listening.close()
        if len(self._spans) < len(self.sequence.targets_deg):
            raise CalibrationError("Not every target was shown.")
        if self._pictures is None:
            self._profiles.check = score_check(self._spans, self._samples, self._loop.origin_s)
            return
        if self._recorder.failure:
            raise CalibrationError(self._recorder.failure)
        origin = Origin(approximate=bool(self.sequence.cues), distance_m=self.sequence.distance_m)
        candidate = await self._profiles.fit(self._pictures, origin, self.sequence.screen)
        if self._is_closed:
            raise CalibrationError("Cancelled.")
        self._profiles.offer(self._path, candidate)

    def close(self) -> None:
        self._is_closed = True
        self._listening.close()
        self._profiles.release(self._pictures)
