"""A lab owns what it touches: who may use it, and what is left when it ends."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from scapy.utils import rdpcap

from bierlab.backends.lab import needs
from bierlab.backends.lab.client import Lab
from bierlab.backends.lab.probe import Probe, send
from bierlab.backends.lab.rpc import channel
from bierlab.errors import BadInput, RunFailed
from bierlab.topology.load import load_topology
from bierlab.wire.bier import BIER
from support.processes import eventually, marked

pytestmark = [
    pytest.mark.mininet,
    pytest.mark.skipif(needs.missing("builtin") is not None, reason="cannot start a lab here"),
]
SMALL = "single-switch:hosts=2"
HOLD_A_LAB = f"""
import time, bierlab
with bierlab.Lab.start({SMALL!r}) as lab:
    lab.exec("h1", ["sh", "-c", "setsid sleep 600 >/dev/null 2>&1 &"])
    print("up", flush=True)
    time.sleep(600)
"""
KILL_H2 = """
for process in /proc/[0-9]*; do
    case $(cat $process/cmdline | tr -d '\\0') in *mininet:h2) kill -9 ${process#/proc/};; esac
done 2>/dev/null
"""
DIE_WHEN_CALLED = """
import os, socket, sys
if "--help" not in sys.argv:
    listener = socket.create_server(("127.0.0.1", int(sys.argv[-1].rpartition(":")[2])))
    while not listener.accept()[0].recv(1):
        pass
    os.kill(os.getpid(), 9)
"""
only_as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root to become another user")


@pytest.mark.parametrize(
    ("sent", "when_up"),
    [(signal.SIGKILL, True), (signal.SIGKILL, False), (signal.SIGINT, False)],
    ids=["killed", "killed while starting", "interrupted while starting"],
)
def test_nothing_outlives_the_caller(tmp_path, sent, when_up):
    mark = str(tmp_path)
    command = [sys.executable, "-c", HOLD_A_LAB]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": mark}, **pipes) as caller:
        try:
            assert not when_up or caller.stdout.readline() == b"up\n"
            assert eventually(lambda: len(marked(mark)) >= 7)
        finally:
            caller.send_signal(sent)
    assert eventually(lambda: not marked(mark))
    assert not any(name.startswith(f"_{caller.pid}-") for name in channel.running())
    assert list(tmp_path.iterdir()) == []


def test_a_second_lab_is_silent_captures_its_links_and_stops_cleanly(
    any_lab, tmp_path, monkeypatch
):
    monkeypatch.setenv("MARK", str(tmp_path))
    monkeypatch.setenv("PROMPT_COMMAND", "exit")  # A user's shell settings must not reach a node.
    others_bytes, interfaces = any_lab.link_bytes(), sorted(Path("/sys/class/net").iterdir())
    with Lab.start(SMALL, pcap_dir=tmp_path / "new") as lab:
        assert lab.link_bytes() == [0, 0, 0, 0]
        assert send(lab, Probe("h1"), "hello", count=3).received == {"h2": 3}
        assert sorted(Path("/sys/class/net").iterdir()) == interfaces
    assert marked(str(tmp_path)) == []
    assert any_lab.link_bytes() == others_bytes
    captures = {path.stem: rdpcap(str(path)) for path in (tmp_path / "new").iterdir()}
    counts = {"h1.0-s1.1": 3, "s1.2-h2.0": 3, "s1.1-h1.0": 0, "h2.0-s1.2": 0}
    assert {name: len(frames) for name, frames in captures.items()} == counts
    assert captures["s1.2-h2.0"][0][BIER].ttl == 63
    with pytest.raises(RunFailed, match="has stopped"):
        lab.status()


@only_as_root
def test_another_user_gets_no_answer(any_lab):
    script = """
import os, socket, sys
from bierlab.backends.lab.rpc import channel
from bierlab.backends.lab.rpc.calls import Call
from bierlab.backends.lab.rpc.interfaces import GroupsApi
address = channel.address(sys.argv[1])
os.setuid(65534)
with socket.socket(socket.AF_UNIX) as connection:
    connection.connect(address)
    try:
        channel.send(connection, Call(GroupsApi, "add", ("239.1.1.1", ["h1"]), {}))
        channel.receive(connection)
    except (EOFError, ConnectionError):
        print("refused", channel.running())
"""
    command = [sys.executable, "-c", script, any_lab.name]
    assert subprocess.check_output(command, text=True).startswith("refused")
    assert any_lab.groups() == {}


@only_as_root
def test_a_lab_needs_no_privilege():
    script = f"""
import bierlab
with bierlab.Lab.start({SMALL!r}) as lab:
    from bierlab.backends.lab.probe import Probe, send
    lab.set_loss("h1", "s1", 0)
    print(send(lab, Probe("h1")).received, lab.exec("h2", ["id", "-u"]).stdout, lab.link_bytes()[0])
"""
    without_privilege = ["unshare", "--map-user=1000", "--map-group=1000"]
    printed = subprocess.check_output([*without_privilege, sys.executable, "-c", script], text=True)
    assert printed.split() == ["{'h2':", "1}", "0", "103"]


def test_a_run_needs_no_temporary_folder_and_imports_nothing_from_the_users(tmp_path):
    """With a full disk `tempfile` finds no folder; here it is given one that does not exist."""
    (tmp_path / "random.py").write_text("raise SystemExit('the wrong random.py')")
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text(
        "import tempfile; tempfile.tempdir = '/no/such'"
    )
    (tmp_path / "site/run.py").write_text("from bierlab.cli.main import main; main()")
    words = f"run broadcast --algo multicast --size 4K --backend builtin --topo {SMALL}".split()
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    command = [sys.executable, "site/run.py", *words]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_killed_check_is_not_blamed_on_the_kernel(monkeypatch):
    monkeypatch.setattr(needs, "unshare_command", lambda: ["sh", "-c", "kill -9 $$"])
    with pytest.raises(RunFailed, match="was killed"):
        needs.missing_delay()


def test_a_missing_switch_is_named_and_nothing_falls_back(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(BadInput, match="simple_switch_grpc is not on PATH"):
        Lab.start(SMALL, "bmv2")


def test_a_switch_that_cannot_start_is_named_with_its_last_line(monkeypatch, tmp_path):
    broken = tmp_path / needs.BMV2
    broken.write_text('#!/bin/sh\n[ "$1" = --help ] && exit\necho "no such library"; exit 3\n')
    broken.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    with pytest.raises(
        RunFailed, match=r"switch s1 did not start \(exit status 3: no such library"
    ):
        Lab.start(SMALL, "bmv2")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "a;b"}, "bad lab name"),
        ({"backend": "sim"}, "unknown lab back end"),
        ({"backend": "remote"}, "s1 has no P4Runtime address"),
        ({"pcap_dir": Path(__file__) / "folder"}, "is not a folder"),
    ],
)
def test_bad_input_is_refused_before_anything_starts(options, message):
    with pytest.raises(BadInput, match=message):
        Lab.start(load_topology(SMALL), **options)


@pytest.mark.parametrize(
    ("tool", "script", "message"),
    [
        ("bash", "kill -9 $$", r"the shell of host h1 died \(signal 9"),
        ("ip", "kill -9 $$", r"ip command died \(signal 9"),
        ("ip", KILL_H2, r"the shell of host h2 died \(signal 9"),
        ("ip", "kill -9 $PPID", "its supervisor was killed"),
    ],
    ids=["shell as it starts", "tool", "shell later", "supervisor"],
)
def test_a_death_during_the_start_is_named(monkeypatch, tmp_path, tool, script, message):
    """The script runs inside the lab, in place of a tool, and sees only the lab's processes."""
    real = shutil.which(tool, path=needs.search_path())
    (tmp_path / tool).write_text(f'#!/bin/sh\n{script}\nexec {real} "$@"\n')
    (tmp_path / tool).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    with pytest.raises(RunFailed, match=message):
        Lab.start(SMALL, "builtin")


def test_a_killed_first_process_is_not_blamed_on_unshare():
    command = [*needs.unshare_command(), "sleep", "600"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as unshare:
        children = Path(f"/proc/{unshare.pid}/task/{unshare.pid}/children")
        os.kill(int(eventually(children.read_text)), signal.SIGKILL)
        assert needs.tells_of_a_kill(unshare.stderr.read())


def test_a_switch_that_dies_as_it_is_filled_is_named(monkeypatch, tmp_path):
    """This one listens, as a switch that has started does, and dies at the controller's call."""
    (tmp_path / needs.BMV2).write_text(f"#!{sys.executable}\n{DIE_WHEN_CALLED}")
    (tmp_path / needs.BMV2).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    with pytest.raises(RunFailed, match=r"switch s1 died \(signal 9"):
        Lab.start(SMALL, "bmv2")
