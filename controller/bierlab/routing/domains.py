"""BIER sub-domains: subsets of the links that are routed apart. Host links are in all."""

from bierlab.errors import BadInput
from bierlab.topology.graph import Link, Topology

DATA = 0
"""Every link that is not kept for management."""
MANAGEMENT = 1
FIRST_PLANE = 2
"""Sub-domain `FIRST_PLANE + j` is the circuits of optical switch j."""
TE = 255
"""BIER-TE, where a bit names a link."""


def sub_domains(topology: Topology) -> list[int]:
    """The sub-domains of a topology that are routed by shortest paths."""
    managed = [MANAGEMENT] if any(link.management for link in topology.links) else []
    return [DATA, *managed, *range(FIRST_PLANE, FIRST_PLANE + len(topology.optical))]


def check_sub_domain(topology: Topology, sub_domain: int) -> None:
    if sub_domain not in (known := sub_domains(topology)):
        choices = ", ".join(map(str, known))
        raise BadInput(f"{topology.name} has no sub-domain {sub_domain}; choose from {choices}")


def carries(topology: Topology, sub_domain: int, link: Link) -> bool:
    """Whether a link between two switches belongs to a sub-domain."""
    if sub_domain < FIRST_PLANE:
        return link.management == (sub_domain == MANAGEMENT)
    return link.ocs == topology.optical[sub_domain - FIRST_PLANE].name
