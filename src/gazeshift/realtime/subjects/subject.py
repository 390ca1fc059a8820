"""What the session asks of either subject."""

from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Protocol

import numpy as np

from gazeshift.core.screen import Screen
from gazeshift.realtime.origin import Origin
from gazeshift.realtime.target_sequence import Place, TargetSequence
from gazeshift.samples import Sample
from gazeshift.sources.framing import Framing, View
from gazeshift.sources.recording import FrameSet
from gazeshift.sources.stream import Frame
from gazeshift.tracking.profile import Profile

FACE = "face"  # A webcam's side, its source and the name of its view.
FACE_VIDEO = f"{FACE}.mkv"  # In a recording.

OnGaze = Callable[[Sample], object]
Sizes = Mapping[str, tuple[int, int]]


class Engine(Protocol):
    """Tracks with one profile and one set of cameras. Frames come in by source, and samples go out by eye."""

    sizes_wh: dict[str, tuple[int, int]]
    mismatch: str | None  # Why the profile is not for one of the cameras.
    gives_gaze: bool  # By a calibration.

    def takes(self, sources: Collection[str]) -> bool: ...

    def track(self, frames: Mapping[str, Frame], number: int, time_s: float, on_gaze: OnGaze) -> Sample:
        """`on_gaze` is called once, as soon as gaze and lids are known. The pupils may take longer."""


class Subject(Protocol):
    most_reach_deg: Place  # The largest yaw and pitch of a target.

    def prepare(self) -> None:
        """Begin to get what tracking needs, without waiting for it."""

    def why_not_ready(self) -> str | None: ...

    def framing(self, views: Mapping[str, View], profile: Profile | None) -> Framing:
        """Return the next calibration's framing. `views` has "left", "right" and "face"."""

    def views(self, framing: Framing) -> dict[str, View]:
        """Return those that a framing sets."""

    def engine(self, profile: Profile | None, framing: Framing, sizes_wh: Sizes, sources: Collection[str]) -> Engine:
        """`framing` serves while no profile fits. `sizes_wh` has those of the `sources` that have sent a frame."""

    def mistake(self, view: np.ndarray) -> str | None:
        """Say so if a picture seems to show the other subject. It takes some milliseconds."""

    def calibration_sequence(self, pattern: str, reach_deg: Place) -> TargetSequence: ...

    def accepted(self, sequence: TargetSequence) -> TargetSequence:
        """Return a calibration's or check's targets as they are recorded, or refuse them."""

    def calibrate(
        self, targets: Path, framing: Framing, model: Path | None, screen: Screen | None, origin: Origin
    ) -> Profile:
        """Fit a table of targets, and the pictures beside it. It takes some seconds."""

    def follow(
        self, profile: Profile, frame_sets: Iterator[FrameSet], sizes_wh: Sizes, period_s: float
    ) -> Iterator[Sample]:
        """Track a recording while it is being made, with the angles that `track` will give."""
