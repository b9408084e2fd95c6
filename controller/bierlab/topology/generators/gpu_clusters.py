"""Real clusters: servers of eight accelerators with a NIC each, on a non-blocking railed fabric."""

from itertools import combinations

from bierlab.topology.builder import Builder
from bierlab.topology.positions import in_row
from bierlab.topology.registry import Count, generator

_GPUS = 8
_POD_SERVERS = 32
"""Half the ports of a 64-port leaf."""
_SPINES = 4
"""Each stands for several, so its links are as wide as theirs together."""


@generator("h800")
def h800(net: Builder, servers: Count = 4) -> None:
    """DeepSeek's servers: 160 GB/s of NVLink, as DeepEP attains, and a 400 Gbit/s NIC a GPU."""
    _cluster(net, servers, 400e9, 160 / 50)


@generator("h100")
def h100(net: Builder, servers: Count = 4) -> None:
    """DGX H100: 450 GB/s of NVLink, and a 400 Gbit/s NIC a GPU."""
    _cluster(net, servers, 400e9, 450 / 50)


@generator("mesh-servers")
def mesh_servers(net: Builder, servers: Count = 4) -> None:
    """Like Ascend's: a 28 GB/s link between each two devices, and a 200 Gbit/s NIC a device."""
    _cluster(net, servers, 200e9, 28 / 25, mesh=True)


def _cluster(net: Builder, servers: int, nic_bps: float, width: float, mesh: bool = False) -> None:
    """A scale-up link is `width` times as fast as a NIC."""
    net.rate_bps, gpus = nic_bps, []
    for index in range(servers * _GPUS):
        gpus.append(
            net.switch(f"n{index + 1}", in_row(index, servers * _GPUS, 1 - mesh * index % 2 * 0.2))
        )
        own_width = round(width * (_GPUS - 1 if mesh else 1) + 1, 6)
        net.link(net.host(), gpus[-1], width=own_width, delay_s=0.0, loss=0.0)
    for server in range(servers):
        inside = gpus[server * _GPUS :][:_GPUS]
        hub = "" if mesh else net.switch(f"v{server + 1}", in_row(server, servers, 0.6))
        for a, b in combinations(inside, 2) if mesh else ((gpu, hub) for gpu in inside):
            net.link(a, b, width=width)
    _rails(net, gpus)


def _rails(net: Builder, gpus: list[str]) -> None:
    pods = [gpus[at:][: _POD_SERVERS * _GPUS] for at in range(0, len(gpus), _POD_SERVERS * _GPUS)]
    rails = [pod[rail::_GPUS] for pod in pods for rail in range(_GPUS)]
    leaves = [net.switch(f"r{i + 1}", in_row(i, len(rails), 2)) for i in range(len(rails))]
    spines = [
        net.switch(f"s{i + 1}", in_row(i, _SPINES, 2.8)) for i in range(min(_SPINES, len(rails[0])))
    ]
    for leaf, rail in zip(leaves, rails, strict=True):
        for gpu in rail:
            net.link(gpu, leaf)
        for spine in spines:
            net.link(leaf, spine, width=len(rails[0]) / len(spines))
