"""Actions, and the primitives of simple_switch that they are made of."""

from collections.abc import Sequence
from typing import Any

from bierlab.switch import layout
from bierlab.switch.layout import Fault
from bierlab.switch.lowering import events, externs, flow, hashes, outlining, scratch, state
from bierlab.switch.lowering.code import STORE, Code
from bierlab.switch.lowering.expressions import Expressions, unwrap
from bierlab.switch.lowering.headers import DATA, VARBIT_BYTES
from bierlab.switch.lowering.places import Place, container
from bierlab.switch.lowering.source import Source
from bierlab.switch.lowering.words import ONES, Word
from bierlab.switch.status import unsupported

_JUMPS = ("_jump", "_jump_if_zero")


def run_action(code: Code, source: Source, action: Any, params: Sequence[Place | int]) -> None:
    primitives = action["primitives"]

    def numbered(index: int) -> int | None:
        return index if index < len(primitives) else None

    def successors(index: int) -> list[int | None]:
        call = primitives[index]
        jumps = [int(unwrap(call["parameters"][-1])[1], 16)] if call["op"] in _JUMPS else []
        return [numbered(n) for n in jumps + ([] if call["op"] == "_jump" else [index + 1])]

    def visit(code: Code, index: int, go: flow.Go) -> None:
        call, lowering = primitives[index], Primitives(code, source, params)
        if call["op"] == "_jump_if_zero":
            with code.when(lowering.truth(call["parameters"][0]) ^ 1):
                go(successors(index)[0])
        elif call["op"] != "_jump":
            lowering.run(call)
            code.note(events.of("statement", call))
        go(successors(index)[-1])

    loops = flow.back_edges(numbered(0), successors)
    if loops:  # a loop is a function of its own, which cannot see the table's record
        params = [_in_scratch(code, param) for param in params]
    flow.walk(code, numbered(0), loops, visit)


def _in_scratch(code: Code, param: Place | int) -> Place | int:
    if isinstance(param, int):
        return param
    copy = container(code.unit.allocate(layout.container_bytes(param.bits)), param.bits)
    copy.write(code, param.read(code))
    return copy


