"""Set a session up from the arguments of `live`, before any camera opens."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from gazeshift.core.atomic import check_folder
from gazeshift.core.downloads import fetch
from gazeshift.errors import ModelError, SettingsError
from gazeshift.faces.published import FACE_FILES
from gazeshift.realtime.rig import Rig, name_cameras
from gazeshift.realtime.session import LiveSession
from gazeshift.realtime.subjects.subject import FACE
from gazeshift.sources.framing import Framing
from gazeshift.tracking.model import Model
from gazeshift.tracking.profile import Profile
from gazeshift.tracking.webcam.settings import Webcam
from gazeshift.training.recipe import load_recipe

log = logging.getLogger(__name__)


def checked_recipe(recipe: str | PathLike[str]) -> str:
    """A training may go on in a later run, from another working directory."""
    load_recipe(recipe)
    return str(Path(recipe).absolute() if Path(recipe).is_file() else recipe)


def check_profile(session: LiveSession, *, is_named: bool, page: bool) -> None:
    """On the page, a profile can be created, and one of its own can be restored."""
    profiles = session.profiles
    if profiles.damage and (is_named or not page):
        raise ModelError(profiles.damage)
    if is_named and profiles.profile is None:
        if not page:
            raise ModelError(f"{profiles.path} does not exist. Run without --no-page to calibrate and create it.")
        check_folder(profiles.path.parent)


def choose_pending(session: LiveSession, rig: Rig, model: Path | None, framing: Framing | None, *, page: bool) -> None:
    """Choose the next calibration's model and views: those given, or else those that the page was left with."""
    profiles, settings = session.profiles, session.settings
    if settings.chosen_for == str(profiles.path) and (page or profiles.profile is None):
        profiles.set_views(settings.views)
        profiles.set_model(Path(settings.model) if settings.model and Path(settings.model).is_dir() else None)
    if model is not None:
        encoder = Model(model)
        framing = framing or encoder.settings.framing
        profiles.set_model(encoder.folder)
    if framing is not None:
        profiles.set_views(rig.subject.views(framing))
        if profiles.has_pending and not page:
            raise SettingsError("A profile holds its own model, crop and rotation. Leave those options out.")


def implies_side_by_side(left: object, right: object, framing: Framing | None, profile: Profile | None) -> bool:
    """Say whether one camera is given, with a framing or a profile that is for two eyes in one picture."""
    framings = [framing, profile.settings.framing if profile else None]
    return (left is None) != (right is None) and any(one is not None and one.side_by_side for one in framings)


def choose_rig(
    session: LiveSession, left: object, right: object, face: object, *, side_by_side: bool, swap: bool, page: bool
) -> Rig:
    """Return the cameras given, or else the remembered ones. `swap` reverses what is remembered of them."""
    if isinstance(face, bool | Webcam):
        raise SettingsError("Here, face names the webcam, such as 0. Give its place and field of view as webcam.")
    left_name, right_name, face_name = (None if name is None else str(name) for name in (left, right, face))
    names = name_cameras(left_name, right_name, side_by_side, face_name) or session.settings.cameras
    if not (names or page):
        raise SettingsError("Give a camera with --left, --right or --face. `gazeshift cameras` lists them.")
    rig = session.open_rig(names, swap=swap)
    if FACE in names and not page:  # Only the page can show a download, and offer to try it again.
        fetch(*FACE_FILES)
    return rig


def open_outputs(
    session: LiveSession, given: Sequence[tuple[str, str]], smoothing_hz: float | None, *, remember: bool, page: bool
) -> None:
    """`given` has kinds and addresses. With the page, samples are served unless that was switched off."""
    outputs, settings = session.outputs, session.settings
    if remember:
        outputs.avatar.settings = settings.avatar
    if smoothing_hz is not None:
        outputs.avatar.settings = replace(outputs.avatar.settings, smoothing_hz=smoothing_hz)
    for kind, address in given:
        outputs.add_for_this_run(kind, address)
    remembered = settings.outputs if remember else {}
    outputs.add_remembered(remembered)
    if page and outputs.websocket is None and "websocket" not in remembered:
        outputs.switch("websocket", "", outputs.connect("websocket", ""))


def announce(session: LiveSession, samples_address: str | None, *, is_heard: bool) -> None:
    """`is_heard` says that gaze has a use even with no output."""
    profiles = session.profiles
    if profiles.damage:
        log.warning("%s", profiles.damage)
    elif profiles.profile is None:
        what = "a rough gaze" if FACE in session.loop.rig.cameras else "openness and pupil size"
        log.info("%s is not calibrated yet, so there is only %s.", profiles.path.name, what)
    elif profiles.origin.approximate:
        log.info("%s is approximate: it was calibrated on cues.", profiles.path.name)
    for output in session.outputs.by_name.values():
        if output.problem:
            log.warning("The remembered output %s is off. %s", output.kind, output.problem)
        if output.sender is not None:
            is_remembered = not output.is_for_this_run and output.kind in session.settings.outputs
            name = f"WebSocket at {samples_address}" if output.kind == "websocket" else output.sender.name
            log.info("Sending%s: %s", ", as remembered from the page" if is_remembered else "", name)
            is_heard = True
    if not is_heard:
        log.warning("Nothing receives the gaze. Give --osc, --lsl, --websocket or --record.")
