"""The pipeline as eBPF for the tc ingress hook.

The frame is copied to this CPU's scratch memory and the same code runs as in user space. For each
output, the kernel's own buffer is edited to match, and a clone of it is sent. Every function is a
global one, so that the verifier checks it once, however many paths lead to it.
"""

import re
from enum import IntEnum
from typing import Any

from llvmlite import binding, ir

from bierlab.switch import layout
from bierlab.switch.compiled import ARGUMENTS, ORIGIN, ORIGIN_AT, Event, KernelCode, Map, Pseudo
from bierlab.switch.layout import MAX_FRAME_BYTES, Fault
from bierlab.switch.lowering import linker, scratch
from bierlab.switch.lowering.code import AGAIN, FAULTED, POINTER, STORE, Address, Code
from bierlab.switch.lowering.source import Source
from bierlab.switch.lowering.traffic import Traffic
from bierlab.switch.lowering.words import I64, Word

_I32 = ir.IntType(32)
_TCX_DROP = 2
_INLINE_BYTES, _INLINE_NEAR_BYTES = 160, 1024
_REACH_BYTES = 1 << 15
"""Beyond it, each access needs an address of its own, and LLVM keeps those on the stack."""
_STACK_WORDS = 3
"""For a key, a dynptr, or what a loop's step is handed: the skb, the scratch and the store."""
_MACS_BYTES, _TAG_BYTES, _MAX_TAGS = 12, 4, 64


class Helper(IntEnum):
    """From linux/bpf.h. None of them is reserved for programs under the GPL."""

    MAP_LOOKUP_ELEM = 1
    KTIME_GET_NS = 5
    GET_SMP_PROCESSOR_ID = 8
    SKB_STORE_BYTES = 9
    CLONE_REDIRECT = 13
    SKB_VLAN_POP = 19
    SKB_LOAD_BYTES = 26
    SKB_CHANGE_TAIL = 38
    RINGBUF_OUTPUT = 130
    LOOP = 181
    DYNPTR_FROM_MEM = 197
    DYNPTR_READ = 201


class Skb(IntEnum):
    """Offsets in struct __sk_buff."""

    LEN = 0
    VLAN_PRESENT = 20
    VLAN_TCI = 24
    VLAN_PROTO = 28
    IFINDEX = 40


