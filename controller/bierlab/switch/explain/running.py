"""Running the recording pipeline on a copy of a switch's store, so that nothing changes."""

import ctypes
import mmap
from collections.abc import Callable

from bierlab.switch import layout
from bierlab.switch.explain.reading import Reader
from bierlab.switch.explain.steps import Explanation
from bierlab.switch.layout import Row
from bierlab.switch.messages.explaining import check_port
from bierlab.switch.program import Program
from bierlab.switch.store import Store


def explain(
    program: Program,
    store: Store,
    row_at: Callable[[str, int], Row | None],
    arrival: tuple[int, bytes, int],
) -> Explanation:
    """`arrival` is a port, a frame and a time."""
    check_port(arrival[0])
    (code, legend), size = program.recorder, program.layout.size_bytes
    copy = Store(mmap.mmap(-1, size + code.scratch_bytes, access=mmap.ACCESS_COPY))
    copy.memory[:size] = memoryview(store.memory)[:size]
    copy.set_word(layout.LOCK, 0)  # a frame on another CPU may have held it
    at = ctypes.addressof(ctypes.c_char.from_buffer(copy.memory))
    return Reader(legend, copy, row_at).read(code.process(at + size, at, *arrival))
