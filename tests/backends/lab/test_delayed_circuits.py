"""Circuits with and without a delay replace each other.

Not every kernel has netem, so `tc` is wrapped here to put a fast tbf, which also takes a child, in
its place. That tries the handles and the recovery, and not the delay.
"""

import os
import shutil
from dataclasses import replace

import pytest

from bierlab.backends.lab import needs
from bierlab.backends.lab.circuits import rewire, wiring
from bierlab.backends.lab.probe import Probe, send
from bierlab.errors import RunFailed
from bierlab.optical.circuits import circuits_of

pytestmark = pytest.mark.mininet
TC = """#!/bin/sh
[ "$1" = -batch ] || exec {tc} "$@"
sed 's/netem delay 1000us.*/tbf rate 1gbit burst 99999 limit 99999/; s/netem/absent/' | {tc} "$@"
"""


@pytest.fixture(scope="module")
def ring(bier_lab, tmp_path_factory):
    wrapper = tmp_path_factory.mktemp("bin") / "tc"
    wrapper.write_text(TC.format(tc=shutil.which("tc", path=needs.search_path())))
    wrapper.chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(wrapper.parent), prepend=os.pathsep)
        return bier_lab("topoopt:nodes=3,rings=1", "builtin")


def delay(lab, delay_s):
    old = circuits_of(wiring(lab))
    rewire(lab, old, [replace(link, delay_s=delay_s) for link in old], reconfig_s=0)


def test_a_delay_comes_and_goes(ring):
    for delay_s in 1e-3, 0, 1e-3, 0:
        delay(ring, delay_s)
        assert {link.delay_s for link in circuits_of(wiring(ring))} == {delay_s}
        assert send(ring, Probe("h1")).faults == []


def test_circuits_that_the_kernel_refuses_leave_the_old_ones_lit(ring):
    before = circuits_of(wiring(ring))
    for _ in range(2):
        with pytest.raises(RunFailed, match="tc failed"):
            delay(ring, 2e-3)
        assert circuits_of(wiring(ring)) == before
        assert send(ring, Probe("h1")).faults == []
