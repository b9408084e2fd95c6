"""tests/switch/programs/features.p4: its frames, its entries and switches that run it."""

import random
import struct
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest

from bierlab.program import P4Program
from bierlab.switch.datapath import why_not_ebpf
from bierlab.switch.entries import (
    Change,
    CloneSession,
    Lpm,
    MulticastGroup,
    Range,
    Replica,
    TableEntry,
    Ternary,
    Update,
)
from bierlab.switch.kernel.target import KernelTarget
from bierlab.switch.program import Program
from bierlab.switch.target import Target

SOURCE = Path(__file__).parents[1] / "switch" / "programs" / "features.p4"
JSON, P4INFO = (SOURCE.parent / "build" / f"features.{end}" for end in ("json", "p4info.txtpb"))
FEATURES = P4Program(JSON.read_text(), P4INFO.read_text())
CPU_PORT = 255
ETHERNET = bytes.fromhex("020000000002 020000000001 88b5")
ANSWER_AT, HEADERS_BYTES = 31, 46
Op = IntEnum(
    "Op",
    "FORWARD EXACT LPM MASKED CONSTANT HASH TALLY ADD_LANES MULTICAST CLONE_IN CLONE_OUT RESUBMIT"
    " RECIRCULATE TRUNCATE PUSH POP INDEX OPTIONS LOOP EXIT PUNT RANDOM CLOCK QUEUE ASSERT",
    start=0,
)
ENTRIES = [
    TableEntry("by_word", (1,), "answer", (2**64 - 1,)),
    TableEntry("by_word", (2,), "answer_twice", (3, 4)),
    TableEntry("by_word", (3,), "drop"),
    *(TableEntry("by_prefix", (n % 2, Lpm(1 << 79, n)), "answer", (n,)) for n in (1, 2, 3, 70, 80)),
    TableEntry("by_mask", (Ternary(1, 1), None, None), "answer", (1,), 1),
    TableEntry("by_mask", (Ternary(0, 1 << 79), Range(2, 2000), None), "answer", (2,), 2),
    TableEntry("by_mask", (None, Range(1, 3), 2), "answer", (3,), 3),
    MulticastGroup(1, (Replica(1, 7), Replica(2), Replica(2, 9), Replica(3, 7))),
    MulticastGroup(2, (Replica(3),)),
    MulticastGroup(3, ()),
    CloneSession(1, (Replica(2), Replica(3, 5))),
]


class Answer(NamedTuple):
    value: int
    flags: int
    rid: int
    length: int
    kept: int
    lost: int


def command(op, nibble=0, small=0, word=0, wide=0, payload=b""):
    fields = struct.pack("!BHI", op, nibble << 12 | small, word) + wide.to_bytes(10, "big")
    return ETHERNET + fields + bytes(HEADERS_BYTES - ANSWER_AT) + payload


def answer(frame):
    return Answer(*struct.unpack_from("!QBHHBB", frame, ANSWER_AT))


def ask(switch, op, **fields):
    """The value in the one frame that comes out."""
    ((_, frame),) = switch.process(0, command(op, **fields))
    return answer(frame).value


def inserts(entries):
    return [Update(Change.INSERT, entry) for entry in entries]


def modifies(*entities):
    return [Update(Change.MODIFY, entity) for entity in entities]


def arrivals(count, seed=0):
    """Commands whose outcome is defined and goes to a port, one in eight of them cut short."""
    rng = random.Random(seed)

    def number(bits):
        return rng.choice([rng.randrange(4), rng.getrandbits(bits) % (2**bits - 1), 1 << bits - 1])

    for _ in range(count):
        op = rng.randrange(Op.PUNT)
        payload = rng.randbytes(rng.choice([0, 1, 7, 20]) + 256 * (op == Op.ADD_LANES))
        frame = command(
            op, rng.choice([number(4), 4, 15]), number(12), number(32), number(80), payload
        )
        yield (
            rng.randrange(4),
            frame if rng.randrange(8) else frame[: rng.randrange(14, len(frame))],
        )


@cache
def compiled(program):
    return Program(program.bmv2_json, program.p4info_text)


def in_user_space(program=FEATURES):
    return Target(compiled(program))


def in_kernel(program=FEATURES):
    need_ebpf()
    return KernelTarget(compiled(program))


def need_ebpf():
    if obstacle := why_not_ebpf():
        pytest.skip(obstacle)


in_both = pytest.mark.parametrize("make", [in_user_space, in_kernel])
