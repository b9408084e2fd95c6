"""What each rank of tests/torch_backend/test_job.py runs. Gloo, in the same process, is the oracle.

It writes, for each check, "ok" or what went wrong.
"""

import json
import runpy
import sys
import time
import traceback
from datetime import timedelta
from functools import reduce
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed import ReduceOp

from bierlab.errors import BadInput, BierlabError, RunFailed

FLOATS = [torch.float32, torch.float64, torch.float16, torch.bfloat16]
INTEGERS = [torch.int8, torch.uint8, torch.int32, torch.int64]
EXAMPLE = Path(__file__).parents[2] / "examples" / "sharded_training.py"


def values(rank, *shape, dtype=torch.float32):
    """Small whole numbers, whose sums are exact in every type and order."""
    generator = torch.Generator().manual_seed(rank)
    return torch.randint(0, 6, shape, generator=generator).to(dtype)


def agrees_with_gloo(collective):
    torch.testing.assert_close(collective(None), collective(GLOO), rtol=0, atol=0)


def check_the_script_that_names_gloo_gets_our_back_end():
    assert (dist.get_backend(), dist.get_backend(GLOO)) == ("bierlab", "gloo")


def check_every_type_is_copied_bit_for_bit():
    others = [torch.bool, torch.int16, torch.complex64, torch.float8_e4m3fn]
    for dtype in [*FLOATS, *INTEGERS, *others]:
        for count in (1, 4099):
            all_values = [values(rank, count, dtype=dtype) for rank in range(SIZE)]
            gathered = torch.empty(SIZE * count, dtype=dtype)
            dist.all_gather_single(gathered, all_values[RANK])
            assert gathered.view(torch.uint8).equal(torch.cat(all_values).view(torch.uint8))


def check_broadcast_from_each_root_fills_a_strided_tensor():
    for root in range(SIZE):
        tensor = values(RANK, 70, 90)
        dist.broadcast(tensor.T[::2], root)
        assert tensor[:, ::2].equal(values(root, 70, 90)[:, ::2])
        assert tensor[:, 1::2].equal(values(RANK, 70, 90)[:, 1::2])


def check_all_reduce_matches_gloo_for_each_op_and_type():
    arithmetic = [ReduceOp.SUM, ReduceOp.PRODUCT, ReduceOp.MIN, ReduceOp.MAX]
    cases = [(op, dtype) for op in arithmetic for dtype in [*FLOATS, *INTEGERS]]
    cases += [(op, torch.int32) for op in (ReduceOp.BAND, ReduceOp.BOR, ReduceOp.BXOR)]
    cases += [(ReduceOp.SUM, torch.complex64), (ReduceOp.AVG, torch.float64)]
    for op, dtype in cases:
        for count in (5, 1001):

            def reduced(group, op=op, dtype=dtype, count=count):
                tensor = values(RANK, count, dtype=dtype)
                dist.all_reduce(tensor, op, group)
                return tensor

            agrees_with_gloo(reduced)


def check_float_sums_keep_tiny_values_beside_huge_ones():
    scale = torch.logspace(-30, 30, 5000)
    terms = [scale * (1 + values(rank, 5000)) for rank in range(SIZE)]
    terms[0][:3] = torch.tensor([torch.inf, -torch.inf, torch.nan])
    total = terms[RANK].clone()
    dist.all_reduce(total)
    exact = torch.stack(terms).double().sum(0)
    torch.testing.assert_close(total.double(), exact, rtol=SIZE * 2**-24, atol=0, equal_nan=True)


def check_sums_in_the_switches_carry_and_wrap_as_int32_does():
    terms = [(values(rank, 7001, dtype=torch.int32) - 3) * 700_000_123 for rank in range(SIZE)]
    total = terms[RANK].clone()
    dist.all_reduce(total)
    assert total.equal(reduce(torch.add, terms))


def check_reduce_scatter_gives_each_rank_its_block():
    for op, fold in (ReduceOp.SUM, torch.add), (ReduceOp.MAX, torch.maximum):
        for dtype in (torch.float32, torch.bfloat16, torch.int8, torch.int32):
            inputs = [values(rank, SIZE, 1237, dtype=dtype) for rank in range(SIZE)]
            single, listed = torch.empty(2, 1237, dtype=dtype)
            dist.reduce_scatter_single(single, inputs[RANK].flatten(), op)
            dist.reduce_scatter(listed, list(inputs[RANK]), op)
            assert single.equal(reduce(fold, inputs)[RANK]) and listed.equal(single)


def check_all_to_all_with_uneven_and_empty_splits():
    rows = torch.tensor([[2, 0, 700], [0, 0, 0], [1, 0, 3]])

    def swapped(group):
        sent = values(RANK, int(rows[RANK].sum()), 3)
        output = torch.empty(int(rows[:, RANK].sum()), 3)
        dist.all_to_all_single(output, sent, rows[:, RANK].tolist(), rows[RANK].tolist(), group)
        return output

    agrees_with_gloo(swapped)
    outputs, even = list(torch.empty(SIZE, 9)), torch.empty(SIZE, 9)
    dist.all_to_all(outputs, list(values(RANK, SIZE, 9)))
    dist.all_to_all_single(even, values(RANK, SIZE, 9))
    expected = torch.stack([values(rank, SIZE, 9)[RANK] for rank in range(SIZE)])
    assert torch.stack(outputs).equal(expected) and even.equal(expected)


