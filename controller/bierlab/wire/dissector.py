"""A Wireshark dissector, written from the Scapy layers so that it cannot fall behind them."""

from collections.abc import Iterator, Mapping
from importlib.resources import files
from typing import Any

from scapy.fields import FlagsField, MultipleTypeField, PacketListField
from scapy.packet import Packet

from bierlab.wire import bier, multiwrite

_INNER = {
    bier.Proto.MPLS: "mpls",
    bier.Proto.MPLS_UPSTREAM: "mpls",
    bier.Proto.ETHERNET: "eth_withoutfcs",
    bier.Proto.IPV4: "ip",
    bier.Proto.IPV6: "ipv6",
}
"""Wireshark's dissector for each payload."""


def lua_source() -> str:
    """A Lua plugin for BIER, its backup tunnels and MultiWrite."""
    layout = {
        "ethertype": bier.ETHERTYPE,
        "tunnel_ethertype": bier.TUNNEL_ETHERTYPE,
        "udp_port": multiwrite.UDP_PORT,
        "mpls_ethertypes": list(bier.MPLS_ETHERTYPES),
        "mpls_nibble": bier.MPLS_NIBBLE,
        "lengths": bier.LENGTHS,
        "list_code": bier.LIST_CODE,
        "inner": {proto.value: name for proto, name in _INNER.items()},
        "bier": list(_fixed_fields(bier.BIER)),
        "tunnel": list(_fixed_fields(bier.Tunnel)),
        "multiwrite": list(_fixed_fields(multiwrite.MultiWrite)),
        "target": list(_fixed_fields(multiwrite.Target)),
    }
    entries = "".join(f"    {name} = {_lua(value)},\n" for name, value in layout.items())
    body = files(__package__).joinpath("dissector.lua").read_text(encoding="utf-8")
    return f"-- Written by `bierlab dissector`.\nlocal layout = {{\n{entries}}}\n\n{body}"


def _fixed_fields(layer: type[Packet]) -> Iterator[dict[str, Any]]:
    for field in layer.fields_desc:
        if isinstance(field, MultipleTypeField | PacketListField):
            return
        described = {"name": field.name, "bits": round(field.sz * 8)}
        if isinstance(field, FlagsField):
            described["flags"] = list(field.names)
        if names := getattr(field, "i2s", None):
            described["names"] = {int(value): str(name) for value, name in names.items()}
        yield described


def _lua(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"[{_lua(k)}] = {_lua(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "{" + ", ".join(map(_lua, value)) + "}"
    return repr(value)
