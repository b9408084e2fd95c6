"""The apps that ship with bierlab. A controller keeps their switches filled."""

from collections.abc import Callable, Collection
from functools import partial
from typing import NamedTuple

from bierlab.control import wanted
from bierlab.control.controller import Controller
from bierlab.program import SHIPPED, P4Program, shipped
from bierlab.switch.entries import Entry
from bierlab.topology.graph import Topology


class BuiltIn(NamedTuple):
    program: Callable[[], P4Program]
    tables: Collection[str]
    """A program that has them all is an edit of this app, and gets its controller."""
    controller: type[Controller]
    owns: Callable[[Entry], bool]
    """Whether an entry is the controller's to write."""
    check_fits: Callable[[Topology], None]


DEFAULT = "bier"
BUILT_IN = {
    name: BuiltIn(partial(shipped, name), wanted.TABLES, Controller, wanted.owns, wanted.check_fits)
    for name in SHIPPED
}
"""By the name that `--p4` takes."""


def edited_app(tables: Collection[str]) -> str | None:
    """The built-in app of which a program with these tables is an edit: the largest that fits."""
    fitting = [name for name, app in BUILT_IN.items() if set(app.tables) <= set(tables)]
    return max(fitting, key=lambda name: len(BUILT_IN[name].tables), default=None)
