"""Builds one host's frames for one operation."""

from collections.abc import Collection

from bierlab.routing.domains import TREES
from bierlab.transport.agent import Frame
from bierlab.transport.buffer import Payload
from bierlab.transport.part import Chunk, Part
from bierlab.wire import frames
from bierlab.wire.bier import bitstrings

_OWNER_STRIDE = 317
"""It keeps the slots for different senders' ACKs far apart."""


class Framer:
    def __init__(self, part: Part, op: int) -> None:
        self._origin, self._paths, self.op = part.origin, part.paths, op
        self.outbox: list[Frame] = []
        """Where every frame goes."""

    def headers(self, chunk: Chunk, payload_bytes: int, only: Collection[int] = ()) -> list[bytes]:
        """One for each of a chunk's frames. With `only`, frames left with no receiver are empty."""
        headers = []
        for bfr_ids in chunk.audience:
            if only:
                bfr_ids = tuple(bfr_id for bfr_id in bfr_ids if bfr_id in only)
            addresses = tuple(map(chunk.addresses.__getitem__, bfr_ids)) if chunk.addresses else ()
            sub_domain, entropy = self._named(chunk.route)
            shape = chunk.kind, bfr_ids, entropy, payload_bytes, addresses
            headers.append(frames.header(self._origin, sub_domain, *shape) if bfr_ids else b"")
        return headers

    def _named(self, route: int) -> tuple[int, int]:
        """The sub-domain and the entropy that pick a route."""
        tree = route - self._paths.variants
        return (self._paths.sub_domain, route) if tree < 0 else (TREES, tree)

    def contribute(self, chunk: Chunk, payload: bytes, flags: int) -> None:
        """A SUM as it would answer the owner's request, with the list of all who contribute."""
        (owner,), (sub_domain, entropy) = chunk.audience[0], self._named(chunk.route)
        (listed,) = bitstrings(chunk.contributors).values()
        payload = listed.to_bytes(frames.LIST_BYTES, "big") + payload
        shape = chunk.kind, (owner,), entropy, len(payload)
        header = frames.header(self._origin, sub_domain, *shape, reply=True)
        fields = 0, chunk.address, 0, chunk.address, 0, owner << 16 | chunk.slot
        self.outbox.append(frames.fill(header, payload, flags, self.op, *fields))

    def send(
        self,
        headers: list[bytes],
        payload: Payload,
        flags: int,
        chunk: Chunk,
        seq: int,
        floor: int,
        stamp: int,
        slots: int = 0,
    ) -> None:
        """A chunk's frames. Each has its own ticket, under which switches gather its replies.

        A pull's `slots` is how many the switches have for sums.
        """
        owner = self._origin.bfr_id
        slot = chunk.slot if slots else stamp * len(headers) + owner * _OWNER_STRIDE
        for frame, header in enumerate(headers):
            ticket = owner << 16 | (slot + frame) % (slots or 1 << 16)
            if header:
                self.outbox.append(
                    frames.fill(
                        header,
                        payload,
                        flags,
                        self.op,
                        chunk.step,
                        seq,
                        floor,
                        stamp,
                        chunk.address,
                        ticket,
                    )
                )

    def signal(
        self,
        kind: int,
        bfr_ids: tuple[int, ...],
        payload: Payload = b"",
        *,
        route: int = 0,
        flags: int = 0,
        seq: int = 0,
        floor: int = 0,
        stamp: int = 0,
    ) -> None:
        """One frame that is not a chunk."""
        chunk = Chunk(kind, 0, 0, 0, (bfr_ids,), 0, None, route, 0, 0)
        self.send(self.headers(chunk, len(payload)), payload, flags, chunk, seq, floor, stamp)

    def reply(
        self,
        request: Payload,
        asked: frames.Fields,
        kind: int,
        payload: Payload,
        flags: int,
        floor: int,
        along: bool,
    ) -> None:
        """An answer that echoes a request's entropy, sequence number, stamp and ticket.

        It takes the request's sub-domain if it is to go `along` it, and else the one for feedback.
        """
        sub_domain = frames.sub_domain_of(request) if along else self._paths.feedback_sub_domain
        shape = kind, (asked.peer,), frames.entropy_of(request), len(payload)
        header = frames.header(self._origin, sub_domain, *shape, reply=True)
        fields = self.op, 0, asked.seq, floor, asked.stamp, 0, asked.ticket
        self.outbox.append(frames.fill(header, payload, flags, *fields))
