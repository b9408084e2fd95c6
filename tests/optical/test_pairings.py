import pytest

from bierlab.collectives.operations.copying import AllGather, AllToAll
from bierlab.collectives.operations.reducing import AllReduce
from bierlab.errors import BadInput
from bierlab.optical.files import read_problem
from bierlab.optical.pairings import steps_of
from support.plans import FIGURE_5


def test_rabenseifner_has_the_steps_of_figure_5():
    steps, figure = steps_of(AllReduce(8, 40_000_000), "rabenseifner"), read_problem(FIGURE_5)
    assert [step.size_bytes for step in steps] == [step.size_bytes for step in figure.steps]
    assert tuple(step.pairing for step in steps) == figure.pairings


def test_a_ring_needs_one_pairing():
    assert steps_of(AllReduce(4, 400), "ring") == ((100, 0),) * 6


def test_bruck_sends_half_the_buffer_a_step_and_a_copy_within_a_rank_is_free():
    assert steps_of(AllToAll(8, 800), "bruck") == ((400, 0), (400, 1), (400, 2))


@pytest.mark.parametrize("algo", ["multicast", "direct"])
def test_a_rank_with_several_peers_in_a_step_has_no_plan(algo):
    with pytest.raises(BadInput, match="no circuit plan"):
        steps_of(AllGather(4, 400), algo)