class Ebpf:
    context = (POINTER,)
    alignment = 8  # or LLVM would go byte by byte

    def __init__(self, longest_copy: int) -> None:
        self.longest_copy = longest_copy
        self._stack: dict[str, Any] = {}
        self._zeros: dict[int, Address] = {}

    def memory(self, code: Code) -> tuple[Any, Any]:
        self._stack[code.function.name] = code.builder.alloca(I64, _STACK_WORDS)
        if code.is_step:
            own, store = (code.builder.inttoptr(each.ir, POINTER) for each in code.arguments[:2])
            return own, store
        cpu = _help(code, Helper.GET_SMP_PROCESSOR_ID)
        own = _pointer(code, self.look_up(code, Map.SCRATCH, cpu))
        if len(self._stack) == 1:  # The first function runs before all others.
            self._note_origin(code, _within(code, own, scratch.ORIGIN.offset))
        store = _of_seat(code, Map.STORES, _within(code, own, scratch.SEAT.offset))
        return own, _pointer(code, self.look_up(code, store, code.word(0)))

    def _note_origin(self, code: Code, origin: Any) -> None:
        found = self.look_up(code, Map.PORTS, _skb(code, Skb.IFINDEX))
        with code.builder.if_else(found.flag) as (from_port, from_user_space):
            with from_port:
                known = code.builder.inttoptr(found.ir, POINTER)
                code.builder.store(code.builder.load(known, typ=I64, align=8), origin, align=8)
            with from_user_space:
                _help(code, Helper.SKB_LOAD_BYTES, code.context[0], ORIGIN_AT, origin, ORIGIN.size)

    def look_up(self, code: Code, table: Any, key: Word) -> Word:
        word = self._stack[code.function.name]
        code.builder.store(key.ir, word)
        table = _pseudo(code.builder, Pseudo.MAP, table) if isinstance(table, Map) else table
        return _help(code, Helper.MAP_LOOKUP_ELEM, table, word)

    def copy(self, code: Code, target: Address, source: Address, size: Word | int) -> None:
        size = code.word(size)
        if size.constant is not None and _is_inlined(size.constant, target, source):
            for at, piece in _pieces(size.constant):
                code.store(target + at, code.load(source + at, piece), piece)
            return
        dynptr = self._stack[code.function.name]
        code.bounded(size, self.longest_copy)
        _help(code, Helper.DYNPTR_FROM_MEM, source, size, 0, dynptr)
        _help(code, Helper.DYNPTR_READ, target, size, dynptr, 0, 0)

    def zero(self, code: Code, target: Address, size: int) -> None:
        if _is_inlined(size, target):
            for at, piece in _pieces(size):
                code.store(target + at, 0, piece)
            return
        if size not in self._zeros:
            self._zeros[size] = code.unit.allocate(size)
        self.copy(code, target, self._zeros[size], size)

    def repeat(self, code: Code, step: Any, limit: int) -> Word:
        name = linker.callback_name(step.name)
        if name not in code.unit.module.globals:
            _define_callback(code.unit.module, name, step)
        handed = self._stack[code.function.name]
        for index, pointer in enumerate([*code.context, *map(code.pointer, (Address(0), STORE))]):
            slot = code.builder.gep(handed, [I64(index)])
            code.builder.store(code.builder.ptrtoint(pointer, I64), slot)
        callback = _pseudo(code.builder, Pseudo.FUNCTION, linker.number_of(step.name))
        return _help(code, Helper.LOOP, limit, callback, handed, 0)

    def now_ns(self, code: Code) -> Word:
        return _help(code, Helper.KTIME_GET_NS) - code.load(STORE + layout.EPOCH_NS)

    def note(self, code: Code, event: Event, word: Word | int) -> None:
        pass

    def fetch(self, code: Code, end: Word) -> None:
        pass

    def send(self, code: Code, port: Word, head: Word, tail: Word) -> None:
        code.call("send", _send, port, head, tail)


def _is_inlined(size: int, *addresses: Address) -> bool:
    near = all(each.offset + size <= _REACH_BYTES for each in addresses)
    return size <= (_INLINE_NEAR_BYTES if near else _INLINE_BYTES)


def _pieces(size: int) -> list[tuple[int, int]]:
    """Accesses that cover `size` bytes. The last may overlap the one before."""
    piece = next((piece for piece in (8, 4, 2) if piece <= size), 1)
    return [(min(at, size - piece), piece) for at in range(0, size, piece)]


def _pointer(code: Code, found: Word) -> Any:
    """The verifier wants to see the function end if a map had nothing."""
    with code.when(found.eq(0)):
        code.finish()
    return code.builder.inttoptr(found.ir, POINTER)


def _within(code: Code, pointer: Any, offset: int) -> Any:
    return code.builder.gep(pointer, [I64(offset)], source_etype=ir.IntType(8))


def _of_seat(code: Code, maps: Map, seat: Any) -> Any:
    """The map that belongs to the switch whose number is at `seat`."""
    listed = _pseudo(code.builder, Pseudo.MAP, maps)
    return _pointer(code, _help(code, Helper.MAP_LOOKUP_ELEM, listed, seat))


def _pseudo(builder: Any, kind: Pseudo, value: int) -> Any:
    name, module = "llvm.bpf.pseudo", builder.module
    function = module.globals.get(name) or ir.Function(
        module, ir.FunctionType(I64, [I64] * 2), name
    )
    return builder.call(function, [I64(int(kind)), I64(int(value))])


