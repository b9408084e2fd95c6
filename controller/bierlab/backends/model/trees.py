"""The links that runs of frames cross, worked out for many runs at once."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bierlab.collectives.arrays import Floats, changes, distinct_pairs
from bierlab.collectives.schedule import Ints
from bierlab.routing.routes import NO_ARC, Routes
from bierlab.topology.graph import Topology
from bierlab.transport.loads import reverse_arcs


class Streams(NamedTuple):
    """Runs of frames, each from one sender to the same receivers, with rising entropy."""

    # One row for each stream:
    sender: Ints
    entropy: Ints
    """Of its first frame."""
    frames: Ints
    frame_bytes: Ints
    last_bytes: Ints
    """The length of its last frame, which may be shorter."""
    shed_bytes: Ints
    """What the last switch removes from each frame."""
    # One row for each receiver of each stream, ordered by stream:
    stream: Ints
    receiver: Ints

    @property
    def total_bytes(self) -> Ints:
        return (self.frames - 1) * self.frame_bytes + self.last_bytes

    def on_one_tree(self) -> "Streams":
        """The same bytes, all on the tree of each stream's first frame."""
        return self._replace(
            frames=np.ones_like(self.frames),
            last_bytes=self.total_bytes,
            shed_bytes=self.frames * self.shed_bytes,
        )


class Crossings(NamedTuple):
    """Bytes of streams on arcs. A stream may cross an arc more than once."""

    stream: Ints
    arc: Ints
    wire_bytes: Ints


class Trees:
    """The multicast trees of one sub-domain."""

    def __init__(self, topology: Topology, sub_domain: int) -> None:
        self.topology, self.routes = topology, Routes(topology, sub_domain)
        self.byte_s = 8 / np.array([arc.link.rate_bps for arc in topology.arcs], float)
        self._delay_s = np.array([arc.link.delay_s for arc in topology.arcs], float)
        self.up, self.down, self._leaf = self.routes.host_links
        self._leaves = int(self._leaf.max()) + 1
        self._walked = np.zeros((2, self._leaves**2))

    def outward(self, streams: Streams) -> Iterator[Crossings]:
        """Each frame crosses each arc of its tree once."""
        total_bytes, stream = streams.total_bytes, streams.stream
        arriving_bytes = total_bytes - streams.frames * streams.shed_bytes
        yield Crossings(np.arange(len(total_bytes)), self.up[streams.sender], total_bytes)
        yield Crossings(stream, self.down[streams.receiver], arriving_bytes[stream])

        # Between switches, one receiver stands for all those next to it on its leaf.
        leaf = self._leaf[streams.receiver]
        needed = (changes(stream) | changes(leaf)) & (leaf != self._leaf[streams.sender][stream])
        stream, receiver = stream[needed], streams.receiver[needed]
        variants = self.routes.variants
        for turn in range(min(variants, streams.frames[stream].max(initial=0))):
            if not (lasting := streams.frames[stream] > turn).all():
                stream, receiver = stream[lasting], receiver[lasting]
            earlier, rest = np.divmod(streams.frames - turn - 1, variants)
            final_bytes = np.where(rest, streams.frame_bytes, streams.last_bytes)
            wire_bytes = earlier * streams.frame_bytes + final_bytes
            for crossing, arc in self._branches(streams, stream, receiver, turn):
                yield Crossings(crossing, arc, wire_bytes[crossing])

    def inward(self, outward: Crossings) -> Crossings:
        """Replies that retrace the trees, and that the switches merge into one."""
        return outward._replace(arc=self._reverse[outward.arc])

    def latency_s(self, sender: Ints, receiver: Ints, frame_bytes: Ints) -> Floats:
        """How long a frame takes with empty queues. Each switch stores it whole."""
        up, down = self.up[sender], self.down[receiver]
        delay_s, byte_s = self._between_leaves(sender, receiver)
        delay_s += self._delay_s[up] + self._delay_s[down]
        byte_s += self.byte_s[up] + self.byte_s[down]
        return np.where(sender == receiver, 0, delay_s + frame_bytes * byte_s)

    def _between_leaves(self, sender: Ints, receiver: Ints) -> tuple[Floats, Floats]:
        """The delay, and the time for a byte, from switch to switch. Each pair is walked once."""
        pair = self._leaf[sender] * self._leaves + self._leaf[receiver]
        delay_s, byte_s = self._walked
        (new,) = np.nonzero(byte_s[pair] == 0)
        new = new[np.unique(pair[new], return_index=True)[1]]
        for row, arc in self._hops(sender[new], receiver[new], np.zeros_like(new)):
            delay_s[pair[new[row]]] += self._delay_s[arc]
            byte_s[pair[new[row]]] += self.byte_s[arc]
        return delay_s[pair], byte_s[pair]

    def _branches(
        self, streams: Streams, stream: Ints, receiver: Ints, turn: int
    ) -> Iterator[tuple[Ints, Ints]]:
        """Hop by hop, the distinct pairs of stream and arc. A tree has an arc at one depth only."""
        forks = not changes(stream).all()
        for row, arc in self._hops(
            streams.sender[stream], receiver, streams.entropy[stream] + turn
        ):
            yield distinct_pairs(stream[row], arc) if forks else (stream[row], arc)

    def _hops(self, sender: Ints, receiver: Ints, entropy: Ints) -> Iterator[tuple[Ints, Ints]]:
        for row, arc in self.routes.hops(sender, receiver, entropy):
            if arc.min() == NO_ARC:
                stuck = row[arc.argmin()]
                raise self.routes.no_path(sender[stuck], receiver[stuck])
            yield row, arc

    @cached_property
    def _reverse(self) -> Ints:
        return reverse_arcs(self.topology)
