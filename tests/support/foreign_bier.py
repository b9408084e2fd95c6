"""RFC 8296 frames as other routers send them, packed by hand from the RFC's Figure 1."""

import struct
from typing import NamedTuple

from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6

_MACS = bytes.fromhex("020000000002020000000001")
_IPV4 = bytes(IP(src="10.0.0.1", dst="239.1.1.1") / UDP(sport=7000, dport=7000))
_IPV6 = bytes(IPv6(src="2001:db8::1", dst="ff3e::1") / UDP(sport=7000, dport=7000))
_LABEL, _LAST_LABEL = (struct.pack("!I", 16 << 12 | last << 8 | 9) for last in (0, 1))
_PAYLOADS = {1: _LAST_LABEL + _IPV4, 2: _LAST_LABEL + _IPV4, 4: _IPV4, 6: _IPV6}
PLAIN_MPLS = _MACS + b"\x88\x47" + _LAST_LABEL + _IPV4


class Case(NamedTuple):
    """Bits 1, 3 and the last are set."""

    bits: int
    bift_id: int = 9
    proto: int = 4
    labels: int = 0

    @property
    def destination(self):
        return "ff3e::1" if self.proto == 6 else "239.1.1.1"

    def frame(self):
        code, nibble = self.bits.bit_length() - 6, 5 if self.labels else 0
        words = self.bift_id << 12 | 1 << 8 | 9, nibble << 28 | code << 20, self.proto << 16 | 21
        before = b"\x88\x47" + _LABEL * (self.labels - 1) if self.labels else b"\xab\x37"
        bitstring = (1 << self.bits - 1 | 0b101).to_bytes(self.bits // 8, "big")
        return _MACS + before + struct.pack("!3I", *words) + bitstring + _PAYLOADS[self.proto]


_CASES = [
    *(Case(64 << power) for power in range(7)),
    Case(512, bift_id=1 << 16),  # in our layout, that would mean 64 bits
    *(Case(64, proto=proto) for proto in (1, 2, 6)),
    Case(256, bift_id=3 << 16, labels=1),
    Case(128, labels=3),
]
FOREIGN = {case: case.frame() for case in _CASES}
