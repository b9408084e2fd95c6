"""`bierlab topo`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bierlab.cli.lab_options import Json, print_json
from bierlab.errors import BadInput

if TYPE_CHECKING:
    from bierlab.topology.summary import Summary

app = typer.Typer()
topo = typer.Typer(help="List, draw and export topologies.", no_args_is_help=True)
app.add_typer(topo, name="topo")

Spec = Annotated[
    str,
    typer.Argument(
        metavar="TOPO", help="A file, a shipped name, or a generator such as fat-tree:k=4."
    ),
]


@topo.command("list")
def list_(as_json: Json = False) -> None:
    """The generators, with their defaults, and the shipped topologies."""
    from bierlab.topology.catalogue import list_topologies

    listings = list_topologies()
    if as_json:
        print_json([asdict(listing) for listing in listings])
        return
    for listing in listings:
        given = ",".join(f"{key}={value or 'N'}" for key, value in listing.parameters.items())
        print(f"{listing.name}:{given}" if given else listing.name)
        print(f"    {listing.description}")


@topo.command()
def show(
    spec: Spec,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="Draw it to a .png, .svg or .pdf file.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Print a topology's size and diameter, and draw it with --out."""
    from bierlab.topology.load import load_topology
    from bierlab.topology.summary import summarise

    topology = load_topology(spec)
    if out:
        from bierlab.report.topology_figure import draw_topology

        draw_topology(topology, out)
    summary = summarise(topology)
    if as_json:
        print_json(asdict(summary))
        return
    print(summary.name)
    for label, value in (_rows(summary) | {"drawing": out or "add --out FILE.png"}).items():
        print(f"  {label:<17}{value}")


@topo.command()
def export(
    spec: Spec,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="The file to write. [default: print it]")
    ] = None,
) -> None:
    """Write any topology as bierlab's YAML, to edit."""
    from bierlab.files import check_apart, write_whole
    from bierlab.topology.files import to_yaml
    from bierlab.topology.load import load_topology

    if out and out.suffix.lower() not in (".yaml", ".yml"):
        raise BadInput(f"export writes YAML; name the file {out.stem}.yaml")
    if out:
        check_apart(out, [spec])
    text = to_yaml(load_topology(spec))
    if out:
        write_whole(out, text)
    else:
        print(text, end="")


def _rows(summary: "Summary") -> dict[str, object]:
    kinds = {
        "to hosts": summary.hosts,
        "between switches": summary.links
        - (summary.hosts + summary.circuits + summary.management_links),
        "circuits": summary.circuits,
        "management": summary.management_links,
    }
    unknown = "none until circuits are set" if summary.needs_circuits else "too long to find"
    rows = {
        "hosts": summary.hosts,
        "switches": f"{summary.switches}, with up to {summary.max_ports} ports",
        "optical switches": summary.optical_switches,
        "links": f"{summary.links}: " + ", ".join(f"{n} {kind}" for kind, n in kinds.items() if n),
        "diameter": unknown
        if summary.diameter is None
        else f"{summary.diameter} links, host to host",
        "groups": summary.groups,
    }
    return {label: value for label, value in rows.items() if value}
