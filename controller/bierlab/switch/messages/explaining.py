"""The call, beside P4Runtime's, by which the built-in switch explains a frame, in JSON."""

import struct
from typing import NamedTuple

from bierlab.switch.layout import PORTS
from bierlab.switch.status import Refused

SERVICE, METHOD = "bierlab.Switch", "Explain"
_HEAD = struct.Struct("!QH")


class Request(NamedTuple):
    device_id: int
    port: int
    frame: bytes


def encode_request(device_id: int, port: int, frame: bytes) -> bytes:
    check_port(port)
    return _HEAD.pack(device_id, port) + frame


def decode_request(content: bytes) -> Request:
    if len(content) < _HEAD.size:
        raise Refused("the request needs a device id and a port")
    device_id, port = _HEAD.unpack_from(content)
    return Request(device_id, port, content[_HEAD.size :])


def check_port(port: int) -> None:
    if not 0 <= port < PORTS:
        raise Refused(f"a port is a number from 0 to {PORTS - 1}, not {port}")
