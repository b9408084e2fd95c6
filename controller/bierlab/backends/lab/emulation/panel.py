"""The patch panel: one network namespace through which every link of the lab runs.

Each port of a host or switch is a veth whose far end, its jack, is in the panel. An arc is a
filter that copies what arrives at one jack into the queue of another:

    port -> jack: cut or loss? -> other jack: queue, rate, delay -> other port

So a cut never touches a switch's own interface, which would freeze BMv2. And as the queue holds
a copy, it is not charged to the sender's socket: a full port never stalls a switch's other ports.
"""

import socket
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from bierlab.backends.lab.spec import PORT_MTU, Backlog
from bierlab.backends.lab.system import iproute
from bierlab.backends.lab.system.linux import in_network_of, read_text
from bierlab.topology.graph import Arc, Port

_ETHERNET_BYTES = 14
FRAME_BYTES = PORT_MTU + _ETHERNET_BYTES
_ALL_ETHERTYPES = 0x0003
_BURST_S = 0.001
_NETEM_LIMIT_FRAMES = 1_000_000
_LOSS_ACTIONS = 1_000_000
"""Where the indexes of our counting actions start, above those that the kernel hands out."""
_RANDOM = 0xFFFFF038
"""SKF_AD_OFF + SKF_AD_RANDOM: classic BPF loads 32 random bits from here."""


def burst_bytes(rate_bps: float) -> int:
    """A link's token bucket. A larger one would refill in every pause and flatter the times."""
    return max(2 * FRAME_BYTES, round(rate_bps / 8 * _BURST_S))


def shaper(rate_bps: float, queue_bytes: int) -> str:
    return f"tbf rate {round(rate_bps)}bit burst {burst_bytes(rate_bps)} limit {queue_bytes}"


class PortBytes(NamedTuple):
    sent: int
    received: int


