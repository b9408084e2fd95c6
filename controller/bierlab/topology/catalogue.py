"""The topologies that can be named without a file."""

from dataclasses import dataclass

from bierlab.documents import read_document
from bierlab.topology.load import shipped_topologies
from bierlab.topology.registry import generators
from bierlab.topology.schema import TopologyFile


@dataclass(frozen=True)
class Listing:
    name: str
    description: str
    parameters: dict[str, str | None]
    """Defaults, as typed. None where the default follows from the other parameters."""


def list_topologies() -> list[Listing]:
    """Generators, then shipped files."""
    listings = [Listing(each.name, each.summary, each.defaults) for each in generators().values()]
    for name, path in shipped_topologies().items():
        listings.append(Listing(name, read_document(path, TopologyFile).description, {}))
    return listings
