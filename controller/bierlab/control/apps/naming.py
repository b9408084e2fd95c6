"""Which files a user's options and a topology's file name, and for which switches."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from bierlab.errors import BadInput, unknown
from bierlab.files import is_file

T = TypeVar("T")
ALL = "*"
"""In place of a switch's name: those that are not named."""
_ENTRY_FILES = (".json", ".txt", ".cli")


def by_switch(option: str, given: Sequence[str]) -> dict[str, str]:
    """From words such as `basic.p4` and `s1,s2=firewall.p4`."""
    found: dict[str, str] = {}
    for word in given:
        named = None if is_file(word) else re.fullmatch(r"([\w,-]+)=(.+)", word)
        for switch in named[1].split(",") if named else [ALL]:
            if switch in found:
                whom = "all switches" if switch == ALL else switch
                raise BadInput(f"{option} is given twice for {whom}; write SWITCH=FILE for each")
            found[switch] = named[2] if named else word
    return found


def as_mapping(given: T | Mapping[str, T] | None, switches: Collection[str]) -> dict[str, T]:
    found = dict(given) if isinstance(given, Mapping) else {} if given is None else {ALL: given}
    for name in found.keys() - {ALL, *switches}:
        raise unknown("switch", name, switches)
    return found


def entry_files(path: Path, switches: Collection[str]) -> dict[str, Path]:
    """A file is for the switch whose name it starts with. If there is none, it is for all."""
    if not path.is_dir():
        owner = _owner(path, switches)
        return {owner: path} if owner else dict.fromkeys(switches, path)
    found: dict[str, Path] = {}
    for file in sorted(each for each in path.iterdir() if each.suffix.lower() in _ENTRY_FILES):
        if (owner := _owner(file, switches)) and found.setdefault(owner, file) != file:
            raise BadInput(f"{found[owner]} and {file} are both for {owner}; write {owner}=FILE")
    if not found:
        example = next(iter(switches))
        raise BadInput(
            f"{path} has no file such as {example}-runtime.json or {example}-commands.txt"
        )
    return found


def _owner(file: Path, switches: Collection[str]) -> str | None:
    owners = [name for name in switches if re.match(rf"{name}[-_.]", file.name, re.IGNORECASE)]
    if not owners and (other := re.match(r"(\w+\d)[-_](runtime|commands)", file.name)):
        raise BadInput(f"{file} is for {other[1]}, which the topology lacks; write SWITCH=FILE")
    return max(owners, key=len, default=None)


def locate(name: str, named_in: Path) -> Path | None:
    """Those tools read names from where they are run, which is the file's folder or the one above.

    The tutorials name what their Makefile builds. The source is taken, as it is never stale.
    """
    here, folder = Path.cwd(), named_in.absolute().parent
    for root in [*sorted([folder, folder.parent], key=lambda root: root != here), here]:
        path = root / name
        built = path.parent.name == "build" and path.suffix == ".json"
        for candidate in [path.parent.parent / f"{path.stem}.p4"] * built + [path]:
            if is_file(candidate):
                return Path(os.path.relpath(candidate)) if here in candidate.parents else candidate
    return None