def _help(code: Code, helper: Helper, *given: Any) -> Word:
    def argument(value: Any) -> Any:
        if isinstance(value, Address):
            return code.pointer(value)
        return code.word(value).ir if isinstance(value, Word | int) else value

    arguments = [argument(value) for value in given]
    signature = ir.FunctionType(I64, [value.type for value in arguments])
    function = code.builder.inttoptr(I64(int(helper)), signature.as_pointer())
    return code.word(code.builder.call(function, arguments))


def _skb(code: Code, field: Skb) -> Word:
    pointer = _within(code, code.context[0], int(field))
    return code.word(code.builder.zext(code.builder.load(pointer, typ=_I32, align=4), I64))


def _define_callback(module: Any, name: str, step: Any) -> None:
    """bpf_loop goes on while its callback returns 0."""
    step.attributes.add("alwaysinline")  # calls go only eight deep
    function = ir.Function(module, ir.FunctionType(I64, [I64, POINTER]), name)
    builder = ir.IRBuilder(function.append_basic_block())
    skb, own, store = (
        builder.load(builder.gep(function.args[1], [I64(at)], source_etype=I64), typ=I64, align=8)
        for at in range(_STACK_WORDS)
    )
    result = builder.call(step, [builder.inttoptr(skb, POINTER), own, store, I64(0)])
    builder.ret(builder.xor(builder.and_(result, I64(1)), I64(AGAIN)))


def _send(code: Code) -> None:
    port, head, tail = code.arguments
    skb = code.context[0]
    ifindex = code.load(STORE + layout.IFINDEXES + (port & layout.PORTS - 1) * 4, 4)
    with code.when(ifindex.eq(0)):
        code.finish()
    size = code.bounded(code.bounded(head, MAX_FRAME_BYTES) + tail, MAX_FRAME_BYTES)

    def leave_to_user_space() -> None:
        scratch.append_payload(code, head, tail)
        code.store(scratch.OUTPUT_PORT, port)
        ring = _of_seat(code, Map.OUTBOXES, scratch.SEAT)
        _succeed(code, Helper.RINGBUF_OUTPUT, ring, scratch.OUTPUT_PORT, size + 8, 0)
        code.finish()

    with code.when(ifindex.eq(layout.TO_USER_SPACE)):
        leave_to_user_space()
    parsed = code.bounded(code.load(scratch.PARSED_BYTES), MAX_FRAME_BYTES)
    untruncated = (parsed + tail).eq(code.load(scratch.FRAME_BYTES))
    in_place = size.eq(_skb(code, Skb.LEN)) & (tail <= code.load(scratch.UNCHANGED_TAIL))
    code.store(scratch.UNCHANGED_TAIL, 0)
    with code.when((in_place & untruncated).eq(0)):
        # The kernel will not cut a frame to less than the headers that it has found in it.
        with code.when(_help(code, Helper.SKB_CHANGE_TAIL, skb, size, 0).ne(0)):
            leave_to_user_space()
        _transfer(code, Helper.SKB_STORE_BYTES, head, scratch.FRAME + parsed, tail)
    _transfer(code, Helper.SKB_STORE_BYTES, code.word(0), scratch.OUTPUT, head)
    code.store(scratch.UNCHANGED_TAIL, untruncated.choose(tail, 0))
    _help(code, Helper.CLONE_REDIRECT, skb, ifindex, 0)  # a full queue is the link's loss


def _succeed(code: Code, helper: Helper, *arguments: Any) -> None:
    code.require(_help(code, helper, *arguments).eq(0), Fault.UNSENT)


def _transfer(code: Code, helper: Helper, at: Word, address: Address, size: Word) -> None:
    """The verifier wants to see that the size is not zero."""
    less_one = size - 1
    with code.when(less_one < MAX_FRAME_BYTES):
        opaque = code.builder.asm(ir.FunctionType(I64, [I64]), "", "=r,0", [less_one.ir], True)
        _succeed(code, helper, code.context[0], at, address, code.word(opaque) + 1, 0)


