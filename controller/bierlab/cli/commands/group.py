"""`bierlab group`."""

from typing import Annotated

import typer

from bierlab.cli.lab_options import Json, Name, attach, changing, host_names, print_json
from bierlab.columns import columns

app = typer.Typer()
group = typer.Typer(help="IPv4 multicast groups of a lab.", no_args_is_help=True)
app.add_typer(group, name="group")

Address = Annotated[str, typer.Argument(help="Such as 239.1.1.1.")]


@group.command()
def add(
    address: Address,
    hosts: Annotated[list[str] | None, typer.Argument()] = None,
    name: Name = None,
) -> None:
    """Make a group with these members."""
    with changing(name) as lab:
        lab.add_group(address, host_names(hosts))


@group.command()
def join(address: Address, hosts: list[str], name: Name = None) -> None:
    """Add hosts to a group."""
    with changing(name) as lab:
        lab.join(address, host_names(hosts))


@group.command()
def leave(address: Address, hosts: list[str], name: Name = None) -> None:
    """Take hosts out of a group."""
    with changing(name) as lab:
        lab.leave(address, host_names(hosts))


@group.command()
def rm(address: Address, name: Name = None) -> None:
    """Remove a group."""
    with changing(name) as lab:
        lab.remove_group(address)


@group.command()
def ls(name: Name = None, as_json: Json = False) -> None:
    """List the groups and their members."""

    groups = attach(name).groups()
    if as_json:
        print_json(groups)
    elif groups:
        print(columns([(address, " ".join(members)) for address, members in groups.items()]))
