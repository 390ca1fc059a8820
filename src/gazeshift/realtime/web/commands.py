"""What a page may ask for. Each public method is a command, whose arguments are checked against their types."""

import asyncio
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field, StringConstraints, ValidationError, validate_call

from gazeshift.core.screen import Screen
from gazeshift.errors import CalibrationError, SettingsError
from gazeshift.outputs.websocket import sample_json
from gazeshift.realtime.calibration_session import CalibrationSession
from gazeshift.realtime.home import dated
from gazeshift.realtime.osc_input import OscInput
from gazeshift.realtime.rig import name_cameras
from gazeshift.realtime.session import LiveSession
from gazeshift.realtime.settings import Display, FormChoices, OutputChoice, Pattern, ScreenPlacement, ViewName
from gazeshift.realtime.subjects.face_engine import FaceEngine
from gazeshift.realtime.subjects.subject import FACE
from gazeshift.realtime.target_sequence import MAX_REACH_DEG, check_sequence, cue_sequence
from gazeshift.realtime.web.state import PageState
from gazeshift.sources.cameras.naming import find_cameras
from gazeshift.sources.framing import View
from gazeshift.tracking.model import Model

Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=1000)]
Angle = Annotated[float, Field(ge=-90, le=90)]
AvatarField = Literal["smoothing_hz", "gain", "lid_shut", "lid_open"]

_LEAST_REACH_DEG = 3


class ViewChange(BaseModel):
    """Only the fields that are given change, so two tabs do not undo each other."""

    crop: list[int] | None = None
    rotate_deg: float = 0
    mirror: bool = False


async def perform(commands: "Commands", name: object, arguments: dict[str, Any]) -> Any:
    if not isinstance(name, str) or name.startswith("_") or name not in vars(Commands):
        raise SettingsError(f"There is no command {name!r}.")
    try:
        result = _checked(name)(commands, **arguments)
        return await result if inspect.isawaitable(result) else result
    except ValidationError as error:
        first = error.errors()[0]
        subject = " ".join(part for part in first["loc"] if isinstance(part, str)).replace("_", " ")
        raise SettingsError(f"{subject.capitalize()}: {first['msg'].removeprefix('Input ')}.") from None


@cache
def _checked(name: str) -> Callable[..., Any]:
    return validate_call(getattr(Commands, name))


