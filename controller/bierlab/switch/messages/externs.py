"""Counters, meters, registers, value sets and the configs of digests."""

from typing import Any

from bierlab.switch.entries import (
    CounterCell,
    DigestConfig,
    DirectCounter,
    DirectMeter,
    MeterCell,
    Rates,
    RegisterCell,
    ValueSet,
)
from bierlab.switch.messages import tables, values
from bierlab.switch.schema import Field, Schema, named, numbered
from bierlab.switch.status import Refused

_UNLIMITED = Rates(-1, -1, -1, -1)  # how older clients reset a meter


def encode_index(index: int | None, message: Any) -> None:
    if index is not None:
        message.index.index = index


def decode_index(message: Any) -> int | None:
    return message.index.index if message.HasField("index") else None


def encode_counts(counts: CounterCell | DirectCounter, data: Any) -> None:
    data.packet_count, data.byte_count = counts.packets % 2**63, counts.octets % 2**63


def encode_rates(rates: Rates | None, config: Any) -> None:
    if rates:
        config.cir, config.cburst, config.pir, config.pburst = rates


def decode_rates(message: Any, field: str = "config") -> Rates | None:
    config = getattr(message, field)
    if config.eburst:
        raise Refused("a v1model meter has two rates, and so no eburst")
    rates = Rates(config.cir, config.cburst, config.pir, config.pburst)
    return rates if message.HasField(field) and rates != _UNLIMITED else None


def encode_counter(schema: Schema, cell: CounterCell, message: Any) -> None:
    message.counter_id = named("counter", cell.counter, schema.counters).id
    encode_index(cell.cell, message)
    encode_counts(cell, message.data)


def decode_counter(schema: Schema, message: Any) -> CounterCell:
    name, data = numbered("counter", message.counter_id, schema.counters).name, message.data
    return CounterCell(name, decode_index(message), data.packet_count, data.byte_count)


def encode_direct_counter(schema: Schema, counter: DirectCounter, message: Any) -> None:
    tables.encode_key(schema, counter, message.table_entry)
    encode_counts(counter, message.data)


def decode_direct_counter(schema: Schema, message: Any) -> DirectCounter:
    entry, data = tables.decode_key(schema, message.table_entry), message.data
    return DirectCounter(entry.table, entry.key, data.packet_count, data.byte_count, entry.priority)


def encode_meter(schema: Schema, cell: MeterCell, message: Any) -> None:
    message.meter_id = named("meter", cell.meter, schema.meters).id
    encode_index(cell.cell, message)
    encode_rates(cell.rates, message.config)


def decode_meter(schema: Schema, message: Any) -> MeterCell:
    name = numbered("meter", message.meter_id, schema.meters).name
    return MeterCell(name, decode_index(message), decode_rates(message))


def encode_direct_meter(schema: Schema, meter: DirectMeter, message: Any) -> None:
    tables.encode_key(schema, meter, message.table_entry)
    encode_rates(meter.rates, message.config)


def decode_direct_meter(schema: Schema, message: Any) -> DirectMeter:
    entry = tables.decode_key(schema, message.table_entry)
    return DirectMeter(entry.table, entry.key, decode_rates(message), entry.priority)


def encode_register(schema: Schema, cell: RegisterCell, message: Any) -> None:
    register = named("register", cell.register, schema.registers)
    message.register_id, left, leaves = register.id, register.type.bits, []
    Field(0, register.name, left).check(cell.value)
    encode_index(cell.cell, message)
    for leaf in register.type.leaves:
        left -= leaf.bits
        leaves.append(cell.value >> left & (1 << leaf.bits) - 1)
    values.encode_data(register.type, iter(leaves), message.data, signs=True)


def decode_register(schema: Schema, message: Any) -> RegisterCell:
    register, value = numbered("register", message.register_id, schema.registers), 0
    parts = values.decode_data(register.type, message.data, signs=True)
    for leaf, part in zip(register.type.leaves, parts, strict=True):
        value = value << leaf.bits | part
    return RegisterCell(register.name, decode_index(message), value)


def encode_value_set(schema: Schema, value_set: ValueSet, message: Any) -> None:
    described = named("value set", value_set.name, schema.value_sets)
    message.value_set_id = described.id
    for member in map(described.canonical, value_set.members):
        values.encode_key(described.fields, member, message.members.add().match)


def decode_value_set(schema: Schema, message: Any) -> ValueSet:
    described = numbered("value set", message.value_set_id, schema.value_sets)
    members = (values.decode_key(described.fields, each.match) for each in message.members)
    return ValueSet(described.name, tuple(members))


def encode_digest(schema: Schema, given: DigestConfig, message: Any) -> None:
    message.digest_id, config = named("digest", given.name, schema.digests).id, message.config
    _, config.max_timeout_ns, config.max_list_size, config.ack_timeout_ns = given


def decode_digest(schema: Schema, message: Any) -> DigestConfig:
    name, config = numbered("digest", message.digest_id, schema.digests).name, message.config
    return DigestConfig(name, config.max_timeout_ns, config.max_list_size, config.ack_timeout_ns)
