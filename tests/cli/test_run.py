"""`bierlab run` and `bierlab demo`, as a user types them."""

import json
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from scapy.utils import rdpcap

from bierlab.cli.lab_options import host_names
from bierlab.cli.main import main
from bierlab.wire.multiwrite import MultiWrite

QUICK = ["--backend", "sim", "--topo", "single-switch:hosts=4"]


@pytest.fixture
def bierlab(monkeypatch, capsys):
    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["bierlab", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return call


def test_a_run_names_its_back_end_first_and_writes_its_result_file(bierlab, tmp_path):
    file = tmp_path / "out.json"
    status, out, _ = bierlab(
        "run", "allgather", *QUICK, "--size", "64K", "--iters", 3, "--json", file
    )
    saved = json.loads(file.read_text())
    assert (status, saved["format"], saved["backend"]) == (0, 1, "sim")
    assert out.startswith("back end: sim")
    assert [r["algo"] for r in saved["results"]] == [
        "multicast",
        "ring",
        "direct",
        "doubling",
        "forest",
    ]
    for result in saved["results"]:
        assert result["wire_bytes"] == sum(link["wire_bytes"] for link in result["links"])
        assert result["completion_s"] == sorted(result["iterations_s"])[1]
        assert result["algbw_bytes_per_s"] == pytest.approx(65536 / result["completion_s"])
        assert result["busbw_bytes_per_s"] == pytest.approx(result["algbw_bytes_per_s"] * 3 / 4)
        assert result["setup_bytes"] > 0
    assert list(tmp_path.iterdir()) == [file]


def test_captures_hold_exactly_the_bytes_that_are_reported(bierlab, tmp_path):
    file, folder = tmp_path / "out.json", tmp_path / "pcap"
    options = "--size", "32K", "--algo", "multicast", "--json", file, "--pcap", folder
    assert bierlab("run", "broadcast", *QUICK, *options)[0] == 0
    (result,) = json.loads(file.read_text())["results"]
    packets = [packet for path in folder.iterdir() for packet in rdpcap(str(path))]
    assert all(MultiWrite in packet for packet in packets)
    assert sum(map(len, packets)) == result["wire_bytes"] + result["setup_bytes"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("allgater", "did you mean 'allgather'"),
        ("allgather --algo rign", "did you mean 'ring'"),
        ("allgather --backend bmv", "did you mean 'bmv2'"),
        ("allgather --topo leaf-spin", "leaf-spine"),
        ("allgather --size 4Q", "--size"),
        ("allgather --size 0", "1 byte or more"),
        ("allgather --size 8", "at least 64 bytes"),
        ("allgather --size 1T", "--backend model"),
        ("allgather --loss 100%", "loss"),
        ("allgather --link-rate 0", "--link-rate"),
        ("allgather --iters 0", "--iters"),
        ("allgather --chains 9", "--chains"),
        ("allgather --groups 3", "--groups"),
        ("allgather --repair rnig", "did you mean 'ring'"),
        ("allgather --tokens 4", "--tokens does not apply"),
        ("allreduce --dtype float8", "float32"),
        ("moe-dispatch --size 4M", "--size does not apply"),
        ("moe-dispatch --trace missing.npy", "missing.npy"),
        ("allgather --json no/such/folder.json", "no folder"),
        ("allgather --json a.html --report a.html", "another option names that file"),
        ("allgather --loss=", "--loss is empty"),
        ("allgather --algo ,", "names no algorithm"),
        ("allgather --topo single-switch:hosts=1", "two hosts"),
        ("allgather --topo single-switch:hosts=100", "64"),
    ],
)
def test_bad_input_exits_2_with_its_cause_before_anything_starts(bierlab, arguments, message):
    options = zip(QUICK[::2], QUICK[1::2], strict=True)
    others = [word for option in options if option[0] not in arguments for word in option]
    status, out, err = bierlab("run", *others, *arguments.split())
    assert (status, out) == (2, "")
    assert message in err


