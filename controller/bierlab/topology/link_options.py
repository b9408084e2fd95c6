"""`--link-rate`, `--link-delay` and `--loss`: the settings of links that have none of their own."""

from bierlab.errors import BadInput
from bierlab.topology.graph import Link, Ocs, Topology
from bierlab.units import parse_fraction, parse_rate, parse_time, quantity

FIELDS = {"link_rate": "rate_bps", "link_delay": "delay_s", "loss": "loss"}
"""Each option, with the field of a Link that it fills."""


def with_link_options(
    topology: Topology,
    defaults: tuple[float, float],
    link_rate: float | str | None = None,
    link_delay: float | str | None = None,
    loss: float | str | None = None,
) -> Topology:
    """Every link's settings filled in. `defaults` are the back end's rate and delay.

    Refuses an option that every link overrides, since the results would be labelled with it.
    """
    given = {}
    if link_rate is not None:
        given["link_rate"] = quantity("link-rate", link_rate, parse_rate, "bit")
    if link_delay is not None:
        given["link_delay"] = quantity("link-delay", link_delay, parse_time, "s")
    if loss is not None:
        given["loss"] = quantity("loss", loss, parse_fraction)
    if given.get("loss") == 1:
        raise BadInput("--loss must be below 100%, or nothing would arrive")
    for option, value in given.items():
        own = _own_values(topology, option)
        if None not in own and own != {value}:
            raise BadInput(
                f"--{option.replace('_', '-')} would have no effect: every link of {topology.name} "
                f"gives its own {option.removeprefix('link_')}; edit those, or leave the option out"
            )
    return topology.with_defaults(
        given.get("link_rate", defaults[0]),
        given.get("link_delay", defaults[1]),
        given.get("loss", 0.0),
    )


def overridden(topology: Topology) -> list[str]:
    """The options that no link of `topology` takes."""
    return [option for option in FIELDS if None not in _own_values(topology, option)]


def _own_values(topology: Topology, option: str) -> set[float | None]:
    """A circuit takes what it lacks from its optical switch, and never from an option."""
    parts: list[Link | Ocs] = [*(x for x in topology.links if not x.ocs), *topology.optical]
    return {getattr(part, FIELDS[option]) for part in parts}
