"""Notice a face that was given as an eye, or an eye as a face."""

import logging
import time

import numpy as np

from gazeshift.realtime.health import describe
from gazeshift.realtime.loop import TrackingLoop
from gazeshift.realtime.rig import Rig
from gazeshift.realtime.subjects.eye_engine import fitting_view
from gazeshift.sources.framing import Framing

log = logging.getLogger(__name__)

_GLANCE_EVERY_S = 1.0


class Mistakes:
    """Pictures are glanced at only while they give no gaze. A mistake counts once two glances in a row have seen it."""

    def __init__(self, loop: TrackingLoop) -> None:
        self._loop = loop
        self._rig: Rig | None = None
        self._glanced_s = float("-inf")
        self._suspected: dict[str, str] = {}
        self._found: dict[str, str] = {}
        self._logged: set[str] = set()

    def of(self, side: str) -> str | None:
        return self._found.get(side) if self._rig is self._loop.rig else None

    def watch(self, framing: Framing) -> None:
        rig, recent = self._loop.rig, self._loop.recent_samples()
        if rig is not self._rig:
            self._rig, self._suspected, self._found, self._logged = rig, {}, {}, set()
        if not recent or time.perf_counter() < self._glanced_s + _GLANCE_EVERY_S:
            return
        self._glanced_s = time.perf_counter()
        seen = {} if any(sample.valid for sample in recent) else _glance(rig, framing)
        self._found = {side: text for side, text in seen.items() if side in self._suspected}
        self._suspected = seen
        for side in self._found.keys() - self._logged:
            log.warning("%s: %s", describe(rig, side), self._found[side])
            self._logged.add(side)


def _glance(rig: Rig, framing: Framing) -> dict[str, str]:
    seen = {}
    for side, frame in rig.latest.copy().items():
        for source, image in rig.images(side, frame).items():
            view = fitting_view(framing.view(framing.eye_of(source)), (image.shape[1], image.shape[0]))
            if text := rig.subject.mistake(np.ascontiguousarray(view.apply(image))):
                seen[side] = text
    return seen
