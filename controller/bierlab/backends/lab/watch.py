"""Watches a lab's links from a client, and knows when the network has fallen quiet."""

import socket
import time
from collections.abc import Iterator

from bierlab.backends.lab import channel, linux
from bierlab.backends.lab.spec import PORT_MTU
from bierlab.backends.lab.tap import Arrival, Tap
from bierlab.errors import RunFailed

_QUIET_S = 0.004
_QUIET_ROUNDS = 2
"""A frame that passes from one thread of a switch to another can escape a single look."""
_SWITCHING_S = 0.5
"""How long a switch may hold a frame beside other traffic, on a busy machine."""
_LONGEST_S = 10


class Watch:
    """Sees every frame that crosses a link from its making until `close`."""

    def __init__(self, lab: str) -> None:
        self._lab = lab
        (arcs, queue_bytes), (descriptor,) = channel.request(lab, "emulate", "tap")
        self._socket = socket.socket(fileno=descriptor)
        self._tap = Tap(self._socket, arcs, ring_mb=16)
        byte_s = max(8 / arc.link.rate_bps for arc in arcs.values())
        delay_s = max(arc.link.delay_s for arc in arcs.values())
        self._quiet_s = _QUIET_S + PORT_MTU * byte_s + delay_s
        self._patience_s = _SWITCHING_S + queue_bytes * byte_s + delay_s

    def until_quiet(self, containing: bytes = b"") -> Iterator[Arrival]:
        """The frames that hold these bytes, as they come, until no more can be on their way."""
        started_s = latest_s = time.monotonic()
        quiet_rounds = 0
        while quiet_rounds < _QUIET_ROUNDS:
            heard = linux.readable([self._socket.fileno()], self._quiet_s)
            now_s = time.monotonic()  # Read before the look, or a pause of ours would end the wait.
            for arrival in self._tap.arrivals():
                if containing in arrival.frame:
                    latest_s = time.monotonic()
                    yield arrival
            moving = heard or channel.request(self._lab, "emulate", "busy")[0]
            quiet_rounds = 0 if moving else quiet_rounds + 1
            if now_s - latest_s > self._patience_s:
                break
            if now_s - started_s > _LONGEST_S + self._patience_s:
                raise RunFailed("the links never fell quiet; stop the lab's other traffic")
        if missed := self._tap.drops():
            raise RunFailed(f"{missed} frames passed unseen; watch less traffic at a time")

    def close(self) -> None:
        self._socket.close()
        del self._tap  # Its mapping would keep the kernel copying frames.
