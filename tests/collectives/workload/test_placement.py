from dataclasses import replace

import numpy as np
import pytest

from bierlab.collectives.operations.dispatch import Dispatch
from bierlab.collectives.operations.moe import Moe
from bierlab.collectives.workload import Workload
from bierlab.collectives.workload.load import load_workload
from bierlab.experiment.runner import run
from bierlab.experiment.spec import Experiment


def workload(rows, experts):
    ids = np.array(rows, np.int32)
    return Workload("test", experts, 8, 4, ids, np.ones(ids.shape, np.float32))


def test_spare_ranks_copy_the_busiest_experts_and_copies_take_turns():
    op = Dispatch(6, workload([[0, 1], [1, -1], [2, 1], [1, 0], [1, 0], [-1, 1]], experts=3))
    assert op.expert_ranks.tolist() == [[0, 2], [-1, 3], [4, 5], [1, 2], [0, 3], [-1, 4]]


def test_with_four_ranks_an_expert_every_rank_receives_its_share():
    op = Dispatch(1024, load_workload(1024))
    received = np.bincount(op.receivers[op.receivers >= 0], minlength=1024)
    assert received == pytest.approx(128 * 8, rel=0.07)


@pytest.mark.parametrize("operation", [Dispatch, Moe])
def test_copies_are_announced(operation):
    assert operation(3, workload([[0, 2]], experts=3)).notes == ()
    assert "4 ranks for 3 experts" in operation(4, workload([[0, 2]], experts=3)).notes[0]


def test_named_senders_send_their_own_tokens():
    named = replace(workload([[0], [1], [2]], experts=4), senders=np.array([1, 1, 3]))
    op = Dispatch(4, named)
    assert (op.sender.tolist(), op.source.tolist()) == ([1, 1, 3], [0, 8, 0])


def test_a_layer_with_copies_gives_every_byte():
    sizes = {"experts": 3, "top_k": 2, "tokens": 4, "token_bytes": 64, "skew": 1.0}
    assert run(Experiment("moe", "leaf-spine:leaves=2,hosts=4", backend="sim", **sizes)).exact
