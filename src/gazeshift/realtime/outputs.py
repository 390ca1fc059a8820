"""Where gaze goes. Outputs are switched while the tracking thread sends to them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from threading import Lock

from gazeshift.errors import SettingsError
from gazeshift.outputs.avatar import AT_REST, Avatar
from gazeshift.outputs.lsl import DEFAULT_NAME, LslOutlet
from gazeshift.outputs.osc import DEFAULT_ADDRESSES, OscSender
from gazeshift.outputs.websocket import WebSocketOutlet
from gazeshift.realtime.loop import TrackingLoop
from gazeshift.realtime.profiles import ProfileManager
from gazeshift.realtime.settings import OutputChoice
from gazeshift.samples import Sample

Sender = OscSender | LslOutlet | WebSocketOutlet


@dataclass
class Output:
    kind: str
    address: str  # HOST:PORT for OSC, and the stream's name for LSL.
    sender: Sender | None = None  # None while it is off.
    is_for_this_run: bool = False  # An argument switched it on, so it is not remembered.
    problem: str | None = None  # Why a remembered output could not be opened.


class Outputs:
    def __init__(self, loop: TrackingLoop, profiles: ProfileManager) -> None:
        self._loop, self._profiles = loop, profiles
        self.avatar = Avatar()
        self.pose = AT_REST._replace(eyes_deg={})
        addresses = DEFAULT_ADDRESSES | {"lsl": DEFAULT_NAME, "websocket": ""}
        self.by_name = {kind: Output(kind, address) for kind, address in addresses.items()}
        self._lock = Lock()

    @property
    def websocket(self) -> WebSocketOutlet | None:
        sender = self.by_name["websocket"].sender
        return sender if isinstance(sender, WebSocketOutlet) else None

    def connect(self, kind: str, address: str) -> Sender:
        """It may wait for a host's name to be looked up."""
        if kind == "websocket":
            return WebSocketOutlet()
        return LslOutlet(address, self._loop.origin_s) if kind == "lsl" else OscSender(kind, address)

    def switch(self, name: str, address: str, sender: Sender | None) -> None:
        with self._lock:
            old = self.by_name[name]
            self.by_name[name] = Output(old.kind, address, sender)
            if isinstance(old.sender, OscSender):
                old.sender.send(AT_REST if self.pose.eyes_deg else AT_REST._replace(eyes_deg={}))
            if old.sender is not None:
                old.sender.close()
        self._loop.wants_updates = any(isinstance(one.sender, OscSender) for one in self.by_name.values())

    def add_for_this_run(self, kind: str, address: str) -> None:
        """Several of one kind are named "vrchat", "vrchat 2" and so on."""
        sender = self.connect(kind, address)
        names = (kind if number == 1 else f"{kind} {number}" for number in count(1))
        name = next(one for one in names if self.by_name.setdefault(one, Output(kind, address)).sender is None)
        self.switch(name, sender.address if isinstance(sender, OscSender) else address, sender)
        self.by_name[name].is_for_this_run = True

    def add_remembered(self, choices: dict[str, OutputChoice]) -> None:
        """An argument for the same kind comes first. An output that fails must not keep the page from opening."""
        for kind, choice in choices.items():
            output = self.by_name.get(kind)
            if output is not None and output.sender is None:
                output.address = choice.address
                try:
                    self.switch(kind, choice.address, self.connect(kind, choice.address) if choice.is_on else None)
                except SettingsError as error:
                    output.problem = str(error)

    def state_of(self, output: Output, recent: Sequence[Sample]) -> str:
        if output.sender is None:
            return "failed" if output.problem else "off"
        if isinstance(output.sender, OscSender) and output.sender.is_failing:
            return "cannot be reached"
        if not recent:
            return "no frames"
        if not output.sender.may_have_receiver():
            return "nobody connected"
        has_gaze = self.pose.eyes_deg if isinstance(output.sender, OscSender) else any(one.valid for one in recent)
        return "sending" if has_gaze else "lids only"

    @contextmanager
    def sending(self) -> Iterator[None]:
        try:
            with self._loop.updates.added(self._animate), self._loop.samples.added(self._stream):
                yield
        finally:
            for name, output in self.by_name.items():
                self.switch(name, output.address, None)

    def _animate(self, sample: Sample) -> None:
        with self._lock:
            self.pose = self.avatar.pose(sample, self._profiles.origin.distance_m)
            for output in self.by_name.values():
                if isinstance(output.sender, OscSender):
                    output.sender.send(self.pose)

    def _stream(self, sample: Sample) -> None:
        with self._lock:
            self.avatar.measure_pupils(sample)
            for output in self.by_name.values():
                if isinstance(output.sender, LslOutlet | WebSocketOutlet):
                    output.sender.send(sample)
