"""The cameras in use, each read on a thread of its own, and the source that each of their pictures stands for."""

from collections.abc import Callable, Mapping
from threading import Thread
from typing import NamedTuple

import numpy as np

from gazeshift.errors import SettingsError
from gazeshift.realtime.subjects.subject import FACE, Subject
from gazeshift.sources.cameras.camera import Camera, CameraFrame
from gazeshift.sources.cameras.raw_frame import Link
from gazeshift.sources.recording import BOTH_EYES, split_side_by_side

_JOIN_S = 0.4  # A driver can block for long, so its thread may be left behind.


class RigFrame(NamedTuple):
    time_s: float  # On `time.perf_counter`.
    images: dict[str, np.ndarray]  # By source: one, or both halves.
    jpeg: bytes | None  # The camera's own bytes, if they hold just one source.


def name_cameras(left: str | None, right: str | None, side_by_side: bool, face: str | None = None) -> dict[str, str]:
    """Return the cameras' names by side: "left", "right", "both" for two eyes side by side, or "face"."""
    names = {side: name for side, name in (("left", left), ("right", right)) if name is not None}
    if face is not None:
        if names or side_by_side:
            raise SettingsError("A webcam shows both eyes in one face. Give it alone, without eye cameras.")
        return {FACE: face}
    if side_by_side and len(names) != 1:
        raise SettingsError("Side by side takes one camera, which shows both eyes.")
    return {BOTH_EYES: next(iter(names.values()))} if side_by_side else names


class Rig:
    """A source is "left", "right" or "face", as the files of a recording are named."""

    def __init__(
        self, names: Mapping[str, str], links: Mapping[str, Link], subject: Subject, *, swap: bool = False
    ) -> None:
        self.names, self.subject, self.swap = dict(names), subject, swap
        self.cameras = {side: Camera(name, links[side], colour=side == FACE) for side, name in names.items()}
        self.latest: dict[str, CameraFrame] = {}  # By side.
        self._threads: list[Thread] = []

    def sources(self, side: str) -> tuple[str, ...]:
        """Return the source of each picture in this camera's frames. Only here does `live` exchange left and right."""
        first, second = ("right", "left") if self.swap else ("left", "right")
        return {"left": (first,), "right": (second,), BOTH_EYES: (first, second), FACE: (FACE,)}[side]

    @property
    def all_sources(self) -> list[str]:
        return [source for side in self.cameras for source in self.sources(side)]

    def images(self, side: str, frame: CameraFrame) -> dict[str, np.ndarray]:
        pictures = split_side_by_side(frame.image).values() if side == BOTH_EYES else [frame.image]
        return {source: one for source, one in zip(self.sources(side), pictures, strict=True) if one is not None}

    def latest_images(self) -> dict[str, np.ndarray]:
        images: dict[str, np.ndarray] = {}
        for side, frame in self.latest.copy().items():
            images |= self.images(side, frame)
        return images

    def start(self, on_frame: Callable[["Rig", RigFrame], None]) -> None:
        """`on_frame` runs on each camera's thread, and must not block."""

        def read(side: str) -> None:
            for frame in self.cameras[side].frames():
                self.latest[side] = frame
                jpeg = None if side == BOTH_EYES else frame.jpeg
                on_frame(self, RigFrame(frame.time_s, self.images(side, frame), jpeg))

        self.subject.prepare()
        self._threads = [Thread(target=read, args=(side,), name=f"{side} camera", daemon=True) for side in self.cameras]
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        for camera in self.cameras.values():
            camera.stop()

    def join(self) -> None:
        for thread in self._threads:
            thread.join(_JOIN_S)
