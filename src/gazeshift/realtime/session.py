"""Everything that one run of `live` holds, and the rules that join its parts."""

import logging
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from gazeshift.core.screen import Screen
from gazeshift.errors import CalibrationError, GazeShiftError, SettingsError
from gazeshift.outputs.recorder import Recorder, Span
from gazeshift.realtime.advice import profile_advice
from gazeshift.realtime.calibration_session import CalibrationSession
from gazeshift.realtime.health import Health, why_not_ready
from gazeshift.realtime.home import Home, dated
from gazeshift.realtime.library import delete_recording
from gazeshift.realtime.loop import TrackingLoop
from gazeshift.realtime.mistakes import Mistakes
from gazeshift.realtime.outputs import Outputs
from gazeshift.realtime.profiles import ProfileManager
from gazeshift.realtime.recording import recording
from gazeshift.realtime.rig import Rig
from gazeshift.realtime.settings import Settings
from gazeshift.realtime.subjects.choice import subject_for
from gazeshift.realtime.subjects.subject import FACE
from gazeshift.realtime.target_sequence import TargetSequence
from gazeshift.realtime.training import Trainer, TrainingJob
from gazeshift.sources.cameras.naming import kind_of, open_links
from gazeshift.sources.framing import View
from gazeshift.tracking.webcam.settings import Webcam

log = logging.getLogger(__name__)


_NO_SWAP = "A face is one picture, so left and right cannot be swapped. Mirror it instead."


class CameraOptions(NamedTuple):
    """They hold for whichever cameras are chosen in this run."""

    usb_mode: str | None
    loop: bool
    webcam: Webcam
    screen: Screen | None = None  # On which a face's gaze is given, in place of the profile's.


