"""Recentring by OSC, from an avatar's menu or a button."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing

from pythonosc.osc_packet import OscPacket, ParseError

log = logging.getLogger(__name__)

DEFAULT_PORT = 9001  # Where VRChat sends its avatar's parameters.
_ADDRESS = "/avatar/parameters/etvr_recenter"


def asks_to_recentre(datagram: bytes) -> bool:
    if _ADDRESS.encode() not in datagram:  # VRChat sends hundreds of other parameters a second.
        return False
    try:
        messages = [timed.message for timed in OscPacket(datagram).messages]
    except (ParseError, ValueError, RecursionError):
        return False
    return any(one.address == _ADDRESS and len(one.params) == 1 and one.params[0] is True for one in messages)


@asynccontextmanager
async def listening(port: int, recentre: Callable[[], object]) -> AsyncIterator[None]:
    class Receiver(asyncio.DatagramProtocol):
        def datagram_received(self, datagram: bytes, sender: object) -> None:
            if asks_to_recentre(datagram):
                recentre()

    try:
        transport, _ = await asyncio.get_running_loop().create_datagram_endpoint(Receiver, ("127.0.0.1", port))
    except OSError:
        log.warning("Port %d is busy, so recentring by OSC is off. Tracking goes on. --osc-listen sets another.", port)
        yield
    else:
        with closing(transport):
            yield
