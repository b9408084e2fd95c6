"""What outlives a packet: counters, registers and the random number generator."""

from collections.abc import Iterator
from contextlib import contextmanager

from bierlab.switch import layout
from bierlab.switch.layout import Array, RegisterLayout
from bierlab.switch.lowering import scratch
from bierlab.switch.lowering.code import STORE, Address, Code
from bierlab.switch.lowering.numbers import Number
from bierlab.switch.lowering.places import Place, container
from bierlab.switch.lowering.words import Word

MAX_SPINS = 1 << 23  # the most that bpf_loop allows


@contextmanager
def cell(code: Code, array: Array, index: Number) -> Iterator[Address]:
    """An index out of bounds does nothing, as on a BMv2 built with its checks."""
    with code.when(index.is_below(array.length)):
        last = max(array.length - 1, 0) * array.item_bytes
        yield STORE + array.start + code.bounded(index.limb(0) * array.item_bytes, last)


def count(code: Code, counter: Address) -> None:
    code.atomic("add", counter, 1)
    code.atomic("add", counter + 8, code.load(scratch.RECEIVED_BYTES))


def item(code: Code, array: Array, offset: Word) -> Address:
    return STORE + code.bounded(offset, array.end - array.item_bytes)


@contextmanager
def register(code: Code, array: RegisterLayout, index: Number) -> Iterator[Place]:
    with locked(code), cell(code, array.cells, index) as address:
        yield container(address, array.bits)


@contextmanager
def locked(code: Code) -> Iterator[None]:
    """A frame takes the switch's one lock when it first needs it, and keeps it to its end.

    bpf_spin_lock would not do: no helper, and so no table lookup, may run while it is held.
    """
    with code.when(code.load(scratch.HOLDS_LOCK).eq(0)):
        code.call("lock", lambda code: code.repeat("try lock", _try_lock, MAX_SPINS))
    with code.when(code.load(scratch.HOLDS_LOCK)):
        yield


def _try_lock(code: Code) -> Word:
    busy = code.atomic("xchg", STORE + layout.LOCK, 1)
    code.store(scratch.HOLDS_LOCK, busy ^ 1)
    return busy


def unlock(code: Code) -> None:
    with code.when(code.load(scratch.HOLDS_LOCK)):
        code.atomic("xchg", STORE + layout.LOCK, 0)
        code.store(scratch.HOLDS_LOCK, 0)


def random(code: Code) -> Word:
    """SplitMix64, so that a seed repeats a run."""
    value = code.atomic("add", STORE + layout.RANDOM, layout.HASH_FACTOR) + layout.HASH_FACTOR
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9
    value = (value ^ value >> 27) * 0x94D049BB133111EB
    return value ^ value >> 31
