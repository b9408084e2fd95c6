"""Which back end runs, and with which link settings."""

from typing import NamedTuple

from bierlab.backends.defaults import LINK_DEFAULTS
from bierlab.backends.lab.needs import missing
from bierlab.backends.lab.spec import BACKENDS as IN_MININET
from bierlab.errors import BadInput, unknown
from bierlab.experiment.spec import Experiment
from bierlab.topology.graph import Topology
from bierlab.topology.link_options import with_link_options


class Choice(NamedTuple):
    backend: str
    why: str


def choose_backend(asked: str) -> Choice:
    """A back end asked for by name never falls back."""
    name = asked.lower()
    if name == "auto":
        reason = "the reference switch is installed"
        for backend in IN_MININET:
            if not (lack := missing(backend)):
                return Choice(backend, reason)
            reason = lack
        return Choice("sim", reason)
    if name not in LINK_DEFAULTS:
        raise unknown("back end", asked, ["auto", *LINK_DEFAULTS])
    if name in IN_MININET and (lack := missing(name)):
        raise BadInput(f"the {name} back end cannot run here: {lack}")
    return Choice(name, "as asked")


def with_link_settings(experiment: Experiment, topology: Topology, backend: str) -> Topology:
    loss = None if experiment.loss == Experiment.loss else experiment.loss
    options = experiment.link_rate, experiment.link_delay, loss
    return with_link_options(topology, LINK_DEFAULTS[backend].on(topology), *options)
