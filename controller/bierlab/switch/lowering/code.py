"""Functions under construction, and the two blocks of memory that they work on."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

from llvmlite import ir

from bierlab.switch.compiled import ARGUMENTS, Event
from bierlab.switch.layout import Fault
from bierlab.switch.lowering.words import I64, Word

POINTER = ir.PointerType()
STOP, AGAIN = 0, 1
_NEAR_BYTES = 256


@dataclass(frozen=True)
class Address:
    """A place in the store, which all CPUs share, or in the scratch memory of one frame."""

    offset: int
    in_store: bool = False
    index: Word | None = None

    def __add__(self, more: Word | int) -> "Address":
        if isinstance(more, int):
            return Address(self.offset + more, self.in_store, self.index)
        if more.constant is not None:
            return self + more.constant
        index = more if self.index is None else self.index + more
        return Address(self.offset, self.in_store, index)


STORE = Address(0, in_store=True)
FAULTED = Address(0)
"""Set when the packet in hand must go no further."""


class Platform(Protocol):
    """All that differs between user space and eBPF."""

    context: tuple[Any, ...]
    """The types of the arguments that every function hands on to those that it calls."""
    alignment: int
    """What loads and stores claim. They are often unaligned, which both platforms allow."""

    def memory(self, code: "Code") -> tuple[Any, Any]:
        """Pointers to the scratch memory and to the store, at the start of a function."""

    def copy(self, code: "Code", target: Address, source: Address, size: Word | int) -> None:
        """The two are the same, or do not overlap."""

    def zero(self, code: "Code", target: Address, size: int) -> None: ...

    def repeat(self, code: "Code", step: Any, limit: int) -> Word:
        """Call `step` until it returns STOP or `limit` times, and count the calls."""

    def now_ns(self, code: "Code") -> Word: ...

    def fetch(self, code: "Code", end: Word) -> None:
        """See that FRAME holds the frame's bytes up to `end`."""

    def send(self, code: "Code", port: Word, head: Word, tail: Word) -> None:
        """Send `head` bytes of deparsed headers, then `tail` bytes of the frame's payload."""

    def note(self, code: "Code", event: Event, word: Word | int) -> None:
        """Lowers to nothing, except in the pipeline that explains a frame."""


class Unit:
    """One module: its functions, each made when first called, and its scratch memory."""

    def __init__(self, platform: Platform, temporaries: range, scratch_bytes: int) -> None:
        self.platform = platform
        self.module = ir.Module()
        self.scratch_bytes = scratch_bytes
        self._near = temporaries
        self._functions: dict[str, Any] = {}

    def allocate(self, size: int) -> Address:
        size = (size + 7) // 8 * 8
        if size <= min(_NEAR_BYTES, len(self._near)):
            start, self._near = self._near.start, self._near[size:]
        else:
            start, self.scratch_bytes = self.scratch_bytes, self.scratch_bytes + size
        return Address(start)

    def function(
        self, name: str, body: Callable[["Code"], Word | int | None], is_step: bool = False
    ) -> Any:
        if name not in self._functions:
            signature = ir.FunctionType(I64, [*self.platform.context, *[I64] * ARGUMENTS])
            function = ir.Function(self.module, signature, f"f{len(self._functions)}")
            function.linkage = "internal"
            for pointer in function.args[: len(self.platform.context)]:
                pointer.add_attribute("noalias")
            self._functions[name] = function
            code = Code(self, function, is_step)
            result = body(code)
            if not code.builder.block.is_terminated:
                code.finish(STOP if result is None else result)
        return self._functions[name]


