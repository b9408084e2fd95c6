"""The few BTF types that the verifier needs to check each function on its own."""

import struct

from bierlab.switch.compiled import ARGUMENTS

_INT, _POINTER, _STRUCT, _FUNCTION, _PROTOTYPE = 1, 2, 4, 12, 13
_STATIC, _GLOBAL = 0, 1
_NAMES = b"\0long\0__sk_buff\0f\0"
_LONG, _SK_BUFF, _ANY_NAME = (_NAMES.index(name) for name in (b"long", b"__sk_buff", b"f\0"))
_types: list[bytes] = []


def _define(kind: int, name: int, count: int, size_or_type: int, *rest: int) -> int:
    _types.append(struct.pack(f"={3 + len(rest)}I", name, kind << 24 | count, size_or_type, *rest))
    return len(_types)


def _function(linkage: int, *parameters: int) -> int:
    named = (value for parameter in parameters for value in (_ANY_NAME, parameter))
    return _define(
        _FUNCTION, _ANY_NAME, linkage, _define(_PROTOTYPE, 0, len(parameters), _WORD, *named)
    )


_WORD = _define(_INT, _LONG, 0, 8, 64)
_SKB = _define(_POINTER, 0, 0, _define(_STRUCT, _SK_BUFF, 0, 8))
MAIN = _function(_GLOBAL, _SKB)
FUNCTION = _function(_GLOBAL, _SKB, *[_WORD] * ARGUMENTS)
CALLBACK = _function(_STATIC, _WORD, _define(_POINTER, 0, 0, 0))

_size = sum(map(len, _types))
BLOB = (
    struct.pack("=HBB5I", 0xEB9F, 1, 0, 24, 0, _size, _size, len(_NAMES))
    + b"".join(_types)
    + _NAMES
)
