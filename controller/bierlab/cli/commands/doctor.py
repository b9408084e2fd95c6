"""`bierlab doctor`."""

import typer

from bierlab.cli.lab_options import Json, print_json
from bierlab.columns import columns

app = typer.Typer()


@app.command()
def doctor(as_json: Json = False) -> None:
    """What this machine can run, and how to get the rest."""
    from bierlab.backends.lab.doctor import examine

    findings = examine()
    if as_json:
        print_json(findings)
    else:
        print(columns([(each.subject, "yes" if each.ok else "no", each.note) for each in findings]))
