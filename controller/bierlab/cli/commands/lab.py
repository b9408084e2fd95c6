"""A lab that stays up: `up`, `down`, `status`, `exec`, `prompt`, `shell`, `tables`, `restart`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from bierlab.cli.lab_options import Json, Name, attach, host_names, print_json

app = typer.Typer()


@app.command()
def up(
    topo: Annotated[str, Argument(metavar="TOPO", help="A file, a shipped name or a generator.")],
    name: Annotated[str, Option(metavar="LAB", help="To tell several labs apart.")] = "lab",
    backend: Annotated[str, Option(help="auto, bmv2 or builtin.")] = "auto",
    link_rate: Annotated[str | None, Option(help="Such as 20Mbit.")] = None,
    link_delay: Annotated[str | None, Option(help="Such as 1ms.")] = None,
    loss: Annotated[str | None, Option(help="For each link and direction, such as 1%.")] = None,
    p4: Annotated[Path | None, Option("--p4", help="Run your own edit of the P4 program.")] = None,
    pcap: Annotated[Path | None, Option(help="Capture each link into this folder.")] = None,
) -> None:
    """Start a lab that stays up until `bierlab down`. Returns once it forwards."""
    from bierlab.backends.defaults import LINK_DEFAULTS
    from bierlab.backends.lab.caller.launch import choose_backend
    from bierlab.backends.lab.client import Lab
    from bierlab.cli.lab_text import status_text
    from bierlab.errors import BadInput
    from bierlab.program import compile_p4
    from bierlab.topology.link_options import with_link_options
    from bierlab.topology.load import load_topology

    topology = load_topology(topo)
    chosen, why = choose_backend(topology, backend)
    if defaults := LINK_DEFAULTS.get(chosen):
        topology = with_link_options(topology, defaults.on(topology), link_rate, link_delay, loss)
    elif link_rate or link_delay or loss:
        raise BadInput("cannot shape links whose switches run elsewhere; leave those options out")
    program = compile_p4(p4) if p4 else None
    print(f"back end: {chosen} ({why})", flush=True)
    lab = Lab.start(topology, chosen, name=name, program=program, pcap_dir=pcap)
    print(status_text(lab.status()))


@app.command()
def down(name: Name = None) -> None:
    """Stop a lab, and everything that runs in it."""
    from bierlab.backends.lab.caller import launch
    from bierlab.backends.lab.rpc import channel

    launch.stop(channel.choose(name))


@app.command()
def status(name: Name = None, as_json: Json = False) -> None:
    """A lab's hosts, switches, links and groups, and what is wrong with them."""
    from bierlab.cli.lab_text import status_text

    found = attach(name).status()
    if as_json:
        print_json(found)
    else:
        print(status_text(found))


@app.command(
    "exec", context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]}
)
def exec_(
    host: Annotated[str, Argument(help="A host; or `all`, or several with commas.")],
    command: Annotated[list[str], Argument(metavar="-- COMMAND...")],
    name: Name = None,
    torch: Annotated[
        str | None, Option(help="Make torch.distributed use this back end: bierlab or gloo.")
    ] = None,
) -> None:
    """Run a command on a host, with this terminal, folder and environment.

    On several hosts it runs as one job, with RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT set.
    """
    import os

    from bierlab.backends.lab.caller.enter import enter
    from bierlab.backends.lab.rpc.channel import choose
    from bierlab.torch_backend.launch import backend_variable, launch

    if host.lower() == "all" or "," in host:
        hosts = host_names([host]) if "," in host else None
        return launch(attach(name), command, hosts, torch=torch)
    os.environ.update(backend_variable(torch))
    raise typer.Exit(enter(choose(name), host, Path.cwd(), command))


@app.command()
def prompt(name: Name = None) -> None:
    """Mininet's prompt. The lab stays up when you leave it."""
    from bierlab.backends.lab.terminal import interactive

    raise typer.Exit(interactive.prompt(attach(name)))


@app.command()
def shell(
    switch: str,
    write: Annotated[bool, Option("--write", help="Allow changes to the switch.")] = False,
    name: Name = None,
) -> None:
    """p4runtime-shell on one switch, read-only unless --write is given."""
    from bierlab.backends.lab.terminal import interactive

    raise typer.Exit(interactive.shell(attach(name), switch, write=write))


@app.command()
def tables(switch: str, name: Name = None, as_json: Json = False) -> None:
    """A switch's forwarding tables, with host names for bits, and its drop counters."""
    from bierlab.cli.lab_text import tables_text

    found = attach(name).tables(switch)
    if as_json:
        print_json(found)
    else:
        print(tables_text(found))


@app.command()
def restart(
    process: Annotated[str, Argument(metavar="SWITCH|controller")], name: Name = None
) -> None:
    """Kill a switch or the controller and start it afresh. Returns once the tables are in place."""
    attach(name).restart(process)