class Primitives(Expressions):
    """The method `do_NAME` lowers the primitive NAME."""

    def __init__(self, code: Code, source: Source, params: Sequence[Place | int] = ()) -> None:
        super().__init__(code, source.packet, params)
        self._source = source

    def run(self, call: Any) -> None:
        method = getattr(self, f"do_{call['op']}", None)
        if method is None:
            raise unsupported(f"the primitive {call['op']}")
        method(*call["parameters"])

    def _word(self, node: Any) -> Word:
        return self.number(node, 64).limb(0)

    def do_assign(self, target: Any, value: Any) -> None:
        if not outlining.assign(self, target, value):
            self.assign(self.place(target), value)

    def do_assign_VL(self, target: Any, value: Any) -> None:
        (to, _), (origin, _) = self.owner(target), self.owner(value)
        self.do_assign(target, value)
        self.code.store(to.address + VARBIT_BYTES, origin.varbit_bytes(self.code), 2)

    def do_assign_header(self, target: Any, value: Any) -> None:
        self.header_like(target).assign(self.code, self.header_like(value))

    do_assign_union = do_assign_header

    def do_assign_header_stack(self, target: Any, value: Any) -> None:
        self.stack(target).assign(self.code, self.stack(value))

    do_assign_union_stack = do_assign_header_stack

    def do_push(self, stack: Any, count: Any) -> None:
        self.stack(stack).push(self.code, self.constant(count))

    def do_pop(self, stack: Any, count: Any) -> None:
        self.stack(stack).pop(self.code, self.constant(count))

    def do_add_header(self, node: Any) -> None:
        code, header = self.code, self.header_like(node)
        with code.when(header.is_valid(code).eq(0)):
            code.zero(header.address + DATA, header.type.data_bytes)
            header.mark_valid(code)
            self._grow(header.wire_bytes(code))

    def do_remove_header(self, node: Any) -> None:
        code, header = self.code, self.header_like(node)
        with code.when(header.is_valid(code)):
            self._grow(-header.wire_bytes(code))
            header.invalidate(code)

    def _grow(self, size: Word) -> None:
        self.code.store(scratch.CURRENT_BYTES, self.code.load(scratch.CURRENT_BYTES) + size)

    def do_mark_to_drop(self, metadata: Any = None) -> None:
        name = metadata["value"] if metadata else "standard_metadata"
        drop_port = self.code.load(STORE + layout.DROP_PORT)
        self.packet.field(name, "egress_spec").set(self.code, drop_port)
        self.packet.field(name, "mcast_grp").set(self.code, 0)

    do_drop = do_mark_to_drop

    def do_exit(self) -> None:
        self.code.store(scratch.EXITED, 1)

    def do_clone_ingress_pkt_to_egress(self, session: Any, fields: Any) -> None:
        self.code.store(scratch.CLONE_SESSION, (self._word(session) & layout.MAX_ID) + 1)
        self.code.store(scratch.CLONE_FIELDS, self._word(fields))

    do_clone_egress_pkt_to_egress = do_clone_ingress_pkt_to_egress

    def do_resubmit(self, fields: Any) -> None:
        self.code.store(scratch.RESUBMIT_FIELDS, self._word(fields))

    def do_recirculate(self, fields: Any) -> None:
        self.code.store(scratch.RECIRCULATE_FIELDS, self._word(fields))

    def do_truncate(self, length: Any) -> None:
        limit = self.number(length).at_most(1 << 32).at_most(self.code.load(scratch.SENT_BYTES) - 1)
        self.code.store(scratch.SENT_BYTES, limit + 1)

    def do_count(self, array: Any, index: Any) -> None:
        counters = self._source.layout.counters[array["value"]]
        with state.cell(self.code, counters, self.number(index)) as counter:
            state.count(self.code, counter)

    def do_execute_meter(self, array: Any, index: Any, target: Any) -> None:
        name = array["value"]
        with state.cell(self.code, self._source.layout.meters[name], self.number(index)) as cell:
            colour = externs.meter(self.code, self._source.meters[name], cell, self._source)
            self.place(target).set(self.code, colour)

    def do_generate_digest(self, _receiver: Any, fields: Any) -> None:
        self.code.store(scratch.DIGEST, self._word(fields))

    def do_register_read(self, target: Any, array: Any, index: Any) -> None:
        cells = self._source.layout.registers[array["value"]]
        with state.register(self.code, cells, self.number(index)) as cell:
            self.place(target).take(self.code, cell)

    def do_register_write(self, array: Any, index: Any, value: Any) -> None:
        cells = self._source.layout.registers[array["value"]]
        with state.register(self.code, cells, self.number(index)) as cell:
            self.assign(cell, value)

    def do_modify_field_with_hash_based_offset(
        self, target: Any, base: Any, calculation: Any, size: Any
    ) -> None:
        value = hashes.calculate(self.code, self._source, calculation["value"])
        span = self._word(size)
        self.place(target).set(self.code, value % (span | span.eq(0)) + self._word(base))

    def do_modify_field_rng_uniform(self, target: Any, low: Any, high: Any) -> None:
        first, last, value = self._word(low), self._word(high), state.random(self.code)
        whole = (last - first).eq(ONES)
        drawn = whole.choose(value, first + value % ((last - first + 1) | whole))
        with self.code.when(first <= last):
            self.place(target).set(self.code, drawn)

    def do_assert(self, condition: Any) -> None:
        self.code.require(self.truth(condition), Fault.ASSERTION)

    do_assume = do_assert

    def do_log_msg(self, *_message: Any) -> None:
        """Nothing is logged, as on a BMv2 that was started without a log."""
