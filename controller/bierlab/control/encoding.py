"""P4Runtime requests as bytes, so that what many switches need is encoded once.

Protobuf merges messages that are laid end to end, so each function gives a part of a request.
"""

from collections.abc import Callable
from functools import lru_cache

from p4.v1 import p4runtime_pb2

from bierlab.program import P4Program
from bierlab.switch.codec import Codec
from bierlab.switch.entries import MulticastGroup, TableEntry, Update


def cookie(program: P4Program) -> int:
    return int(program.sha256[:16], 16)


@lru_cache(maxsize=4)
def codec_of(program: P4Program) -> Codec:
    return Codec(program.p4info_text)


@lru_cache(maxsize=4)
def pipeline(program: P4Program) -> bytes:
    """A SetForwardingPipelineConfigRequest, less its sender."""
    request = p4runtime_pb2.SetForwardingPipelineConfigRequest(action="VERIFY_AND_COMMIT")
    request.config.p4info.CopyFrom(codec_of(program).p4info)
    request.config.p4_device_config = program.bmv2_json.encode()
    request.config.cookie.cookie = cookie(program)
    return bytes(request.SerializeToString())


def update(codec: Codec, update: Update) -> bytes:
    """A WriteRequest with one update, less its sender."""
    return _encoder(update)(codec, update)


def is_kept(update: Update) -> bool:
    """Whether `update` would be quicker to encode a second time."""
    return _encoder(update) is not _encode


def _encoder(update: Update) -> Callable[[Codec, Update], bytes]:
    entry = update.entry
    if isinstance(entry, MulticastGroup):
        return _encode_group
    return _encode_bift if isinstance(entry, TableEntry) and entry.table == "bift" else _encode


def _encode(codec: Codec, update: Update) -> bytes:
    request = p4runtime_pb2.WriteRequest()
    codec.encode_update(update, request.updates.add())
    return bytes(request.SerializeToString())


_encode_group = lru_cache(maxsize=16384)(_encode)
"""Switches share their many multicast groups."""
_encode_bift = lru_cache(maxsize=2048)(_encode)
"""BIFTs come back when circuits or links do. Most never do, so few are kept."""
