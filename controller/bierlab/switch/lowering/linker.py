"""From LLVM's eBPF object file to one run of instructions, without unused functions."""

import struct
from collections.abc import Iterator

from llvmlite import binding

from bierlab.switch.compiled import INSTRUCTION, LOAD_64, KernelCode, Pseudo

MAIN = "main"
_SYMBOL = struct.Struct("<IBBHQQ")
_STT_FUNC = 2
_CALL, _PSEUDO_CALL = 0x85, 1


def number_of(function: str) -> int:
    return int(function.removeprefix("f"))


def callback_name(function: str) -> str:
    return f"callback{number_of(function)}"


def link(object_file: bytes, scratch_bytes: int) -> KernelCode:
    sections = {
        section.name(): section.data() or b""
        for section in binding.ObjectFileRef.from_data(object_file).sections()
    }
    instructions = list(INSTRUCTION.iter_unpack(sections[b".text"]))
    spans = dict(_functions(sections[b".symtab"], sections[b".strtab"]))
    name_at = {span.start: name for name, span in spans.items()}

    def callee(index: int) -> str | None:
        opcode, registers, _, value = instructions[index]
        if (opcode, registers >> 4) == (_CALL, _PSEUDO_CALL):
            return name_at[index + 1 + value]
        if (opcode, registers >> 4) == (LOAD_64, Pseudo.FUNCTION):
            return callback_name(f"f{value}")
        return None

    starts, order, size = {MAIN: 0}, [MAIN], len(spans[MAIN])
    linked = bytearray()
    for name in order:
        for index in spans[name]:
            *operation, value = instructions[index]
            if target := callee(index):
                if target not in starts:
                    starts[target], size = size, size + len(spans[target])
                    order.append(target)
                value = starts[target] - len(linked) // INSTRUCTION.size - 1
            linked += INSTRUCTION.pack(*operation, value)
    functions = tuple((starts[name], name.startswith("callback")) for name in order)
    return KernelCode(bytes(linked), functions, scratch_bytes)


def _functions(symbols: bytes, names: bytes) -> Iterator[tuple[str, range]]:
    for name_at, info, _, _, start, size in _SYMBOL.iter_unpack(symbols):
        if info & 0xF == _STT_FUNC:
            name = names[name_at : names.index(0, name_at)].decode()
            yield name, range(start // INSTRUCTION.size, (start + size) // INSTRUCTION.size)
