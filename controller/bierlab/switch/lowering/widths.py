"""The widths and sizes that a JSON declares.

They become offsets in machine code that trusts them, and counts of the compiler's own loops.
"""

from typing import Any

from bierlab.switch.layout import MAX_FRAME_BYTES
from bierlab.switch.status import damaged, unsupported

MAX_BITS = 8 * MAX_FRAME_BYTES
_SIZES = ("size", "max_size", "max_length")


def check_declared(nodes: list[Any]) -> None:
    """`nodes` are all the objects in a JSON."""
    for node in nodes:
        name = node.get("name", "a value")
        for key in node.keys() & _SIZES:
            _natural(node[key], f"the {key} of {name}")
        if "bitwidth" in node:
            width(node["bitwidth"], name)
        for field, bits, *_ in node.get("fields", ()):
            if bits != "*":
                width(bits, f"{name}.{field}")
        if "max_length" in node:
            width(8 * node["max_length"], name)
        if node.get("type") == "lookahead":
            for bits in node["value"]:
                width(bits, "a lookahead")


def width(bits: Any, of: str) -> int:
    if _natural(bits, f"the width of {of}") > MAX_BITS:
        raise unsupported(f"{of}, which has more than {MAX_BITS} bits")
    return int(bits)


def _natural(value: Any, what: str) -> int:
    if type(value) is not int or value < 0:
        raise damaged(f"{what} is {value!r:.40}")
    return value
