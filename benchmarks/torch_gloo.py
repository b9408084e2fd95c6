"""PyTorch's collectives on the bierlab back end against Gloo over TCP, on one shaped lab.

Both run in the same processes, in turn, after a warm-up, and every result is checked. A time runs
from a common start until the last rank returns. Bytes are the lab's link counters.
"""

import json
import os
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import tables
import torch
import torch.distributed as dist

from bierlab import Lab, load_topology
from bierlab.backends.lab.needs import missing
from bierlab.torch_backend.launch import launch
from bierlab.units import format_time, parse_rate, parse_size

NOTICE_S, QUIET_S = 0.1, 0.05
CHAIN_ELEMENTS = 4096


def values(rank, count):
    return torch.randint(0, 100, (count,), generator=torch.Generator().manual_seed(rank)).float()


def broadcast(rank, ranks, count, send=dist.broadcast):
    data = values(rank, count)
    return lambda group: send(data, 0, group), data, values(0, count)


def chain(data, _root, group):
    """The strongest broadcast that a user could write on Gloo: pieces pipelined down a chain."""
    rank, pieces = dist.get_rank(), data.split(CHAIN_ELEMENTS)
    arrivals = [dist.irecv(piece, rank - 1, group) if rank else None for piece in pieces]
    sends = []
    for piece, arrival in zip(pieces, arrivals, strict=True):
        if arrival:
            arrival.wait()
        if rank + 1 < dist.get_world_size():
            sends.append(dist.isend(piece, rank + 1, group))
    for send in sends:
        send.wait()


def all_gather(rank, ranks, count):
    shards, output = [values(r, count // ranks) for r in range(ranks)], torch.empty(count)
    return partial(dist.all_gather_single, output, shards[rank]), output, torch.cat(shards)


def reduce_scatter(rank, ranks, count):
    data, output = values(rank, count), torch.empty(count // ranks)
    expected = sum(values(r, count) for r in range(ranks)).chunk(ranks)[rank]
    return partial(dist.reduce_scatter_single, output, data, dist.ReduceOp.SUM), output, expected


def all_reduce(rank, ranks, count, dtype=torch.float32):
    data, expected = values(rank, count).to(dtype), sum(values(r, count) for r in range(ranks))
    return partial(dist.all_reduce, data, dist.ReduceOp.SUM), data, expected.to(dtype)


def all_reduce_int32(rank, ranks, count):
    return all_reduce(rank, ranks, count, torch.int32)


def all_to_all(rank, ranks, count):
    data, output = values(rank, count), torch.empty(count)
    expected = torch.cat([values(r, count).chunk(ranks)[rank] for r in range(ranks)])
    return partial(dist.all_to_all_single, output, data, None, None), output, expected


def barrier(rank, ranks, count):
    return dist.barrier, torch.empty(0), torch.empty(0)


CASES = {
    case.__name__: (case, case)
    for case in (
        broadcast,
        all_gather,
        reduce_scatter,
        all_reduce,
        all_reduce_int32,
        all_to_all,
        barrier,
    )
} | {"broadcast_chain": (broadcast, partial(broadcast, send=chain))}
"""What bierlab runs, and what Gloo runs."""


def trial(lab, case, count, group, gloo):
    """Time, link bytes and queue drops. Counters are read only outside the timed part."""
    rank = dist.get_rank()
    drops = lab.queue_drops() if rank == 0 else 0
    run, output, expected = case(rank, dist.get_world_size(), count)
    start_s = torch.tensor(time.monotonic() + NOTICE_S, dtype=torch.float64)
    dist.all_reduce(start_s, dist.ReduceOp.MAX, gloo)
    time.sleep(max(0, start_s.item() - QUIET_S - time.monotonic()))
    before = sum(lab.link_bytes()) if rank == 0 else 0
    time.sleep(max(0, start_s.item() - time.monotonic()))
    run(group)
    elapsed_s = time.monotonic() - start_s.item()
    after = wait_for_quiet(lab)
    time.sleep(2 * QUIET_S)
    assert output.equal(expected)
    slowest_s = torch.tensor(elapsed_s)
    dist.all_reduce(slowest_s, dist.ReduceOp.MAX, gloo)
    return slowest_s.item(), after - before, lab.queue_drops() - drops if rank == 0 else 0


def wait_for_quiet(lab):
    before, counted = -1, 0
    while counted != before:
        time.sleep(QUIET_S)
        before, counted = counted, sum(lab.link_bytes())
    return counted


def as_rank(size, iters, ops, table):
    dist.init_process_group("bierlab")
    gloo, lab = dist.new_group(backend="gloo"), Lab.attach(os.environ["BIERLAB_LAB"])
    count = parse_size(size) // 4 // dist.get_world_size() * dist.get_world_size()
    rows = []
    for name in ops.split(","):
        sides = list(zip(CASES[name], (None, gloo), strict=True))
        rounds = [
            [trial(lab, case, count, group, gloo) for case, group in sides]
            for _ in range(1 + int(iters))
        ]
        medians = (
            [*map(statistics.median, zip(*side, strict=True))]
            for side in zip(*rounds[1:], strict=True)
        )
        rows.append([name, *medians])
    if dist.get_rank() == 0:
        Path(table).write_text(json.dumps(rows))
    dist.destroy_process_group()


def against_gloo(
    topo: str = "leaf-spine:leaves=2,hosts=4,spines=1",
    backend: str = "builtin",
    link_rate: str = "20Mbit",
    size: str = "2M",
    iters: int = 3,
    ops: str = ",".join(CASES),
):
    """SIZE is as in nccl-tests."""
    tables.require(missing(backend))
    topology = load_topology(topo).with_defaults(parse_rate(link_rate), 0, 0)
    with Lab.start(topology, backend) as lab, tempfile.NamedTemporaryFile() as table:
        launch(lab, [sys.executable, __file__, size, str(iters), ops, table.name])
        rows = json.load(table)
    yield "", "bierlab", "Gloo", "Gloo / bierlab", "Link bytes, Gloo / bierlab", "Queue drops"
    for name, (our_s, our_bytes, our_drops), (their_s, their_bytes, their_drops) in rows:
        ratios = f"{their_s / our_s:.2f}", f"{their_bytes / our_bytes:.2f}"
        drops = f"{our_drops:.0f}, {their_drops:.0f}"
        yield f"`{name}`", format_time(our_s), format_time(their_s), *ratios, drops


if __name__ == "__main__":
    if "BIERLAB_HOST" in os.environ:
        as_rank(*sys.argv[1:])
    else:
        tables.main(against_gloo)
