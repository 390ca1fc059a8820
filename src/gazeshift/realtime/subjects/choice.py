"""The subject of some cameras, or of a profile."""

from collections.abc import Collection

from gazeshift.core.screen import Screen
from gazeshift.realtime.subjects.eyes import Eyes
from gazeshift.realtime.subjects.face import Face
from gazeshift.realtime.subjects.subject import FACE, Subject
from gazeshift.sources.recording import BOTH_EYES
from gazeshift.tracking.profile import Profile
from gazeshift.tracking.webcam.settings import Webcam


def subject_for(sides: Collection[str], webcam: Webcam, screen: Screen | None) -> Subject:
    return Face(webcam, screen) if FACE in sides else Eyes(side_by_side=BOTH_EYES in sides)


def subject_of(profile: Profile) -> Subject:
    face = profile.settings.face
    if face is None:
        return Eyes(side_by_side=profile.settings.framing.side_by_side)
    return Face(face.webcam, person=face.person)
