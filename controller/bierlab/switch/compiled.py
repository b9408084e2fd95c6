"""What the compiler makes of a program. These values are what the cache holds."""

import struct
from enum import IntEnum
from typing import Any, NamedTuple

ARGUMENTS = 3
"""How many words each function of a pipeline takes."""
INSTRUCTION = struct.Struct("<BBhi")
"""An eBPF instruction: its opcode, its two registers, an offset and a value."""
LOAD_64 = 0x18
ORIGIN = struct.Struct("=II")
"""Where eBPF got a frame: a port, or TO_USER_SPACE for the inbox, and the seat of the switch."""
ORIGIN_AT = 16
"""Where it is in the stand-in frame with which user space runs the program."""


class Pseudo(IntEnum):
    """What the value of a LOAD_64 stands for, told by its source register."""

    MAP = 1
    FUNCTION = 4


class Map(IntEnum):
    STORES = 0  # by seat
    SCRATCH = 1  # by CPU
    PORTS = 2  # by ifindex: an ORIGIN
    OUTBOXES = 3  # by seat: frames for user space


class NativeCode(NamedTuple):
    object_file: bytes
    scratch_bytes: int


class Event(NamedTuple):
    """A point in a program at which a recording pipeline leaves a note."""

    kind: str
    name: str
    file: str = ""
    line: int = 0
    parts: tuple[Any, ...] = ()
    """How to find a table's key or an action's parameters."""


class Legend(NamedTuple):
    """How to read a recording pipeline's notes."""

    events: tuple[Event, ...]
    fields: dict[str, tuple[int, int]]
    """Each one's first bit in a packet, and its width."""
    errors: dict[int, str]
    packet_bytes: int
    most_notes: int


class KernelCode(NamedTuple):
    """Linked eBPF, in which maps are still named by `Map`."""

    instructions: bytes
    functions: tuple[tuple[int, bool], ...]
    """Where each starts, and whether it is a callback. The first is the program itself."""
    scratch_bytes: int