class LiveSession:
    """Use it only from the thread of the event loop."""

    def __init__(self, home: Home, profile: Path | None, camera_options: CameraOptions, recipe: str) -> None:
        """With no `profile`, the remembered one is used."""
        self.home, self._camera_options, self._recipe = home, camera_options, recipe
        self.settings = Settings.load(home.settings)
        self.loop = TrackingLoop()
        self.profiles = ProfileManager(self.loop, home, profile or home.profile(self.settings.profile))
        self.outputs = Outputs(self.loop, self.profiles)
        self.trainer = Trainer(home)
        self.activity: str | None = None  # What may change a profile; one thing at a time.
        self.calibration: CalibrationSession | None = None
        self.recorder: Recorder | None = None
        self.pages: list[Callable[[], object]] = []  # Each asks one open page to calibrate.
        self._recording = ExitStack()
        self._health = Health()
        self.mistakes = Mistakes(self.loop)

    def close(self) -> None:
        self.end_calibration()
        self.stop_recording()
        self.trainer.close()
        for path in [*self.profiles.candidates]:
            self.profiles.discard(path)

    def watch(self) -> None:
        """Notice what the other threads have come to. Call it several times a second."""
        self._health.report(self.loop.rig)
        self.mistakes.watch(self.profiles.framing)
        self.trainer.notice_failure()
        if self.recorder is not None and self.recorder.failure:
            self.stop_recording()
        if self.calibration is not None and self.calibration.is_overdue:
            log.warning("Nothing came of %s for five minutes, so it is cancelled.", self.activity)
            self.end_calibration()

    def save_settings(self) -> None:
        self.settings.save(self.home.settings)

    def require_idle(self) -> None:
        if self.activity is not None:
            raise CalibrationError(f"Wait until {self.activity} has ended.")

    @contextmanager
    def busy(self, activity: str) -> Iterator[None]:
        self.require_idle()
        self.activity = activity
        try:
            yield
        finally:
            self.activity = None

    # Cameras.

    def remembered_swap(self, names: Mapping[str, str]) -> bool:
        return self.settings.swap and names == self.settings.cameras

    def remember_cameras(self, swap: bool) -> None:
        names = self.loop.rig.names
        if names and "file" not in map(kind_of, names.values()):
            self.settings.cameras, self.settings.swap = names, swap
            self.save_settings()

    def open_rig(self, names: Mapping[str, str], *, swap: bool = False) -> Rig:
        """`swap` reverses what is remembered of these cameras. It may wait for a video to open, on any thread."""
        if swap and FACE in names:
            raise SettingsError(_NO_SWAP)
        usb_mode, loop, webcam, screen = self._camera_options
        links = open_links(names, usb_mode=usb_mode, loop=loop, colour=FACE in names)
        return Rig(names, links, subject_for(names, webcam, screen), swap=self.remembered_swap(names) != swap)

    def use_rig(self, rig: Rig) -> None:
        self._require_steady_sources()
        self.loop.use_rig(rig)
        self.remember_cameras(rig.swap)

    def swap(self, is_on: bool) -> None:
        """Crop and rotation go with their camera, unless the swap is what brings the cameras back to a profile's."""
        self._require_steady_sources()
        loop, profiles = self.loop, self.profiles
        if is_on == loop.rig.swap:
            return
        if FACE in loop.rig.cameras:
            raise SettingsError(_NO_SWAP)
        misfits = not loop.gives_gaze or profile_advice(loop.recent_samples()) is not None
        if profiles.profile is None or profiles.has_pending or not misfits:
            views = profiles.pending.views
            profiles.set_views({"left": views["right"], "right": views["left"]})
        loop.rig.swap = is_on
        self.remember_cameras(is_on)
        self.remember_profile()

    def set_view(self, eye: str, view: View) -> None:
        self.require_idle()
        self._check_views({eye: view})
        self.profiles.set_views({eye: view})
        self.remember_profile()

    def require_cameras(self) -> None:
        problem = why_not_ready(self.loop.rig)
        if problem is not None:
            raise CalibrationError(problem)

    def _require_steady_sources(self) -> None:
        self.require_idle()
        if self.recorder is not None:
            raise SettingsError("Stop recording first, so that each video keeps to one eye.")

    def _check_views(self, views: Mapping[str, View]) -> None:
        """Refuse a crop that reaches outside its camera's picture."""
        for source, image in self.loop.rig.latest_images().items():
            views.get(self.profiles.framing.eye_of(source), View()).size_wh((image.shape[1], image.shape[0]))

    # Profiles.

    def remember_profile(self) -> None:
        """Remember the pending settings, and the profile unless it is a file that an argument named."""
        settings, path, pending = self.settings, self.profiles.path, self.profiles.pending
        if path.parent == self.home.profiles:
            settings.profile = path.stem
        settings.views, settings.chosen_for = pending.views, str(path)
        settings.model = str(pending.model) if pending.model else None
        self.save_settings()

    def rename_profile(self, path: Path, name: str) -> None:
        new_path = self.profiles.unused_path(name)
        self.profiles.rename(path, new_path)
        if self._is_training_for(path):
            self.trainer.update(profile=new_path.relative_to(self.home.folder))

    def delete_profile(self, path: Path) -> None:
        if self._is_training_for(path):
            raise SettingsError("A model is being trained for this profile. Let it finish, or discard it.")
        self.profiles.delete(path)

    def begin_calibration(self, sequence: TargetSequence, *, is_check: bool) -> CalibrationSession:
        self.require_idle()
        self.require_cameras()
        sequence = self.loop.rig.subject.accepted(sequence)
        if not is_check:
            self._check_views(self.profiles.pending.views)
        elif not self.loop.gives_gaze:
            raise CalibrationError("There is nothing to check yet. Calibrate first.")
        pictures = None if is_check else self.home.new_pictures(self.profiles.path)
        self.calibration = CalibrationSession(self.loop, self.profiles, sequence, pictures, self._record_target)
        self.activity = "the check" if is_check else "the calibration"
        return self.calibration

    def end_calibration(self) -> None:
        if self.calibration is not None:
            self.calibration.close()
            self.calibration = self.activity = None

    async def recentre(self) -> None:
        with self.busy("recentring"):
            self.require_cameras()
            await self.profiles.recentre()

    # Recordings and models.

    def start_recording(self, folder: Path) -> None:
        if self.recorder is None:
            self.recorder = self._recording.enter_context(recording(self.loop, folder))
            log.info("Recording to %s.", folder)

    def stop_recording(self) -> None:
        recorder, self.recorder = self.recorder, None
        self._recording.close()
        if recorder is not None and recorder.failure is None:
            log.info("Recorded %.1f s to %s.", recorder.seconds, recorder.folder)

    def _record_target(self, table: str, span: Span) -> None:
        if self.recorder is not None:
            self.recorder.add_target(table, span)

    def finished_recordings(self) -> list[str]:
        growing = self.recorder.folder if self.recorder else None
        return [name for name in self.home.recording_names() if self.home.recordings / name != growing]

    def delete_recording(self, name: str) -> None:
        self.require_idle()
        if self.trainer.job is not None and name in self.trainer.job.recordings:
            raise SettingsError("A model is being trained on this recording. Let it finish, or discard it.")
        delete_recording(self.home, name)

    def models(self) -> dict[str, Path]:
        """Return the models by name: the page's own, and one that an argument named."""
        unjudged = self.trainer.job.model if self.trainer.job else None
        folders = [*self.home.finished_models(), *filter(None, [self.profiles.pending.model])]
        return {folder.name: folder for folder in folders if folder.name != unjudged and folder.is_dir()}

    def delete_model(self, folder: Path) -> None:
        """A profile holds its own copy of the network, so it goes on working."""
        self.require_idle()
        shutil.rmtree(folder)
        if self.profiles.pending.model == folder:
            self.profiles.set_model(None)
            self.remember_profile()

    def start_training(self, recordings: list[str], minutes: float) -> None:
        path = self.profiles.path
        if FACE in self.loop.rig.cameras or any(self.home.shows_a_face(name) for name in recordings):
            raise SettingsError("The page trains only for eye cameras, on their recordings.")
        job = TrainingJob(
            recordings=recordings,
            model=dated(self.home.models).name,
            minutes=minutes,
            recipe=self._recipe,
            framing=self.profiles.framing,
            profile=path.relative_to(self.home.folder) if path.is_relative_to(self.home.folder) else path,
        )
        self.trainer.start(job)

    def _is_training_for(self, path: Path) -> bool:
        return self.trainer.job is not None and self.home.folder / self.trainer.job.profile == path

    async def judge_training(self) -> None:
        """Once a model is trained and nothing stands in the way, refit the profile that it was started for."""
        job, profiles = self.trainer.job, self.profiles
        if job is None or not self.trainer.is_trained or self.activity is not None:
            return
        path = self.home.folder / job.profile
        if path in profiles.candidates:
            return
        name = profiles.name_of(path)
        try:
            with self.busy("the new model's trial"):
                await profiles.refit(path, self.home.models / job.model)
            if path in profiles.candidates:
                verdict = f"It did not replace the model of {name} by itself. {profiles.candidates[path].drawbacks[0]}"
            else:
                verdict = f"It did at least about as well as the model of {name}, and replaced it."
        except (GazeShiftError, OSError) as error:
            verdict = f"It could not be tried on {name}. {error} You can choose it for the next calibration."
        self.trainer.conclude(f"Trained the model {job.model}. {verdict}")
        self.remember_profile()
