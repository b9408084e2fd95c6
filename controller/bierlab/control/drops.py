"""The reasons of p4src/drops.p4."""

from enum import IntEnum

from bierlab.control.device import Device


class Drop(IntEnum):
    TRUNCATED = 0
    UNKNOWN_ETHERTYPE = 1
    BAD_VERSION = 2
    BSL_MISMATCH = 3
    UNKNOWN_BIFT = 4
    TTL_EXPIRED = 5
    NO_RECEIVER = 6
    UNKNOWN_GROUP = 7
    UNKNOWN_ADDRESS = 8
    BAD_TARGETS = 9
    NO_TARGET = 10
    BAD_TUNNEL = 11
    BAD_LIST = 12
    REPEATED_REPLY = 13


def read_drops(device: Device) -> dict[str, int]:
    """Packets dropped, for each reason that has any. One that a user's program adds is numbered."""
    names = {reason.value: reason.name.lower() for reason in Drop}
    return {
        names.get(index, f"reason_{index}"): packets
        for index, (packets, _) in sorted(device.counter("drops").items())
        if packets
    }
