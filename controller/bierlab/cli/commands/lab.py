"""A lab that stays up: starting it, looking at it, and running things in it."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from bierlab.cli.lab_options import P4, Entries, Json, Name, attach, host_names, load, print_json

app = typer.Typer()


@app.command()
def up(
    topo: Annotated[str, Argument(metavar="TOPO", help="A file, a shipped name or a generator.")],
    name: Annotated[str, Option(metavar="LAB", help="To tell several labs apart.")] = "lab",
    backend: Annotated[str, Option(help="auto, bmv2 or builtin.")] = "auto",
    link_rate: Annotated[str | None, Option(help="Such as 20Mbit.")] = None,
    link_delay: Annotated[str | None, Option(help="Such as 1ms.")] = None,
    loss: Annotated[str | None, Option(help="For each link and direction, such as 1%.")] = None,
    p4: P4 = None,
    entries: Entries = None,
    cpu_port: Annotated[int | None, Option(help="For packet-in and packet-out.")] = None,
    log: Annotated[Path | None, Option(help="Have BMv2 write its logs into this folder.")] = None,
    pcap: Annotated[Path | None, Option(help="Capture each link into this folder.")] = None,
) -> None:
    """Start a lab that stays up until `bierlab down`. Returns once it forwards."""
    from bierlab.backends.defaults import LINK_DEFAULTS
    from bierlab.backends.lab.caller.launch import choose_for
    from bierlab.backends.lab.client import Lab
    from bierlab.cli.lab_text import status_text
    from bierlab.errors import BadInput
    from bierlab.topology.link_options import with_link_options

    loaded = load(topo, p4, entries)
    loaded = loaded if cpu_port is None else loaded.with_cpu_port(cpu_port)
    topology, (chosen, why) = loaded.topology, choose_for(loaded, backend, logs=bool(log))
    if defaults := LINK_DEFAULTS.get(chosen):
        topology = with_link_options(topology, defaults.on(topology), link_rate, link_delay, loss)
    elif link_rate or link_delay or loss:
        raise BadInput("cannot shape links whose switches run elsewhere; leave those options out")
    print(f"back end: {chosen} ({why})", flush=True)
    loaded = loaded._replace(topology=topology)
    lab = Lab.start(loaded, chosen, name=name, pcap_dir=pcap, log_dir=log)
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


@app.command(context_settings={"ignore_unknown_options": True})
def controller(
    script: Annotated[Path, Argument(metavar="SCRIPT.py")],
    arguments: Annotated[list[str] | None, Argument(metavar="[-- ARGUMENTS...]")] = None,
    name: Name = None,
) -> None:
    """Run your own P4Runtime controller where it can reach the lab's switches."""
    from bierlab.backends.lab.terminal import interactive

    raise typer.Exit(interactive.controller(attach(name), script, arguments or []))


@app.command()
def tables(
    switch: str,
    only: Annotated[list[str] | None, Argument(metavar="[NAME...]", help="Just these.")] = None,
    everything: Annotated[bool, Option("--all", help="Also BIER's own tables, raw.")] = False,
    name: Name = None,
    as_json: Json = False,
) -> None:
    """What a switch holds: tables, groups, counters, meters, registers, and drops."""
    from bierlab.cli.lab_text import tables_text

    found = attach(name).tables(switch, only or (), everything=everything)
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
