"""What lies in the home folder, as the page lists it. Only what has changed on disk is read again."""

import shutil
from dataclasses import dataclass, replace
from functools import lru_cache
from math import radians, tan
from pathlib import Path

import av

from gazeshift.core.fingerprint import file_stamp
from gazeshift.errors import ModelError
from gazeshift.realtime.home import Home
from gazeshift.realtime.origin import Origin
from gazeshift.sources.stream import LIVE_START_TAG
from gazeshift.tracking.model import ModelSettings
from gazeshift.tracking.profile import Profile
from gazeshift.training.picture_cache import PictureCache

BUILT_IN = "Built-in"


@dataclass(frozen=True)
class ProfileFacts:
    """With no `error_deg` it is not calibrated, and with no `model` the page did not fit it."""

    unix_s: float | None = None
    error_deg: float | None = None
    model: str | None = None
    is_approximate: bool = False
    pictures: str | None = None  # The name of those that it was fitted on.
    is_damaged: bool = False
    error_is_expected: bool = False  # The targets were too few to measure it.
    webcam_error_cm: float | None = None  # On the screen, if it is for a webcam.


def facts_of(profile: Profile, unix_s: float | None = None) -> ProfileFacts:
    origin, settings = Origin.of(profile), profile.settings
    model = None if origin.frames is None else origin.model or BUILT_IN
    error_deg = settings.error_deg if settings.is_calibrated else None
    error_cm = None
    if settings.face and profile.screen and error_deg is not None:
        error_cm = profile.screen.known_distance_cm() * tan(radians(error_deg))
    facts = ProfileFacts(unix_s, error_deg, model, origin.approximate, origin.frames)
    return replace(facts, error_is_expected=settings.error_is_expected, webcam_error_cm=error_cm)


def profile_facts(path: Path) -> ProfileFacts:
    return _profile_facts(path, file_stamp(path)) if path.is_file() else ProfileFacts()


@lru_cache(1024)
def _profile_facts(path: Path, stamp: object) -> ProfileFacts:
    try:
        return facts_of(Profile.load(path), path.stat().st_mtime)
    except ModelError:
        return ProfileFacts(path.stat().st_mtime, is_damaged=True)


def size_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.glob("*") if path.is_file())


def trained_s(model: Path) -> float | None:
    return (ModelSettings.load(model).training or {}).get("seconds")


def recorded_span(folder: Path) -> tuple[float, float]:
    """Return when a recording began and ended, in Unix time."""
    spans = [_video_span(path, file_stamp(path)) for path in folder.glob("*.mkv")] or [(0, 0)]
    return min(start_s for start_s, _ in spans), max(end_s for _, end_s in spans)


@lru_cache(1024)
def _video_span(path: Path, stamp: object) -> tuple[float, float]:
    written_s = path.stat().st_mtime
    try:
        with av.open(str(path)) as video:
            start_s = float(video.metadata[LIVE_START_TAG])
            # A recorder that was killed has noted no duration.
            return start_s, start_s + video.duration / av.time_base if video.duration else written_s
    except (av.FFmpegError, KeyError, ValueError):
        return written_s, written_s


def delete_recording(home: Home, name: str) -> None:
    """Delete it with every copy of its pictures: those of calibrations made during it, and decoded frames."""
    start_s, end_s = recorded_span(home.recordings / name)
    for pictures in home.pictures().values():
        their_start_s, their_end_s = recorded_span(pictures)
        if their_start_s < end_s and start_s < their_end_s:
            shutil.rmtree(pictures)
    PictureCache.at(None).forget(home.recordings / name)  # Where `gazeshift train` decodes.
    shutil.rmtree(home.recordings / name)
