"""Packet-in and packet-out. On the CPU port, a message's metadata is a header on its payload."""

from typing import Any

from p4.v1 import p4runtime_pb2

from bierlab.switch.codec import by_id, from_bytes, to_bytes
from bierlab.switch.schema import Schema


def to_frame(schema: Schema, packet_out: Any) -> bytes:
    """Metadata that is left out is zero, as on BMv2."""
    fields = schema.controller_headers.get("packet_out", ())
    values = by_id(fields, ((item.metadata_id, item.value) for item in packet_out.metadata))
    header = bits = 0
    for field, value in zip(fields, values, strict=True):
        header = header << field.bits | (0 if value is None else from_bytes(field, value))
        bits += field.bits
    return (header << -bits % 8).to_bytes((bits + 7) // 8, "big") + bytes(packet_out.payload)


def to_packet_in(schema: Schema, frame: bytes) -> Any | None:
    """None for a frame that is too short to have the header."""
    fields = schema.controller_headers.get("packet_in", ())
    size = (sum(field.bits for field in fields) + 7) // 8
    if len(frame) < size:
        return None
    response = p4runtime_pb2.StreamMessageResponse(packet={"payload": frame[size:]})
    header, left = int.from_bytes(frame[:size], "big"), 8 * size
    for field in fields:
        left -= field.bits
        value = to_bytes(header >> left & (1 << field.bits) - 1)
        response.packet.metadata.add(metadata_id=field.id, value=value)
    return response
