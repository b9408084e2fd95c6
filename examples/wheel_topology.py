"""A topology of your own, in one file.

Try `bierlab topo show examples/wheel_topology.py:spokes=7 --out wheel.png`.
"""

from bierlab.topology.builder import Builder
from bierlab.topology.positions import on_circle
from bierlab.topology.registry import Count, Several, generator


@generator("wheel")
def wheel(net: Builder, spokes: Several = 6, hosts: Count = 1) -> None:
    """A ring of switches, each with `hosts` and a link to the hub."""
    hub = net.switch("hub", at=(0, 0))
    rim = [net.switch(f"s{i + 1}", at=on_circle(i, spokes)) for i in range(spokes)]
    for i, switch in enumerate(rim):
        net.hosts_on(switch, hosts)
        net.link(switch, rim[i - 1])
        net.link(switch, hub, width=2)
