"""The counts of p4src/drops.p4."""

import re
from functools import cache

from bierlab.control.device import Device
from bierlab.program import shipped_p4info


@cache
def reasons() -> dict[int, str]:
    """By their place in the counter."""
    (listed,) = re.findall(r"@reasons\((.*)\)", shipped_p4info())
    return {int(index): name.lower() for name, index in re.findall(r"(\w+) *= *(\d+)", listed)}


def read_drops(device: Device) -> dict[str, int]:
    """Packets dropped, for each reason that has any. One that a user's program adds is numbered."""
    return {
        reasons().get(index, f"reason_{index}"): packets
        for index, (packets, _) in sorted(device.counter("drops").items())
        if packets
    }
