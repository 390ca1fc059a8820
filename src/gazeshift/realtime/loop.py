"""The live loop: the newest frames in, samples out, on one thread that waits for nothing else."""

import logging
import time
from collections import defaultdict, deque
from collections.abc import Mapping
from threading import Event, Thread

from gazeshift.realtime.listeners import Listeners
from gazeshift.realtime.rig import Rig, RigFrame
from gazeshift.realtime.subjects.eyes import Eyes
from gazeshift.realtime.subjects.subject import Engine
from gazeshift.samples import Sample
from gazeshift.sources.cameras.camera import Camera, CameraFrame
from gazeshift.sources.framing import View
from gazeshift.sources.stream import Frame
from gazeshift.tracking.profile import Profile

log = logging.getLogger(__name__)

_GAP_S = 0.25
_PAIR_PERIODS = 2.5  # An eye's frame is paired with the other's until it is this old, which bridges one lost frame.
_PAIR_LEAST_S = 0.03
_FASTER = 1.15  # Cameras of one nominal rate differ by jitter, which must not change the leader.
_RECENT_S = 1.0
_MOST_RECENT = 256


class TrackingLoop:
    def __init__(self) -> None:
        self.origin_s = time.perf_counter()  # When a sample's `time_s` is 0.
        self.frames: Listeners[RigFrame] = Listeners()  # Every good frame, on its camera's thread.
        self.samples: Listeners[Sample] = Listeners()  # One for each frame of the faster camera.
        self.updates: Listeners[Sample] = Listeners()  # Gaze and lids for each frame of either camera, at once.
        self.wants_updates = False  # They add work, so those between samples are made only for an avatar.
        self.rig = Rig({}, {}, Eyes())
        self.sample: Sample | None = None
        self.delays_s: deque[float] = deque(maxlen=_MOST_RECENT)  # From a frame's last byte until the outputs have it.
        self.failure: Exception | None = None
        self._recent: deque[Sample] = deque(maxlen=_MOST_RECENT)
        self._wanted: tuple[Profile | None, Mapping[str, View]] = (None, defaultdict(View))
        self._engine: Engine | None = None
        self._built_for: object = None
        self._tracked: dict[str, CameraFrame] = {}
        self._leader: Camera | None = None
        self._resets = 0
        self._last_s = 0.0  # When the outputs last got a sample.
        self._is_stopping = False
        self._arrived = Event()
        self._thread = Thread(target=self._run, name="tracking", daemon=True)

    def __enter__(self) -> "TrackingLoop":
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._is_stopping = True
        self.rig.stop()
        self._arrived.set()
        self._thread.join()
        self.rig.join()

    def use_rig(self, rig: Rig) -> None:
        self.rig.stop()
        self.rig = rig
        rig.start(self._on_frame)

    def use_profile(self, profile: Profile | None, views: Mapping[str, View]) -> None:
        """It takes effect at the next frame. The `views` serve while no profile fits."""
        self._wanted = (profile, views)

    @property
    def engine(self) -> Engine | None:
        """None until a frame has been tracked with the present profile and cameras."""
        return self._engine if self._built_for == (self._wanted, self.rig, self.rig.swap) else None

    @property
    def gives_gaze(self) -> bool:
        engine = self.engine
        return engine is not None and engine.gives_gaze

    def recent_samples(self) -> list[Sample]:
        """Return those of the last second, with the present profile and cameras."""
        since_s = time.perf_counter() - self.origin_s - _RECENT_S
        return [sample for sample in self._recent.copy() if sample.time_s > since_s] if self.engine else []

    def _on_frame(self, rig: Rig, frame: RigFrame) -> None:
        if rig is self.rig:
            self._arrived.set()
            self.frames(frame)

    def _run(self) -> None:
        try:
            while not self._is_stopping:
                self._arrived.wait(_GAP_S / 2)
                self._arrived.clear()
                if self._leader and time.perf_counter() - self._last_s > _GAP_S + self._leader.period_s:
                    self._mark_gap()
                self._step(self.rig)
        except Exception as error:  # The main thread raises it.
            self.failure = error

    def _step(self, rig: Rig) -> None:
        latest = rig.latest.copy()
        new = {side for side, frame in latest.items() if frame is not self._tracked.get(side)}
        self._tracked = latest
        if not new:
            return
        resets = sum(camera.clock.resets for camera in rig.cameras.values())
        if resets != self._resets:
            self._resets = resets
            self._mark_gap()
        engine = self._engine_for(rig)
        usable = {
            side: frame
            for side, frame in latest.items()
            if (side in new or not _is_stale(rig.cameras[side], frame)) and engine.takes(rig.sources(side))
        }
        if new.isdisjoint(usable):
            return
        leader = self._choose_leader({side: rig.cameras[side] for side in usable})
        if leader not in new and not self.wants_updates:
            return

        frames = {
            source: Frame(frame.number, image)
            for side, frame in usable.items()
            for source, image in rig.images(side, frame).items()
        }
        sample = engine.track(frames, *self._next_place(usable[leader].time_s), self._on_gaze)
        if not sample.eyes:  # However long the views stay blank, that is one gap.
            self._mark_gap()
            return
        if leader in new:
            self.sample = sample
            self._recent.append(sample)
            self.samples(sample)
        self._last_s = time.perf_counter()
        self.delays_s.append(self._last_s - min(latest[side].arrival_s for side in new))

    def _on_gaze(self, sample: Sample) -> None:
        if sample.eyes:
            self.updates(sample._replace(time_s=time.perf_counter() - self.origin_s))

    def _choose_leader(self, cameras: dict[str, Camera]) -> str:
        """Return the side of the camera whose frames the samples follow."""
        fastest = min(cameras, key=lambda side: cameras[side].period_s)
        for side, camera in cameras.items():
            if camera is self._leader and camera.period_s <= _FASTER * cameras[fastest].period_s:
                return side
        self._leader = cameras[fastest]
        return fastest

    def _engine_for(self, rig: Rig) -> Engine:
        old, wanted, swap = self._engine, self._wanted, rig.swap
        sizes_wh = {source: (image.shape[1], image.shape[0]) for source, image in rig.latest_images().items()}
        if old is not None and self._built_for == (wanted, rig, swap) and sizes_wh == old.sizes_wh:
            return old
        profile, views = wanted
        engine = rig.subject.engine(profile, rig.subject.framing(views, profile), sizes_wh, rig.all_sources)
        self._recent.clear()
        self._engine, self._built_for = engine, (wanted, rig, swap)
        if engine.mismatch and (old is None or old.mismatch != engine.mismatch):
            log.warning("%s", engine.mismatch)
        return engine

    def _next_place(self, time_s: float) -> tuple[int, float]:
        """Return the next sample's number and time, which both rise."""
        if self.sample is None:
            return 0, max(time_s - self.origin_s, 0)
        return self.sample.frame + 1, max(time_s - self.origin_s, self.sample.time_s + 1e-6)

    def _mark_gap(self) -> None:
        """A sample with no eyes tells every output that what follows does not continue what came before."""
        if self.sample is not None and self.sample.eyes:
            self.sample = Sample(*self._next_place(self.origin_s), None, None, False, 0.0, {}, reason="no_frame")
            self.updates(self.sample)
            self.samples(self.sample)


def _is_stale(camera: Camera, frame: CameraFrame) -> bool:
    return time.perf_counter() - frame.arrival_s > max(_PAIR_PERIODS * camera.period_s, _PAIR_LEAST_S)
