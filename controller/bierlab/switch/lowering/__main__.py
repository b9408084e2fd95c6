"""The compiler's process: pickled request in, pickled result or refusal out.

It is a process of its own because an error inside LLVM ends the process.
"""

import gc
import json
import pickle
import sys
from collections.abc import Callable
from typing import Any

from bierlab.switch.lowering.ebpf import compile_ebpf
from bierlab.switch.lowering.native import compile_native
from bierlab.switch.lowering.recording import compile_recorder
from bierlab.switch.lowering.source import Source
from bierlab.switch.status import Refused, damaged

RECURSION_LIMIT = 20_000  # a search goes as deep as a control or an action is long
PRODUCTS: dict[str, Callable[[Source], object]] = {
    "layout": lambda source: source.layout,
    "native": compile_native,
    "recorder": compile_recorder,
    "ebpf": compile_ebpf,
}


def make(product: str, bmv2_json: str) -> object:
    try:
        return PRODUCTS[product](Source(_document(bmv2_json)))
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise damaged(repr(error)) from error


def _document(bmv2_json: str) -> Any:
    try:
        return json.loads(bmv2_json)
    except (json.JSONDecodeError, RecursionError) as error:
        raise Refused(f"the program is not whole JSON ({error}); compile it again") from None


if __name__ == "__main__":
    sys.setrecursionlimit(RECURSION_LIMIT)
    gc.disable()  # all that is built stays in use
    try:
        result = make(*pickle.load(sys.stdin.buffer))
    except Refused as refusal:
        result = refusal
    pickle.dump(result, sys.stdout.buffer)
