"""A host's address, neighbours and routes, as commands for `ip`."""

from bierlab.backends.lab.spec import HOST_MTU
from bierlab.topology.graph import Host, Topology
from bierlab.topology.importers.p4_setup import HostSetup

_MININET_MTU = 1500


def address_commands(host: Host, interface: str, setup: HostSetup | None) -> list[str]:
    """`setup` is what another tool's file says. Without it, a host needs no ARP."""
    settings = f"mtu {_MININET_MTU}" if setup else f"mtu {HOST_MTU} arp off"
    address = f"{setup.address} broadcast +" if setup else f"{host.ip}/32"
    return [
        "link set lo up",
        f"link set dev {interface} address {host.mac} {settings} up",
        f"address add {address} dev {interface}",
    ]


def route_commands(
    topology: Topology, host: Host, interface: str, setup: HostSetup | None
) -> list[str]:
    if setup:
        neighbours = {str(ip): mac for ip, mac in setup.neighbours.items()}
        routes = [f"{to} via {via} onlink" if via else str(to) for to, via in setup.routes]
    else:
        neighbours = {other.ip: other.mac for other in topology.hosts if other != host}
        routes = ["default"]
    return [
        *(
            f"neighbour replace {ip} lladdr {mac} dev {interface} nud permanent"
            for ip, mac in neighbours.items()
        ),
        *(f"route replace {route} dev {interface}" for route in routes),
    ]
