"""The JSON's expressions. A truth value is the number 0 or 1."""

from collections.abc import Callable, Sequence
from typing import Any

from bierlab.switch.layout import Fault
from bierlab.switch.lowering import numbers, widths
from bierlab.switch.lowering.code import Code
from bierlab.switch.lowering.headers import VALID_FIELD, Header, Stack, Union
from bierlab.switch.lowering.numbers import Number
from bierlab.switch.lowering.packet import Packet
from bierlab.switch.lowering.places import Place
from bierlab.switch.lowering.words import Word
from bierlab.switch.status import unsupported

MAX_SHIFT = 1 << 14
MAX_FACTOR_BITS = 1 << 12  # the code for a product grows with the square of its width

_MODULAR = {
    "+": numbers.add,
    "-": numbers.subtract,
    "*": numbers.multiply,
    "&": numbers.bit_and,
    "|": numbers.bit_or,
    "^": numbers.bit_xor,
    "and": numbers.bit_and,
    "or": numbers.bit_or,
}
"""Operators whose low bits depend only on their operands' low bits."""
_RELATIONS: dict[str, Callable[[Number, Number], Word]] = {
    "==": numbers.equal,
    "!=": lambda a, b: numbers.equal(a, b) ^ 1,
    "<": numbers.less,
    ">": lambda a, b: numbers.less(b, a),
    "<=": lambda a, b: numbers.less(b, a) ^ 1,
    ">=": lambda a, b: numbers.less(a, b) ^ 1,
}
_HEADER_LIKE = (
    "header",
    "header_union",
    "dereference_header_stack",
    "dereference_union_stack",
    "access_union_header",
)


def unwrap(node: Any) -> tuple[str, Any]:
    """An operator and its node, or the type of a leaf and its value."""
    while node.get("type") == "expression":
        node = node["value"]
    return (node["op"], node) if "op" in node else (node["type"], node["value"])


