"""`bierlab p4`: compile and test P4 programs."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()
p4 = typer.Typer(help="Compile and test P4 programs.", no_args_is_help=True)
app.add_typer(p4, name="p4")


@p4.command()
def build(
    source: Annotated[
        Path | None, typer.Argument(metavar="[FILE.p4]", help="By default, bierlab's own program.")
    ] = None,
) -> None:
    """Compile a program with p4c into the folder build/ beside it."""
    from bierlab import program

    print(f"wrote {program.build(source or program.SOURCE)}")
