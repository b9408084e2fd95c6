"""A program from a file: P4 source, or the JSON that p4c made of it."""

import json
from pathlib import Path
from typing import Any

from bierlab.control import encoding
from bierlab.control.apps.derived_p4info import p4info_for
from bierlab.errors import BadInput
from bierlab.files import is_file, read_text
from bierlab.program import P4Program, compile_p4
from bierlab.switch.program import MAX_JSON_BYTES

_PARTS = ("header_types", "headers", "parsers", "deparsers", "actions", "pipelines")
_P4INFO_ENDINGS = (
    ".p4.p4info.txtpb",
    ".p4info.txtpb",
    ".p4.p4info.txt",
    ".p4info.txt",
    ".p4info",
    "_p4rt.txt",
)


def load_program(path: Path, p4info: Path | None = None) -> P4Program:
    """A JSON's P4Info is `p4info`, or lies beside it. Without one, it is worked out."""
    if path.suffix.lower() != ".json":
        return compile_p4(path)
    text = read_text(path, MAX_JSON_BYTES)
    compiled = _parsed(path, text)
    beside = (path.with_name(path.stem + ending) for ending in _P4INFO_ENDINGS)
    p4info = p4info or next(filter(is_file, beside), None)
    try:
        described = read_text(p4info, MAX_JSON_BYTES) if p4info else p4info_for(compiled)
        encoding.codec_of(program := P4Program(text, described))
    except BadInput as error:
        raise BadInput(f"{p4info or path}: {error}") from None
    except (LookupError, TypeError, ValueError) as error:
        raise BadInput(f"{path} is damaged ({error!r}); compile it again") from None
    return program


def _parsed(path: Path, text: str) -> dict[str, Any]:
    try:
        compiled = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} is not JSON: {error}") from None
    if not isinstance(compiled, dict) or not all(isinstance(compiled.get(p), list) for p in _PARTS):
        raise BadInput(f"{path} is not the output of p4c-bm2-ss; give that, or the .p4 file")
    return compiled
