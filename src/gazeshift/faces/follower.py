"""One person's face through a video: found, followed, lost and found again."""

import numpy as np

from gazeshift.faces.appearance import Appearance, likeness, pattern_of
from gazeshift.faces.face import DEFAULT_FOV_DEG, Face
from gazeshift.faces.mesh import Landmarks
from gazeshift.faces.networks import FaceNetworks
from gazeshift.faces.region import Region
from gazeshift.faces.track import FaceTrack

_MAX_CANDIDATES = 5
_ALIKE = 0.6  # The correlation of two appearances.
_SAME_PLACE = 0.35  # As `Region.distance_to` measures it.
_CHECK_PERIOD_S = 0.5
_LEARNING_SHARE = 0.05  # Of each check, in the remembered appearance.


class FaceFollower:
    """Follows the largest face of the first frame that has one, and keeps to that person when others appear.

    Faces are only compared by a coarse pattern. A lost person is taken to be the face that looks as they did or,
    failing that, one in their place. Whoever has the `known` appearance is preferred to all others. `fov_deg` is the
    camera's field of view across the diagonal.
    """

    def __init__(
        self,
        networks: FaceNetworks | None = None,
        fov_deg: float = DEFAULT_FOV_DEG,
        known: Appearance | None = None,
    ) -> None:
        self._networks, self._fov_deg, self._known = networks or FaceNetworks(), fov_deg, known
        self.reset()

    def reset(self) -> None:
        """Forget who was followed, and start as at the first frame."""
        self._track: FaceTrack | None = None
        self._place: Region | None = None
        self.appearance: Appearance | None = None  # Of the followed person, lately.
        self._checked_s = -np.inf

    def update(self, image: np.ndarray, time_s: float) -> Face | None:
        """Return the person's face in the next frame, or None if it does not show."""
        face = self._track.update(image, time_s) if self._track else None
        has_leapt = face and self._place and self._place.distance_to(face.landmarks.region) > _SAME_PLACE
        if face is None or has_leapt:
            face = self._search(image, time_s)
        elif abs(time_s - self._checked_s) >= _CHECK_PERIOD_S:
            self._checked_s = time_s
            if person := self._better_match(image, face.landmarks):
                face = self._start(image, time_s, person)
            if face is not None:
                self._remember(image, face.landmarks)
        if face is not None:
            self._place = face.landmarks.region
        return face

    def _search(self, image: np.ndarray, time_s: float) -> Face | None:
        self._track, faces, place = None, self._faces(image), self._place
        in_place = (face for face in faces if place is None or place.distance_to(face.region) <= _SAME_PLACE)
        person = self._lookalike(image, faces) or next(in_place, None)
        face = self._start(image, time_s, person) if person else None
        if face is not None and self.appearance is None:
            self._remember(image, face.landmarks)
        return face

    def _better_match(self, image: np.ndarray, followed: Landmarks) -> Landmarks | None:
        """The mesh may have slid onto someone who passed in front, or the known person may have come."""
        if likeness(image, followed.region, self._known or self.appearance) >= _ALIKE:
            return None
        person = self._lookalike(image, [followed, *self._faces(image, besides=followed.region)])
        return None if person is followed else person

    def _start(self, image: np.ndarray, time_s: float, landmarks: Landmarks) -> Face | None:
        self._track = FaceTrack(self._networks, landmarks.region, self._fov_deg)
        return self._track.update(image, time_s)

    def _faces(self, image: np.ndarray, besides: Region | None = None) -> list[Landmarks]:
        regions = [one.region for one in self._networks.detector.detect(image)[:_MAX_CANDIDATES]]
        others = [region for region in regions if besides is None or besides.distance_to(region) > _SAME_PLACE]
        fits = (self._networks.mesh.find(image, region) for region in others)
        return [landmarks for landmarks in fits if landmarks is not None]

    def _lookalike(self, image: np.ndarray, faces: list[Landmarks]) -> Landmarks | None:
        for appearance in (self._known, self.appearance):
            likenesses = [likeness(image, face.region, appearance) for face in faces]
            if max(likenesses, default=0) >= _ALIKE:
                self.appearance = appearance  # Whoever stood in for the known person is forgotten.
                return faces[int(np.argmax(likenesses))]
        return None

    def _remember(self, image: np.ndarray, landmarks: Landmarks) -> None:
        now = pattern_of(image, landmarks.region)
        before = now if self.appearance is None else np.array(self.appearance)
        self.appearance = tuple((before + _LEARNING_SHARE * (now - before)).tolist())
