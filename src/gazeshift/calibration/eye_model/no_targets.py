"""The optical axis: for a recording with no targets, and beside a calibrated gaze."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gazeshift.calibration.eye_model.sightings import Camera, Sighter, Sightings, sample_frames
from gazeshift.calibration.eye_model.survey import Survey, shows_one_eye
from gazeshift.calibration.eye_model.wearings import find_wearings
from gazeshift.calibration.habits import fit_usual_openness
from gazeshift.calibration.result import subject_of
from gazeshift.errors import CalibrationError
from gazeshift.geometry import pixels_per_unit
from gazeshift.samples import Sample
from gazeshift.sources.framing import Framing
from gazeshift.sources.recording import Recording
from gazeshift.tracking.eye_pipeline import EyePipeline
from gazeshift.tracking.graph import assemble_profile
from gazeshift.tracking.model import Model, state_column
from gazeshift.tracking.profile import EyeSettings, Profile

_WORTH_QUANTISING_FRAMES = 10_000


class SelfFitted:
    """A profile for each wearing of a recording, which gives the optical axis of each eye that could be fitted.

    Attributes:
        refusals: Why an eye has no axis in some wearing.
    """

    def __init__(self, recording: Recording, reader: Model, framing: Framing) -> None:
        self._recording, self._framing = recording, framing
        self._sighter, whole = Sighter(recording, reader, framing), range(len(recording))
        self._sightings = self._sighter.sight(sample_frames(recording, whole))
        self.refusals: list[str] = []
        self.wearings = {span: self._fitted(span) for span in find_wearings(self._sighter, self._sightings, whole)}

    @property
    def gives_axis(self) -> bool:
        return any(eye.to_camera for profile in self.wearings.values() for eye in profile.settings.eyes.values())

    def samples(self, iris_mm: float) -> Iterator[Sample]:
        for span, profile in self.wearings.items():
            yield from EyePipeline(profile, self._framing, iris_mm).track(self._recording, span)

    def _fitted(self, span: range) -> Profile:
        recording, reader = self._recording, self._sighter.reader
        stages, unfitted = {}, {}
        for eye, camera in self._sighter.cameras.items():
            seen, subject = self._sightings[eye].within(span), subject_of(recording, eye)
            if len(span) < len(recording):
                subject += ", from {:.0f} to {:.0f} s,".format(*recording.times_s[[span[0], span[-1]]])
            try:
                survey = Survey(seen, camera, reader, subject)
                stages[eye] = survey.stages(_fastest(reader, survey, len(span)), survey.fit.model)
            except CalibrationError as error:
                self.refusals.append(str(error))
                if shows_one_eye(seen, camera):
                    unfitted[eye] = _without_axis(seen, camera)
        profile = assemble_profile(reader, self._framing, recording.sizes_wh, stages)
        if unfitted:
            return profile.with_settings(replace(profile.settings, eyes=profile.settings.eyes | unfitted))
        return profile


def _without_axis(seen: Sightings, camera: Camera) -> EyeSettings:
    """An eye that holds still gives no angles, but its pupil has a size and its lids a usual gap."""
    iris_px = seen.iris_diameter * pixels_per_unit(camera.view.size_wh(camera.frame_wh))
    usual_openness = fit_usual_openness(state_column(seen.states, "openness")[:, 0], np.zeros((len(seen), 2)))
    return EyeSettings(camera.frame_wh, iris_px=iris_px, usual_openness=usual_openness)


def _fastest(reader: Model, survey: Survey, frame_count: int) -> Model:
    if frame_count < _WORTH_QUANTISING_FRAMES:
        return reader
    from gazeshift.calibration.quantise import Quantised  # A short clip is done sooner without it.

    return Quantised(reader, survey.evidence.seen.images, survey.evidence.camera.aspect)
