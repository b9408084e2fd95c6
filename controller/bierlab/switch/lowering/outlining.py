"""Wide assignments that differ only in their fields share one function.

Sixteen sums of 2,048 bits would be half of a program, to compile and to verify.
"""

import json
from dataclasses import replace
from typing import Any

from bierlab.switch.compiled import ARGUMENTS
from bierlab.switch.lowering import scratch
from bierlab.switch.lowering.code import Address, Code
from bierlab.switch.lowering.expressions import Expressions, unwrap
from bierlab.switch.lowering.places import WIDE_BITS
from bierlab.switch.lowering.source import objects_in

SHARED_FROM_BITS = 1024
"""Below this, a function costs the verifier more than it saves."""


def assign(caller: Expressions, target: Any, value: Any) -> bool:
    """Whether the assignment was lowered, as a call."""
    packet, leaves = caller.packet, objects_in([target, value])
    if unwrap(target)[0] != "field" or unwrap(value)[0] == "field":
        return False
    named = [tuple(leaf["value"]) for leaf in leaves if leaf.get("type") == "field"]
    wide = {name: packet.field(*name) for name in named if packet.field(*name).bits > WIDE_BITS}
    has_params = any(leaf.get("type") in ("local", "runtime_data") for leaf in leaves)
    if caller.place(target).bits < SHARED_FROM_BITS or len(wide) > ARGUMENTS or has_params:
        return False
    # A field's own offset goes into its address, so that neighbours in a header look alike.
    shapes = {n: replace(p, address=Address(0), start=p.start % 64) for n, p in wide.items()}
    offsets = [place.address.offset + place.start // 64 * 8 for place in wide.values()]

    def body(code: Code) -> None:
        callee = Expressions(code, packet)
        for (name, shape), offset in zip(shapes.items(), code.arguments, strict=False):
            callee.moved[name] = shape + code.bounded(offset, scratch.FRAME.offset)
        callee.assign(callee.place(target), value)

    form = json.dumps([target, value])
    for number, (name, shape) in enumerate(shapes.items()):
        form = form.replace(json.dumps(name), f"{number} {shape}")
    caller.code.call(form, body, *map(caller.code.word, offsets))
    return True
