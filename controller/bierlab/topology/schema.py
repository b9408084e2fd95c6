"""The keys of a topology file, as docs/topologies.md describes them."""

import os
import re
from ipaddress import IPv4Address
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from bierlab.documents import Fraction, Rate, Section, Time
from bierlab.topology.graph import Port

FORMAT = 1


def _end(text: str) -> str | Port:
    node, colon, number = (part.strip() for part in text.partition(":"))
    if colon and not re.fullmatch("[0-9]{1,10}", number):
        raise ValueError(f"{text!r} is not NODE or NODE:PORT, such as s1 or s1:3")
    return Port(node, int(number)) if colon else node


def _spaced_end(value: Any) -> Any:
    """YAML reads `s1: 3`, with a space, as a mapping."""
    if isinstance(value, dict) and len(value) == 1:
        return "{}:{}".format(*next(iter(value.items())))
    return value


def _unicast_ip(text: str) -> str:
    address = IPv4Address(text.partition("/")[0].strip())
    if not 1 <= address.packed[0] < 224 or address.is_loopback:
        raise ValueError(f"a host cannot have {address}; use an address like 10.0.0.1")
    return str(address)


def _unicast_mac(text: str) -> str:
    mac = text.strip().lower().replace("-", ":")
    if not re.fullmatch("[0-9a-f][02468ace](:[0-9a-f]{2}){5}", mac) or not mac.strip("0:"):
        raise ValueError(f"{text!r} is not a unicast MAC address; use one like 02:00:00:00:00:01")
    return mac


def _address(text: str) -> str:
    match = re.fullmatch(r"(?:[\w.-]+|\[[0-9A-Fa-f:.]+\]):([0-9]{1,5})", text, re.ASCII)
    if not match or not 0 < int(match[1]) < 65536:
        raise ValueError(f"{text!r} is not HOST:PORT, such as 192.0.2.1:9559")
    return text


def _words(value: Any) -> Any:
    """A list may be written as text: `h1, h2` or `h1 h2`."""
    return re.findall(r"[^\s,;]+", value) if isinstance(value, str) else value


def _named(value: Any) -> Any:
    return value if isinstance(value, dict) else {"name": value}


def _with_ends(value: Any) -> Any:
    return value if isinstance(value, dict) else {"ends": value}


End = Annotated[str, BeforeValidator(_spaced_end), AfterValidator(_end)]
"""Becomes a Port if it has a number."""
Ip = Annotated[str, AfterValidator(_unicast_ip)]
Mac = Annotated[str, AfterValidator(_unicast_mac)]
File = Annotated[str, Field(pattern=r"^[^\x00]+$"), AfterValidator(os.path.expanduser)]
Coordinate = Annotated[float, Field(ge=-1e9, le=1e9)]
Words = BeforeValidator(_words)


class HostEntry(Section):
    name: str
    ip: Ip | None = None
    mac: Mac | None = None


class RemoteEntry(Section):
    address: Annotated[str, AfterValidator(_address)]
    device_id: int = Field(0, ge=0, lt=2**64)
    ca_file: File | None = None
    cert_file: File | None = None
    key_file: File | None = None

    @model_validator(mode="after")
    def _has_both_halves(self) -> "RemoteEntry":
        if bool(self.cert_file) != bool(self.key_file):
            raise ValueError("cert_file and key_file go together; give both")
        return self


class SwitchEntry(Section):
    name: str
    remote: RemoteEntry | None = None
    at: tuple[Coordinate, Coordinate] | None = None


class Settings(Section):
    rate: Rate | None = None
    delay: Time | None = None
    loss: Fraction | None = None


class LinkEntry(Settings):
    ends: Annotated[tuple[End, End], Words]
    width: float = Field(1, gt=0)
    ocs: str | None = None
    one_way: bool = False
    management: bool = False


class OcsEntry(Settings):
    name: str
    ports: Annotated[list[End], Words, Field(min_length=2)]


class TopologyFile(Section):
    format: int = FORMAT
    name: Annotated[str, Field(coerce_numbers_to_str=True)] | None = None
    description: str = ""
    cluster_rate: Rate | None = None
    hosts: Annotated[list[Annotated[HostEntry, BeforeValidator(_named)]], Words]
    switches: Annotated[list[Annotated[SwitchEntry, BeforeValidator(_named)]], Words]
    links: list[Annotated[LinkEntry, BeforeValidator(_with_ends)]]
    groups: dict[str, Annotated[list[str], Words]] = Field(default_factory=dict)
    optical: list[OcsEntry] = Field(default_factory=list)

    @field_validator("format")
    @classmethod
    def _is_known(cls, version: int) -> int:
        if version != FORMAT:
            raise ValueError(f"this bierlab reads format {FORMAT}, not {version}; upgrade it")
        return version
