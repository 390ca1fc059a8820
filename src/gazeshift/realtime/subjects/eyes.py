"""One or two eyes, close up."""

import logging
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from gazeshift.calibration.wearer import calibrate_wearer
from gazeshift.core.downloads import find
from gazeshift.core.screen import Screen
from gazeshift.errors import ModelError
from gazeshift.faces.detector import FaceDetector
from gazeshift.faces.published import YUNET
from gazeshift.geometry import USUAL_IRIS_MM
from gazeshift.realtime.origin import Origin
from gazeshift.realtime.subjects.eye_engine import EyeEngine
from gazeshift.realtime.subjects.subject import Sizes
from gazeshift.realtime.target_sequence import MAX_REACH_DEG, Place, TargetSequence, calibration_sequence
from gazeshift.samples import Sample
from gazeshift.sources.framing import Framing, View
from gazeshift.sources.recording import FrameSet
from gazeshift.tracking.eye_pipeline import EyePipeline
from gazeshift.tracking.profile import Profile

log = logging.getLogger(__name__)


class Eyes:
    most_reach_deg = MAX_REACH_DEG

    def __init__(self, *, side_by_side: bool = False) -> None:
        self._side_by_side = side_by_side

    def prepare(self) -> None:
        """The starter model is built in."""

    def why_not_ready(self) -> str | None:
        return None

    def framing(self, views: Mapping[str, View], profile: Profile | None) -> Framing:
        swap = profile is not None and profile.settings.framing.swap
        return Framing(views["left"], views["right"], side_by_side=self._side_by_side, swap=swap)

    def views(self, framing: Framing) -> dict[str, View]:
        return {"left": framing.left, "right": framing.right}

    def engine(self, profile: Profile | None, framing: Framing, sizes_wh: Sizes, sources: Collection[str]) -> EyeEngine:
        return EyeEngine(profile, framing, sizes_wh, sources)

    def mistake(self, view: np.ndarray) -> str | None:
        if self._detector is None or not self._detector.detect(view):
            return None
        return "This camera shows a face, not one eye close up. Choose it as a webcam."

    @cached_property
    def _detector(self) -> FaceDetector | None:
        """Nothing is downloaded for eye cameras, and nothing wrong with this file may stop them."""
        with suppress(ModelError):
            if path := find(YUNET):
                return FaceDetector(path)
        return None

    def calibration_sequence(self, pattern: str, reach_deg: Place) -> TargetSequence:
        return calibration_sequence(pattern, reach_deg)

    def accepted(self, sequence: TargetSequence) -> TargetSequence:
        return sequence

    def calibrate(
        self, targets: Path, framing: Framing, model: Path | None, screen: Screen | None, origin: Origin
    ) -> Profile:
        distance_cm = origin.distance_m and 100 * origin.distance_m
        calibration = calibrate_wearer(
            targets.parent,
            targets,
            model=model,
            framing=framing,
            approximate=origin.approximate,
            distance_cm=distance_cm,
        )
        for eye, report in calibration.eyes.items():
            left_out = [*report.bad_targets, *report.unseen_targets]
            if left_out:
                log.info("The %s eye was hidden or elsewhere at %s. The fit does without.", eye, ", ".join(left_out))
        return calibration.profile.with_screen(screen)

    def follow(
        self, profile: Profile, frame_sets: Iterator[FrameSet], sizes_wh: Sizes, period_s: float
    ) -> Iterator[Sample]:
        return EyePipeline(profile, profile.settings.framing, USUAL_IRIS_MM).follow(frame_sets, sizes_wh, period_s)
