"""Multicast groups and clone sessions."""

from typing import Any

from bierlab.switch.entries import CloneSession, MulticastGroup, Replica
from bierlab.switch.schema import Schema
from bierlab.switch.status import Code, Refused


def encode(_: Schema, entry: MulticastGroup | CloneSession, message: Any) -> None:
    if isinstance(entry, MulticastGroup):
        part = message.multicast_group_entry
        part.multicast_group_id = entry.id
    else:
        part = message.clone_session_entry
        part.session_id = entry.id
    for port, instance in entry.replicas:
        part.replicas.add(egress_port=port, instance=instance)


def decode(_: Schema, message: Any) -> MulticastGroup | CloneSession:
    kind = message.WhichOneof("type")
    if kind is None:
        raise Refused("the packet replication entry is empty")
    part = getattr(message, kind)
    replicas = tuple(sorted(map(_replica, part.replicas)))
    if kind == "multicast_group_entry":
        return MulticastGroup(part.multicast_group_id, replicas)
    if part.class_of_service or part.packet_length_bytes:
        raise Refused(
            "a clone session's class of service and truncation are not supported",
            Code.UNIMPLEMENTED,
        )
    return CloneSession(part.session_id, replicas)


def _replica(message: Any) -> Replica:
    """The port is a number, or since P4Runtime 1.4 a byte string.

    Clients that are older than that leave out a port of 0.
    """
    if message.HasField("port") and not message.port:
        raise Refused("a replica's port is an empty string")
    return Replica(message.egress_port or int.from_bytes(message.port, "big"), message.instance)
