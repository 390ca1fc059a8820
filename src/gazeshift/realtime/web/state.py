"""The one state that the page renders. It is read afresh from the session, the outputs and the files."""

import statistics
from dataclasses import asdict
from pathlib import Path
from typing import Any

from gazeshift.core.history import earlier_versions, version_kind
from gazeshift.outputs.websocket import sample_json
from gazeshift.realtime import library
from gazeshift.realtime.advice import profile_advice
from gazeshift.realtime.health import why_not_ready
from gazeshift.realtime.osc_input import OscInput
from gazeshift.realtime.session import LiveSession
from gazeshift.realtime.web.camera_cards import CameraCards
from gazeshift.realtime.web.notices import Notices
from gazeshift.samples import Sample
from gazeshift.sources.cameras.naming import kind_of

Json = dict[str, Any]


class PageState:
    def __init__(self, session: LiveSession, osc: OscInput, notices: Notices, samples_address: str) -> None:
        self._session, self._osc, self._notices, self._samples_address = session, osc, notices, samples_address
        self._loop, self._profiles, self._home = session.loop, session.profiles, session.home

    def read(self, *, pictures: bool) -> Json:
        session, loop, rig = self._session, self._loop, self._loop.rig
        recent, delays_s, pose = loop.recent_samples(), loop.delays_s.copy(), session.outputs.pose
        cards = CameraCards(session, recent, has_pictures=pictures)
        state = {
            "cameras": {
                "names": rig.names,
                "kind": next(map(kind_of, rig.names.values()), None),
                "swap": rig.swap,
                "problem": why_not_ready(rig),
            },
            "eyes": cards.eyes(),
            "face": cards.face(),
            "sample": sample_json(recent[-1]) if recent else None,
            "delay_ms": 1000 * statistics.median(delays_s) if recent and delays_s else None,
            "activity": session.activity,
            "profile": self._profile(recent),
            "profiles": [self._listed_profile(name, path) for name, path in self._profiles.paths().items()],
            "change": self._profiles.change and asdict(self._profiles.change),
            "check": self._profiles.check,
            "outputs": self._outputs(recent),
            "avatar": asdict(session.outputs.avatar.settings),
            "pose": pose._asdict() | {"lids": {side: lid._asdict() for side, lid in pose.lids.items()}},
            "osc_input": {"oscquery": self._osc.uses_oscquery, "ports": self._osc.ports},
            "recorded_s": session.recorder and session.recorder.seconds,
            "recordings": [self._recording(name) for name in session.finished_recordings()],
            "models": [self._model(folder) for folder in session.models().values()],
            "training": self._training(),
            "verdict": session.trainer.verdict and self._home.shorten(session.trainer.verdict),
            "screen": session.settings.screen and session.settings.screen.model_dump(),
            "choices": session.settings.choices.model_dump(),
            "notices": [one | {"text": self._home.shorten(one["text"])} for one in self._notices.recent()],
            "home": str(self._home.folder),
        }
        return state | {"next_step": _next_step(state)}

    def _profile(self, recent: list[Sample]) -> Json:
        """The one that is tracking, whatever its file holds."""
        profiles, engine = self._profiles, self._loop.engine
        facts = library.facts_of(profiles.profile) if profiles.profile else library.ProfileFacts()
        damage = profiles.damage and "This profile's file is damaged. Restore an earlier version, or delete it."
        return asdict(facts) | {
            "name": profiles.name_of(profiles.path),
            "gives_gaze": self._loop.gives_gaze,
            "problem": damage or (engine and engine.mismatch) or profile_advice(recent),
            "next_model": profiles.pending.model and profiles.pending.model.name,
            "has_pending": profiles.has_pending,
            "can_refit": profiles.has_pending and profiles.pictures_of(profiles.path) is not None,
        }

    def _listed_profile(self, name: str, path: Path) -> Json:
        candidate = self._profiles.candidates.get(path)
        waiting = candidate and asdict(library.facts_of(candidate.profile)) | {"drawbacks": candidate.drawbacks}
        versions = [
            asdict(library.profile_facts(version)) | {"name": version.name, "kind": version_kind(version)}
            for version in earlier_versions(path)
        ]
        own = {"name": name, "is_own": path.parent == self._home.profiles, "versions": versions, "candidate": waiting}
        return asdict(library.profile_facts(path)) | own

    def _outputs(self, recent: list[Sample]) -> list[Json]:
        outputs = self._session.outputs
        return [
            {
                "name": name,
                "kind": output.kind,
                "address": self._samples_address if output.kind == "websocket" else output.address,
                "is_on": output.sender is not None,
                "is_for_this_run": output.is_for_this_run,
                "state": outputs.state_of(output, recent),
                "problem": output.problem,
            }
            for name, output in outputs.by_name.items()
        ]

    def _recording(self, name: str) -> Json:
        start_s, end_s = library.recorded_span(self._home.recordings / name)
        facts = {"seconds": end_s - start_s, "bytes": library.size_bytes(self._home.recordings / name)}
        return facts | {"name": name, "shows_a_face": self._home.shows_a_face(name)}

    def _model(self, folder: Path) -> Json:
        facts = {"seconds": library.trained_s(folder), "bytes": library.size_bytes(folder)}
        return facts | {"name": folder.name, "is_own": folder.parent == self._home.models}

    def _training(self) -> Json | None:
        trainer = self._session.trainer
        if trainer.job is None:
            return None
        path = self._home.folder / trainer.job.profile
        if trainer.process is None:
            line, share = "Paused. What it has learnt is kept.", None
        elif not trainer.is_trained:
            line, share = trainer.process.progress()
        elif path in self._profiles.candidates:
            line, share = "Trained. It is tried once you have chosen between the two calibrations.", None
        else:
            line, share = "Trained. Trying it on the last calibration.", None
        is_paused = trainer.process is None
        return {"profile": self._profiles.name_of(path), "line": line, "share": share, "is_paused": is_paused}


def _next_step(state: Json) -> Json:
    """Return what to do now, and the section of the page in which to do it."""
    profile, face = state["profile"], state["face"]
    cards = [face] if face else state["eyes"].values()
    networks = face["networks"] if face else {}
    is_sending = any(one["state"] == "sending" for one in state["outputs"])
    is_switched_on = any(one["is_on"] and one["kind"] != "websocket" for one in state["outputs"])
    steps = [
        (not cards, "cameras", "Say what kind of camera you have, and connect it."),
        (networks.get("failure"), "cameras", "The networks that read faces could not be had. See why below."),
        (networks.get("is_loading"), "cameras", "Getting the networks that read faces."),
        (state["cameras"]["problem"], "cameras", "Waiting for the cameras. Check their cables and power."),
        (any(card["advice"] for card in cards), "cameras", "Mend the picture, as it says below it."),
        (any(one["candidate"] for one in state["profiles"]), "calibration", "Choose between the two calibrations."),
        (profile["problem"], "calibration", profile["problem"]),
        (face and profile["error_deg"] is None, "calibration", "You are in view. Now calibrate."),
        (profile["error_deg"] is None, "calibration", "The cameras work. Now calibrate."),
        (face and not (is_sending or is_switched_on), "calibration", "Press Show my gaze, or switch on an output."),
        (not (is_sending or is_switched_on), "sending", "Switch on the program that should get your gaze."),
        (not is_sending, "sending", "No gaze is reaching a program. See the state of each output."),
        (True, "sending", "All set: your gaze is being sent."),
    ]
    return next({"section": section, "text": text} for applies, section, text in steps if applies)
