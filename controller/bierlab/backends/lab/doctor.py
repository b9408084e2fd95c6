"""What this machine can run, and how to get the rest."""

import os
import shutil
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
    compiler = shutil.which(program.COMPILER)
    no_compiler = f"{program.COMPILER} is not on PATH; only editing P4 needs it (docs/install.md)"
    stale = "p4src/ has changed since it was compiled; run `bierlab p4 build`"
    user = "as root" if os.geteuid() == 0 else "rootless"
    findings = [
        _finding("P4 program", stale if program.is_stale() else None, "compiled and current"),
        Finding("sim", True, "needs only the Python package"),
        _finding("builtin", no_mininet, f"Mininet, {user}"),
        _finding("bmv2", needs.missing("bmv2"), f"Mininet, {user}, {shutil.which(needs.BMV2)}"),
        _finding("p4c", None if compiler else no_compiler, str(compiler)),
    ]
    if not no_mininet:
        findings.append(_finding("link delay", needs.missing_delay(), "netem"))
    return findings


def _finding(subject: str, obstacle: str | None, found: str) -> Finding:
    return Finding(subject, obstacle is None, obstacle or found)
