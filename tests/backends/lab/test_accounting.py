"""The added counter changes no packet, and agrees with what BMv2 sent."""

from collections import Counter

import pytest

from bierlab.backends.lab.controller.accounting import COUNTER, Cells, with_accounting
from bierlab.backends.lab.controller.losses import Losses
from support import features, vectors

CELLS = Cells.of(groups=2048, sessions=16, ports=65)


@pytest.mark.parametrize("scene", vectors.SCENES)
def test_recorded_frames_come_out_the_same_and_are_all_accounted_for(scene):
    recording = vectors.load(scene)
    switch = features.in_user_space(with_accounting(recording.program, CELLS))
    played = vectors.play(switch, scene, recording.entries, recording.arrivals)
    assert played == (recording.outputs, recording.counts)
    counts = {cell: packets for cell, (packets, _) in switch.counter(COUNTER).items()}
    sent = [frame for copies in recording.outputs for frame in copies]
    for cells, frames in (CELLS.received, recording.arrivals), (CELLS.sent, sent):
        by_port = Counter(port for port, _ in frames)
        assert [counts.get(cell, 0) for cell in cells[1:]] == [by_port[n] for n in range(1, 65)]
    assert Losses(CELLS, {"s1": switch}).in_queues("s1", known=-1) == 0
