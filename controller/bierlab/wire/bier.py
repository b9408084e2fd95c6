"""The BIER header of RFC 8296. bierlab sends it without MPLS, and reads it in both forms."""

from collections.abc import Iterable
from enum import IntEnum
from typing import Any, ClassVar

from scapy.fields import BitEnumField, BitField, ByteField, MultipleTypeField, ShortField, XBitField
from scapy.layers.inet import IP
from scapy.layers.l2 import Ether
from scapy.packet import Packet, bind_bottom_up, bind_layers

ETHERTYPE = 0xAB37
TUNNEL_ETHERTYPE = 0x88B5
LENGTH_CODES = {64: 1, 128: 2, 256: 3}
"""RFC 8296 section 2.1.2: the code for each bitstring length that the switches support."""
DEFAULT_BSL = 256
LIST_CODE = 15
"""Our own length code: see `idlist`."""
LENGTHS = {code: 32 << code for code in range(1, 8)} | {LIST_CODE: DEFAULT_BSL}
"""The bits that follow a header, by length code: all that the RFC allows, and ours."""
MPLS_ETHERTYPES = (0x8847, 0x8848)
MPLS_NIBBLE = 0b0101
"""RFC 8296 section 2.1.2: tells BIER from IP after the last label."""


class Proto(IntEnum):
    MPLS = 1
    MPLS_UPSTREAM = 2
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


class _LengthCode(BitField):
    """Left as None, it repeats the code in the BIFT-id."""

    def i2h(self, packet: Any, code: int | None) -> Any:
        return _code_in_bift_id(packet) if code is None else code

    def i2m(self, packet: Any, code: int | None) -> Any:
        return self.i2h(packet, code)


def _code_in_bift_id(bier: Any) -> int:
    code: int = bier.bift_id >> 16 if bier is not None else 0
    return code if code in LENGTHS else LENGTH_CODES[DEFAULT_BSL]


def _bitstring_field(bits: int) -> tuple[XBitField, Any]:
    """Only the router that assigned a BIFT-id knows its length, so a reader of captures goes by
    the BSL field, which RFC 8296 section 2.1.2 puts there for it. Switches must not."""

    def applies(bier: Any) -> bool:
        return LENGTHS[bier.bsl if bier.bsl in LENGTHS else _code_in_bift_id(bier)] == bits

    return XBitField("bitstring", 0, bits), applies


class BIER(Packet):
    fields_desc: ClassVar[list[Any]] = [
        XBitField("bift_id", bift_id(), 20),
        BitField("tc", 0, 3),
        BitField("s", 1, 1),
        ByteField("ttl", 64),
        BitField("nibble", 0, 4),
        BitField("version", 0, 4),
        _LengthCode("bsl", None, 4),
        XBitField("entropy", 0, 20),
        BitField("oam", 0, 2),
        BitField("rsv", 0, 2),
        BitField("dscp", 0, 6),
        BitEnumField("proto", Proto.IPV4, 6, {proto.value: proto.name for proto in Proto}),
        ShortField("bfir_id", 0),
        MultipleTypeField(
            [_bitstring_field(bits) for bits in dict.fromkeys([DEFAULT_BSL, *LENGTHS.values()])],
            XBitField("bitstring", 0, DEFAULT_BSL),
        ),
    ]

    def guess_payload_class(self, payload: bytes) -> Any:
        if self.proto == Proto.IPV6:
            from scapy.layers.inet6 import IPv6  # slow to import, and no run needs it

            return IPv6
        return super().guess_payload_class(payload)


class Label(Packet):
    """An MPLS label above a BIER header, whose own first word is the last label of the stack."""

    fields_desc: ClassVar[list[Any]] = [
        BitField("label", 0, 20),
        BitField("tc", 0, 3),
        BitField("s", 0, 1),
        ByteField("ttl", 64),
    ]

    @classmethod
    def dispatch_hook(cls, stack: bytes = b"", *_: Any, **__: Any) -> Any:
        """The layer that a label stack begins with. One that holds no BIER is left to Scapy's."""
        if not stack:
            return cls
        last = next((at for at in range(0, len(stack) - 4, 4) if stack[at + 2] & 1), None)
        if last is not None and stack[last + 4] >> 4 == MPLS_NIBBLE:
            return cls if last else BIER
        from scapy.contrib.mpls import MPLS

        return MPLS


class Tunnel(Packet):
    """A way round a failed link: the ports still to take, a byte each, the next one lowest."""

    fields_desc: ClassVar[list[Any]] = [XBitField("route", 0, 128)]


bind_layers(Ether, Tunnel, type=TUNNEL_ETHERTYPE)
bind_layers(Tunnel, BIER)
bind_layers(Ether, BIER, type=ETHERTYPE)
bind_layers(BIER, Ether, proto=Proto.ETHERNET)
bind_layers(BIER, IP, proto=Proto.IPV4)
bind_bottom_up(Label, Label)
for _ethertype in MPLS_ETHERTYPES:
    bind_bottom_up(Ether, Label, type=_ethertype)
for _proto in (Proto.MPLS, Proto.MPLS_UPSTREAM):
    bind_bottom_up(BIER, Label, proto=_proto)
