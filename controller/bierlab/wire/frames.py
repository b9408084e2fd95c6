"""The hosts' hot path: Scapy builds a template for each shape of frame, and `struct` patches it."""

from collections.abc import Callable
from functools import lru_cache
from socket import inet_aton
from typing import Any, NamedTuple, TypeVar

from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from scapy.packet import Packet
from scapy.utils import checksum, mac2str

from bierlab.wire.bier import BIER, DEFAULT_BSL, bift_id, bitstrings
from bierlab.wire.idlist import id_lists, list_header
from bierlab.wire.multiwrite import (
    FLAGS,
    INNER_GROUP,
    LANES_BYTES,
    UDP_PORT,
    Kind,
    MultiWrite,
    Target,
)
from bierlab.wire.offsets import codec, spans, width_bits

CHUNK_BYTES = 4096
"""The most payload that one frame carries."""
URGENT_DSCP = 48
"""Class selector 6 (RFC 2474). It marks ACKs and requests for sums, which `sim` serves first."""
_TTL = 255
"""The most there is: a long ring has paths of over 64 switches."""


class Origin(NamedTuple):
    """The host that sends a frame."""

    bfr_id: int
    mac: str
    ip: str


def packet(origin: Origin, bier: BIER, multiwrite: MultiWrite) -> Packet:
    """All the headers of a MultiWrite frame."""
    bier.bfir_id = origin.bfr_id
    headers: Packet = (
        Ether(src=origin.mac, dst="ff:ff:ff:ff:ff:ff")
        / bier
        / IP(src=origin.ip, dst=INNER_GROUP, id=0, flags="DF")
        / UDP(sport=UDP_PORT, chksum=0)
        / multiwrite
    )
    return headers


def _multiwrite(*names: str) -> list[str]:
    return [f"MultiWrite.{name}" for name in names]


_NOBODY = Origin(0, "00:00:00:00:00:00", "0.0.0.0")
_SHAPE = packet(_NOBODY, BIER(), MultiWrite())
_SPANS = spans(_SHAPE)
_ENTROPY, _BITSTRING = _SPANS["BIER.entropy"], _SPANS["BIER.bitstring"]
_KIND, _FLAGS, _RECEIVERS = map(_SPANS.__getitem__, _multiwrite("kind", "flags", "receivers"))
_DSCP, _URGENT = _SPANS["BIER.dscp"], URGENT_DSCP >> 2
_IP_HEADER = slice(_SPANS["IP.version"].start, _SPANS["IP.dst"].stop)
_ENTROPY_MASK = (1 << width_bits(BIER(), "entropy")) - 1
_CHANGING = _multiwrite("op", "step", "seq", "floor", "stamp", "address", "ticket")
_FLAGS_AT, _CHANGING_AT = _FLAGS.start, _SPANS[_CHANGING[0]].start
_pack_changing = codec(_SHAPE, *_CHANGING, start=_CHANGING_AT).pack_into
_pack_target = codec(Target(), "Target.bfr_id", "Target.address").pack

HEADER_BYTES = len(_SHAPE)
TARGET_BYTES = len(Target())
LIST_BYTES = DEFAULT_BSL // 8
"""An unasked SUM begins with the bitstring of its contributors."""
ASK, MERGE, MARK, NARROW, AGAIN, RETRACE, UNASKED = (1 << bit for bit in range(len(FLAGS)))


_unpack: Callable[[bytes | memoryview], tuple[int, ...]] = codec(
    _SHAPE, "BIER.bfir_id", "UDP.dport", *_multiwrite("kind", "flags", "count"), *_CHANGING
).unpack_from


class Fields:
    """A frame's sender (its BFR-id), its UDP port, and its MultiWrite header.

    A host reads every frame into the same one, since a new object would cost a tenth of its time.
    """

    __slots__ = (
        "address", "count", "flags", "floor", "kind", "op",
        "peer", "port", "seq", "stamp", "step", "ticket",
    )  # fmt: skip

    def read(self, frame: bytes | memoryview) -> "Fields":
        (
            self.peer, self.port, self.kind, self.flags, self.count, self.op,
            self.step, self.seq, self.floor, self.stamp, self.address, self.ticket,
        ) = _unpack(frame)  # fmt: skip
        return self


