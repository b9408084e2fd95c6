"""The command line of a benchmark, whose functions each yield a heading and rows.

It prints Markdown, and exits with 1 if a cell begins with FAULT, or 2 if a tool is missing.
"""

import functools
import re
import sys
from contextlib import redirect_stdout

import typer

from bierlab.backends.lab.needs import missing


def require(lack):
    """End here if `lack`, which says what is missing, is not empty."""
    if lack:
        print(lack, file=sys.stderr)
        sys.exit(2)


def require_both_switches():
    require(missing("bmv2"))


def markdown(rows):
    """Lines, as the rows come. A column whose first cell is a number is set to the right."""
    heading = next(rows)
    for index, row in enumerate(rows):
        if index == 0:
            yield _line(heading)
            yield _line("--:" if re.match(r"[-+*]*\d", str(cell)) else "---" for cell in row)
        yield _line(row)


def _line(cells):
    return f"| {' | '.join(f'{c:,}' if isinstance(c, int) else c for c in cells)} |"


def main(*tables):
    """With several tables, the first argument names one. A function's parameters are options."""
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
    for table in tables:
        app.command()(_printing(table))
    app()


def _printing(table):
    @functools.wraps(table)
    def command(**options):
        faulty, output = False, sys.stdout
        with redirect_stdout(sys.stderr):  # Whatever else is printed stays out of the table.
            for line in markdown(table(**options)):
                print(line, file=output, flush=True)
                faulty |= "| FAULT" in line
        sys.exit(faulty)

    return command
