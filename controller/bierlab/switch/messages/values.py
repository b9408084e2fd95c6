"""Numbers, matches, actions and typed data in messages."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from bierlab.switch.entries import Lpm, Match, Range, Ternary
from bierlab.switch.schema import Action, DataType, Field
from bierlab.switch.status import Code, Refused


def to_bytes(value: int) -> bytes:
    """The shortest byte string, which is the canonical one (P4Runtime, section 8.3)."""
    return value.to_bytes((value.bit_length() + 7) // 8 or 1, "big")


def from_bytes(field: Field, value: bytes | None) -> int:
    if value is None:
        raise Refused(f"{field.name} has no value")
    if not value:
        raise Refused(f"the value of {field.name} is an empty string", Code.OUT_OF_RANGE)
    return field.check(int.from_bytes(value, "big"))


def by_id(fields: Sequence[Field], given: Iterable[tuple[int, Any]]) -> list[Any]:
    """The values given for `fields`, in their order, with None for each that is left out."""
    values = {}
    for field_id, value in given:
        if field_id in values:
            raise Refused(f"the field id {field_id} is given twice")
        values[field_id] = value
    ordered = [values.pop(field.id, None) for field in fields]
    if values:
        raise Refused(f"no field has the id {next(iter(values))}")
    return ordered


def _encode_match(field: Field, match: int | Lpm | Ternary | Range, message: Any) -> None:
    part = getattr(message, field.kind)
    match match:
        case Lpm(value, length):
            part.value, part.prefix_len = to_bytes(value), length
        case Ternary(value, mask):
            part.value, part.mask = to_bytes(value), to_bytes(mask)
        case Range(low, high):
            part.low, part.high = to_bytes(low), to_bytes(high)
        case int(value):
            part.value = to_bytes(value)


def _decode_match(field: Field, message: Any) -> Match:
    if message is None:
        return field.canonical(None)
    if message.WhichOneof("field_match_type") != field.kind:
        raise Refused(f"{field.name} takes a match of kind {field.kind}")
    part = getattr(message, field.kind)
    match: Match
    if field.kind == "lpm":
        match = Lpm(from_bytes(field, part.value), part.prefix_len)
    elif field.kind == "ternary":
        match = Ternary(from_bytes(field, part.value), from_bytes(field, part.mask))
    elif field.kind == "range":
        match = Range(from_bytes(field, part.low), from_bytes(field, part.high))
    else:
        return from_bytes(field, part.value)
    tolerated = field.kind == "range" and field.bits % 8  # BMv2 takes such a full range
    if (canonical := field.canonical(match)) is None and not tolerated:
        raise Refused(f"{field.name} matches anything, so it must be left out")
    return canonical


def encode_key(fields: Sequence[Field], key: Iterable[Match], matches: Any) -> None:
    for field, match in zip(fields, key, strict=False):
        if match is not None:
            _encode_match(field, match, matches.add(field_id=field.id))


def decode_key(fields: Sequence[Field], matches: Any) -> tuple[Match, ...]:
    given = by_id(fields, ((match.field_id, match) for match in matches))
    return tuple(map(_decode_match, fields, given))


def encode_call(action: Action, params: Sequence[int], message: Any) -> None:
    message.action_id = action.id
    for param, value in zip(action.params, params, strict=True):
        message.params.add(param_id=param.id, value=to_bytes(value))


def decode_call(
    owner: str, actions: Mapping[str, Action], message: Any
) -> tuple[str, tuple[int, ...]]:
    action = next((each for each in actions.values() if each.id == message.action_id), None)
    if action is None:
        raise Refused(f"no action of {owner} has the id {message.action_id}")
    values = by_id(action.params, ((param.param_id, param.value) for param in message.params))
    return action.name, tuple(map(from_bytes, action.params, values))


def encode_data(kind: DataType, leaves: Iterator[int], data: Any, *, signs: bool) -> None:
    """With `signs`, an int<W> is in two's complement. BMv2 sends a digest's as unsigned."""
    if kind.kind in ("struct", "tuple"):
        getattr(data, kind.kind).SetInParent()
        for member in kind.members:
            encode_data(member, leaves, getattr(data, kind.kind).members.add(), signs=signs)
    elif kind.kind == "bool":
        data.bool = bool(next(leaves))
    elif kind.signed and signs:
        value = next(leaves)
        value -= value >> kind.bits - 1 << kind.bits
        data.bitstring = value.to_bytes(
            max(value, ~value).bit_length() // 8 + 1, "big", signed=True
        )
    else:
        setattr(data, kind.kind, to_bytes(next(leaves)))


def decode_data(kind: DataType, data: Any, *, signs: bool) -> Iterator[int]:
    """The bits of each leaf."""
    if data.WhichOneof("data") != kind.kind:
        raise Refused(f"{kind.name} takes data of the kind {kind.kind}")
    content, field = getattr(data, kind.kind), Field(0, kind.name, kind.bits)
    if kind.kind in ("struct", "tuple"):
        if len(content.members) != len(kind.members):
            raise Refused(f"{kind.name} has {len(kind.members)} members")
        for member, part in zip(kind.members, content.members, strict=True):
            yield from decode_data(member, part, signs=signs)
    elif kind.kind == "bool":
        yield int(content)
    elif kind.signed and signs and content:
        sign = 1 << kind.bits - 1
        yield field.check(int.from_bytes(content, "big", signed=True) + sign) ^ sign
    else:
        yield from_bytes(field, content)
