from bierlab.topology.builder import Builder
from bierlab.topology.positions import in_row
from bierlab.topology.registry import Count, generator


@generator("single-switch")
def single_switch(net: Builder, hosts: Count = 4) -> None:
    """Every host on one switch."""
    net.hosts_on(net.switch("s1", in_row(0, 1, 1)), hosts)
