"""`bierlab link`."""

from typing import Annotated

import typer

from bierlab.cli.lab_options import Name, attach, changing

app = typer.Typer()
link = typer.Typer(help="Cut, mend or impair a lab's links.", no_args_is_help=True)
app.add_typer(link, name="link")

End = Annotated[str, typer.Argument(help="A node, or one of its ports such as s1:3.")]


@link.command()
def down(
    a: End,
    b: End,
    backups: Annotated[bool, typer.Option(help="Fast reroute until new routes are in.")] = True,
    reconverge_after: Annotated[str, typer.Option(help="Hold the new routes back.")] = "0ms",
    name: Name = None,
) -> None:
    """Cut the links between two nodes, and route round them."""
    from bierlab.units import parse_time

    delay_s = parse_time(reconverge_after)
    with changing(name) as lab:
        _report(lab.set_link(a, b, False, backups=backups, reconverge_after_s=delay_s))


@link.command()
def up(a: End, b: End, name: Name = None) -> None:
    """Mend the links between two nodes, and route over them again."""
    with changing(name) as lab:
        _report(lab.set_link(a, b, True))


@link.command()
def loss(
    a: End, b: End, share: Annotated[str, typer.Argument(help="Such as 1%.")], name: Name = None
) -> None:
    """Lose a share of the frames between two nodes, in each direction."""
    from bierlab.units import parse_fraction

    attach(name).set_loss(a, b, parse_fraction(share))


def _report(unreachable: list[str]) -> None:
    if unreachable:
        print(f"the network is partitioned; unreachable: {' '.join(unreachable)}")
