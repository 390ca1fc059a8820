"""The tracker for eye cameras: the profile where it fits, and else openness and pupil alone."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache
from math import isfinite

from gazeshift.errors import ModelError, SettingsError
from gazeshift.realtime.subjects.subject import Sizes
from gazeshift.samples import EyeSample, Sample
from gazeshift.sources.framing import Framing, View
from gazeshift.sources.stream import Frame
from gazeshift.tracking.graph import assemble_profile
from gazeshift.tracking.model import Model
from gazeshift.tracking.profile import Profile
from gazeshift.tracking.tracker import Tracker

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
        self._tracker = Tracker(profile)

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
        return self._tracker.framing.view(self._names[source]) if source in self._names else None

    def track(self, frames: Mapping[str, Frame], number: int, time_s: float) -> Sample:
        images = {source: frame.image for source, frame in frames.items() if source in self._names}
        numbers = {source: frame.number for source, frame in frames.items()}
        sample = self._tracker.update(left=images.get("left"), right=images.get("right"), time_s=time_s, frames=numbers)
        eyes = {}
        for source in images:
            eye = sample.eyes.get(self._names[source])  # The tracker leaves out an eye whose view is blank.
            if eye is not None and _is_finite(eye):
                eyes[self._tracker.framing.eye_of(source)] = eye
        if _is_finite(sample):
            return sample._replace(frame=number, eyes=eyes)
        return Sample(number, time_s, None, None, False, 0.0, eyes, reason="misfit")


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
