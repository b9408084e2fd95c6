"""Builds one host's frames for one operation."""

from collections.abc import Collection

from bierlab.transport.agent import Frame
from bierlab.transport.buffer import Payload
from bierlab.transport.part import Chunk, Part
from bierlab.wire import frames
from bierlab.wire.multiwrite import SLOTS

_OWNER_STRIDE, _FRAME_STRIDE = 317, 101
"""They keep the slots of different owners, and of one chunk's frames, far apart."""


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
            shape = chunk.kind, bfr_ids, chunk.entropy, payload_bytes, addresses
            headers.append(
                frames.header(self._origin, self._paths.sub_domain, *shape) if bfr_ids else b""
            )
        return headers

    def send(
        self,
        headers: list[bytes],
        payload: Payload,
        flags: int,
        chunk: Chunk,
        seq: int,
        floor: int,
        stamp: int,
        slot: int | None = None,
    ) -> None:
        """A chunk's frames. Each has its own ticket, under which switches gather its replies."""
        owner = self._origin.bfr_id
        ticket = owner << 16 | (stamp + owner * _OWNER_STRIDE if slot is None else slot) % SLOTS
        for header in headers:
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
            ticket += _FRAME_STRIDE

    def signal(
        self,
        kind: int,
        bfr_ids: tuple[int, ...],
        payload: Payload = b"",
        *,
        entropy: int = 0,
        flags: int = 0,
        seq: int = 0,
        floor: int = 0,
        stamp: int = 0,
    ) -> None:
        """One frame that is not a chunk."""
        chunk = Chunk(kind, 0, 0, 0, (bfr_ids,), 0, None, entropy, 0, 0)
        self.send(self.headers(chunk, len(payload)), payload, flags, chunk, seq, floor, stamp)

    def reply(
        self, request: Payload, kind: int, payload: Payload, flags: int, floor: int, sub_domain: int
    ) -> None:
        """An answer that echoes a request's entropy, sequence number, stamp and ticket."""
        peer, *_, seq, _, stamp, _, ticket = frames.decode(request)
        shape = kind, (peer,), frames.entropy_of(request), len(payload)
        header = frames.header(self._origin, sub_domain, *shape, reply=True)
        self.outbox.append(
            frames.fill(header, payload, flags, self.op, 0, seq, floor, stamp, 0, ticket)
        )
