"""What a run needs from a back end."""

from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol, TypeVar

from bierlab.experiment.cases import Case
from bierlab.experiment.measure import Progress
from bierlab.report.results import Result
from bierlab.topology.graph import Topology

Running = TypeVar("Running")


class Choice(NamedTuple):
    backend: str
    why: str


class Backend(Protocol[Running]):
    """Made for one Experiment, which it checks: making it raises BadInput, and starts nothing."""

    topology: Topology
    """With every link's settings."""
    cases: list[Case]
    skipped: dict[str, str]
    """The algorithms that are left out, each with the reason."""
    notes: tuple[str, ...]
    p4_sha256: str

    def start(self) -> AbstractContextManager[Running]:
        """Bring up what the cases run on. Experiments on one topology may share it."""

    def measure(self, running: Running, case: Case, progress: Progress | None) -> Result: ...
