"""The bpf(2) system call. Each command's attributes are packed as in linux/bpf.h."""

import ctypes
import os
import struct
from enum import IntEnum

from bierlab.switch.kernel import btf

_SYS_BPF, _SYS_MEMBARRIER = 321, 324  # x86-64
_MEMBARRIER_GLOBAL = 1
_SCHED_CLS, _TCX_INGRESS = 3, 46
_MMAPABLE = 1 << 10
_LOG_BYTES = 1 << 16
_ATTRIBUTE_BYTES = 128
_libc = ctypes.CDLL(None, use_errno=True)


class Command(IntEnum):
    MAP_CREATE = 0
    MAP_UPDATE_ELEM = 2
    PROG_LOAD = 5
    PROG_TEST_RUN = 10
    BTF_LOAD = 18
    LINK_CREATE = 28
    LINK_UPDATE = 29


class MapType(IntEnum):
    HASH = 1
    ARRAY = 2
    MAPS = 12  # an array of them
    RINGBUF = 27


def _syscall(number: int, *arguments: object) -> int:
    result: int = _libc.syscall(number, *arguments)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _bpf(command: Command, layout: str, *fields: int | bytes | ctypes.Array[ctypes.c_char]) -> int:
    """A field that is not an integer is passed by its address."""
    values = (
        field if isinstance(field, int) else ctypes.cast(field, ctypes.c_void_p).value  # type: ignore[arg-type]
        for field in fields
    )
    attributes = ctypes.create_string_buffer(struct.pack(layout, *values), _ATTRIBUTE_BYTES)
    return _syscall(_SYS_BPF, int(command), attributes, _ATTRIBUTE_BYTES)


def create_map(
    kind: MapType, value_bytes: int, entries: int, *, shared: bool = False, like: int = 0
) -> int:
    """A map of maps takes only those that are `like` this one."""
    key_bytes = 0 if kind is MapType.RINGBUF else 4
    return _bpf(
        Command.MAP_CREATE, "=6I", kind, key_bytes, value_bytes, entries, shared * _MMAPABLE, like
    )


def update_map(table: int, key: int, value: bytes) -> None:
    _bpf(Command.MAP_UPDATE_ELEM, "=I4xQQ", table, struct.pack("=I", key), value)


def load_types() -> int:
    return _bpf(Command.BTF_LOAD, "=Q8xI", btf.BLOB, len(btf.BLOB))


def load_program(instructions: bytes, types: int, functions: list[tuple[int, int]]) -> int:
    """`functions` has the start and the BTF type of each. A refusal has the verifier's reason."""
    table = b"".join(struct.pack("=II", *function) for function in functions)
    log = ctypes.create_string_buffer(_LOG_BYTES)

    def attempt(*logging: int | ctypes.Array[ctypes.c_char]) -> int:
        program = (_SCHED_CLS, len(instructions) // 8, instructions, b"")
        described = (types, 8, table, len(functions))
        return _bpf(Command.PROG_LOAD, "=IIQQIIQ32xIIQI", *program, *logging, *described)

    try:
        return attempt(0, 0, 0)
    except OSError as error:
        try:
            return attempt(1, _LOG_BYTES, log)
        except OSError:
            said = log.value.decode(errors="replace").strip().splitlines()
            raise OSError(error.errno, "; ".join(said[-3:-1]) or error.strerror) from None


def attach(program: int, ifindex: int) -> int:
    """A link, which ends with its last descriptor: a killed switch stops forwarding."""
    return _bpf(Command.LINK_CREATE, "=3I", program, ifindex, _TCX_INGRESS)


def replace(link: int, program: int) -> None:
    _bpf(Command.LINK_UPDATE, "=2I", link, program)


def run_once(program: int, frame: bytes) -> None:
    _bpf(Command.PROG_TEST_RUN, "=I4xI4xQ", program, len(frame), frame)


def await_programs() -> None:
    """Return once every eBPF program that was running has ended: an RCU grace period."""
    _syscall(_SYS_MEMBARRIER, _MEMBARRIER_GLOBAL, 0, 0)


def can_await_programs() -> bool:
    return bool(_syscall(_SYS_MEMBARRIER, 0, 0, 0) & _MEMBARRIER_GLOBAL)