@lru_cache(maxsize=1 << 12)
def _shape(sub_domain: int, si: int | None, targets: int, payload_bytes: int) -> bytes:
    """With no SI, it is for a list of ids."""
    if si is None:
        bier = list_header(0, sub_domain)
    else:
        bier = BIER(bift_id=bift_id(DEFAULT_BSL, sub_domain, si))
    bier.ttl = _TTL
    frame = bytes(
        packet(_NOBODY, bier, MultiWrite(targets=[Target()] * targets)) / bytes(payload_bytes)
    )
    return frame[: len(frame) - payload_bytes]


@lru_cache(maxsize=1 << 15)
def _template(origin: Origin, *shape: int | None) -> bytes:
    signed = bytearray(_shape(*shape))
    signed[_SPANS["Ether.src"]] = mac2str(origin.mac)
    signed[_SPANS["IP.src"]] = inet_aton(origin.ip)
    _patch(signed, _SPANS["BIER.bfir_id"], origin.bfr_id)
    _patch(signed, _SPANS["IP.chksum"], 0)
    _patch(signed, _SPANS["IP.chksum"], checksum(bytes(signed[_IP_HEADER])))
    return bytes(signed)


def _patch(frame: bytearray, span: slice, value: int) -> None:
    frame[span] = value.to_bytes(span.stop - span.start, "big")


@lru_cache(maxsize=1 << 15)
def header(
    origin: Origin,
    sub_domain: int,
    kind: int,
    bfr_ids: tuple[int, ...],
    entropy: int,
    payload_bytes: int,
    addresses: tuple[int, ...] = (),
    reply: bool = False,
) -> bytes:
    """The headers for these receivers, with an address each if `addresses` is given.

    Receivers in several SIs go as a list of ids. In a reply, `receivers` names the hosts that
    it speaks for: at first, only its sender.
    """
    by_si = bitstrings(bfr_ids)
    si = next(iter(by_si)) if len(by_si) == 1 else None
    (mask,) = id_lists(bfr_ids) if si is None else by_si.values()
    patched = bytearray(_template(origin, sub_domain, si, len(addresses), payload_bytes))
    (named,) = bitstrings([origin.bfr_id]).values() if reply else (mask,)
    entropy |= int.from_bytes(patched[_ENTROPY], "big")
    for span, value in (_KIND, kind), (_ENTROPY, entropy), (_BITSTRING, mask), (_RECEIVERS, named):
        _patch(patched, span, value)
    patched[_DSCP.start] |= _URGENT * (kind in (Kind.PULL, Kind.ACK))
    patched[HEADER_BYTES:] = b"".join(map(_pack_target, bfr_ids, addresses))
    return bytes(patched)


def fill(headers: bytes, payload: bytes | memoryview, flags: int, *fields: int) -> bytearray:
    """A whole frame. `fields` are MultiWrite's op, step, seq, floor, stamp, address and ticket."""
    frame = bytearray(headers)
    frame[_FLAGS_AT] = flags
    _pack_changing(frame, _CHANGING_AT, *fields)
    frame += payload
    return frame


def entropy_of(frame: bytes | memoryview) -> int:
    return int.from_bytes(frame[_ENTROPY], "big") & _ENTROPY_MASK


def is_urgent(frame: bytes) -> bool:
    return bool(len(frame) > _DSCP.start and frame[_DSCP.start] & 0xF == _URGENT)


def sub_domain_of(frame: bytes | memoryview) -> int:
    """A BIFT-id is 4 bits of length, 8 of sub-domain and 8 of SI."""
    return int.from_bytes(frame[_SPANS["BIER.bift_id"]], "big") >> 12 & 0xFF


def speaks_for(reply: bytes | memoryview, bfir_id: int) -> int:
    """The hosts whose replies were merged into this one, as a bit for each rank."""
    return int.from_bytes(reply[_RECEIVERS], "big") << (bfir_id - 1) // DEFAULT_BSL * DEFAULT_BSL


Lengths = TypeVar("Lengths", int, Any)


def padded(length: Lengths) -> Lengths:
    """The payload length of a SUM of `length` bytes."""
    return -(-length // LANES_BYTES) * LANES_BYTES
