"""Avatar eyes over OSC, in the addresses, units and signs of each receiver."""

import logging
import socket
from collections.abc import Callable, Iterator
from functools import cache, partial
from math import radians, tan
from urllib.parse import urlsplit

from pythonosc.parsing.osc_types import write_float, write_string

from gazeshift.errors import SettingsError
from gazeshift.outputs.avatar import Pose

log = logging.getLogger(__name__)

_MAX_TANGENT_DEG = 60.0  # Beyond any eye's reach; the tangent of 90° is not finite.

Messages = Iterator[tuple[str, tuple[float, ...]]]


def _vrchat(pose: Pose) -> Messages:
    if pose.gaze_deg is not None:
        yaw_deg, pitch_deg = pose.gaze_deg
        yield "/tracking/eye/CenterPitchYaw", (-pitch_deg, yaw_deg)
    yield "/tracking/eye/EyesClosedAmount", (1 - sum(pose.openness.values()) / 2,)


def _face_tracking(gaze_address: str, lid_address: str, pose: Pose) -> Messages:
    """VRCFaceTracking's modules take tangents, and one float in each datagram."""
    for side, angles_deg in pose.eyes_deg.items():
        for axis, angle_deg in zip("XY", angles_deg, strict=True):
            tangent = tan(radians(min(max(angle_deg, -_MAX_TANGENT_DEG), _MAX_TANGENT_DEG)))
            yield gaze_address.format(side=side.title(), axis=axis), (tangent,)
    for side, openness in pose.openness.items():
        yield lid_address.format(side=side.title()), (openness,)


_V2 = "/avatar/parameters/v2"
_RECEIVERS: dict[str, tuple[int, Callable[[Pose], Messages]]] = {
    "vrchat": (9000, _vrchat),
    "etvr": (8889, partial(_face_tracking, _V2 + "/Eye{side}{axis}", _V2 + "/EyeLid{side}")),
    "babble": (8888, partial(_face_tracking, "/{side}Eye{axis}", "/{side}EyeLid")),
}


def read_destination(text: str) -> tuple[str, str, int]:
    """Turn KIND[@HOST[:PORT]] into its three parts."""
    kind, _, address = text.partition("@")
    if kind not in _RECEIVERS:
        raise SettingsError(f"--osc must be one of {', '.join(_RECEIVERS)}, got {kind!r}.")
    try:
        parts = urlsplit(f"//{address}")
        if parts.port == 0 or parts.netloc != address or "@" in address:
            raise ValueError
        return kind, parts.hostname or "127.0.0.1", parts.port or _RECEIVERS[kind][0]
    except ValueError:
        raise SettingsError(f"--osc takes KIND@HOST:PORT, such as {kind}@192.168.1.20:9000, got {text!r}.") from None


@cache
def _head(address: str, floats: int) -> bytes:
    return write_string(address) + write_string("," + "f" * floats)


class OscSender:
    def __init__(self, destination: str) -> None:
        kind, host, port = read_destination(destination)
        self.name, self._messages = f"OSC to {kind} at {host}:{port}", _RECEIVERS[kind][1]
        try:
            found = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)
        except (OSError, UnicodeError):
            raise SettingsError(f"--osc {destination}: the host {host} is not known.") from None
        # These receivers listen on IPv4, and "localhost" often resolves to IPv6 first.
        found.sort(key=lambda one: one[0] != socket.AF_INET)
        family, self._address = found[0][0], found[0][4]
        self._socket = socket.socket(family, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        self._has_failed = False

    def send(self, pose: Pose) -> None:
        try:
            for address, values in self._messages(pose):
                self._socket.sendto(_head(address, len(values)) + b"".join(map(write_float, values)), self._address)
        except OSError as error:
            if not self._has_failed:
                log.warning("%s failed (%s). Tracking and sending go on.", self.name, error.strerror)
            self._has_failed = True

    def close(self) -> None:
        self._socket.close()
