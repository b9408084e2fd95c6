"""No command replaces an input, or a file of the user's whose name the command chose itself."""

import shutil
import sys
from contextlib import closing
from pathlib import Path

import pytest
from matplotlib.figure import Figure

from bierlab.backends.pcap import Captures
from bierlab.cli.main import main
from support.plans import FIGURE_5

RUN = "run broadcast --backend sim --size 8K --algo multicast --topo single-switch:hosts="
GRID = "op: broadcast\nalgo: multicast\nbackend: model\ntopo: single-switch\n"
RESULT = Path(__file__).parents[1] / "report/data/format1.json"


@pytest.fixture
def bierlab(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder. Gives nothing if it worked, else its complaint."""

    def call(command):
        monkeypatch.setattr(sys, "argv", ["bierlab", *command.split()])
        with pytest.raises(SystemExit) as stopped:
            main()
        complaint = capsys.readouterr().err
        assert stopped.value.code in (0, 2), complaint
        return complaint if stopped.value.code else ""

    monkeypatch.chdir(tmp_path)
    Path("grid.yaml").write_text(GRID)
    shutil.copy(RESULT, "result.json")
    return call


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("sweep grid.yaml --out .", "results.csv"),
        ("sweep grid.yaml --out .", "results.json"),
        ("report result.json", "report.html"),
        ("dissector", "bierlab.lua"),
        ("record some/model", "routing.npz"),
        (f"{RUN}2 --pcap .", "h1.0-s1.1.pcap"),
    ],
)
def test_a_users_file_under_a_name_of_ours_is_kept(bierlab, command, name):
    Path(name).write_text("a month of work\n")
    before = contents()
    assert f"cannot write {name}: the file there is not" in bierlab(command)
    assert contents() == before


@pytest.mark.parametrize("command", ["sweep grid.yaml", "report result.json", "dissector"])
def test_a_command_replaces_its_own_files(bierlab, command):
    assert bierlab(command) == bierlab(command) == ""


def test_an_input_is_never_the_output(bierlab):
    shutil.copy(FIGURE_5, "problem.json")
    Path("model").mkdir()
    Path("model/config.json").write_text("{}")
    Path("net.py").write_text("pass")
    assert bierlab("topo export two-racks --out lab.yaml") == ""
    Path("same.yaml").hardlink_to("lab.yaml")
    before = contents()
    for command in (
        "ocs plan problem.json --json problem.json",
        "topo export lab.yaml --out same.yaml",
        "run allgather --topo lab.yaml --json ./lab.yaml",
        "run moe --model model --json model/config.json",
        "run broadcast --topo net.py:hosts=2 --json net.py",
        "run broadcast --algo multicast,net.py --json net.py",
        "job fsdp --cc net.py:target=8us --json net.py",
        "job fsdp --algo net.py --perfetto net.py",
        "job fsdp --p4 net.py --save net.py",
    ):
        assert "another option names that file" in bierlab(command), command
    assert contents() == before


def test_a_reused_capture_folder_holds_the_last_run_and_the_users_files(bierlab):
    assert bierlab(f"{RUN}3 --pcap out") == ""
    shutil.copy("out/h3.0-s1.3.pcap", "out/kept.pcap")
    Path("out/h1.0-s1.1.pcap").chmod(0o600)
    assert bierlab(f"{RUN}2 --pcap out") == ""
    names = {path.stem for path in Path("out").iterdir()}
    assert names == {"h1.0-s1.1", "s1.1-h1.0", "h2.0-s1.2", "s1.2-h2.0", "kept"}
    assert Path("out/h1.0-s1.1.pcap").stat().st_mode & 0o777 == 0o600


def test_two_captures_never_share_a_folder(bierlab):
    with closing(Captures(Path("out"))):
        assert "a run or lab is using it" in bierlab(f"{RUN}2 --pcap out")
    assert bierlab(f"{RUN}2 --pcap out") == ""


def test_figures_of_two_reports_are_never_mixed(bierlab):
    command = "report result.json --figures out"
    assert bierlab(command) == ""
    first = min(Path("out").glob("*.svg"))
    for suffix in (".svg", ".pdf"):
        shutil.copy(first.with_suffix(suffix), f"out/9-time{suffix}")
        Figure().savefig(f"out/8-mine{suffix}")
    assert bierlab(command) == ""
    assert sorted(path.name for path in Path("out").glob("[89]*")) == ["8-mine.pdf", "8-mine.svg"]
    first.write_text("<svg>my own</svg>")
    assert "the file there is not" in bierlab(command)
