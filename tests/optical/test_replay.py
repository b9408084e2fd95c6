import pytest

from bierlab.errors import BadInput
from bierlab.optical.replay import replay
from support.plans import problem


def microseconds(spans):
    return [(s.plane, s.step, round(s.start_s * 1e6), round(s.end_s * 1e6)) for s in spans]


def test_a_plane_switches_while_another_sends():
    timeline = replay(problem(2, [400, 200], "ab"), ((300, 100), (0, 200)))
    assert microseconds(timeline.sends) == [(0, 0, 0, 300), (1, 0, 0, 100), (1, 1, 300, 500)]
    assert microseconds(timeline.darks) == [(1, 1, 100, 300)]


def test_a_first_pairing_is_free_and_a_kept_one_too():
    timeline = replay(problem(2, [10, 10, 10], "aba", latency_us=5), ((10, 0), (0, 10), (10, 0)))
    assert not timeline.darks
    assert timeline.completion_s == pytest.approx(45e-6)


def test_what_a_plane_holds_counts_and_not_what_the_previous_step_needed():
    timeline = replay(problem(2, [10, 10, 10], "abb"), ((10, 0), (0, 10), (10, 0)))
    assert timeline.completion_s == pytest.approx(220e-6)


@pytest.mark.parametrize(
    ("shares", "cause"),
    [
        (((5, 5),), "1 steps, the collective 2"),
        (((10,), (10,)), "1 planes, the fabric has 2"),
        (((5, 5), (5, 4)), "step 2 of the plan moves 9 bytes"),
        (((15, -5), (5, 5)), "fewer than zero"),
    ],
)
def test_a_plan_for_something_else_is_refused(shares, cause):
    with pytest.raises(BadInput, match=cause):
        replay(problem(2, [10, 10], "ab"), shares)