class Expressions:
    def __init__(self, code: Code, packet: Packet, params: Sequence[Place | int] = ()) -> None:
        self.code, self.packet, self._params = code, packet, params
        self._skipped = code.word(0)
        self.moved: dict[tuple[str, str], Place] = {}
        """Fields that this function is told the places of."""

    def truth(self, node: Any) -> Word:
        number = self.number(node)
        return number.limb(0) if 0 <= number.low <= number.high <= 1 else number.is_zero() ^ 1

    def constant(self, node: Any) -> int:
        value = self.number(node).constant
        if value is None:
            raise unsupported("a count or a width that is not constant")
        return value

    def assign(self, place: Place, node: Any) -> None:
        if unwrap(node)[0] == "field":
            place.take(self.code, self.place(node))
        else:
            place.write(self.code, self.number(node, place.bits))

    def number(self, node: Any, need: int | None = None) -> Number:
        """The value of `node`, or one that has the same `need` low bits."""
        kind, value = unwrap(node)
        match kind:
            case "hexstr":
                return numbers.constant(self.code, int(value, 16))
            case "bool":
                return numbers.constant(self.code, int(value))
            case "runtime_data" | "local":
                param = self._params[int(value)]
                if isinstance(param, int):
                    return numbers.constant(self.code, param)
                return param.read(self.code)
            case "field" | "stack_field" | "union_stack_field" | "access_field":
                return self.place(node).read(self.code)
            case "?":
                return self._choice(value, need)
            case "<<" | ">>":
                return self._shift(kind, value, need)
        if not isinstance(value, dict):
            raise unsupported(f"an operand of type {kind}")
        if value.get("left") is None:
            return self._unary(kind, value["right"], need)
        return self._binary(kind, value["left"], value["right"], need)

    def _unary(self, operator: str, operand: Any, need: int | None) -> Number:
        match operator:
            case "~":
                return numbers.invert(self.number(operand, need))
            case "-":
                return numbers.subtract(numbers.constant(self.code, 0), self.number(operand, need))
            case "d2b" | "b2d":
                return self._from_truth(self.truth(operand))
            case "not":
                return self._from_truth(self.truth(operand) ^ 1)
            case "valid" | "valid_union":
                return self._from_truth(self.header_like(operand).is_valid(self.code))
            case "size_stack" | "last_stack_index":
                filled = self.stack(operand).filled(self.code)
                return numbers.from_word(self.code, filled - int(operator == "last_stack_index"))
        raise unsupported(f"the operator {operator}")

    def _binary(self, operator: str, left: Any, right: Any, need: int | None) -> Number:
        if operator in ("==", "!=") and unwrap(left)[0] in _HEADER_LIKE:
            same = self.header_like(left).equals(self.code, self.header_like(right))
            return self._from_truth(same ^ int(operator == "!="))
        if operator in _RELATIONS:
            return self._from_truth(_RELATIONS[operator](self.number(left), self.number(right)))
        if operator in _MODULAR:
            second = self.number(right, need)
            if operator == "&" and second.low >= 0:
                need = min(need or second.bits, second.bits)
            first = self.number(left, need)
            if operator == "*" and max(first.bits, second.bits) > MAX_FACTOR_BITS:
                raise unsupported(f"a product of numbers of more than {MAX_FACTOR_BITS} bits")
            return _MODULAR[operator](first, second)
        if operator in ("/", "%"):
            return self._divide(operator, self.number(left), self.number(right))
        if operator == "two_comp_mod":
            bits = widths.width(self.constant(right), "a cast")
            return numbers.wrap_signed(self.number(left, bits), bits)
        if operator in ("sat_cast", "usat_cast"):
            span = 1 << widths.width(self.constant(right), "a cast")
            low = -span // 2 if operator == "sat_cast" else 0
            return numbers.clamp(self.number(left), low, low + span - 1)
        raise unsupported(f"the operator {operator}")

    def _shift(self, operator: str, node: Any, need: int | None) -> Number:
        count = self.number(node["right"])
        if operator == ">>":
            wanted = None if need is None or count.high > MAX_SHIFT else need + count.high
            return numbers.shift_right(self.number(node["left"], wanted), count)
        most = count.high if need is None else min(count.high, need)
        if most > MAX_SHIFT:
            raise unsupported(f"a shift by more than {MAX_SHIFT} bits")
        return numbers.shift_left(self.number(node["left"], need), count, most)

    def _divide(self, operator: str, a: Number, b: Number) -> Number:
        if min(a.low, b.low) < 0 or max(a.bits, b.bits) > 64:
            raise unsupported(f"the operator {operator} on signed numbers or above 64 bits")
        divisor = self._defined(b.is_zero() ^ 1).choose(b.limb(0), 1)
        result = a.limb(0) // divisor if operator == "/" else a.limb(0) % divisor
        return numbers.from_word(self.code, result, a.bits)

    def _choice(self, node: Any, need: int | None) -> Number:
        """Both sides are worked out, so a fault on the side not taken must not count."""
        condition, outer = self.truth(node["cond"]), self._skipped
        self._skipped = outer | condition ^ 1
        if_one = self.number(node["left"], need)
        self._skipped = outer | condition
        if_zero = self.number(node["right"], need)
        self._skipped = outer
        return numbers.choose(condition, if_one, if_zero)

    def _defined(self, condition: Word) -> Word:
        self.code.require(condition | self._skipped, Fault.UNDEFINED)
        return condition

    def _from_truth(self, truth: Word) -> Number:
        return numbers.from_word(self.code, truth, bits=1)

    def place(self, node: Any) -> Place:
        kind, value = unwrap(node)
        if kind == "field":
            return self.moved.get((value[0], value[1])) or self.packet.field(*value)
        header, name = self.owner(node)
        return header.field(name)

    def owner(self, node: Any) -> tuple[Header, str]:
        """The header that a field is in, and the field's name."""
        kind, value = unwrap(node)
        if kind == "field":
            return self.packet.headers[value[0]], value[1]
        if kind == "access_field":
            header = self.header_like(value["left"])
            return header, [*header.type.fields, VALID_FIELD][value["right"]]
        if kind not in ("stack_field", "union_stack_field"):
            raise unsupported(f"an assignment to {kind}")
        stack = self.packet.stacks[value[0]]
        last = self._element(stack, numbers.from_word(self.code, stack.filled(self.code) - 1))
        return last.members[value[1]] if isinstance(last, Union) else last, value[-1]

    def header_like(self, node: Any) -> Any:
        """A Header or a Union."""
        kind, value = unwrap(node)
        match kind:
            case "header" | "regular":
                return self.packet.headers[value]
            case "header_union":
                return self.packet.unions[value]
            case "dereference_header_stack" | "dereference_union_stack":
                return self._element(self.stack(value["left"]), self.number(value["right"]))
            case "access_union_header":
                return list(self.header_like(value["left"]).members.values())[value["right"]]
        raise unsupported(f"{kind} in place of a header")

    def stack(self, node: Any) -> Stack:
        return self.packet.stacks[unwrap(node)[1]]

    def _element(self, stack: Stack, index: Number) -> Header | Union:
        inside = self._defined(index.is_below(stack.depth))
        return stack.at(self.code, inside.choose(index.limb(0), 0))
