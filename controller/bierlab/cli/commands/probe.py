"""`bierlab send`, `ping` and `trace`."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from bierlab.cli.lab_options import P4, Entries, Json, Name, attach, host_names, load, print_json
from bierlab.columns import columns
from bierlab.errors import BadInput, RunFailed

if TYPE_CHECKING:
    from bierlab.backends.lab.probe import Delivery

app = typer.Typer()

Source = Annotated[str, Argument(help="The host that sends.")]
Receivers = Annotated[
    list[str] | None, Argument(help="Hosts, or a group's address; all other hosts if left out.")
]
Entropy = Annotated[int, Option(help="Picks one of the equal-cost trees.")]
Bsl = Annotated[int, Option(help="The bitstring's length: 64, 128 or 256.")]
SubDomain = Annotated[int, Option(help="0 is every link but those for management.")]
Te = Annotated[bool, Option("--te", help="Use BIER-TE, with a tree from the controller.")]
Ttl = Annotated[int, Option(help="How many switches it may cross.")]


@app.command()
def send(
    source: Source,
    receivers: Receivers = None,
    text: Annotated[str, Option(help="The start of the UDP payload.")] = "",
    port: Annotated[int, Option(help="The UDP port.")] = 9,
    count: Annotated[int, Option("--count", "-c", help="How many packets.")] = 1,
    entropy: Entropy = 0,
    bsl: Bsl = 256,
    sub_domain: SubDomain = 0,
    te: Te = False,
    ttl: Ttl = 64,
    name: Name = None,
    as_json: Json = False,
) -> None:
    """Send packets to a list of hosts, and count the copies that reach every host."""
    from bierlab.backends.lab import probe

    wanted = probe.Probe(source, host_names(receivers), entropy, bsl, sub_domain, te, ttl, port)
    delivery = probe.send(attach(name), wanted, text, count)
    rows = [
        (host, f"{delivery.received.get(host, 0)} of {delivery.expected.get(host, 0)}")
        for host in delivery.expected | delivery.received
    ]
    _conclude(delivery, columns(rows), as_json)


@app.command()
def trace(
    source: Source,
    receivers: Receivers = None,
    entropy: Entropy = 0,
    bsl: Bsl = 256,
    sub_domain: SubDomain = 0,
    te: Te = False,
    ttl: Ttl = 64,
    explain: Annotated[
        bool, Option("--explain", help="Send nothing, and say what each switch would do, and why.")
    ] = False,
    frame: Annotated[str | None, Option(metavar="HEX", help="Explain this Ethernet frame.")] = None,
    topo: Annotated[str | None, Option(help="Explain on this topology, with no lab.")] = None,
    p4: P4 = None,
    entries: Entries = None,
    name: Name = None,
    as_json: Json = False,
) -> None:
    """Send one packet, and draw the tree that it took with the bitstring on each link."""
    from bierlab.backends.lab import probe
    from bierlab.cli.lab_text import tree_text

    wanted = probe.Probe(source, host_names(receivers), entropy, bsl, sub_domain, te, ttl)
    if name if topo else p4 or entries:
        raise BadInput("give either a lab, or --topo with its --p4 and --entries")
    if frame is not None and wanted != probe.Probe(source, wanted.receivers):
        raise BadInput("--frame is the whole packet; leave out the options that build one")
    if explain or topo or frame is not None:
        from bierlab.cli import explaining

        explaining.explain(
            load(topo, p4, entries) if topo else attach(name), wanted, frame, as_json
        )
        return
    delivery = probe.trace(attach(name), wanted)
    _conclude(delivery, tree_text(source, delivery.crossings), as_json)


@app.command()
def ping(
    source: Source,
    receivers: Receivers = None,
    entropy: Entropy = 0,
    bsl: Bsl = 256,
    sub_domain: SubDomain = 0,
    te: Te = False,
    name: Name = None,
    as_json: Json = False,
) -> None:
    """Send one BIER packet that each receiver answers, and time the round trips."""
    from bierlab.backends.lab import probe
    from bierlab.units import format_time

    wanted = probe.Probe(source, host_names(receivers), entropy, bsl, sub_domain, te)
    times_s = probe.ping(attach(name), wanted)
    if as_json:
        print_json({"round_trip_s": times_s})
    else:
        print(
            columns([(h, "no reply" if s is None else format_time(s)) for h, s in times_s.items()])
        )
    if silent := [host for host, time_s in times_s.items() if time_s is None]:
        raise RunFailed(f"no reply from {' '.join(silent)}")


def _conclude(delivery: "Delivery", text: str, as_json: bool) -> None:
    if as_json:
        print_json(delivery)
    else:
        print(text, flush=True)
    if delivery.faults:
        raise RunFailed("; ".join(delivery.faults))
