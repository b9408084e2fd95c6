"""How annotated fields lie in memory, and what Python does to read and write them there."""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from types import NoneType, UnionType
from typing import Annotated, Any, Generic, Protocol, TypeVar, Union, get_args, get_origin

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
WORD_BYTES = 8
U8 = Annotated[int, ctypes.c_uint8]
U16 = Annotated[int, ctypes.c_uint16]
I32 = Annotated[int, ctypes.c_int32]
U32 = Annotated[int, ctypes.c_uint32]
"""These only save memory: arithmetic is in 64 bits."""
Inline = Annotated[T, "inline"]
"""A struct that lies within its owner. Any other is held by reference."""
_PLAIN = {int: ctypes.c_int64, Any: ctypes.c_int64, float: ctypes.c_double, bool: ctypes.c_bool}


class Kind(Protocol):
    """How a value is stored."""

    @property
    def size_bytes(self) -> int: ...

    def read(self, at: int) -> Any: ...

    def write(self, at: int, value: Any) -> None: ...


@dataclass(frozen=True)
class Number:
    ctype: Any

    @property
    def size_bytes(self) -> int:
        return ctypes.sizeof(self.ctype)

    def read(self, at: int) -> Any:
        return self.ctype.from_address(at).value

    def write(self, at: int, value: Any) -> None:
        self.ctype.from_address(at).value = value


@dataclass(frozen=True)
class Pointer:
    """To a struct of the class `to`, to items of the Kind `to`, or to a C function."""

    to: Any
    optional: bool = False
    size_bytes = WORD_BYTES

    @cached_property
    def leads_to_one(self) -> bool:
        return isinstance(self.to, type | Function)

    def at(self, address: int) -> Any:
        if self.optional and not address:
            return None
        return self.to.at(address) if self.leads_to_one else Array(address, self.to)

    def read(self, at: int) -> Any:
        return self.at(ctypes.c_int64.from_address(at).value)

    def write(self, at: int, value: Any) -> None:
        ctypes.c_int64.from_address(at).value = getattr(value, "at_", value) or 0


@dataclass(frozen=True)
class Within:
    """What `pointer` would lead to, in its place."""

    pointer: Pointer
    size_bytes: int

    def read(self, at: int) -> Any:
        return self.pointer.at(at)

    def write(self, at: int, value: Any) -> None:
        raise TypeError("an inline field cannot be replaced; set its parts")


@dataclass(frozen=True)
class Function:
    """In C, with words for arguments and a word for its result."""

    arguments: int

    def at(self, address: int) -> Any:
        return ctypes.PYFUNCTYPE(*[ctypes.c_int64] * (self.arguments + 1))(address)


class Array(Generic[T]):
    """Items in a row, of unchecked length. `Annotated[Array[T], n]` is n within their owner."""

    __slots__ = ("_item", "at_")

    def __init__(self, address: int, item: Kind) -> None:
        self.at_, self._item = address, item

    def __getitem__(self, index: int) -> T:
        value: T = self._item.read(self.at_ + index * self._item.size_bytes)
        return value

    def __setitem__(self, index: int, value: T) -> None:
        self._item.write(self.at_ + index * self._item.size_bytes, value)

    def __add__(self, skipped: int) -> "Array[T]":
        return Array(self.at_ + skipped * self._item.size_bytes, self._item)


Bytes = Array[U8]


@cache
def kind_of(annotation: Any) -> Kind:
    origin, parts = get_origin(annotation), get_args(annotation)
    if annotation in _PLAIN:
        return Number(_PLAIN[annotation])
    if origin is Annotated and parts[0] is int:
        return Number(parts[1])
    if origin is Annotated:
        pointer = kind_of(parts[0])
        assert isinstance(pointer, Pointer)
        return Within(pointer, pointer.to.size_bytes * (1 if parts[1] == "inline" else parts[1]))
    if origin in (Union, UnionType) and parts[1:] == (NoneType,):
        return Pointer(parts[0], optional=True)
    if origin is Array:
        is_struct = isinstance(parts[0], type) and hasattr(parts[0], "at")
        return Pointer(kind_of(Annotated[parts[0], "inline"] if is_struct else parts[0]))
    if origin is Callable:
        return Pointer(Function(len(parts[0])))
    if hasattr(annotation, "at"):
        return Pointer(annotation)
    raise TypeError(f"compiled code has no type {annotation}; use int, float, bool or a Struct")


def address_of(buffer: NDArray[Any] | memoryview | bytes | bytearray) -> Any:
    """It may be assigned to an Array field. The caller keeps the buffer alive."""
    array = buffer if isinstance(buffer, np.ndarray) else np.frombuffer(buffer, np.uint8)
    return array.ctypes.data


def view(address: int, size: int) -> memoryview:
    return memoryview((ctypes.c_char * size).from_address(address)).cast("B")
