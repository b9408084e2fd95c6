"""Switches that share one program in the kernel."""

import pytest

from bierlab.switch.datapath import Datapath, Settings
from bierlab.switch.kernel.loaded import KernelProgram, Seat
from bierlab.switch.kernel.target import KernelTarget
from support import vectors
from support.externs import EXTERNS
from support.features import ENTRIES, FEATURES, compiled, in_user_space, inserts, need_ebpf


@pytest.fixture(scope="module")
def shared():
    need_ebpf()
    return KernelProgram(compiled(FEATURES), seats=3)


def seated(shared, number):
    return KernelTarget(compiled(FEATURES), seat=Seat(shared, number))


def test_each_has_its_own_entries_state_and_frames(shared):
    pairs = [(seated(shared, number), in_user_space()) for number in range(3)]
    for switch in (*pairs[0], *pairs[2]):
        switch.write(inserts(ENTRIES))
    for turn, (port, frame) in enumerate(vectors.load("features").arrivals):
        for ours, alone in pairs[turn % 2 :]:
            assert ours.process(port, frame) == alone.process(port, frame)


def test_a_switch_that_takes_a_seat_over_starts_empty(shared):
    seated(shared, 1).write(inserts(ENTRIES))
    successor, empty = seated(shared, 1), in_user_space()
    for port, frame in vectors.load("features").arrivals:
        assert successor.process(port, frame) == empty.process(port, frame)


def test_a_seat_goes_only_to_the_first_pipeline_of_its_program(shared):
    datapath = Datapath(Settings({}, "ebpf", None, 511), print, Seat(shared, 0))
    pipelines = [datapath.prepare(compiled(each)) for each in (EXTERNS, FEATURES, FEATURES)]
    assert [each.descriptor == shared.descriptor for each in pipelines] == [False, True, False]
