"""A calibration that has been fitted, and is not yet in use."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from gazeshift.core.screen import Screen
from gazeshift.errors import CalibrationError
from gazeshift.realtime.origin import Origin
from gazeshift.realtime.recentre_clip import Clip, is_recentred, load_clip, recentred_on
from gazeshift.realtime.subjects.choice import subject_of
from gazeshift.realtime.subjects.subject import Subject
from gazeshift.sources.framing import Framing
from gazeshift.tracking.profile import Profile

TARGETS_FILE = "targets.csv"
# Two calibrations of one wearer differ by this much by chance, and the newer has the headset where it now sits.
_SAME_ERROR_DEG, _SAME_ERROR_SHARE = 0.15, 0.2


@dataclass(frozen=True)
class Candidate:
    profile: Profile
    pictures: Path
    clip: Clip | None = None  # On which it is recentred.
    drawbacks: list[str] = field(default_factory=list)  # With any, it waits for the user's choice.

    def recentred(self, clip: Clip) -> "Candidate":
        try:
            return replace(self, profile=recentred_on(clip, self.profile), clip=clip)
        except CalibrationError:
            return self.without_recentre()

    def without_recentre(self) -> "Candidate":
        drawback = "It cannot take over the last recentre, so recentre again if you use it."
        return self if drawback in self.drawbacks else replace(self, drawbacks=[*self.drawbacks, drawback])


def fit(
    subject: Subject,
    pictures: Path,
    framing: Framing,
    model: Path | None,
    origin: Origin,
    screen: Screen | None,
    old: Profile | None,
) -> Candidate:
    """Fit a profile on a calibration's pictures, and compare it with the `old` one. It takes some seconds."""
    profile = subject.calibrate(pictures / TARGETS_FILE, framing, model, screen, origin)
    profile = replace(origin, frames=pictures.name, model=model.name if model else None).stamp(profile)
    return Candidate(profile, pictures, drawbacks=drawbacks(profile, old))


def refit(pictures: Path, framing: Framing, model: Path | None, old: Profile) -> Candidate:
    """Fit again on the pictures of the `old` profile, and repeat its recentre."""
    candidate = fit(subject_of(old), pictures, framing, model, Origin.of(old), old.screen, old)
    if (clip := load_clip(pictures, old)) is not None:
        return candidate.recentred(clip)
    return candidate.without_recentre() if is_recentred(old) else candidate


def drawbacks(new: Profile, old: Profile | None) -> list[str]:
    """Say in which ways a new calibration is worse than the one in use."""
    if old is None or not old.settings.is_calibrated:
        return []
    if new.settings.face and not old.settings.face:
        return ["It is for a webcam, and the one in use is for eye cameras."]
    if old.settings.face and not new.settings.face:
        return ["It is for eye cameras, and the one in use is for a webcam."]
    found = []
    if Origin.of(new).approximate and not Origin.of(old).approximate:
        found.append("It is approximate, and the one in use is not.")
    if len(new.settings.eyes) < len(old.settings.eyes):
        found.append("It has one eye, and the one in use has two.")
    old_deg = old.settings.error_deg
    if new.settings.error_deg > old_deg + max(_SAME_ERROR_DEG, _SAME_ERROR_SHARE * old_deg):
        found.append("Its error is higher.")
    return found
