"""The two ways in which bierlab fails. Each message gives the cause and, if any, the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches

_NAMES_LISTED = 12


class BierlabError(Exception):
    """A failure that the command line reports without a traceback."""

    exit_status = 1


class BadInput(BierlabError):
    """Bad input or a missing tool. Nothing was started or changed."""

    exit_status = 2


class RunFailed(BierlabError):
    """A run or a lab that started and did not succeed."""


def unknown(kind: str, name: str, known: Iterable[str]) -> BadInput:
    """The error for a name that is not among `known`, with the nearest one suggested."""
    by_folded = {choice.casefold(): choice for choice in known}
    if close := get_close_matches(name.casefold(), by_folded, n=1):
        return BadInput(f"unknown {kind} {name!r}; did you mean {by_folded[close[0]]!r}?")
    names = list(by_folded.values())
    if not names:
        return BadInput(f"unknown {kind} {name!r}; there is none")
    more = ", ..." if len(names) > _NAMES_LISTED else ""
    return BadInput(
        f"unknown {kind} {name!r}; choose from {', '.join(names[:_NAMES_LISTED])}{more}"
    )
