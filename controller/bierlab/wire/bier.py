"""The BIER header of RFC 8296, without MPLS."""

from collections.abc import Iterable
from enum import IntEnum
from typing import Any, ClassVar

from scapy.fields import BitEnumField, BitField, ByteField, MultipleTypeField, ShortField, XBitField
from scapy.layers.inet import IP
from scapy.layers.l2 import Ether
from scapy.packet import Packet, bind_layers

ETHERTYPE = 0xAB37
TUNNEL_ETHERTYPE = 0x88B5
LENGTH_CODES = {64: 1, 128: 2, 256: 3}
"""RFC 8296 section 2.1.2: the code for each bitstring length that the switches support."""
DEFAULT_BSL = 256


class Proto(IntEnum):
    ETHERNET = 3
    IPV4 = 4
    OAM = 5
    IPV6 = 6


def bift_id(bsl: int = DEFAULT_BSL, sub_domain: int = 0, si: int = 0) -> int:
    """The BIFT-id: 4 bits of length code, 8 of sub-domain and 8 of set identifier."""
    return LENGTH_CODES[bsl] << 16 | sub_domain << 8 | si


def bitstrings(bfr_ids: Iterable[int], bsl: int = DEFAULT_BSL) -> dict[int, int]:
    """The bitstring for each SI that holds one of `bfr_ids` (RFC 8279 section 3)."""
    by_si: dict[int, int] = {}
    for bfr_id in bfr_ids:
        si, position = divmod(bfr_id - 1, bsl)
        by_si[si] = by_si.get(si, 0) | 1 << position
    return by_si


def bfr_ids(bitstring: int, si: int = 0, bsl: int = DEFAULT_BSL) -> list[int]:
    """The BFR-ids that a bitstring names, in rising order."""
    return [si * bsl + bit + 1 for bit in range(bitstring.bit_length()) if bitstring >> bit & 1]


def _bitstring_field(bsl: int) -> tuple[XBitField, Any]:
    # The length comes from the BIFT-id, never from the BSL field (RFC 8296 section 2.1.2).
    return XBitField("bitstring", 0, bsl), lambda bier: bier.bift_id >> 16 == LENGTH_CODES[bsl]


class BIER(Packet):
    fields_desc: ClassVar[list[Any]] = [
        XBitField("bift_id", bift_id(), 20),
        BitField("tc", 0, 3),
        BitField("s", 1, 1),
        ByteField("ttl", 64),
        BitField("nibble", 0, 4),
        BitField("version", 0, 4),
        BitField("bsl", LENGTH_CODES[DEFAULT_BSL], 4),
        XBitField("entropy", 0, 20),
        BitField("oam", 0, 2),
        BitField("rsv", 0, 2),
        BitField("dscp", 0, 6),
        BitEnumField("proto", Proto.IPV4, 6, {proto.value: proto.name for proto in Proto}),
        ShortField("bfir_id", 0),
        MultipleTypeField(
            [_bitstring_field(64), _bitstring_field(128)], XBitField("bitstring", 0, DEFAULT_BSL)
        ),
    ]


class Tunnel(Packet):
    """A way round a failed link: the ports still to take, a byte each, the next one lowest."""

    fields_desc: ClassVar[list[Any]] = [XBitField("route", 0, 128)]


bind_layers(Ether, Tunnel, type=TUNNEL_ETHERTYPE)
bind_layers(Tunnel, BIER)
bind_layers(Ether, BIER, type=ETHERTYPE)
bind_layers(BIER, Ether, proto=Proto.ETHERNET)
bind_layers(BIER, IP, proto=Proto.IPV4)
