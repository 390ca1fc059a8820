"""The profile in use, and the only ways in which any profile changes."""

import asyncio
import logging
import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path

from gazeshift.core.atomic import check_output
from gazeshift.core.history import earlier_versions, history_folder
from gazeshift.core.screen import Screen
from gazeshift.errors import CalibrationError, ModelError, OutputError, SettingsError
from gazeshift.realtime.candidate import Candidate, fit, refit
from gazeshift.realtime.home import Home
from gazeshift.realtime.library import profile_facts
from gazeshift.realtime.loop import TrackingLoop
from gazeshift.realtime.origin import Origin
from gazeshift.realtime.recentre_clip import Clip, capture_clip, recentred_on, save_clip
from gazeshift.realtime.subjects.choice import subject_of
from gazeshift.realtime.subjects.subject import FACE
from gazeshift.sources.framing import Framing, View
from gazeshift.sources.recording import ONE_EYE
from gazeshift.tracking.profile import SIGNATURE, Profile

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PendingSettings:
    """For the next calibration. A profile's gaze changes only once one has been fitted with them."""

    views: dict[str, View] = field(default_factory=lambda: dict.fromkeys(("left", "right", FACE), View()))
    model: Path | None = None  # None for the built-in one.


@dataclass(frozen=True)
class Change:
    name: str
    action: str
    old_deg: float | None
    new_deg: float


