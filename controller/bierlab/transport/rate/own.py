"""Checks and compiles a user's file of a congestion control, before anything starts."""

import re
from hashlib import sha256
from pathlib import Path

from bierlab.compiled.arena import Owner
from bierlab.compiled.library import hints_of, method_of
from bierlab.compiled.structs import layout_of
from bierlab.errors import BadInput
from bierlab.files import read_text, users_code
from bierlab.transport.rate.control import RateControl
from bierlab.transport.rate.scheme import Scheme

_MOST_FILE_BYTES = 1 << 20


def compiled_from(path: Path) -> Scheme:
    """With no more than its name and its code. Raises BadInput."""
    digest = sha256(read_text(path, _MOST_FILE_BYTES).encode()).hexdigest()
    own = Scheme(path.name, str(path.resolve()), sha256=digest)
    with users_code(path.resolve()):
        if complaint := _about_parameters(own) or _about_methods(own.control):
            raise BadInput(f"{path}: {complaint}")
    try:
        Owner().new(own.control)
    except BadInput as error:
        raise BadInput(_shortened(str(error), path)) from None
    return own


def _about_parameters(own: Scheme) -> str | None:
    fields = layout_of(own.control).fields
    for name, value in getattr(own.module, "PARAMETERS", {}).items():
        if name not in fields or not isinstance(value, int | float | tuple):
            return f"{name} in PARAMETERS must be a field of the class, and have a number"
    return None


def _about_methods(control: type[RateControl]) -> str | None:
    """The transport calls by position, and would never call a misspelt method."""
    known = layout_of(RateControl).entries
    for name in layout_of(control).entries:
        own, usual = method_of(control, name), method_of(RateControl, name)
        if not own or not usual:
            return f"nothing calls the entry {name}; the entries are {', '.join(known)}"
        if [*hints_of(own).values()] != [*(hints := hints_of(usual)).values()]:
            *given, result = (getattr(kind, "__name__", kind) for kind in hints.values())
            words = ", ".join(f"{word}: {kind}" for word, kind in zip(hints, given, strict=False))
            return f"write def {name}(self, {words}) -> {str(result).removesuffix('Type')}"
    return None


def _shortened(said: str, path: Path) -> str:
    """Of all that Numba says, the innermost cause and the user's line."""
    lines = said.partition("does not compile: ")[2].splitlines() or [said]
    cause = next((line for line in lines if line and "nopython" not in line), lines[0])
    found = re.search(rf'{re.escape(path.name)}", line (\d+)', said)
    return f"{path}{f': line {found[1]}' if found else ''} does not compile: {cause}"
