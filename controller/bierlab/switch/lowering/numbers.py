"""BMv2's integers of unlimited precision, as two's complement limbs that are made on demand.

A wide value never exists in registers: an assignment asks for one limb, stores it, and asks for the
next. The target may be an operand too, so limb k reads no memory below limb k for the first time.
"""

from collections.abc import Callable
from functools import cache, reduce

from bierlab.switch.layout import limbs
from bierlab.switch.lowering.code import Address, Code
from bierlab.switch.lowering.words import Word, signed


class Number:
    """An integer from `low` to `high`. The bounds say how many limbs matter."""

    def __init__(self, code: Code, low: int, high: int, make: Callable[[int], Word]) -> None:
        self.code, self.low, self.high = code, low, high
        self.bits = max(max(high, 0).bit_length(), max(~low, 0).bit_length()) + (low < 0)
        self.length = limbs(self.bits)
        self.constant = low if low == high else None
        self._make = cache(make)

    def limb(self, index: int) -> Word:
        if index < 0:
            return self.code.word(0)
        if self.constant is not None:
            return self.code.word(self.constant >> 64 * index)
        if index < self.length:
            return self._make(index)
        return self.limb(self.length - 1).signed_shift(63) if self.low < 0 else self.code.word(0)

    def is_negative(self) -> Word:
        return self.limb(self.length) & 1

    def is_zero(self) -> Word:
        return reduce(Word.__or__, map(self.limb, range(self.length))).eq(0)

    def at_most(self, limit: int) -> Word:
        """The number as a word, or `limit` if it is above that or negative."""
        if self.low >= 0 and self.high <= limit:
            return self.limb(0)
        return self.is_below(limit).choose(self.limb(0), limit)

    def is_below(self, limit: int) -> Word:
        """Whether the number is an index into `limit` things."""
        return shift_right(self, constant(self.code, 64)).is_zero() & (self.limb(0) < limit)


def constant(code: Code, value: int) -> Number:
    return Number(code, value, value, code.word)


def from_word(code: Code, word: Word, bits: int = 64) -> Number:
    if word.constant is not None:
        return constant(code, word.constant)
    return Number(code, 0, (1 << bits) - 1, lambda _: word)


def add(a: Number, b: Number, carry_in: int = 0) -> Number:
    @cache
    def total(index: int) -> Word:
        return a.limb(index) + b.limb(index) + carry(index)

    def carry(index: int) -> Word | int:
        if index == 0:
            return carry_in
        x, y = a.limb(index - 1), b.limb(index - 1)
        return (x & y | (x | y) & ~total(index - 1)) >> 63

    return Number(a.code, a.low + b.low + carry_in, a.high + b.high + carry_in, total)


def subtract(a: Number, b: Number) -> Number:
    return add(a, invert(b), carry_in=1)


def invert(a: Number) -> Number:
    return Number(a.code, ~a.high, ~a.low, lambda index: ~a.limb(index))


def bit_and(a: Number, b: Number) -> Number:
    highs = [x.high for x in (a, b) if x.low >= 0]
    low, high = (0, min(highs)) if highs else _any_bits(a, b)
    return Number(a.code, low, high, lambda index: a.limb(index) & b.limb(index))


def bit_or(a: Number, b: Number) -> Number:
    return Number(a.code, *_any_bits(a, b), lambda index: a.limb(index) | b.limb(index))


def bit_xor(a: Number, b: Number) -> Number:
    return Number(a.code, *_any_bits(a, b), lambda index: a.limb(index) ^ b.limb(index))


def _any_bits(a: Number, b: Number) -> tuple[int, int]:
    span = 1 << max(x.bits - (x.low < 0) for x in (a, b))
    return -span if min(a.low, b.low) < 0 else 0, span - 1