class ProfileManager:
    """Every change names the path of its profile, which need not be the one in use by the time that it is made."""

    def __init__(self, loop: TrackingLoop, home: Home, path: Path) -> None:
        self._loop, self._home, self._first_path = loop, home, path
        self.pending = PendingSettings()
        self.candidates: dict[Path, Candidate] = {}  # Worse than their profile, so they wait for the user.
        self.change: Change | None = None  # The latest.
        self.open(path)

    def name_of(self, path: Path) -> str:
        return path.stem if path.parent == self._home.profiles else f"file: {path.name}"

    def paths(self) -> dict[str, Path]:
        """Return every profile by name. The one in use has no file until it is calibrated."""
        paths = [*map(self._home.profile, self._home.profile_names()), self.path]
        if self._first_path.parent != self._home.profiles:
            paths.append(self._first_path)
        return {self.name_of(path): path for path in sorted(paths)}

    def open(self, path: Path) -> None:
        """A damaged file counts as no calibration, so that the page can offer an earlier version."""
        profile, self.damage = None, None
        try:
            profile = _load(path)
        except ModelError as error:
            self.damage = str(error)
        self.path = path
        self._use(profile)
        self.revert()

    @property
    def framing(self) -> Framing:
        """That of the next calibration."""
        return self._loop.rig.subject.framing(self.pending.views, self.profile)

    @property
    def has_pending(self) -> bool:
        return self.profile is not None and self.pending != self._settings_of(self.profile)

    def set_pending(self, pending: PendingSettings) -> None:
        self.pending = pending
        self._loop.use_profile(self.profile, pending.views)

    def set_views(self, views: dict[str, View]) -> None:
        self.set_pending(replace(self.pending, views=self.pending.views | views))

    def set_model(self, model: Path | None) -> None:
        self.set_pending(replace(self.pending, model=model))

    def revert(self) -> None:
        if self.profile is not None:
            self.set_pending(self._settings_of(self.profile))

    def _settings_of(self, profile: Profile) -> PendingSettings:
        framing, name = profile.settings.framing, Origin.of(profile).model
        if ONE_EYE in profile.settings.eyes:
            framing = replace(framing, right=framing.left)
        models = [*filter(None, [self.pending.model]), *self._home.finished_models()]
        model = next((folder for folder in models if folder.name == name), None)
        return PendingSettings(PendingSettings().views | subject_of(profile).views(framing), model)

    def pictures_of(self, path: Path) -> Path | None:
        """Return the pictures that a profile was fitted on, if they are still there."""
        return self._home.pictures().get(profile_facts(path).pictures or "")

    async def fit(self, pictures: Path, origin: Origin, screen: Screen | None) -> Candidate:
        """Fit the pending settings on new pictures. Nothing changes until `offer`."""
        subject, model = self._loop.rig.subject, self.pending.model
        return await asyncio.to_thread(fit, subject, pictures, self.framing, model, origin, screen, self.profile)

    async def refit(self, path: Path, model: Path | None) -> None:
        """Fit a model on the pictures of a profile's last calibration, and offer the result."""
        old, pictures = _load(path), self.pictures_of(path)
        if old is None or pictures is None:
            raise CalibrationError("The pictures of this calibration are not here. Calibrate again.")
        framing = subject_of(old).framing(self.pending.views, old) if path == self.path else old.settings.framing
        self.offer(path, await asyncio.to_thread(refit, pictures, framing, model, old))

    def offer(self, path: Path, candidate: Candidate) -> None:
        replaced = self.candidates.get(path)
        self.candidates[path] = candidate
        if replaced is not None:
            self.release(replaced.pictures)
        if candidate.drawbacks:
            log.warning("The new calibration waits for your choice. %s", " ".join(candidate.drawbacks))
        else:
            self.adopt(path)

    def adopt(self, path: Path) -> None:
        if path not in self.candidates:
            raise CalibrationError("No calibration is waiting.")
        candidate, old_pictures = self.candidates[path], self.pictures_of(path)
        self._replace(path, candidate.profile, "Calibrated", candidate.clip)
        self.discard(path)
        error_deg = candidate.profile.settings.error_deg
        how_well = "approximately" if Origin.of(candidate.profile).approximate else f"to {error_deg:.2f}°"
        log.info("Calibrated %s %s.", self.name_of(path), how_well)
        for pictures in {old_pictures, *candidate.pictures.parent.glob("*")}:  # Also what a killed run has left.
            self.release(pictures)

    def discard(self, path: Path) -> None:
        candidate = self.candidates.pop(path, None)
        if candidate is not None:
            self.release(candidate.pictures)
            if path == self.path:
                self.revert()

    def release(self, pictures: Path | None) -> None:
        """Delete a calibration's pictures, unless a profile or a candidate rests on them."""
        if pictures is None or any(candidate.pictures == pictures for candidate in self.candidates.values()):
            return
        if not any(self.pictures_of(path) == pictures for path in self.paths().values()):
            shutil.rmtree(pictures, ignore_errors=True)

    async def recentre(self) -> None:
        """Take the next second for looking straight ahead. If that fails, the profile stays as it was."""
        path, clip = self.path, await capture_clip(self._loop)
        assert self.profile is not None  # Or there were no gaze to capture.
        profile = await asyncio.to_thread(recentred_on, clip, self.profile)
        if path in self.candidates:
            self.candidates[path] = await asyncio.to_thread(self.candidates[path].recentred, clip)
        try:
            self._replace(path, profile, "Recentred", clip)
            log.info("Recentred.")
        except (OutputError, OSError) as error:
            self._use(profile)
            log.warning("Recentred, but only for this run. %s", error)

    def restore(self, path: Path, version_name: str) -> None:
        versions = {version.name: version for version in earlier_versions(path)}
        if version_name not in versions:
            raise SettingsError("That version is no longer there.")
        self.discard(path)
        self._replace(path, Profile.load(versions[version_name]), "Restored")
        if path == self.path:
            self.revert()

    def unused_path(self, name: str) -> Path:
        path = self._home.profile(name)
        if name.casefold() in map(str.casefold, self.paths()) or history_folder(path).exists():
            raise SettingsError(f"There is a profile named {name} already.")
        return path

    def rename(self, path: Path, new_path: Path) -> None:
        for old, new in ((path, new_path), (history_folder(path), history_folder(new_path))):
            if old.exists():
                old.rename(new)
        if path in self.candidates:
            self.candidates[new_path] = self.candidates.pop(path)
        self.change = None
        if path == self.path:
            self.path = new_path
            self._use(self.profile)

    def delete(self, path: Path) -> None:
        """Delete a profile with its earlier versions and its pictures."""
        self.discard(path)
        pictures = self.pictures_of(path)
        path.unlink(missing_ok=True)
        if history_folder(path).exists():
            shutil.rmtree(history_folder(path))
        self.release(pictures)
        self.change = None
        if path == self.path:  # Not another person's, which the next calibration would replace.
            self.open(path)

    def _replace(self, path: Path, profile: Profile, action: str, clip: Clip | None = None) -> None:
        old_deg = profile_facts(path).error_deg
        check_output(path, "profile", SIGNATURE)
        profile.save(path)
        self.change = Change(self.name_of(path), action, old_deg, profile.settings.error_deg)
        if path == self.path:
            self.damage = None
            self._use(profile)
        pictures = self.pictures_of(path)
        if clip is not None and pictures is not None:
            save_clip(clip, pictures, profile)

    def _use(self, profile: Profile | None) -> None:
        self.profile, self.origin = profile, Origin.of(profile)
        self.check: dict[str, object] | None = None  # The last check of this very profile.
        if profile is not None:
            profile.name = f"The profile {self.name_of(self.path)}"
        self._loop.use_profile(profile, self.pending.views)


def _load(path: Path) -> Profile | None:
    return Profile.load(path) if path.exists() else None
