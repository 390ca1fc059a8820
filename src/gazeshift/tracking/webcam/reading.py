"""One person's face in each frame of a recording."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gazeshift.faces.appearance import Appearance
from gazeshift.faces.face import DEFAULT_FOV_DEG, Face
from gazeshift.faces.follower import FaceFollower
from gazeshift.faces.networks import FaceNetworks
from gazeshift.samples import Reason
from gazeshift.sources.framing import View
from gazeshift.sources.recording import ONE_EYE, Recording
from gazeshift.tracking.webcam.settings import Webcam

_LEAST_CONFIDENCE = 0.2  # Below it, the head is turned by over 60°, or an eye has a handful of pixels.


class Sighting(NamedTuple):
    frame: int
    time_s: float
    image: np.ndarray | None  # RGB, cropped and turned. None if the frame is damaged.
    face: Face | None

    @property
    def reason(self) -> Reason | None:
        """Why the eyes cannot be read, or None if they can."""
        if self.face is None:
            return "no_frame" if self.image is None else "no_face"
        if self.face.is_blink:
            return "blink"
        return "no_eye" if self.face.confidence < _LEAST_CONFIDENCE else None


class FaceReader:
    """It keeps to `person`, or else to the first frame's largest face. Give it frames in order, on one thread."""

    def __init__(
        self, webcam: Webcam, view: View, person: Appearance | None = None, networks: FaceNetworks | None = None
    ) -> None:
        self._follower, self._view = FaceFollower(networks, webcam.fov_deg or DEFAULT_FOV_DEG, person), view

    @property
    def person(self) -> Appearance | None:
        """Who is followed."""
        return self._follower.appearance

    def read(self, frame: int, time_s: float, image: np.ndarray | None) -> Sighting:
        if image is None:
            return Sighting(frame, time_s, None, None)
        image = np.ascontiguousarray(self._view.apply(image))
        return Sighting(frame, time_s, image, self._follower.update(image, time_s))

    def read_all(self, recording: Recording, frames: np.ndarray | None = None) -> Iterator[Sighting]:
        """Start afresh, on every frame or on those with these rising numbers."""
        self._follower.reset()
        for frame, time_s, pictures in recording.frame_sets(frames):
            yield self.read(frame, time_s, pictures[ONE_EYE].image if pictures else None)
