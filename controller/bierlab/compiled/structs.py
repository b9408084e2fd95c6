"""Classes whose fields lie in raw memory, so that Python and compiled code share their objects.

A Struct's methods, and the functions that they call, must be annotated in full and keep to numbers,
Structs and Arrays. A new one is all zero.
"""

import os
from collections.abc import Callable
from functools import cache, cached_property, wraps
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast, get_type_hints

import numpy as np

from bierlab.compiled.memory import WORD_BYTES, Kind, Number, Pointer, kind_of
from bierlab.errors import BadInput

S = TypeVar("S", bound="Struct")
F = TypeVar("F", bound=Callable[..., Any])
INTERPRETED = os.environ.get("NUMBA_DISABLE_JIT", "0") != "0"
_CLASSES: dict[int, Any] = {}
"""By the address of their table of entries."""


class Field(NamedTuple):
    offset: int
    kind: Kind

    def __get__(self, struct: "Struct | None", _: type) -> Any:
        return self if struct is None else self.kind.read(struct.at_ + self.offset)

    def __set__(self, struct: "Struct", value: Any) -> None:
        self.kind.write(struct.at_ + self.offset, value)


class Layout:
    """Making it puts the Fields into the class, through which Python then reads and writes."""

    def __init__(self, struct: type) -> None:
        self.entries = list(
            dict.fromkeys(
                name
                for base in reversed(struct.__mro__)
                for name, member in vars(base).items()
                if hasattr(member, "is_entry")
            )
        )
        """If there are any, an object's first word leads to their code."""
        self.fields: dict[str, Field] = {}
        end = WORD_BYTES * bool(self.entries)
        for name, annotation in get_type_hints(struct, include_extras=True).items():
            kind = kind_of(annotation)
            end += -end % min(kind.size_bytes, WORD_BYTES)
            self.fields[name] = Field(end, kind)
            end += kind.size_bytes
        self.size_bytes = end + -end % WORD_BYTES
        self._install(struct)

    def _install(self, struct: type) -> None:
        for name, field in self.fields.items():
            if name in vars(StructType):
                raise BadInput(f"{struct.__name__} cannot have a field called {name}")
            if not isinstance(getattr(struct, name, field), Field):
                raise BadInput(
                    f"the field {name} cannot have a value in the class {struct.__name__}; "
                    "it begins at 0, so set it in a method"
                )
            setattr(struct, name, field)

    @cached_property
    def dtype(self) -> np.dtype[np.void]:
        """For NumPy to fill, or read, the numbers of many at once."""
        numbers = {
            name: (kind.ctype, offset)
            for name, (offset, kind) in self.fields.items()
            if isinstance(kind, Number)
        }
        formats, offsets = zip(*numbers.values(), strict=True)
        described = {"names": [*numbers], "formats": formats, "offsets": offsets}
        made: np.dtype[np.void] = np.dtype(cast(Any, described | {"itemsize": self.size_bytes}))
        return made


layout_of: Callable[[type], Layout] = cache(Layout)


class StructType(type):
    def __new__(cls, name: str, bases: tuple[type, ...], members: dict[str, Any]) -> "StructType":
        """Without a `__dict__`, setting a misspelt field is an error."""
        return super().__new__(cls, name, bases, {"__slots__": (), **members})

    @property
    def size_bytes(cls) -> int:
        return layout_of(cls).size_bytes

    @property
    def dtype(cls) -> np.dtype[np.void]:
        return layout_of(cls).dtype


class Struct(metaclass=StructType):
    """A view of memory that someone else owns, usually an Arena. `at_` is its address."""

    __slots__ = ("at_",)
    if TYPE_CHECKING:
        at_: int

    def filled(self: S, **fields: Any) -> S:
        for name, value in fields.items():
            setattr(self, name, value)
        return self

    @classmethod
    def at(cls: type[S], address: int) -> S:
        actual = cls
        if layout_of(cls).entries and address:
            actual = _CLASSES.get(kind_of(int).read(address), cls)
        view: S = object.__new__(actual)
        view.at_ = address
        return view

    @classmethod
    def made_at(cls: type[S], address: int) -> S:
        """A new object in zeroed memory. A class with entries is compiled now, if it never was."""
        if layout_of(cls).entries:
            table = id(cls) if INTERPRETED else _library(cls).table
            _CLASSES[table] = cls
            kind_of(int).write(address, table)
        return cls.at(address)


def entry(method: F) -> F:
    """Calls to this method run compiled. Those from other classes reach a subclass's own."""

    @wraps(method)
    def call(self: Struct, *arguments: Any) -> Any:
        return _library(type(self)).calls[method.__name__](self, *arguments)

    @wraps(method)
    def step(self: Struct, *arguments: Any) -> Any:
        hints = get_type_hints(method, include_extras=True).values()
        return method(self, *map(_as_declared, arguments, hints))

    marked: Any = step if INTERPRETED else call
    marked.is_entry = True
    return cast(F, marked)


def _as_declared(value: Any, annotation: Any) -> Any:
    """An address may stand for a Struct or an Array."""
    kind = kind_of(annotation)
    return kind.at(value) if isinstance(kind, Pointer) and isinstance(value, int) else value


@cache
def _library(struct: type) -> Any:
    from bierlab.compiled.library import Library

    return Library(struct)
