"""The part of the page's state that shows each eye, or the face."""

from dataclasses import asdict
from typing import Any

import numpy as np

from gazeshift.core.screen import DESK_DISTANCE_CM
from gazeshift.realtime.advice import face_advice, picture_advice
from gazeshift.realtime.health import trouble
from gazeshift.realtime.session import LiveSession
from gazeshift.realtime.subjects.eye_engine import EyeEngine, fitting_view
from gazeshift.realtime.subjects.face import Face
from gazeshift.realtime.subjects.face_engine import FaceEngine
from gazeshift.realtime.subjects.subject import FACE
from gazeshift.realtime.web.previews import picture_url, pupil_ring
from gazeshift.samples import Sample
from gazeshift.sources.framing import View

Json = dict[str, Any]


class CameraCards:
    def __init__(self, session: LiveSession, recent: list[Sample], *, has_pictures: bool) -> None:
        self._session, self._recent, self._has_pictures = session, recent, has_pictures
        self._rig, self._engine, self._framing = session.loop.rig, session.loop.engine, session.profiles.framing

    def eyes(self) -> dict[str, Json]:
        return {
            self._framing.eye_of(source): self._eye(side, source)
            for side in self._rig.cameras
            for source in self._rig.sources(side)
            if side != FACE
        }

    def face(self) -> Json | None:
        subject, engine = self._rig.subject, self._engine
        if not isinstance(subject, Face):
            return None
        loader = subject.loader
        card, image, view = self._card(FACE, FACE)
        is_loading = loader.networks is None and loader.failure is None
        card["networks"] = {"is_loading": is_loading, "download": loader.download, "failure": loader.failure}
        card["seat_cm"] = DESK_DISTANCE_CM  # From where the targets' angles count.
        if image is None or not isinstance(engine, FaceEngine):
            return card
        sighting = engine.sighting if self._recent else None
        if sighting is not None:
            card["advice"] = card["advice"] or face_advice(sighting, self._recent)
        if sighting is not None and sighting.face is not None:
            card["seat_cm"] = card["distance_cm"] = round(sighting.face.eye_position_mm[2] / 10)
            if engine.view == view:
                points_px = sighting.face.landmarks.points_px[:, :2]
                card["box_px"] = [*points_px.min(axis=0).tolist(), *np.ptp(points_px, axis=0).tolist()]
        if engine.screen is not None:
            card["seat_cm"] = engine.screen.distance_cm
        return card

    def _eye(self, side: str, source: str) -> Json:
        card, image, view = self._card(side, source)
        if image is None:
            return card
        engine, eye, frame_wh = self._engine, self._framing.eye_of(source), card["frame_wh"]
        own = [sample.eyes[eye] for sample in self._recent if eye in sample.eyes]
        if self._rig.cameras[side].is_giving_frames:
            card["advice"] = card["advice"] or picture_advice(view.apply(image), own)
        tracked = engine.view(source) if isinstance(engine, EyeEngine) else None
        if own and engine and tracked and engine.sizes_wh[source] == frame_wh:
            card["pupil"] = pupil_ring(own[-1], tracked, view, frame_wh)
        if self._has_pictures:
            card["frame_url"] = picture_url(image, View())
        return card

    def _card(self, side: str, source: str) -> tuple[Json, np.ndarray | None, View]:
        """Return what all cards have, with the camera's latest picture and the view in which it is shown."""
        camera, frame = self._rig.cameras[side], self._rig.latest.get(side)
        chosen = self._framing.view(self._framing.eye_of(source))
        card: Json = {
            "camera": camera.name,
            "trouble": trouble(self._rig, side),
            "advice": self._session.mistakes.of(side),
            "fps": 1 / camera.period_s if camera.is_giving_frames else 0,
            "damaged": camera.damaged,
            "clock_faults": camera.clock.faults,
            "reconnects": camera.reconnects,
            "view": asdict(chosen),
        }
        if frame is None:
            return card, None, chosen
        image = self._rig.images(side, frame)[source]
        frame_wh = (image.shape[1], image.shape[0])
        view = fitting_view(chosen, frame_wh)
        card |= {"frame_wh": frame_wh, "view_wh": view.size_wh(frame_wh)}
        if view != chosen:
            card["advice"] = "The crop reaches outside this camera's picture. Crop it again."
        if self._has_pictures:
            card["view_url"] = picture_url(image, view)
        return card, image, view