class Commands:
    """There is one for each open page."""

    def __init__(self, session: LiveSession, osc: OscInput, state: PageState) -> None:
        self._session, self._profiles, self._osc, self._state = session, session.profiles, osc, state
        self._calibration: CalibrationSession | None = None

    def state(self, pictures: bool = False) -> dict[str, Any]:
        return self._state.read(pictures=pictures)

    def sample(self) -> dict[str, Any] | None:
        """The newest, for a page that draws it more often than it reads the state."""
        recent = self._session.loop.recent_samples()
        return sample_json(recent[-1]) if recent else None

    def choose(self, choices: dict[str, Any]) -> None:
        settings = self._session.settings
        settings.choices = FormChoices.model_validate(settings.choices.model_dump() | choices)
        self._session.save_settings()

    # Cameras.

    async def find_cameras(self) -> list[dict[str, str]]:
        return [camera._asdict() for camera in await asyncio.to_thread(find_cameras)]

    async def use_cameras(self, left: Text, right: Text, side_by_side: bool) -> None:
        if not (left or right):
            raise SettingsError("Name a camera for at least one eye.")
        await self._connect(name_cameras(left or None, right or None, side_by_side))

    async def use_webcam(self, camera: Text) -> None:
        await self._connect({FACE: camera})

    async def _connect(self, names: dict[str, str]) -> None:
        self._session.use_rig(await asyncio.to_thread(self._session.open_rig, names))

    def download_again(self) -> None:
        self._session.loop.rig.subject.prepare()

    def follow_nearest(self) -> None:
        self._session.require_idle()
        if isinstance(engine := self._session.loop.engine, FaceEngine):
            engine.forget_person()

    def swap(self, on: bool) -> None:
        self._session.swap(on)

    def set_view(self, eye: ViewName, view: ViewChange) -> None:
        fields = asdict(self._profiles.pending.views[eye]) | view.model_dump(exclude_unset=True)
        self._session.set_view(eye, View(**fields))

    # Profiles.

    def new_profile(self, name: Text) -> None:
        with self._changing_profiles():
            self._profiles.open(self._profiles.unused_path(name))

    def use_profile(self, name: str) -> None:
        with self._changing_profiles():
            self._profiles.open(self._profile(name))

    def rename_profile(self, name: str, new_name: Text) -> None:
        with self._changing_profiles():
            self._session.rename_profile(self._own_profile(name), new_name)

    def delete_profile(self, name: str) -> None:
        with self._changing_profiles():
            self._session.delete_profile(self._own_profile(name))

    def restore(self, name: str, version: str) -> None:
        with self._changing_profiles():
            self._profiles.restore(self._profile(name), version)

    def adopt(self, name: str) -> None:
        with self._changing_profiles():
            self._profiles.adopt(self._profile(name))

    def discard(self, name: str) -> None:
        with self._changing_profiles():
            self._profiles.discard(self._profile(name))

    def use_model(self, name: str | None) -> None:
        """None is the built-in one."""
        with self._changing_profiles():
            self._profiles.set_model(None if name is None else Model(_named(self._session.models(), name)).folder)

    def revert(self) -> None:
        with self._changing_profiles():
            self._profiles.revert()

    async def refit(self) -> None:
        with self._session.busy("the refit"):
            await self._profiles.refit(self._profiles.path, self._profiles.pending.model)
        self._session.remember_profile()

    async def recentre(self) -> None:
        await self._session.recentre()

    @contextmanager
    def _changing_profiles(self) -> Iterator[None]:
        self._session.require_idle()
        yield
        self._session.remember_profile()

    def _profile(self, name: str) -> Path:
        return _named(self._profiles.paths(), name)

    def _own_profile(self, name: str) -> Path:
        path = self._profile(name)
        if path.parent != self._session.home.profiles:
            raise SettingsError("This profile is a file of your own, which the page neither renames nor deletes.")
        return path

    # Calibrating and checking.

    def set_screen(self, screen: ScreenPlacement) -> None:
        self._session.settings.screen = screen
        self._session.save_settings()

    def begin(
        self,
        profile: str,
        pattern: Literal[Pattern, "check"],
        display: Display,
        reach_deg: tuple[Angle, Angle] = MAX_REACH_DEG,
        distance_m: Annotated[float, Field(ge=0.1, le=100)] | None = None,
        screen: Screen | None = None,
    ) -> dict[str, Any]:
        """`profile` is the one that the page shows. `reach_deg` is the largest yaw and pitch on the display."""
        if self._profile(profile) != self._profiles.path:
            raise CalibrationError("Another profile has just been chosen. Start again.")
        if min(reach_deg) < _LEAST_REACH_DEG:
            raise SettingsError("From there the screen spans less than 7°. Sit closer, or check its size.")
        is_heard, subject = display in ("speech", "beeps"), self._session.loop.rig.subject
        if pattern != "check":
            sequence = cue_sequence() if is_heard else subject.calibration_sequence(pattern, reach_deg)
        elif is_heard:
            raise SettingsError("A check needs targets that can be seen.")
        else:
            sequence = check_sequence(reach_deg, np.random.default_rng(), subject.most_reach_deg)
        sequence = replace(sequence, distance_m=distance_m, screen=screen)
        self._calibration = self._session.begin_calibration(sequence, is_check=pattern == "check")
        return asdict(sequence)

    async def dwell(self, index: int) -> None:
        calibration = self._own_calibration()
        if not 0 <= index < len(calibration.sequence.targets_deg):
            raise SettingsError("There is no such target.")
        await calibration.dwell(calibration.sequence.targets_deg[index])

    def glide(self, target_deg: tuple[Angle, Angle]) -> None:
        self._own_calibration().glide(target_deg)

    async def finish(self) -> None:
        calibration = self._own_calibration()
        try:
            await calibration.finish()
            self._session.remember_profile()
        finally:
            if calibration is self._session.calibration:
                self._session.end_calibration()

    def cancel(self) -> None:
        if self._calibration is self._session.calibration:
            self._session.end_calibration()

    def _own_calibration(self) -> CalibrationSession:
        if self._calibration is None or self._calibration is not self._session.calibration:
            raise CalibrationError("Cancelled.")
        return self._calibration

    # Outputs.

    async def set_output(self, name: str, on: bool, address: Text) -> None:
        outputs, settings = self._session.outputs, self._session.settings
        if name not in outputs.by_name:
            raise SettingsError(f"There is no output {name!r}.")
        old = outputs.by_name[name]
        outputs.switch(name, address, await asyncio.to_thread(outputs.connect, old.kind, address) if on else None)
        if name == old.kind and (on or not old.is_for_this_run):
            settings.outputs[name] = OutputChoice(is_on=on, address=address)
        elif name in settings.outputs:  # An argument's address is not remembered.
            settings.outputs[name].is_on = False
        self._session.save_settings()

    def set_avatar(self, changes: dict[AvatarField, float]) -> None:
        avatar, settings = self._session.outputs.avatar, self._session.settings
        fields = {str(name): value for name, value in changes.items()}
        avatar.settings = replace(avatar.settings, **fields)
        # The smoothing in use may come from an argument.
        smoothing_hz = changes.get("smoothing_hz", settings.avatar.smoothing_hz)
        settings.avatar = replace(avatar.settings, smoothing_hz=smoothing_hz)
        self._session.save_settings()

    async def set_oscquery(self, on: bool) -> None:
        await self._osc.listen(oscquery=on)
        self._session.settings.oscquery = on
        self._session.save_settings()

    # Recordings and models.

    def record(self, on: bool) -> None:
        if on:
            self._session.require_cameras()
            self._session.start_recording(dated(self._session.home.recordings))
        else:
            self._session.stop_recording()

    def delete_recording(self, name: str) -> None:
        self._session.delete_recording(self._recording(name))

    def delete_model(self, name: str) -> None:
        own = {key: one for key, one in self._session.models().items() if one.parent == self._session.home.models}
        self._session.delete_model(_named(own, name))

    def train(self, recordings: set[str], minutes: Annotated[float, Field(ge=0.1, le=240)]) -> None:
        if not recordings:
            raise SettingsError("Tick at least one recording to train on.")
        self._session.start_training(sorted(map(self._recording, recordings)), minutes)

    def pause_training(self) -> None:
        self._session.require_idle()
        self._session.trainer.pause()

    def resume_training(self) -> None:
        self._session.trainer.resume()

    def discard_training(self) -> None:
        self._session.require_idle()
        self._session.trainer.discard()

    def _recording(self, name: str) -> str:
        return _named({one: Path(one) for one in self._session.finished_recordings()}, name).name


def _named(paths: Mapping[str, Path], name: str) -> Path:
    if name not in paths:
        raise SettingsError(f"{name} is no longer there.")
    return paths[name]
