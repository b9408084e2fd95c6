"""The `bierlab` command: gathers the subcommands and turns errors into exit statuses."""

import importlib
import io
import pkgutil
import sys

import typer

from bierlab.cli import commands
from bierlab.errors import BierlabError

app = typer.Typer(
    help="A P4/BIER lab for multicast in AI networks. Start with `bierlab demo`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in pkgutil.iter_modules(commands.__path__):
    app.add_typer(importlib.import_module(f"{commands.__name__}.{module.name}").app)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # an ASCII terminal has no µ
    try:
        app(prog_name="bierlab")
    except BierlabError as error:
        print(f"bierlab: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
