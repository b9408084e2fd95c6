"""Compiled code must do what its source does in Python."""

import heapq
import random
import subprocess
import sys

import numpy as np
import pytest

from bierlab.compiled.arena import Arena, Owner
from bierlab.compiled.heap import Heap
from bierlab.compiled.memory import I32, U8, Bytes, Inline, address_of
from bierlab.compiled.primitives import LANES, add
from bierlab.compiled.structs import Struct, entry
from bierlab.errors import BadInput
from bierlab.transport.nic import load_code


class Link(Struct):
    small: U8
    signed: I32
    next: "Link | None"


class Bench(Struct):
    arena: Arena
    heap: Inline[Heap]
    first: Link | None

    @entry
    def push(self, key: float, value: int) -> None:
        self.heap.push(self.arena, key, value)

    @entry
    def pop(self) -> int:
        return self.heap.pop()

    @entry
    def link(self, value: int) -> Link | None:
        made = Link.at(self.arena.take(Link.size_bytes))
        made.small, made.signed, made.next = value, -value, self.first
        self.first = made
        return self._second()

    @entry
    def sum(self, target: Bytes, source: Bytes, size: int, lane: int) -> None:
        add(target, source, size, lane)

    @entry
    def reserve(self, size: int) -> int:
        return self.arena.take(size)

    def _second(self) -> Link | None:
        return None if self.first is None else self.first.next


@pytest.fixture
def bench():
    owner = Owner()
    yield owner.new(Bench, arena=owner.arena)


def test_the_heap_agrees_with_heapq_and_keeps_ties_in_order(bench):
    rng, oracle = random.Random(1), []
    for value in range(3000):
        key = rng.randrange(50) / 4
        bench.push(key, value)
        heapq.heappush(oracle, (key, value))
        while oracle and rng.random() < 0.45:
            assert bench.pop() == heapq.heappop(oracle)[1]
    assert [bench.heap.pop() for _ in oracle] == [value for _, value in sorted(oracle)]


def test_python_reads_what_compiled_code_wrote(bench):
    assert bench.link(300) is None
    older = bench.link(5)
    assert (older.small, older.signed, older.next, bench.first.signed) == (44, -300, None, -5)


@pytest.mark.parametrize("lane", range(len(LANES)), ids=LANES)
def test_lanes_add_as_numpy_does(bench, lane):
    target, source = (
        np.random.default_rng(n).integers(1 << 31, size=99).astype(LANES[lane]) for n in (0, 1)
    )
    expected = target + source
    bench.sum(address_of(target), address_of(source), target.nbytes, lane)
    assert (target == expected).all()


def test_a_lack_of_memory_is_an_exception(bench):
    with pytest.raises(MemoryError):
        bench.reserve(1 << 60)


def test_another_process_finds_the_code_that_this_one_compiled():
    load_code()
    script = "from bierlab.transport.nic import load_code; load_code()"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).stderr == b""


def test_a_value_in_the_class_is_refused_since_compiled_code_would_not_see_it():
    class Preset(Struct):
        gain: float = 0.5

    with pytest.raises(BadInput, match="gain cannot have a value in the class Preset"):
        Owner().new(Preset)


def test_a_misspelt_field_cannot_be_set():
    with pytest.raises(AttributeError, match="singed"):
        Owner().new(Link).singed = 1


def test_a_field_cannot_hide_the_size_of_its_class():
    class Sized(Struct):
        size_bytes: int

    with pytest.raises(BadInput, match="field called size_bytes"):
        Owner().new(Sized)
