"""A slow switch or a slow watcher makes a probe slow, and never wrong."""

from contextlib import ExitStack

import pytest

from bierlab.backends.lab.caller import flush, watch
from bierlab.backends.lab.probe import Probe, send
from bierlab.errors import RunFailed
from support.processes import eventually
from support.streams import Stream, stalled

pytestmark = pytest.mark.mininet
GROUP = "239.1.1.1"


def test_a_probe_waits_for_a_switch_that_gets_no_cpu(any_lab):
    any_lab.add_group(GROUP, ["h2"])
    with Stream(any_lab, "h1", GROUP, ["h2"]), stalled(any_lab, "l3", 1):
        assert send(any_lab, Probe("h1")).faults == []


def test_a_stream_counts_what_a_slow_switch_still_held_at_its_end(any_lab):
    any_lab.add_group(GROUP, ["h6"])
    with ExitStack() as later, Stream(any_lab, "h1", GROUP, ["h6"], interval_s=0.05) as stream:
        later.enter_context(stalled(any_lab, "l3", 0.6))
        sent = stream.sent
        assert eventually(lambda: stream.sent > sent)
    assert stream.lost() == 0


def test_a_switch_that_never_runs_again_is_named(any_lab, monkeypatch):
    monkeypatch.setattr(flush, "_STUCK_S", 0.05)
    with stalled(any_lab, "l3", 600), pytest.raises(RunFailed, match="l3 has passed no frame on"):
        send(any_lab, Probe("h1"))


def test_other_traffic_cannot_overflow_a_probes_capture(any_lab, monkeypatch):
    def flood():
        for _ in range(4):
            any_lab.inject("h4", [bytes(60)] * 1000)
            flush.flush(any_lab.rpc.emulation, ["l2"])

    def tap_of_a_slow_watcher(*arguments, **options):
        flood()
        tap = make_tap(*arguments, **options)
        flood()
        return tap

    make_tap = watch.Tap
    monkeypatch.setattr(watch, "Tap", tap_of_a_slow_watcher)
    assert send(any_lab, Probe("h1")).faults == []