def check_rooted_collectives_and_objects():
    is_root, everyone = RANK == 1, [values(rank, 600) for rank in range(SIZE)]
    total, piece, gathered = values(RANK, 600), torch.empty(600), torch.zeros(SIZE, 600)
    dist.reduce(total, 1)
    dist.gather(everyone[RANK], list(gathered) if is_root else None, 1)
    dist.scatter(piece, everyone if is_root else None, 1)
    assert total.equal(sum(everyone) if is_root else everyone[RANK])
    assert gathered.equal(torch.stack(everyone) * is_root) and piece.equal(everyone[RANK])
    objects = [None] * SIZE
    dist.all_gather_object(objects, {"rank": "x" * RANK})
    assert objects == [{"rank": "x" * rank} for rank in range(SIZE)]
    dist.all_reduce(torch.empty(0))


def check_all_gather_coalesced_matches_gloo():
    def gathered(group):
        inputs = [values(RANK, 3, 500), values(RANK + 9, 7), torch.empty(0)]
        outputs = [[torch.empty_like(tensor) for tensor in inputs] for _ in range(SIZE)]
        dist.all_gather_coalesced(outputs, inputs, group, async_op=True).wait()
        return outputs

    agrees_with_gloo(gathered)


def check_gather_single_fills_one_tensor_at_the_root():
    everyone = torch.stack([values(rank, 600) for rank in range(SIZE)])
    gathered = torch.zeros(SIZE, 600)
    if hasattr(dist, "gather_single"):  # from PyTorch 2.14
        dist.gather_single(everyone[RANK], gathered if RANK == 1 else None, 1)
    else:
        options = dist.GatherOptions()
        options.rootRank = 1
        dist.group.WORLD.gather_single(gathered, everyone[RANK], options).wait()
    assert gathered.equal(everyone * (RANK == 1))


def check_a_monitored_barrier_names_the_rank_that_is_late():
    dist.monitored_barrier()
    dist.monitored_barrier(GLOO, timedelta(seconds=60), wait_all_ranks=True)
    group = dist.new_group([0, 1])
    if RANK == 0:
        with pytest.raises(RunFailed, match=r"h1 did not reach barrier .* call's timeout of 50 ms"):
            dist.monitored_barrier(group, timedelta(milliseconds=50))
    dist.barrier()


def check_a_barrier_holds_ranks_until_the_last_arrives():
    mark = FOLDER / "arrived"
    if RANK == 2:
        time.sleep(0.3)
        mark.touch()
    dist.barrier()
    assert mark.exists()


def check_overlapping_groups_run_at_once():
    members = [[0, 2], [1, 2], [1]]
    groups = [dist.new_group(ranks) for ranks in members]
    mine = [(r, g, values(RANK, 9000)) for r, g in zip(members, groups, strict=True) if RANK in r]
    for work in [dist.all_reduce(tensor, group=g, async_op=True) for _, g, tensor in mine]:
        work.wait()
    for ranks, group, tensor in mine:
        assert tensor.equal(sum(values(rank, 9000) for rank in ranks))
        dist.destroy_process_group(group)


def check_the_sharded_example_has_the_losses_of_gloo():
    train = runpy.run_path(str(EXAMPLE))["train"]
    assert list(train(8)) == pytest.approx(list(train(8, GLOO)), rel=1e-5)


def check_ddp_has_the_gradients_of_gloo():
    def gradient(group):
        torch.manual_seed(RANK)
        model = nn.parallel.DistributedDataParallel(nn.Linear(40, 40), process_group=group)
        for _ in range(2):
            model(values(RANK, 4, 40)).square().sum().backward()
        return model.module.weight.grad

    torch.testing.assert_close(gradient(None), gradient(GLOO))


def check_what_cannot_be_done_is_refused_by_name():
    for message, call in {
        "no ReduceOp.AVG for int64": lambda: dist.all_reduce(torch.tensor([1]), ReduceOp.AVG),
        "no ReduceOp.BOR for float32": lambda: dist.all_reduce(torch.ones(1), ReduceOp.BOR),
        "no send or recv": lambda: dist.send(torch.ones(1), (RANK + 1) % SIZE),
        "dense": lambda: dist.all_reduce(torch.ones(2).to_sparse()),
        "need 2 elements each": lambda: dist.all_gather_single(torch.ones(5), torch.ones(2)),
        "do not share 4 rows": lambda: dist.all_to_all_single(torch.ones(4), torch.ones(4)),
        "has room for 2": lambda: dist.all_to_all_single(torch.ones(6), torch.ones(3)),
    }.items():
        with pytest.raises(BadInput, match=message):
            call()
    dist.barrier()


def check_ranks_that_disagree_all_fail():
    group = dist.new_group()
    with pytest.raises(RunFailed, match=r"all_reduce of [23] float32"):
        dist.all_reduce(torch.ones(3 if RANK else 2), group=group)
    with pytest.raises(BierlabError, match="has ended"):
        dist.barrier(group)


if __name__ == "__main__":
    dist.init_process_group("gloo", timeout=timedelta(seconds=60))
    RANK, SIZE, FOLDER = dist.get_rank(), dist.get_world_size(), Path(sys.argv[1])
    GLOO = dist.new_group(backend="gloo", timeout=timedelta(seconds=60))
    outcomes = {}
    for name, check in list(globals().items()):
        if name.startswith("check_"):
            try:
                check()
                outcomes[name] = "ok"
            except BaseException:
                outcomes[name] = traceback.format_exc()
    (FOLDER / f"{RANK}.json").write_text(json.dumps(outcomes))
    # No rank destroys its groups or waits: the root must still repair what the others missed.
    last = values(RANK, 50_000)
    dist.broadcast(last, 0)
    assert last.equal(values(0, 50_000))
