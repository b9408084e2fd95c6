"""Watches a lab's links from a client, and knows when the network has fallen quiet."""

import socket
import time
from collections.abc import Iterator

from bierlab.backends.lab.caller.flush import flush
from bierlab.backends.lab.rpc.interfaces import EmulationApi
from bierlab.backends.lab.system.tap import Arrival, Tap
from bierlab.errors import RunFailed

_MOST_HOPS, _LONGEST_S = 64, 10
"""Frames that keep coming beyond both are a stream. A slow switch adds time, but no hops."""


class Watch:
    """Sees every frame that crosses a link, and ends with `ending`, from now until `close`."""

    def __init__(self, emulation: EmulationApi, ending: bytes = b"") -> None:
        self._emulation, tap = emulation, emulation.tap()
        self._socket = socket.socket(fileno=tap.descriptors[0])
        self._tap = Tap(self._socket, tap.value, ring_mb=16, ending=ending)

    def until_quiet(self, containing: bytes = b"") -> Iterator[Arrival]:
        """The frames that hold these bytes, as they come, until no more can be on their way."""
        started_s, hops = time.monotonic(), 0
        arrivals = self._after_a_hop([], containing)
        while arrivals:
            yield from arrivals
            arrivals, hops = self._after_a_hop(arrivals, containing), hops + 1
            if arrivals and hops > _MOST_HOPS and time.monotonic() - started_s > _LONGEST_S:
                raise RunFailed("the links never fell quiet; stop the lab's other traffic")

    def _after_a_hop(self, last: list[Arrival], containing: bytes) -> list[Arrival]:
        """What has arrived by the time that the frames of `last` have gone at least a hop on."""
        arrivals: list[Arrival] = []
        flush(
            self._emulation,
            {arrival.arc.dst.node for arrival in last if not arrival.at_host},
            lambda: arrivals.extend(a for a in self._tap.arrivals() if containing in a.frame),
        )
        if missed := self._tap.drops():
            raise RunFailed(f"{missed} frames passed unseen; watch less traffic at a time")
        return arrivals

    def close(self) -> None:
        self._socket.close()
        del self._tap  # Its mapping would keep the kernel copying frames.
