"""The built-in switch gives BMv2's bytes and counts."""

import pytest

from bierlab.program import is_stale
from support import features, vectors

ADVICE = "if the P4 program was meant to change, record again as tests/support/vectors.py says"


def replay(make, scene, recording):
    program, counter, _ = vectors.SCENES[scene]
    switch = make(program())
    ours = vectors.play(switch, counter, recording.entries, recording.arrivals)
    for arrival, got, expected in zip(ours.arrivals, ours.outputs, recording.outputs, strict=True):
        assert got == expected, f"port {arrival[0]}, frame {arrival[1].hex()}: {ADVICE}"
    assert (ours.counts, switch.faults()) == (recording.counts, {}), ADVICE


@features.in_both
@pytest.mark.parametrize("scene", vectors.SCENES)
def test_recorded_frames_come_out_as_they_did_on_bmv2(make, scene):
    recording = vectors.load(scene)
    assert len({len(copies) for copies in recording.outputs}) >= 3
    replay(make, scene, recording)


@pytest.mark.bmv2
@pytest.mark.parametrize("scene", ["leaf", "features"])
def test_other_frames_come_out_as_on_a_running_bmv2(scene):
    replay(features.in_user_space, scene, vectors.on_bmv2(scene, 300, seed=1))


def test_the_test_program_is_built_from_its_source():
    assert not is_stale(features.SOURCE), f"run: bierlab p4 build {features.SOURCE}"
