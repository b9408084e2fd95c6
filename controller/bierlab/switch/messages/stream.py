"""What goes by the stream. On the CPU port, a packet's metadata is a header on its payload."""

from collections.abc import Iterable, Mapping
from typing import Any

from p4.v1 import p4runtime_pb2

from bierlab.switch.entries import Digest, Idle, Notice, PacketIn
from bierlab.switch.messages import tables
from bierlab.switch.messages.values import by_id, decode_data, encode_data, from_bytes, to_bytes
from bierlab.switch.schema import DigestType, Schema, named, numbered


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


def to_packet_out(schema: Schema, payload: bytes, metadata: Mapping[str, int]) -> Any:
    fields = {field.name: field for field in schema.controller_headers.get("packet_out", ())}
    request = p4runtime_pb2.StreamMessageRequest(packet={"payload": payload})
    for name, value in metadata.items():
        field = named("field of packet_out", name, fields)
        request.packet.metadata.add(metadata_id=field.id, value=to_bytes(field.check(value)))
    return request


def to_digest_list(described: DigestType, list_id: int, digests: Iterable[Digest]) -> Any:
    response = p4runtime_pb2.StreamMessageResponse()
    response.digest.digest_id, response.digest.list_id = described.id, list_id
    for digest in digests:
        encode_data(described.type, iter(digest.values), response.digest.data.add(), signs=False)
    return response


def notices_in(schema: Schema, response: Any) -> list[Notice]:
    match response.WhichOneof("update"):
        case "packet":
            names = {
                field.id: field.name for field in schema.controller_headers.get("packet_in", ())
            }
            metadata = {
                names[item.metadata_id]: int.from_bytes(item.value, "big")
                for item in response.packet.metadata
            }
            return [PacketIn(response.packet.payload, metadata)]
        case "digest":
            digest = numbered("digest", response.digest.digest_id, schema.digests)
            return [
                Digest(digest.name, tuple(decode_data(digest.type, data, signs=False)))
                for data in response.digest.data
            ]
    entries = response.idle_timeout_notification.table_entry
    return [Idle(tables.decode_entry(schema, entry)) for entry in entries]
