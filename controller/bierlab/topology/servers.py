"""What the rail generators share: servers of GPUs around a scale-up switch."""

from bierlab.topology.builder import Builder
from bierlab.topology.positions import in_row


def add_servers(
    net: Builder, servers: int, gpus: int, scale_up: float, nic_ports: int = 1
) -> list[list[str]]:
    """Add the GPUs, server by server, and return their switches rail by rail.

    A GPU forwards between its NIC and its server, so it is a host with its own switch. Its
    scale-up link is `scale_up` times as fast as a NIC port, and its host link carries them all.
    """
    rails: list[list[str]] = [[] for _ in range(gpus)]
    for server in range(servers):
        hub = net.switch(f"v{server + 1}", in_row(server, servers, 0.6))
        for gpu, rail in enumerate(rails):
            index = server * gpus + gpu
            rail.append(net.switch(f"n{index + 1}", in_row(index, servers * gpus, 1)))
            net.hosts_on(rail[-1], width=scale_up + nic_ports)
            net.link(rail[-1], hub, width=scale_up)
    return rails


def add_rail_switches(net: Builder, rails: list[list[str]]) -> list[str]:
    """Join each rail's GPUs by one switch."""
    switches = [net.switch(f"r{i + 1}", in_row(i, len(rails), 2)) for i in range(len(rails))]
    for switch, rail in zip(switches, rails, strict=True):
        for gpu in rail:
            net.link(gpu, switch)
    return switches
