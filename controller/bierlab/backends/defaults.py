"""Each back end's link settings, where neither the topology nor the user gives any."""

from typing import NamedTuple


class LinkDefaults(NamedTuple):
    rate_bps: float
    delay_s: float


# In Mininet, a rate at which two cores carry a 16-host ring, which makes twice multicast's copies.
# For `builtin` that is in user space.
LINK_DEFAULTS = {
    "bmv2": LinkDefaults(10e6, 0.0),
    "builtin": LinkDefaults(25e6, 0.0),
    "sim": LinkDefaults(100e9, 1e-6),
    "model": LinkDefaults(100e9, 1e-6),
}
