"""Tell the user when a camera fails and when it is back."""

import logging

from gazeshift.realtime.rig import Rig
from gazeshift.realtime.subjects.subject import FACE
from gazeshift.sources.cameras.camera import Camera
from gazeshift.sources.recording import BOTH_EYES

log = logging.getLogger(__name__)


def describe(rig: Rig, side: str) -> str:
    kind = {BOTH_EYES: "side-by-side camera", FACE: "webcam"}.get(side, f"{rig.sources(side)[0]} camera")
    return f"The {kind} ({rig.names[side]})"


def trouble(rig: Rig, side: str) -> str | None:
    camera = rig.cameras[side]
    if camera.has_ended:
        return f"{describe(rig, side)} has ended. {camera.failure or ''}".strip()
    if not camera.is_stalled:
        return None
    state = "has stalled" if camera.frame_count else "gives no frames"
    return f"{describe(rig, side)} {state}: {camera.problem or 'it is silent'}. It will reconnect by itself."


def why_not_ready(rig: Rig) -> str | None:
    """Say why not every camera's frames are tracked, if that is so."""
    if not rig.cameras:
        return "No camera is connected."
    for side, camera in rig.cameras.items():
        if not camera.is_giving_frames:
            return trouble(rig, side) or f"{describe(rig, side)} is starting."
    return rig.subject.why_not_ready()


def log_counts(rig: Rig) -> None:
    for side, camera in rig.cameras.items():
        counts = camera.frame_count, camera.damaged, camera.clock.faults, camera.reconnects
        text = "%s gave %d frames: %d more damaged, %d clock faults, %d lost connections."
        log.info(text, describe(rig, side), *counts)


class Health:
    """Each outage is reported once, however long it lasts."""

    def __init__(self) -> None:
        self._out: dict[Camera, str] = {}  # What to say of each when its frames come.
        self._resets: dict[Camera, int] = {}

    def report(self, rig: Rig) -> None:
        for side, camera in rig.cameras.items():
            text = trouble(rig, side)
            if text and camera not in self._out:
                log.log(logging.INFO if camera.has_ended else logging.WARNING, "%s", text)
                self._out[camera] = "is back" if camera.frame_count else "has started"
            elif not text and camera in self._out:
                log.info("%s %s.", describe(rig, side), self._out.pop(camera))
            if camera.clock.resets > self._resets.get(camera, 0):
                log.warning("%s set its clock back. A new segment begins.", describe(rig, side))
        self._resets = {camera: camera.clock.resets for camera in rig.cameras.values()}