def _take_from_port(code: Code) -> None:
    """The kernel has lifted a VLAN tag out of the frame, and the program must see it there."""
    size, tagged = _skb(code, Skb.LEN), _skb(code, Skb.VLAN_PRESENT).ne(0)
    code.require(size + tagged * _TAG_BYTES <= MAX_FRAME_BYTES, Fault.TOO_LONG)
    code.store(scratch.FRAME_BYTES, size)
    code.store(scratch.UNCHANGED_TAIL, size)
    _transfer(code, Helper.SKB_LOAD_BYTES, code.word(0), scratch.FRAME, size)
    with code.when(tagged):
        tag = scratch.FRAME + _MACS_BYTES
        code.store(tag, _skb(code, Skb.VLAN_PROTO), 2)
        code.store(tag + 2, _skb(code, Skb.VLAN_TCI), 2, big_endian=True)
        rest = code.word(_MACS_BYTES)
        _transfer(code, Helper.SKB_LOAD_BYTES, rest, tag + _TAG_BYTES, size - rest)
        code.store(scratch.FRAME_BYTES, size + _TAG_BYTES)
        code.store(scratch.UNCHANGED_TAIL, 0)
        code.repeat("untag", _pop_tag, _MAX_TAGS)


def _pop_tag(code: Code) -> Word:
    _succeed(code, Helper.SKB_VLAN_POP, code.context[0])
    return _skb(code, Skb.VLAN_PRESENT).ne(0)


def compile_ebpf(source: Source) -> KernelCode:
    platform = Ebpf(max(source.packet.size_bytes, MAX_FRAME_BYTES))
    traffic = Traffic(source, platform)

    def take_in(code: Code) -> None:
        code.store(FAULTED, 0)
        port = code.load(scratch.ORIGIN, 4)
        with code.when(port < layout.PORTS):
            code.call("take from port", _take_from_port)
            with code.when(code.load(FAULTED).eq(0)):
                traffic.receive(code, port, code.load(scratch.FRAME_BYTES))
            code.finish()
        inbox = STORE + layout.INBOX  # user space has put a frame here, and run the program
        size = code.load(inbox + 8)
        code.require(size <= MAX_FRAME_BYTES, Fault.TOO_LONG)
        code.copy(scratch.FRAME, inbox + 16, size)
        code.store(scratch.UNCHANGED_TAIL, 0)
        traffic.receive(code, code.load(inbox), size)

    module, first = traffic.unit.module, traffic.unit.function("take in", take_in)
    first.attributes.add("alwaysinline")
    main = ir.Function(module, ir.FunctionType(I64, [POINTER]), linker.MAIN)
    builder = ir.IRBuilder(main.append_basic_block())
    builder.call(first, [main.args[0], *[I64(0)] * ARGUMENTS])
    builder.ret(I64(_TCX_DROP))
    # The verifier adds the largest offset of a copy to its largest size.
    return linker.link(_object_file(module), traffic.unit.scratch_bytes + 2 * platform.longest_copy)


def _object_file(module: Any) -> bytes:
    """Code stays in the order in which it was lowered, so the 512-byte stack is enough."""
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    binding.set_option("bierlab", "-pre-RA-sched=source")
    machine = binding.Target.from_triple("bpfel").create_target_machine("v4", codemodel="default")
    parsed = binding.parse_assembly(str(module))
    parsed.triple, parsed.data_layout = machine.triple, str(machine.target_data)
    parsed.verify()
    passes = binding.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.add_dead_code_elimination_pass()
    passes.run(
        parsed, binding.create_pass_builder(machine, binding.create_pipeline_tuning_options())
    )
    volatile = re.sub(r"(= load|^  store) ", r"\1 volatile ", str(parsed), flags=re.MULTILINE)
    return bytes(machine.emit_object(binding.parse_assembly(volatile)))