def test_a_named_back_end_never_falls_back_but_auto_does(bierlab, monkeypatch):
    monkeypatch.setenv("PATH", "")
    status, _, err = bierlab("run", "broadcast", "--backend", "bmv2")
    assert status == 2
    assert "simple_switch_grpc is not on PATH" in err
    status, out, _ = bierlab("demo")
    assert status == 0
    assert out.startswith("back end: sim (cannot find")
    assert "moe-dispatch" in out


def test_a_repeated_algo_option_adds_to_the_list(bierlab):
    options = "--size", "1K", "--algo", "tree", "--algo", "chain", "--link-rate", "10kbit"
    rows = bierlab("run", "broadcast", *QUICK, *options)[1].splitlines()
    assert [row.split()[2] for row in rows if "kB/s" in row] == ["tree", "chain"]


def test_the_version_and_the_short_help_option(bierlab):
    assert bierlab("--version")[:2] == (0, f"bierlab {version('bierlab')}\n")
    assert bierlab("group", "add", "-h") == bierlab("group", "add", "--help")


def test_hosts_may_be_listed_with_commas():
    assert host_names(["h1,h2,", "h3"]) == ["h1", "h2", "h3"]


def test_help_imports_nothing_heavy():
    script = "import sys, bierlab.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "scapy", "grpc", "llvmlite", "pydantic", "matplotlib"} & set(loaded)


def test_an_algorithm_in_a_file_runs_beside_the_shipped_ones(bierlab):
    example = Path(__file__).parents[2] / "examples/scatter_broadcast.py"
    status, out, _ = bierlab(
        "run", "broadcast", *QUICK, "--size", "64K", "--algo", f"chain,{example}"
    )
    assert status == 0
    assert "scatter_broadcast.py" in out
    assert "scatter" not in bierlab("run", "broadcast", *QUICK, "--size", "1K")[1]


@pytest.mark.parametrize(
    ("receivers", "status", "message"),
    [("[1, 2]", 1, "wrong bytes"), ("[1, 9]", 2, "ranks 0 to 3"), ("oops", 2, "line 6: NameError")],
)
def test_a_faulty_algorithm_is_caught(bierlab, tmp_path, receivers, status, message):
    (file := tmp_path / "mine.py").write_text(f"""\
from bierlab.collectives.operations.copying import Broadcast
from bierlab.collectives.registry import algorithm
from bierlab.collectives.schedule import unicast
@algorithm(Broadcast, "mine")
def mine(op, fabric):
    return unicast(sender=0, source=0, length=op.size_bytes, receiver={receivers}, address=0)
""")
    found, _, err = bierlab("run", "broadcast", *QUICK, "--size", "1K", "--algo", file)
    assert found == status
    assert message in err


@pytest.mark.parametrize(
    ("name", "receivers", "verdict"),
    [
        ("mine.py", "[[1, 2, 3]]", "mine.py against the best unicast"),
        ("multicast.py", "[[1], [2], [3]]", None),
        ("wrong.py", "[[1, 2]]", None),
    ],
)
def test_a_users_algorithm_is_judged_by_what_it_sends(bierlab, tmp_path, name, receivers, verdict):
    (file := tmp_path / name).write_text(f"""\
from bierlab.collectives.operations.copying import Broadcast
from bierlab.collectives.registry import algorithm
from bierlab.collectives.schedule import multicast
@algorithm(Broadcast, "mine")
def mine(op, fabric):
    return multicast(sender=0, source=0, length=op.size_bytes, receivers={receivers}, addresses=0)
""")
    out = bierlab("run", "broadcast", *QUICK, "--size", "1K", "--algo", f"chain,{file}")[1]
    assert name in out
    assert verdict in out if verdict else "against" not in out


def test_the_demo_takes_the_lower_link_rate_that_a_slow_machine_needs(bierlab):
    status, out, _ = bierlab("demo", "--backend", "model", "--link-rate", "1Mbit")
    assert status == 0
    assert "links of 1 Mbit/s" in out
