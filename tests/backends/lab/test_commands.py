"""The lab commands, as a user types them."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from bierlab.cli.main import app
from bierlab.errors import BadInput, RunFailed

pytestmark = pytest.mark.mininet
BIERLAB = [sys.executable, "-m", "bierlab"]


def printed(lab, line):
    result = CliRunner().invoke(app, [*line.split(), "--name", lab.name], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def bierlab(*arguments, **options):
    return subprocess.run([*BIERLAB, *arguments], capture_output=True, text=True, **options)


def test_up_leaves_a_lab_with_the_files_groups_until_down(any_lab, tmp_path):
    (tmp_path / "random.py").write_text("raise SystemExit('a file of the user was imported')")
    (tmp_path / "net.yaml").write_text(
        "hosts: [a-host-with-a-long-name, b]\nswitches: [s]\ngroups: {239.1.1.1: [b]}\n"
        "links: [[a-host-with-a-long-name, s], [b, s]]\n"
    )
    name = ["--name", f"test-{os.getpid()}"]
    script = [Path(sys.executable).with_name("bierlab")]
    up = [*script, "up", "net.yaml", "--backend", "builtin", "--link-rate", "5Mbit", *name]
    try:
        started = subprocess.check_output(up, cwd=tmp_path, text=True)
        assert started.startswith("back end: builtin (asked for)\n")
        assert "2 of 5 Mbit/s" in started
        assert (
            bierlab("send", "a-host-with-a-long-name", "239.1.1.1", *name).stdout == "b  1 of 1\n"
        )
        again = bierlab("up", "single-switch", *name)
        assert (again.returncode, "already up" in again.stderr) == (2, True)
    finally:
        assert bierlab("down", *name).returncode == 0
    assert bierlab("status", *name).returncode == 2


def test_trace_draws_the_tree_with_the_bitstring_on_each_link(lab):
    assert printed(lab, "trace h1 h2 h3 h6 --entropy 1").splitlines() == [
        "h1",
        "`- l1           00100110  h2 h3 h6",
        "   |- h2        00000010  h2",
        "   `- s2        00100100  h3 h6",
        "      |- l2     00000100  h3",
        "      |  `- h3  00000100  h3",
        "      `- l3     00100000  h6",
        "         `- h6  00100000  h6",
    ]


@pytest.mark.parametrize("options", ["--te", "--bsl 64", "--bsl 128"])
def test_send_counts_the_copies_in_every_encoding(lab, options):
    assert printed(lab, f"send h1 h2 h6 -c 2 {options}") == "h2  2 of 2\nh6  2 of 2\n"


def test_ping_times_every_other_host(lab):
    times_s = json.loads(printed(lab, "ping h3 --json"))["round_trip_s"]
    assert list(times_s) == ["h1", "h2", "h4", "h5", "h6"]
    assert all(time_s > 0 for time_s in times_s.values())


def test_a_cut_shows_in_link_status_and_ping(any_lab):
    assert "unreachable: h6" in printed(any_lab, "link down h6 l3")
    printed(any_lab, "link loss l1 s2 2.5%")
    status = printed(any_lab, "status")
    assert "links down   h6:0 l3:2" in status
    assert "l1:4 s2:1 2.5%" in status
    with pytest.raises(RunFailed, match=r"no reply from h6$"):
        printed(any_lab, "ping h5 h6")
    assert printed(any_lab, "link up h6 l3") == ""


def test_groups_are_changed_listed_and_shown_in_the_tables(any_lab):
    for line in ("add 239.1.1.1 h5 h2", "join 239.1.1.1 h3", "leave 239.1.1.1 h5", "add 239.2.2.2"):
        printed(any_lab, f"group {line}")
    printed(any_lab, "group rm 239.2.2.2")
    assert json.loads(printed(any_lab, "group ls --json")) == {"239.1.1.1": ["h2", "h3"]}
    rows = [line.split() for line in printed(any_lab, "tables l1").splitlines()]
    assert ["239.1.1.1", "h2", "h3"] in rows
    assert ["4", "s2", "1", "0x3c", "h3", "h4", "h5", "h6"] in rows


def test_tables_count_a_drop_under_its_reason(lab):
    def expired():
        drops = json.loads(printed(lab, "tables l2 --json"))["drops"]
        return sum(count for reason, count in drops.items() if "ttl" in reason)

    before = expired()
    with pytest.raises(RunFailed, match="h1 got 0 of 1"):
        printed(lab, "send h3 h1 --ttl 0")
    assert expired() == before + 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("send h1 h22", "did you mean 'h2'"),
        ("send h1 239.9.9.9", "unknown group"),
        ("send h1 --bsl 100", "64, 128 or 256"),
        ("send h1 --count 0", "1 or more"),
        ("send h1 --text " + "x" * 5000, "does not fit"),
        ("trace h1 --entropy -1", "entropy runs from 0"),
        ("ping h1 --sub-domain 7", "no sub-domain 7"),
        ("trace h1 239.1.1.1 --te", "a group's first switch writes"),
        ("send h1 239.1.1.1 --ttl 1", "a group's first switch writes"),
        ("trace h1 --te --sub-domain 1", "leave out --sub-domain"),
        ("tables h1", "unknown switch"),
        ("restart l9", "unknown process"),
    ],
    ids=lambda value: value[:25],
)
def test_bad_input_is_refused_with_its_cause(any_lab, line, message):
    with pytest.raises(BadInput, match=message):
        printed(any_lab, line)


def test_exec_passes_on_streams_folder_arguments_and_status(any_lab, tmp_path):
    script = 'cat; pwd; ls /sys/class/net; echo "$0" >&2; exit 7'
    command = ["exec", "--name", any_lab.name, "h3", "--", "sh", "-c", script, "$(true); *"]
    done = bierlab(*command, input="typed\n", cwd=tmp_path)
    assert done.stdout.split() == ["typed", str(tmp_path), "h3-eth0", "lo"]
    assert (done.stderr, done.returncode) == ("$(true); *\n", 7)


def test_exec_passes_on_a_signal_and_names_what_it_cannot_run(any_lab):
    with any_lab.popen(
        "h1", ["sh", "-c", "echo; exec sleep 600"], stdout=subprocess.PIPE
    ) as sleeper:
        sleeper.stdout.readline()
        sleeper.terminate()
    assert sleeper.returncode == 128 + signal.SIGTERM
    assert any_lab.exec("h1", ["no-such-program"]).returncode == 127
    assert "did you mean 'h1'" in any_lab.exec("H1", ["true"]).stderr


def test_lab_commands_work_on_a_host_too(any_lab):
    add = [*BIERLAB, "group", "add", "239.1.1.1", "h4", "--name", any_lab.name]
    assert any_lab.exec("h4", add).returncode == 0
    assert any_lab.groups() == {"239.1.1.1": ("h4",)}


def test_the_prompt_runs_commands_on_hosts_and_cuts_links_safely(any_lab, tmp_path):
    script = "h2 ls /sys/class/net\nh1 echo h6\nlink l1 nowhere down\nlink h6 l3 down\n"
    home = os.environ | {"HOME": str(tmp_path)}
    done = bierlab("prompt", "--name", any_lab.name, input=script, env=home)
    for expected in ("h2-eth0", "10.0.0.6", "unknown node 'nowhere'", "unreachable: h6"):
        assert expected in done.stderr
    assert done.returncode == 0


def test_the_shell_writes_only_when_asked_and_the_controller_takes_over_again(lab, tmp_path):
    def groups_after_deleting_them(*options):
        script = 'print([entry.delete() for entry in list(TableEntry("groups").read())])\n'
        home = os.environ | {"IPYTHONDIR": str(tmp_path)}
        bierlab("shell", "l1", "--name", lab.name, *options, input=script, env=home)
        return len(lab.tables("l1")["groups"])

    lab.add_group("239.1.1.1", ["h2"])
    assert groups_after_deleting_them() == 1
    assert groups_after_deleting_them("--write") == 0
    lab.join("239.1.1.1", ["h3"])
    assert lab.tables("l1")["groups"] == [{"address": "239.1.1.1", "members": ["h2", "h3"]}]


def test_a_lab_command_imports_nothing_heavy(any_lab):
    command = [sys.executable, "-X", "importtime", "-m", "bierlab", "trace", "h1"]
    done = subprocess.run([*command, "--name", any_lab.name], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert imported.isdisjoint({"numpy", "scapy", "grpc", "mininet", "yaml", "llvmlite"})


def test_doctor_reports_each_back_end():
    findings = json.loads(CliRunner().invoke(app, ["doctor", "--json"]).output)
    assert {"sim", "builtin", "bmv2"} <= {finding["subject"] for finding in findings}
