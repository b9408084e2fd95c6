"""Real packets that show what a lab does: `send`, `ping` and `trace`.

Each ends with a random mark, by which it is told from other traffic on the links.
"""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, NamedTuple

from bierlab.backends.lab.spec import Bits, Probe
from bierlab.errors import BadInput

if TYPE_CHECKING:
    from bierlab.backends.lab.client import Lab
    from bierlab.backends.lab.system.tap import Arrival

__all__ = ["Bits", "Crossing", "Delivery", "Probe", "ping", "send", "trace"]
_MARK_BYTES = 8
_BIER_ETHERTYPE = b"\xab\x37"
Copies = dict[str, int]
"""By host."""


class Crossing(NamedTuple):
    src: str
    dst: str
    bits: Bits | None
    """None for plain IPv4, on the first and last link of a group's packet."""


class Delivery(NamedTuple):
    expected: dict[str, int]
    """The copies that each host should get."""
    received: dict[str, int]
    crossings: list[Crossing]
    """Filled by `trace` only, in the order in which they happened."""
    unaddressed: dict[str, int]
    """Copies that reached a host without its bit. They do not count as `received`."""

    @property
    def faults(self) -> list[str]:
        """Empty if each receiver got exactly its copies, and nobody else any."""
        return faults(self.expected, self.received, self.unaddressed)


def faults(expected: Copies, received: Copies, unaddressed: Copies) -> list[str]:
    return [
        f"{host} got {received.get(host, 0)} of {expected.get(host, 0)}"
        + (f", and {unaddressed[host]} without its bit" if host in unaddressed else "")
        for host in expected | received | unaddressed
        if received.get(host, 0) != expected.get(host, 0) or host in unaddressed
    ]


def send(lab: Lab, probe: Probe, text: str = "", count: int = 1) -> Delivery:
    """Send `count` packets, each when the last has arrived, and count the copies at every host."""
    if count < 1:
        raise BadInput(f"cannot send {count} packets; give a count of 1 or more")
    receivers, arrivals = _observe(lab, probe, os.fsencode(text), count)
    received, unaddressed = copies_by_host(lab, arrivals)
    return Delivery(dict.fromkeys(receivers, count), received, [], unaddressed)


def trace(lab: Lab, probe: Probe) -> Delivery:
    """Send one packet and report every link that it crossed, with its bitstring there."""
    receivers, arrivals = _observe(lab, probe, b"", 1)
    headers = lab.rpc.controller.read_bits([arrival.frame for arrival in arrivals])
    crossings = [
        Crossing(arc.src.node, arc.dst.node, bits)
        for (arc, _, _), bits in zip(arrivals, headers, strict=True)
    ]
    received, unaddressed = copies_by_host(lab, arrivals)
    return Delivery(dict.fromkeys(receivers, 1), received, crossings, unaddressed)


def ping(lab: Lab, probe: Probe) -> dict[str, float | None]:
    """Each receiver's round trip in seconds, or None, less the time that it took to answer."""
    mark = _mark()
    receivers, requests = lab.rpc.controller.probe_frames(probe, mark)
    payloads = {host: mark + host.encode() + mark for host in receivers}
    replies = lab.rpc.controller.reply_frames(probe, payloads)
    held_ns: dict[str, int] = {}
    round_trips_s: dict[str, float] = {}
    with lab.watch(mark) as watch:
        sent_ns = lab.inject(probe.source, requests)
        for arrival in watch.until_quiet():
            arc, frame, time_ns = arrival
            answerer = frame.removesuffix(mark).partition(mark)[2].decode()
            if not arrival.at_host or not copies_by_host(lab, [arrival])[0]:
                continue
            if not answerer and arc.dst.node in replies:
                held_ns[arc.dst.node] = lab.inject(arc.dst.node, [replies[arc.dst.node]]) - time_ns
            elif answerer and arc.dst.node == probe.source:
                round_trips_s[answerer] = (time_ns - sent_ns - held_ns[answerer]) / 1e9
                if len(round_trips_s) == len(receivers):
                    break
    return {host: round_trips_s.get(host) for host in receivers}


def _observe(lab: Lab, probe: Probe, text: bytes, count: int) -> tuple[list[str], list[Arrival]]:
    mark = _mark()
    receivers, frames = lab.rpc.controller.probe_frames(probe, text + b" " + mark)
    arrivals: list[Arrival] = []
    with lab.watch(mark) as watch, _listening(lab, receivers, probe.port):
        for frame in frames * count:
            lab.inject(probe.source, [frame])
            arrivals += watch.until_quiet()
    return receivers, arrivals


@contextmanager
def _listening(lab: Lab, receivers: list[str], port: int) -> Iterator[None]:
    """A host would answer unicast UDP to a closed port with an error, which quotes the mark."""
    with ExitStack() as stack:
        for host in () if lab.runs_bier else receivers:
            with suppress(OSError):  # Someone is listening already.
                stack.enter_context(lab.udp_socket(host)).bind(("", port))
        yield


def copies_by_host(lab: Lab, arrivals: Iterable[Arrival]) -> tuple[Copies, Copies]:
    """The frames that are for their hosts, and the BIER frames that lack their host's bit."""
    copies = Counter((each.arc.dst.node, each.frame) for each in arrivals if each.at_host)
    bier = list({frame for _, frame in copies if frame[12:14] == _BIER_ETHERTYPE})
    headers = dict(zip(bier, lab.rpc.controller.read_bits(bier) if bier else (), strict=True))
    received, unaddressed = Counter[str](), Counter[str]()
    for (host, frame), count in copies.items():
        bits = headers.get(frame)
        (unaddressed if bits and host not in bits.names else received)[host] += count
    return dict(received), dict(unaddressed)


def _mark() -> bytes:
    return os.urandom(_MARK_BYTES).hex().encode()
