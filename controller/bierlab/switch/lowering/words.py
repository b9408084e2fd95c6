"""64-bit values in the IR, with Python's operators. Constants fold, as eBPF gets no optimiser."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir

I64 = ir.IntType(64)
ONES = 2**64 - 1


def signed(value: int) -> int:
    return value - (value >> 63 << 64)


_FOLD: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "udiv": operator.floordiv,
    "urem": operator.mod,
    "and_": operator.and_,
    "or_": operator.or_,
    "xor": operator.xor,
    "shl": operator.lshift,
    "lshr": operator.rshift,
    "ashr": lambda value, count: signed(value) >> count,
}
_COMPARE = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le}
_NEUTRAL = {"and_": ONES, "mul": 1, "udiv": 1, "urem": None}
_ABSORBING = {"and_": 0, "mul": 0, "or_": ONES}
_COMMUTATIVE = ("add", "mul", "and_", "or_", "xor")


class Word:
    """Unsigned unless a method says otherwise. A truth value is 0 or 1."""

    def __init__(self, builder: Any, value: Any, flag: Any = None) -> None:
        self._builder = builder
        self.constant: int | None = value & ONES if isinstance(value, int) else None
        self.ir = value if self.constant is None else I64(signed(self.constant))
        self._flag = flag

    @property
    def flag(self) -> Any:
        """Whether the word is not zero, as an i1. The verifier learns bounds only from these."""
        if self._flag is None:
            return self._builder.icmp_unsigned("!=", self.ir, I64(0))
        return self._flag

    def _like(self, other: "Word | int") -> "Word":
        return other if isinstance(other, Word) else Word(self._builder, other)

    def _apply(self, name: str, other: "Word | int") -> "Word":
        left, right = self, self._like(other)
        if left.constant is not None and right.constant is not None:
            return self._like(_FOLD[name](left.constant, right.constant))
        if left.constant is not None and name in _COMMUTATIVE:
            left, right = right, left
        if right.constant is not None and right.constant == _NEUTRAL.get(name, 0):
            return left
        if right.constant is not None and right.constant == _ABSORBING.get(name):
            return right
        return Word(self._builder, getattr(self._builder, name)(left.ir, right.ir))

    def _compare(self, relation: str, other: "Word | int") -> "Word":
        right = self._like(other)
        if self.constant is not None and right.constant is not None:
            return self._like(int(_COMPARE[relation](self.constant, right.constant)))
        flag = self._builder.icmp_unsigned(relation, self.ir, right.ir)
        return Word(self._builder, self._builder.zext(flag, I64), flag)

    def __add__(self, other: "Word | int") -> "Word":
        return self._apply("add", other)

    def __sub__(self, other: "Word | int") -> "Word":
        return self._apply("sub", other)

    def __mul__(self, other: "Word | int") -> "Word":
        return self._apply("mul", other)

    def __floordiv__(self, other: "Word | int") -> "Word":
        return self._apply("udiv", other)

    def __mod__(self, other: "Word | int") -> "Word":
        return self._apply("urem", other)

    def __and__(self, other: "Word | int") -> "Word":
        return self._apply("and_", other)

    def __or__(self, other: "Word | int") -> "Word":
        return self._apply("or_", other)

    def __xor__(self, other: "Word | int") -> "Word":
        return self._apply("xor", other)

    def __lshift__(self, count: "Word | int") -> "Word":
        return self._apply("shl", count)

    def __rshift__(self, count: "Word | int") -> "Word":
        return self._apply("lshr", count)

    def __invert__(self) -> "Word":
        return self ^ ONES

    def __neg__(self) -> "Word":
        return self._like(0) - self

    def __lt__(self, other: "Word | int") -> "Word":
        return self._compare("<", other)

    def __le__(self, other: "Word | int") -> "Word":
        return self._compare("<=", other)

    def __gt__(self, other: "Word | int") -> "Word":
        return self._like(other) < self

    def __ge__(self, other: "Word | int") -> "Word":
        return self._like(other) <= self

    def eq(self, other: "Word | int") -> "Word":
        return self._compare("==", other)

    def ne(self, other: "Word | int") -> "Word":
        return self._compare("!=", other)

    def signed_shift(self, count: "Word | int") -> "Word":
        return self._apply("ashr", count)

    def low_bits(self, count: int) -> "Word":
        return self & ((1 << count) - 1)

    def choose(self, if_one: "Word | int", if_zero: "Word | int") -> "Word":
        """Picks by this truth value with no branch, which would fork the verifier's search."""
        return (-self & (self._like(if_one) ^ if_zero)) ^ if_zero

    def at_most(self, limit: "Word | int") -> "Word":
        return (self <= limit).choose(self, limit)
