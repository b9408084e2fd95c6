"""Shorthands for tests that run collectives."""

import pytest

from bierlab.experiment.runner import run
from bierlab.experiment.spec import Experiment

LEAF_SPINE = "leaf-spine:leaves=4,hosts=4,spines=1"
SMALL = "leaf-spine:leaves=2,hosts=4,spines=2"
IN_MININET = [
    pytest.param("builtin", marks=pytest.mark.mininet),
    pytest.param("bmv2", marks=[pytest.mark.mininet, pytest.mark.bmv2]),
]
OPS = [
    "allgather",
    "broadcast",
    "moe-dispatch",
    "moe",
    "reducescatter",
    "allreduce",
    "alltoall",
    "fsdp",
]


def small(op, **options):
    """An Experiment of a few frames a rank, in `sim` unless told otherwise."""
    work = {"tokens": 6} if op.startswith("moe") else {"size": 200_000}
    return Experiment(op, **{"topo": SMALL, "backend": "sim", **work, **options})


def simulate(op, **options):
    return run(Experiment(op, backend="sim", **options))
