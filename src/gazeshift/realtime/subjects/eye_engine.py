"""The tracker for eye cameras: the profile where it fits, and else openness and pupil alone."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache
from math import isfinite

from gazeshift.errors import ModelError, SettingsError
from gazeshift.geometry import USUAL_IRIS_MM
from gazeshift.realtime.subjects.subject import OnGaze, Sizes
from gazeshift.samples import EyeSample, Sample
from gazeshift.sources.framing import Framing, View
from gazeshift.sources.stream import Frame
from gazeshift.tracking.eye_pipeline import EyePipeline
from gazeshift.tracking.graph import assemble_profile
from gazeshift.tracking.model import Model
from gazeshift.tracking.profile import Profile
from gazeshift.tracking.sampling import on_screen

_starter = cache(Model)


class EyeEngine:
    def __init__(self, profile: Profile | None, framing: Framing, sizes_wh: Sizes, sources: Collection[str]) -> None:
        self.sizes_wh = dict(sizes_wh)
        self.mismatch: str | None = None
        self._names: dict[str, str] = {}  # The profile's name for the eye of each source that it takes.
        if profile is not None and profile.settings.face is not None:
            self.mismatch = f"{profile.name} is for a webcam, not for eye cameras. Choose or create another profile."
        elif profile is not None:
            self._match(profile, sources)
        self.gives_gaze = profile is not None and profile.settings.is_calibrated and bool(self._names)
        if profile is None or not self._names:
            profile = _uncalibrated(framing, sizes_wh)
            self._match(profile, sources)
        self._pipeline = EyePipeline(profile, profile.settings.framing, USUAL_IRIS_MM)

    def _match(self, profile: Profile, sources: Collection[str]) -> None:
        eyes = {source: profile.settings.framing.eye_of(source) for source in sources}
        for source, size_wh in self.sizes_wh.items():
            eye = eyes[source]
            try:
                self._names[source] = profile.eye_for(eye, size_wh, eyes.values(), f"the {eye} eye's camera")
            except ModelError as error:
                self.mismatch = str(error)

    def takes(self, sources: Collection[str]) -> bool:
        return not self._names.keys().isdisjoint(sources)

    def view(self, source: str) -> View | None:
        """Return the view in which a sample gives this source's pupil."""
        return self._pipeline.framing.view(self._names[source]) if source in self._names else None

    def track(self, frames: Mapping[str, Frame], number: int, time_s: float, on_gaze: OnGaze) -> Sample:
        images = {source: image for source, (_, image) in frames.items() if source in self._names and image is not None}
        numbers = {source: frame.number for source, frame in frames.items()}
        sample = self._pipeline.update(images, numbers, number, time_s, time_s, lambda one: on_gaze(self._sound(one)))
        return on_screen(self._sound(sample), self._pipeline.profile.screen)

    def _sound(self, sample: Sample) -> Sample:
        """Name the eyes by their sides, and leave out whatever is not finite."""
        eyes = {}
        for source, name in self._names.items():
            eye = sample.eyes.get(name)  # The pipeline leaves out an eye whose view is blank.
            if eye is not None and _is_finite(eye):
                eyes[self._pipeline.framing.eye_of(source)] = eye
        if _is_finite(sample):
            return sample._replace(eyes=eyes)
        return Sample(sample.frame, sample.time_s, None, None, False, 0.0, eyes, reason="misfit")


def fitting_view(view: View, frame_wh: tuple[int, int]) -> View:
    """Drop a crop that was made for a larger frame."""
    try:
        view.size_wh(frame_wh)
    except SettingsError:
        return replace(view, crop=None)
    return view


def _uncalibrated(framing: Framing, sizes_wh: Sizes) -> Profile:
    eyes_wh = dict(sorted((framing.eye_of(source), size_wh) for source, size_wh in sizes_wh.items()))
    views = {eye: fitting_view(framing.view(eye), size_wh) for eye, size_wh in eyes_wh.items()}
    fitting = replace(framing, left=views.get("left", View()), right=views.get("right", View()))
    return assemble_profile(_starter(), fitting, eyes_wh)


def _is_finite(sample: Sample | EyeSample) -> bool:
    return isfinite(sum([value for value in sample if isinstance(value, float)]))
