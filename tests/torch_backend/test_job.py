"""One real job on three hosts. Its checks are in support/torch_ranks.py."""

import json
import os
import re
import sys
from importlib.util import find_spec
from pathlib import Path
from subprocess import PIPE, Popen

import pytest

from bierlab.backends.lab.client import Lab
from bierlab.errors import BadInput, RunFailed
from bierlab.program import shipped
from bierlab.topology.load import load_topology
from bierlab.torch_backend.launch import launch

pytestmark = pytest.mark.mininet
RANKS = Path(__file__).parents[1] / "support" / "torch_ranks.py"
HOSTS = ["h4", "h1", "h3"]


@pytest.fixture(scope="module")
def lab(bier_lab):
    topology = load_topology("leaf-spine:leaves=2,hosts=2,spines=2")
    return bier_lab(topology.with_defaults(200e6, 0, 0))


@pytest.fixture(scope="module")
def outcomes(lab, tmp_path_factory):
    if not find_spec("torch"):
        pytest.skip("PyTorch is not installed")
    folder = tmp_path_factory.mktemp("ranks")
    launch(lab, [sys.executable, str(RANKS), str(folder)], HOSTS, torch="bierlab")
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in range(len(HOSTS))]


@pytest.mark.parametrize("check", re.findall(r"^def check_(\w+)", RANKS.read_text(), re.MULTILINE))
def test_on_every_rank(outcomes, check):
    for of_rank in outcomes:
        assert of_rank[f"check_{check}"] == "ok", of_rank[f"check_{check}"]


ON_PLAIN = """
import pytest, torch, torch.distributed as dist
dist.init_process_group("gloo")
with pytest.raises(Exception, match="all_reduce.* needs sums in the switches.*--p4 bier"):
    dist.all_reduce(torch.ones(1024, dtype=torch.int32))
dist.all_reduce(floats := torch.ones(1024))
assert (floats == 2).all()
"""


def test_the_plain_router_refuses_sums_in_the_switches_by_name_and_runs_the_rest():
    if not find_spec("torch"):
        pytest.skip("PyTorch is not installed")
    with Lab.start("single-switch:hosts=2", "builtin", program=shipped("plain")) as plain:
        launch(plain, [sys.executable, "-c", ON_PLAIN], torch="bierlab")


def test_each_rank_is_told_its_place(lab, tmp_path):
    script = 'echo $BIERLAB_HOST $WORLD_SIZE $MASTER_ADDR $GLOO_SOCKET_IFNAME > "$RANK"'
    launch(lab, ["sh", "-c", script], ["h2", "h1"], cwd=tmp_path)
    master = lab.topology.host("h2").ip
    assert (tmp_path / "0").read_text() == f"h2 2 {master} h2-eth0\n"
    assert (tmp_path / "1").read_text() == f"h1 2 {master} h1-eth0\n"


def test_ranks_start_without_the_fork_handlers_by_which_a_callers_grpc_can_abort_them(lab):
    forks = []
    os.register_at_fork(before=lambda: forks.append("forked"))
    launch(lab, ["true"], ["h1"])
    assert forks == []


def test_a_failing_rank_is_named_and_the_others_are_stopped(lab):
    with pytest.raises(RunFailed, match="rank 1 on h2 ended with status 7"):
        launch(lab, ["sh", "-c", "[ $RANK = 1 ] && exit 7; exec sleep 600"])


@pytest.mark.parametrize(
    ("hosts", "torch", "message"),
    [
        (["h1", "h9"], None, "unknown host 'h9'"),
        (["h1", "h1"], None, "only once"),
        (None, "nccl", "unknown torch.distributed back end"),
    ],
)
def test_bad_input_starts_no_rank(lab, tmp_path, hosts, torch, message):
    with pytest.raises(BadInput, match=message):
        launch(lab, ["touch", str(tmp_path / "ran")], hosts, torch=torch)
    assert not (tmp_path / "ran").exists()


def test_the_ranks_end_with_a_killed_launcher(lab):
    job = ["exec", "all", "--name", lab.name, "--", "sh", "-c", "echo $RANK; exec sleep 600"]
    with Popen([sys.executable, "-m", "bierlab", *job], stdout=PIPE, text=True) as launcher:
        assert sorted(launcher.stdout.readline() for _ in range(4)) == ["0\n", "1\n", "2\n", "3\n"]
        launcher.kill()
        assert launcher.communicate(timeout=20)[0] == ""  # No rank still holds the pipe.
