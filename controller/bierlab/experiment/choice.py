"""Which back end runs, and with which link settings."""

from typing import NamedTuple

from bierlab.backends.defaults import LINK_DEFAULTS
from bierlab.backends.lab.needs import missing
from bierlab.errors import BadInput, unknown
from bierlab.experiment.spec import Experiment, quantity
from bierlab.topology.graph import Topology
from bierlab.units import parse_fraction, parse_rate, parse_time

IN_MININET = "bmv2", "builtin"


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
    rate_bps, delay_s = LINK_DEFAULTS[backend]
    if experiment.link_rate is not None:
        rate_bps = quantity("link-rate", experiment.link_rate, parse_rate, "bit")
    if experiment.link_delay is not None:
        delay_s = quantity("link-delay", experiment.link_delay, parse_time, "s")
    loss = quantity("loss", experiment.loss, parse_fraction)
    if loss == 1:
        raise BadInput("--loss must be below 100%, or nothing would arrive")
    return topology.with_defaults(rate_bps, delay_s, loss)
