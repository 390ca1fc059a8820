"""The tracker for a webcam: the profile where it fits, and else the rough gaze."""

from collections.abc import Collection, Mapping

from gazeshift.core.screen import Screen
from gazeshift.errors import ModelError, SettingsError
from gazeshift.faces.appearance import Appearance
from gazeshift.realtime.subjects.eye_engine import fitting_view
from gazeshift.realtime.subjects.face_networks import NetworkLoader
from gazeshift.realtime.subjects.subject import FACE, OnGaze
from gazeshift.samples import Sample
from gazeshift.sources.framing import Framing, View
from gazeshift.sources.recording import ONE_EYE
from gazeshift.sources.stream import Frame
from gazeshift.tracking.profile import Profile
from gazeshift.tracking.sampling import on_screen
from gazeshift.tracking.webcam.graph import uncalibrated_profile
from gazeshift.tracking.webcam.pipeline import FacePipeline
from gazeshift.tracking.webcam.reading import FaceReader, Sighting
from gazeshift.tracking.webcam.settings import Webcam

_FORGET_AFTER_S = 2.0  # With no calibration, anyone may take the seat of someone who has left.


class FaceEngine:
    def __init__(
        self,
        profile: Profile | None,
        view: View,
        size_wh: tuple[int, int],
        webcam: Webcam,
        screen: Screen | None,
        loader: NetworkLoader,
    ) -> None:
        """`view` and `webcam` serve while no profile fits."""
        self.sizes_wh = {FACE: size_wh}
        self.mismatch = None if profile is None else _mismatch(profile, size_wh)
        if profile is None or self.mismatch:
            view = fitting_view(view, size_wh)
            profile = uncalibrated_profile(webcam, Framing(view, view))
        assert profile.settings.face is not None
        self.gives_gaze = profile.settings.is_calibrated
        self.view, self.screen = profile.settings.framing.left, screen or profile.screen
        self.sighting: Sighting | None = None  # The latest.
        self.person: Appearance | None = None  # Who was last followed.
        self._pipeline, self._loader = FacePipeline(profile, profile.settings.face, self.screen), loader
        self._reader: FaceReader | None = None
        self._seen_s = 0.0

    def takes(self, sources: Collection[str]) -> bool:
        return self._loader.networks is not None

    def forget_person(self) -> None:
        """Follow the calibrated person if they are in view, and else the largest face. Any thread may call it."""
        self._reader = None

    def track(self, frames: Mapping[str, Frame], number: int, time_s: float, on_gaze: OnGaze) -> Sample:
        reader = self._reader
        if reader is None or (not self.gives_gaze and time_s > self._seen_s + _FORGET_AFTER_S):
            reader = self._reader = self._pipeline.new_reader(self._loader.networks)
        self.sighting = reader.read(frames[FACE].number, time_s, frames[FACE].image)
        if self.sighting.face is not None:
            self._seen_s, self.person = time_s, reader.person
        sample = self._pipeline.sample(self.sighting, time_s)._replace(frame=number)
        on_gaze(sample)
        return on_screen(sample, self.screen)


def _mismatch(profile: Profile, size_wh: tuple[int, int]) -> str | None:
    if profile.settings.face is None:
        return f"{profile.name} is for eye cameras, not for a webcam. Choose or create another profile."
    try:
        FacePipeline(profile, profile.settings.face, None).names({ONE_EYE: size_wh}, "the webcam")
    except (ModelError, SettingsError) as error:
        return str(error)
    return None
