"""`bierlab watch`."""

import sys
from contextlib import suppress
from itertools import islice
from typing import Annotated

import typer
from typer import Option

from bierlab.cli.lab_options import Json, Name, attach
from bierlab.errors import BadInput

app = typer.Typer()
_SHORTEST_S = 0.1


@app.command()
def watch(
    every: Annotated[str, Option(help="The time between readings.")] = "1s",
    count: Annotated[int | None, Option("--count", "-c", min=1, help="Stop after these.")] = None,
    name: Name = None,
    as_json: Json = False,
) -> None:
    """Link rates, drops and circuits of a lab, live until Ctrl-C."""
    from rich.live import Live
    from rich.text import Text

    from bierlab.backends.lab.readings import readings
    from bierlab.cli.lab_options import print_json
    from bierlab.cli.watch_text import reading_text
    from bierlab.units import parse_time

    if (every_s := parse_time(every)) < _SHORTEST_S:
        raise BadInput("--every must be 100ms or more")
    taken = islice(readings(attach(name), every_s), count)
    with suppress(KeyboardInterrupt):
        if sys.stdout.isatty() and not as_json:
            with Live(auto_refresh=False) as live:
                for reading in taken:
                    live.update(Text(reading_text(reading, live.console.height)), refresh=True)
            return
        for reading in taken:
            if as_json:
                print_json(reading, indent=None)
            else:
                print(reading_text(reading), end="\n\n", flush=True)
