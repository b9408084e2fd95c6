"""The built-in switch gives BMv2's bytes and counts."""

import pytest

from bierlab.program import is_stale, shipped
from bierlab.switch.datapath import why_not_ebpf
from support import externs, features, vectors


def replay(make, scene, recording):
    switch = make(recording.program)
    outputs, counts = vectors.play(switch, scene, recording.entries, recording.arrivals)
    for arrival, got, expected in zip(recording.arrivals, outputs, recording.outputs, strict=True):
        assert got == expected, f"port {arrival[0]}, frame {arrival[1].hex()}"
    assert (counts, switch.faults()) == (recording.counts, {})


@features.in_both
@pytest.mark.parametrize("scene", vectors.SCENES)
def test_recorded_frames_come_out_as_they_did_on_bmv2(make, scene):
    recording = vectors.load(scene)
    assert len({len(copies) for copies in recording.outputs}) >= 3 or scene == "externs"
    assert len(set(map(repr, recording.outputs))) > 200
    replay(make, scene, recording)


@pytest.mark.bmv2
@pytest.mark.parametrize("scene", vectors.SCENES)
def test_todays_program_and_other_frames_come_out_as_on_a_running_bmv2(scene):
    replay(features.in_user_space, scene, vectors.on_bmv2(scene, 300, seed=1))


def test_todays_program_loads_as_ebpf():
    features.need_ebpf()
    assert why_not_ebpf(features.compiled(shipped())) is None


@pytest.mark.parametrize("source", [features.SOURCE, externs.SOURCE], ids=lambda path: path.name)
def test_the_test_programs_are_built_from_their_sources(source):
    assert not is_stale(source), f"run: bierlab p4 build {source}"