def multiply(a: Number, b: Number) -> Number:
    """Schoolbook, column by column in 32-bit digits: eBPF has no upper half of a product."""

    def digit(x: Number, index: int) -> Word:
        return (x.limb(index // 2) >> 32 * (index % 2)).low_bits(32)

    @cache
    def column(index: int) -> tuple[Word, Word]:
        total = column(index - 1)[1] if index else a.code.word(0)
        carry = a.code.word(0)
        for place in range(index + 1):
            product = digit(a, place) * digit(b, index - place)
            total, carry = total + product.low_bits(32), carry + (product >> 32)
        return total.low_bits(32), carry + (total >> 32)

    def limb(index: int) -> Word:
        if index == 0:
            return a.limb(0) * b.limb(0)
        return column(2 * index)[0] | column(2 * index + 1)[0] << 32

    corners = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
    return Number(a.code, min(corners), max(corners), limb)


def shift_left(a: Number, count: Number, most: int) -> Number:
    """Counts above `most` shift by `most`."""
    least, most = min(max(count.low, 0), most), min(max(count.high, 0), most)
    low, high = min(a.low << least, a.low << most), max(a.high << least, a.high << most)
    amount = count.at_most(most)
    words, rest = _split(amount, most)
    source = _window(a, -(most // 64) - 1, limbs(a.bits + most) + 1, -words, most >= 64)
    return Number(
        a.code, low, high, lambda k: source(k) << rest | source(k - 1) >> 1 >> (rest ^ 63)
    )


def shift_right(a: Number, count: Number) -> Number:
    most = min(max(count.high, 0), 64 * a.length)
    least = min(max(count.low, 0), most)
    low, high = min(a.low >> least, a.low >> most), max(a.high >> least, a.high >> most)
    words, rest = _split(count.at_most(most), most)
    source = _window(a, 0, a.length + most // 64 + 1, words, words.constant is None)
    return Number(
        a.code, low, high, lambda k: source(k) >> rest | source(k + 1) << 1 << (rest ^ 63)
    )


def _split(amount: Word, most: int) -> tuple[Word, Word]:
    return (amount >> 6 if most >= 64 else amount & 0), amount & 63


def _window(a: Number, first: int, end: int, moved: Word, spill: bool) -> Callable[[int], Word]:
    """Limb `index + moved` of `a`, which stays from `first` to below `end`."""
    code = a.code
    if moved.constant is not None and (not spill or a.length <= 2):
        for index in range(a.length if spill else 0):
            a.limb(index)
        step = signed(moved.constant)
        return lambda index: a.limb(index + step)
    spare: Address = code.unit.allocate(8 * 2 * (end - first))
    for index in range(first, end):
        code.store(spare + 8 * (index - first), a.limb(index))
    margin = 1 if first else 0
    start = spare + code.bounded((moved - first - margin) * 8, 8 * (end - first - 1))
    return cache(lambda index: code.load(start + 8 * (index + margin)))


def choose(condition: Word, if_one: Number, if_zero: Number) -> Number:
    low, high = min(if_one.low, if_zero.low), max(if_one.high, if_zero.high)
    return Number(
        if_one.code, low, high, lambda k: condition.choose(if_one.limb(k), if_zero.limb(k))
    )


def less(a: Number, b: Number) -> Word:
    if min(a.low, b.low) >= 0 and a.length == b.length == 1:
        return a.limb(0) < b.limb(0)
    return subtract(a, b).is_negative()


def equal(a: Number, b: Number) -> Word:
    return bit_xor(a, b).is_zero()


def wrap_signed(a: Number, bits: int) -> Number:
    """The low `bits` bits of `a`, read as a signed number."""
    top, unused = (bits - 1) // 64, -bits % 64

    def limb(index: int) -> Word:
        return (a.limb(index) << unused).signed_shift(unused) if index == top else a.limb(index)

    return Number(a.code, -(1 << bits - 1), (1 << bits - 1) - 1, limb)


def clamp(a: Number, low: int, high: int) -> Number:
    floor, ceiling = constant(a.code, low), constant(a.code, high)
    chosen = choose(less(a, floor), floor, choose(less(ceiling, a), ceiling, a))
    return Number(a.code, low, high, chosen.limb)