class Panel:
    def __init__(self, pid: int, ports: Iterable[Port], queue_bytes: int) -> None:
        """`pid` is a process in the panel's namespace."""
        self.pid = pid
        self.queue_bytes = queue_bytes
        self._numbers = {port: number for number, port in enumerate(ports)}
        self.deleted: set[Port] = set()
        """A veth's two ends go together, so these ports have no jack."""
        self._ever_lossy = False
        self._retired_drops = 0
        self._port_bytes = dict.fromkeys(self._numbers, PortBytes(0, 0))
        self._lost: dict[int, int] = {}

    def jack(self, port: Port) -> str:
        return f"jack{self._numbers[port]}"

    def batch(self, tool: str, commands: Iterable[str]) -> None:
        with in_network_of(self.pid):
            iproute.batch(tool, commands)

    def open(self, arcs: Iterable[Arc]) -> None:
        """Patch `arcs` and bring every jack up."""
        jacks = [self.jack(port) for port in self._numbers]
        commands = [f"qdisc add dev {jack} ingress" for jack in jacks]
        for arc in arcs:
            commands += [*self.shape_commands(arc), self.patch_command(arc)]
        self.batch("tc", commands)
        self.batch("ip", [f"link set {jack} up" for jack in ["lo", *jacks]])

    def patch_command(self, arc: Arc) -> str:
        copy = f"mirred egress mirror dev {self.jack(arc.dst)} drop"
        return self._filter(arc.src, 2, share=1, action=copy)

    def unpatch_command(self, port: Port) -> str:
        return f"filter delete dev {self.jack(port)} ingress prio 2"

    def shape_commands(self, arc: Arc) -> list[str]:
        assert arc.link.rate_bps is not None
        qdisc = f"qdisc replace dev {self.jack(arc.dst)}"
        bucket = shaper(arc.link.rate_bps, self.queue_bytes)
        if not arc.link.delay_s:
            return [f"{qdisc} root handle 1: {bucket}"]
        delay = f"netem delay {arc.link.delay_s * 1e6:.0f}us limit {_NETEM_LIMIT_FRAMES}"
        # No handle is used both at the root and below it, or neither shape could replace the other.
        return [f"{qdisc} root handle 2: {delay}", f"{qdisc} parent 2:1 handle 3: {bucket}"]

    def whole(self, arcs: Iterable[Arc]) -> list[Arc]:
        """Those that have both their jacks."""
        return [arc for arc in arcs if self.deleted.isdisjoint((arc.src, arc.dst))]

    @contextmanager
    def replacing_queues(self) -> Iterator[None]:
        """Keep the count of drops, which a queue takes with it when another kind replaces it."""
        before = self._drops_by_queue()
        try:
            yield
        finally:
            gone = before.keys() - self._drops_by_queue().keys()
            self._retired_drops += sum(before[queue] for queue in gone)

    def lose(self, shares: Mapping[Port, float]) -> None:
        """Lose this share of the frames that each port sends: 1 is a cut."""
        self._ever_lossy = True
        # The loopback is a sink. A replaced action keeps its index, and so its count of bytes.
        sink = "mirred egress redirect dev lo index"
        commands = [
            self._filter(port, 1, share, f"{sink} {_LOSS_ACTIONS + self._numbers[port]}")
            for port, share in shares.items()
            if port not in self.deleted
        ]
        self.batch("tc", commands)

    def _filter(self, port: Port, priority: int, share: float, action: str) -> str:
        """A filter that applies `action` to a random `share` of the frames from `port`."""
        match, miss = f"6 0 0 {2**32 - 1}", "6 0 0 0"
        draw = [f"32 0 0 {_RANDOM}", f"53 1 0 {int(share * 2**32)}", match, miss]
        program = [match] if share == 1 else draw
        return (
            f"filter replace dev {self.jack(port)} ingress prio {priority} handle 1 "
            f"bpf bytecode '{len(program)},{','.join(program)}' action {action}"
        )

    def port_bytes(self) -> dict[Port, PortBytes]:
        """A port whose interface was deleted keeps the counts that were last read."""
        lines = read_text(f"/proc/{self.pid}/net/dev").splitlines()[2:]
        rows = {row[0]: row for row in (line.replace(":", " ").split() for line in lines)}
        for port in self._numbers:
            if row := rows.get(self.jack(port)):
                self._port_bytes[port] = PortBytes(sent=int(row[1]), received=int(row[9]))
        return self._port_bytes

    def carried_bytes(self, arcs: Iterable[Arc]) -> list[int]:
        """The bytes that each arc has delivered or lost."""
        ports = self.port_bytes()
        if self._ever_lossy:
            self._lost |= self._lost_bytes()
        return [ports[arc.dst].received + self._lost.get(self._numbers[arc.src], 0) for arc in arcs]

    def _lost_bytes(self) -> dict[int, int]:
        with in_network_of(self.pid):
            pages = iproute.tc_statistics("actions", "list", "action", "mirred")
        actions = (action for page in pages for action in page.get("actions", ()))
        counts = {action["index"] - _LOSS_ACTIONS: action["stats"] for action in actions}
        # At ingress the kernel counts a frame without its Ethernet header.
        return {
            number: count["bytes"] + _ETHERNET_BYTES * count["packets"]
            for number, count in counts.items()
        }

    def open_tap(self, arcs: Iterable[Arc]) -> tuple[socket.socket, dict[int, Arc]]:
        """What a `Tap` is made from."""
        with in_network_of(self.pid):
            opened = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(_ALL_ETHERTYPES))
        return opened, self.by_jack_index(arcs)

    def by_jack_index(self, arcs: Iterable[Arc]) -> dict[int, Arc]:
        with in_network_of(self.pid):
            indexes = {name: index for index, name in socket.if_nameindex()}
        return {indexes[self.jack(arc.dst)]: arc for arc in arcs if self.jack(arc.dst) in indexes}

    def queue_drops(self) -> int:
        return self._retired_drops + sum(self._drops_by_queue().values())

    def _drops_by_queue(self) -> dict[tuple[str, str], int]:
        shapers = (qdisc for qdisc in self._qdiscs() if qdisc["kind"] == "tbf")
        return {(qdisc["dev"], qdisc["handle"]): qdisc["drops"] for qdisc in shapers}

    def backlogs(self) -> dict[str, Backlog]:
        """The queues that hold frames, by jack, counted in frames."""
        return {
            qdisc["dev"]: Backlog(qdisc["packets"], qdisc["qlen"])
            for qdisc in self._qdiscs()
            if qdisc.get("root") and qdisc["qlen"]
        }

    def _qdiscs(self) -> list[dict[str, Any]]:
        with in_network_of(self.pid):
            return iproute.tc_statistics("qdisc", "show")
