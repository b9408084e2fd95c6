"""RailX on a live lab: every node sends to every other, on a torus and then on a HyperX.

python examples/railx.py [bmv2|builtin]
"""

import sys

import bierlab
from bierlab.backends.lab.circuits import set_circuits
from bierlab.units import format_size, format_time

RAILX = "railx:rails=4,wiring={}"
LINK_RATE_BPS = 200e3
"""Slow enough that links, not two cores running 26 switches, set the time."""


def all_to_all(lab, wiring):
    experiment = bierlab.Experiment("allgather", algo="direct", size="400K", name=lab.name)
    (result,) = bierlab.run(experiment).results
    on_circuits = [link for link in result.links if link.src[0] == link.dst[0] == "n"]
    print(
        f"{wiring}: {format_time(result.completion_s)}{' (CPU-limited)' * result.cpu_limited}, "
        f"{format_size(sum(link.wire_bytes for link in on_circuits))} on circuits, "
        f"{result.wrong} bytes wrong"
    )


def main(backend="auto"):
    torus = bierlab.load_topology(RAILX.format("torus")).with_defaults(LINK_RATE_BPS, 0, 0)
    with bierlab.Lab.start(torus, backend) as lab:
        print(f"25 nodes on {lab.backend}")
        all_to_all(lab, "torus")
        for change in set_circuits(lab, bierlab.load_topology(RAILX.format("hyperx"))):
            print(
                f"  {len(change.made)} circuits: drained in {format_time(change.drain_s)}, "
                f"dark for {format_time(change.dark_s)}, tables in {format_time(change.tables_s)}"
            )
        all_to_all(lab, "hyperx")


if __name__ == "__main__":
    main(*sys.argv[1:2])
