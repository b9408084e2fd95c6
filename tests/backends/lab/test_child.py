import os
import signal
import sys

import pytest

from bierlab.backends.lab.emulation.panel import Panel
from bierlab.backends.lab.system import linux
from bierlab.backends.lab.system.child import Child
from support.processes import eventually

pytestmark = pytest.mark.mininet


@pytest.fixture
def sleeper():
    child = Child(lambda: os.execvp("sleep", ["sleep", "600"]))
    yield child
    child.end()


def test_a_sleeping_process_is_idle_and_a_stopped_one_is_not(sleeper):
    assert eventually(sleeper.idle)
    os.kill(sleeper.pid, signal.SIGSTOP)
    assert eventually(lambda: not sleeper.idle())


def test_what_a_lab_reads_all_day_interns_no_strings(sleeper, monkeypatch):
    """Passing strings make Python rebuild its table of interned ones, a megabyte at a time."""
    interned = []
    with monkeypatch.context() as patch:
        patch.setattr(sys, "intern", lambda text: interned.append(text) or text)
        patch.setattr(linux, "setns", lambda _: None)
        sleeper.idle()
        Panel(sleeper.pid, [], queue_bytes=0).carried_bytes([])
        with linux.in_network_of(sleeper.pid):
            pass
    assert interned == []
