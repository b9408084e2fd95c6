"""The JSON in a config. The tutorials' and p4-utils' clients wrap it in p4.tmp.P4DeviceConfig."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message, message_factory


def _envelope_class() -> Any:
    """The p4runtime package leaves this message out. Only its data asks anything of us."""
    fields = [
        {"name": "reassign", "number": 1, "type": "TYPE_BOOL"},
        {"name": "device_data", "number": 3, "type": "TYPE_BYTES"},
    ]
    pool = descriptor_pool.DescriptorPool()
    pool.Add(
        descriptor_pb2.FileDescriptorProto(
            name="envelope", syntax="proto3", message_type=[{"name": "Envelope", "field": fields}]
        )
    )
    return message_factory.MessageFactory(pool).GetPrototype(pool.FindMessageTypeByName("Envelope"))


Envelope = _envelope_class()


def json_in(device_config: bytes) -> str:
    """Empty if there is none. As on BMv2, whatever is not an envelope is taken for the JSON."""
    try:
        content = Envelope.FromString(device_config).device_data
    except message.DecodeError:
        content = device_config
    return str(content, "utf-8", "replace")
