"""Commands for the tables, groups, counters, registers and meters of any program."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from bierlab.cli.lab_options import Json, Name, attach, print_json
from bierlab.columns import columns
from bierlab.errors import BadInput

if TYPE_CHECKING:
    from bierlab.control.apps.p4switch import P4Switch

app = typer.Typer()
table = typer.Typer(help="Change a table of a lab's switch.", no_args_is_help=True)
app.add_typer(table, name="table")

Words = Annotated[
    list[str],
    Argument(
        metavar="KEY... ACTION [PARAM...]",
        help="In the program's order, or as NAME=VALUE. A key may be 10.0.0.0/8, '1&&&3' or 1..5.",
    ),
]
Priority = Annotated[int, Option(help="With ternary, range or optional keys; the highest wins.")]
Index = Annotated[int | None, Argument(help="One cell; all if left out.")]
Ports = Annotated[list[int] | None, Argument(help="With none, give --delete.")]
Delete = Annotated[bool, Option("--delete", help="Remove it.")]
_Values = list[str] | dict[str, str]


@table.command()
def add(switch: str, table: str, words: Words, priority: Priority = 0, name: Name = None) -> None:
    """Add an entry, as in: table add s1 ipv4_lpm 10.0.1.0/24 forward port=1."""
    found = attach(name).switch(switch)
    found.add(table, *_entry(found, table, words), priority)


@table.command()
def modify(
    switch: str, table: str, words: Words, priority: Priority = 0, name: Name = None
) -> None:
    """Give an entry another action."""
    found = attach(name).switch(switch)
    found.modify(table, *_entry(found, table, words), priority)


@table.command()
def delete(
    switch: str, table: str, key: list[str], priority: Priority = 0, name: Name = None
) -> None:
    """Delete the entry with this key."""
    attach(name).switch(switch).delete(table, _values(key), priority)


@table.command()
def clear(switch: str, table: str, name: Name = None) -> None:
    """Delete all entries."""
    attach(name).switch(switch).clear(table)


@table.command()
def default(
    switch: str,
    table: str,
    action: Annotated[str | None, Argument(help="The program's own if left out.")] = None,
    params: Annotated[list[str] | None, Argument()] = None,
    name: Name = None,
) -> None:
    """Set the action for packets that match no entry."""
    attach(name).switch(switch).set_default(table, action, _values(params or []))


def _entry(switch: "P4Switch", table: str, words: list[str]) -> tuple[_Values, str, _Values]:
    """The action is the first word that is a name: neither a value nor NAME=VALUE."""
    for at, word in enumerate(words):
        if word != "_" and all(part.isidentifier() for part in word.split(".")):
            return _values(words[:at]), word, _values(words[at + 1 :])
    actions = ", ".join(switch.table(table).actions)
    raise BadInput(f"the key must be followed by an action; choose from {actions}")


def _values(words: Sequence[str]) -> _Values:
    named = dict(word.split("=", 1) for word in words if "=" in word)
    if named and len(named) < len(words):
        raise BadInput(f"in {' '.join(words)!r}, name each value once, or name none")
    return named or list(words)


@app.command()
def multicast(
    switch: str, group: int, ports: Ports = None, delete: Delete = False, name: Name = None
) -> None:
    """Set the ports of a switch's multicast group, which `mcast_grp` picks."""
    attach(name).switch(switch).set_multicast_group(group, _ports(ports, delete))


@app.command()
def clone(
    switch: str, session: int, ports: Ports = None, delete: Delete = False, name: Name = None
) -> None:
    """Set the ports of a switch's clone session."""
    attach(name).switch(switch).set_clone_session(session, _ports(ports, delete))


def _ports(ports: list[int] | None, delete: bool) -> list[int]:
    if bool(ports) == delete:
        raise BadInput("give either ports or --delete")
    return ports or []


@app.command()
def counter(
    switch: str,
    counter: str,
    reset: Annotated[bool, Option("--reset", help="Set every cell to 0.")] = False,
    name: Name = None,
    as_json: Json = False,
) -> None:
    """The cells of a counter that have counted."""
    from bierlab.control.apps.contents import counter_rows

    found = attach(name).switch(switch)
    if reset:
        return found.reset_counter(counter)
    titles, *rows = counter_rows(found, counter)
    if as_json:
        return print_json([dict(zip(titles, row, strict=True)) for row in rows])
    return print(columns([titles, *rows]) if rows else "nothing counted")


@app.command()
def register(
    switch: str,
    register: str,
    index: Index = None,
    value: Annotated[str | None, Option("--set", metavar="VALUE", help="Write this.")] = None,
    name: Name = None,
    as_json: Json = False,
) -> None:
    """One cell of a register, or those that are not 0."""
    found = attach(name).switch(switch)
    if value is not None:
        return found.set_register(register, value, index)
    if index is not None:
        return print(found.register_cell(register, index))
    cells = found.register(register)
    if as_json:
        return print_json(cells)
    rows = [(at, cell) for at, cell in enumerate(cells) if cell]
    return print(columns([("index", "value"), *rows]) if rows else f"all {len(cells)} cells are 0")


@app.command()
def meter(
    switch: str,
    meter: str,
    rates: Annotated[
        tuple[int, int, int, int],
        Argument(metavar="RATE BURST PEAK_RATE PEAK_BURST", help="In its unit, and a second."),
    ],
    index: Annotated[int | None, Option(help="One cell; all if left out.")] = None,
    name: Name = None,
) -> None:
    """Set a meter's rates: green up to RATE, yellow up to PEAK_RATE, and then red."""
    from bierlab.switch.entries import Rates

    attach(name).switch(switch).set_meter(meter, Rates(*rates), index)
