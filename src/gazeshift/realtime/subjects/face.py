"""A face before a webcam."""

import logging
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from gazeshift.calibration.webcam.person import calibrate_face
from gazeshift.core.screen import Screen
from gazeshift.errors import CalibrationError, SettingsError
from gazeshift.faces.appearance import Appearance
from gazeshift.realtime.origin import Origin
from gazeshift.realtime.subjects.face_engine import FaceEngine
from gazeshift.realtime.subjects.face_networks import NetworkLoader
from gazeshift.realtime.subjects.subject import FACE, FACE_VIDEO, Sizes
from gazeshift.realtime.target_sequence import WHOLE_SCREEN_DEG, Place, TargetSequence, webcam_sequence
from gazeshift.samples import Sample
from gazeshift.sources.framing import Framing, View
from gazeshift.sources.recording import FrameSet
from gazeshift.tracking.model import Model
from gazeshift.tracking.profile import Profile
from gazeshift.tracking.webcam.opening import shows_an_eye
from gazeshift.tracking.webcam.pipeline import FacePipeline
from gazeshift.tracking.webcam.settings import Webcam

log = logging.getLogger(__name__)


class Face:
    most_reach_deg = WHOLE_SCREEN_DEG

    def __init__(self, webcam: Webcam, screen: Screen | None = None, person: Appearance | None = None) -> None:
        """Gaze is on `screen`, or else on the profile's. `person` is calibrated, until another has been followed."""
        self._webcam, self._screen, self._person = webcam, screen, person
        self.loader = NetworkLoader()
        self.latest_engine: FaceEngine | None = None

    def prepare(self) -> None:
        self.loader.start()

    def why_not_ready(self) -> str | None:
        return None if self.loader.networks else "The face's networks are not here yet."

    def framing(self, views: Mapping[str, View], profile: Profile | None) -> Framing:
        return Framing(views[FACE], views[FACE])

    def views(self, framing: Framing) -> dict[str, View]:
        return {FACE: framing.left}

    def engine(
        self, profile: Profile | None, framing: Framing, sizes_wh: Sizes, sources: Collection[str]
    ) -> FaceEngine:
        self.latest_engine = FaceEngine(profile, framing.left, sizes_wh[FACE], self._webcam, self._screen, self.loader)
        return self.latest_engine

    @property
    def _followed(self) -> Appearance | None:
        return self.latest_engine.person if self.latest_engine else None

    def mistake(self, view: np.ndarray) -> str | None:
        # The model of eyes also finds pupils in an empty room, so a camera that has shown a face is not doubted.
        if self._followed or not shows_an_eye(self._starter, [view]):
            return None
        return "This camera seems to show one eye close up, and no face. If it does, choose it as an eye camera."

    @cached_property
    def _starter(self) -> Model:
        return Model()

    def calibration_sequence(self, pattern: str, reach_deg: Place) -> TargetSequence:
        return webcam_sequence(reach_deg)

    def accepted(self, sequence: TargetSequence) -> TargetSequence:
        if sequence.screen is None or sequence.cues:
            raise SettingsError("A webcam needs targets that fill its screen.")
        if self._followed is None:
            raise CalibrationError("The webcam has shown no face yet. Sit in front of it, and start again.")
        return replace(sequence, is_in_pixels=True)

    def calibrate(
        self, targets: Path, framing: Framing, model: Path | None, screen: Screen | None, origin: Origin
    ) -> Profile:
        video, person = targets.with_name(FACE_VIDEO), self._followed or self._person
        calibration = calibrate_face(video, targets, screen, self._webcam, model=model, framing=framing, person=person)
        for finding in calibration.findings:
            log.info("%s", finding)
        if unseen := calibration.eyes["face"].unseen_targets:
            log.info("The eyes were shut or hidden at %d of the targets. The fit does without.", len(unseen))
        return calibration.profile

    def follow(
        self, profile: Profile, frame_sets: Iterator[FrameSet], sizes_wh: Sizes, period_s: float
    ) -> Iterator[Sample]:
        assert profile.settings.face is not None
        pipeline = FacePipeline(profile, profile.settings.face, profile.screen)
        reader = pipeline.new_reader()
        for number, time_s, frames in frame_sets:
            yield pipeline.sample(reader.read(number, time_s, frames[FACE].image), time_s)
