"""What this machine can run, and how to get the rest."""

import os
import shutil
import sys
from typing import NamedTuple

from bierlab import program
from bierlab.backends.lab import needs


class Finding(NamedTuple):
    subject: str
    ok: bool
    note: str
    """What was found or, if it is not `ok`, the cause and the remedy."""


def examine() -> list[Finding]:
    no_mininet = needs.missing("builtin")
    stale = "p4src/ has changed since it was compiled; run `bierlab p4 build`"
    user = "as root" if sys.platform == "linux" and os.geteuid() == 0 else "rootless"
    edited = any(map(program.is_stale, program.SHIPPED.values()))
    findings = [
        _finding("P4 program", stale if edited else None, "compiled and current"),
        Finding("sim", True, "needs only the Python package"),
        _finding("builtin", no_mininet, f"Mininet, {user}"),
        _finding("bmv2", needs.missing("bmv2"), f"Mininet, {user}, {shutil.which(needs.BMV2)}"),
        _compiler(),
    ]
    if not no_mininet:
        findings.append(_finding("link delay", needs.missing_delay(), "netem"))
    return findings


def _compiler() -> Finding:
    if not (path := shutil.which(program.COMPILER)):
        absent = f"{program.COMPILER} is not on PATH; only editing P4 needs it (docs/install.md)"
        return Finding("p4c", False, absent)
    return _finding("p4c", program.outdated(program.compiler_version()), path)


def _finding(subject: str, obstacle: str | None, found: str) -> Finding:
    return Finding(subject, obstacle is None, obstacle or found)