class Code:
    """The end of a function so far."""

    def __init__(self, unit: Unit, function: Any, is_step: bool) -> None:
        self.unit, self.platform, self.function = unit, unit.platform, function
        self.is_step = is_step
        """Whether only `repeat` calls it. Its arguments are then the platform's."""
        self.builder = ir.IRBuilder(function.append_basic_block())
        self.context = function.args[: len(self.platform.context)]
        self.arguments = [self.word(a) for a in function.args[len(self.context) :]]
        self._failures: dict[Fault, Any] = {}
        self._memory = self.platform.memory(self)

    def word(self, value: Any) -> Word:
        return value if isinstance(value, Word) else Word(self.builder, value)

    def pointer(self, address: Address) -> Any:
        pointer = self._memory[address.in_store]
        for step in (address.index, self.word(address.offset)):
            if step is not None and step.constant != 0:
                pointer = self.builder.gep(pointer, [step.ir], source_etype=ir.IntType(8))
        return pointer

    def load(self, address: Address, size: int = 8, *, big_endian: bool = False) -> Word:
        kind = ir.IntType(8 * size)
        value = self.builder.load(self.pointer(address), typ=kind, align=self.platform.alignment)
        if big_endian and size > 1:
            value = self.builder.bswap(value)
        return self.word(self.builder.zext(value, I64))

    def store(
        self, address: Address, word: Word | int, size: int = 8, *, big_endian: bool = False
    ) -> None:
        value = self.builder.trunc(self.word(word).ir, ir.IntType(8 * size))
        if big_endian and size > 1:
            value = self.builder.bswap(value)
        self.builder.store(value, self.pointer(address), align=self.platform.alignment)

    def atomic(self, operation: str, address: Address, word: Word | int) -> Word:
        pointer, value = self.pointer(address), self.word(word).ir
        return self.word(self.builder.atomic_rmw(operation, pointer, value, "seq_cst"))

    def copy(self, target: Address, source: Address, size: Word | int) -> None:
        self.platform.copy(self, target, source, size)

    def zero(self, target: Address, size: int) -> None:
        self.platform.zero(self, target, size)

    def note(self, event: Event, word: Word | int = 0) -> None:
        self.platform.note(self, event, word)

    def block(self) -> Any:
        return self.function.append_basic_block()

    def enter(self, block: Any) -> None:
        self.builder.position_at_end(block)

    def jump(self, block: Any) -> None:
        """Does nothing if the code so far has already gone elsewhere."""
        if not self.builder.block.is_terminated:
            self.builder.branch(block)

    def finish(self, result: Word | int = STOP) -> None:
        self.builder.ret(self.word(result).ir)

    @contextmanager
    def when(self, condition: Word) -> Iterator[None]:
        inside, after = self.block(), self.block()
        self.builder.cbranch(condition.flag, inside, after)
        self.enter(inside)
        yield
        self.jump(after)
        self.enter(after)

    def cases(self, selector: Word, choices: Mapping[int, Callable[[], None]]) -> None:
        """Lower each choice, to run if `selector` has its number."""
        after = self.block()
        for number, choice in choices.items():
            with self.when(selector.eq(number)):
                choice()
                self.jump(after)
        self.jump(after)
        self.enter(after)

    def require(self, condition: Word, fault: Fault) -> None:
        """Unless `condition` holds, count the fault, doom the packet and leave the function."""
        if condition.constant:
            return
        if fault not in self._failures:
            self._failures[fault] = self.block()
            with self.builder.goto_block(self._failures[fault]):
                self.atomic("add", STORE + fault.offset, 1)
                self.store(FAULTED, 1)
                self.note(Event("drop", fault.value))
                self.finish()
        after = self.block()
        self.builder.cbranch(condition.flag, after, self._failures[fault])
        self.enter(after)

    def bounded(self, word: Word, limit: int) -> Word:
        """`word`, known to be at most `limit`. It always is, but the verifier must see so."""
        self.require(word <= limit, Fault.INTERNAL)
        return word

    def call(self, name: str, body: Callable[["Code"], Word | int | None], *words: Word) -> Word:
        return self.invoke(self.unit.function(name, body), *words)

    def invoke(self, function: Any, *words: Word) -> Word:
        arguments = [word.ir for word in words] + [I64(0)] * (ARGUMENTS - len(words))
        return self.word(self.builder.call(function, [*self.context, *arguments]))

    def repeat(self, name: str, step: Callable[["Code"], Word | int | None], limit: int) -> None:
        """Run `step` for as long as it returns AGAIN. It keeps its state in memory."""
        calls = self.platform.repeat(self, self.unit.function(name, step, is_step=True), limit)
        self.require(calls < limit, Fault.ENDLESS)
