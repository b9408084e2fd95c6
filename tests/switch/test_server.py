"""The flags of `bierlab switch`, and programs that it must refuse."""

import json
import socket

import pytest

from bierlab.errors import BadInput
from bierlab.switch import program, server
from bierlab.switch.datapath import Datapath, Settings
from bierlab.switch.program import Program
from bierlab.switch.status import Code, Refused
from bierlab.switch.target import Target
from support.externs import EXTERNS
from support.features import FEATURES, Op, ask, in_user_space, need_ebpf


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "either p4c's JSON or --no-p4"),
        ("--no-p4 -i veth0", "PORT@NAME"),
        ("--no-p4 -i 512@lo", "from 0 to 511"),
        ("--no-p4 -i 1@a -i 1@b", "already in use"),
        ("--no-p4 -i 1@no-such-link", "no interface 'no-such-link'"),
        ("--no-p4 --use-files 0", "has no --use-files; use BMv2"),
        ("--no-p4 -- --disable-swap", "has no --disable-swap; use BMv2"),
        ("--no-p4 -- --priority-queues 8", "--priority-queues: invalid choice"),
        ("--no-p4 --device-id -1", "a device id is an unsigned number"),
        ("--no-p4 -- --cpu-port 511", "the CPU port is the drop port"),
        ("--no-p4 -- --grpc-server-ssl", "needs --grpc-server-key"),
        ("--no-p4 -- --grpc-server-with-client-auth", "only with --grpc-server-ssl"),
        ("missing.json", "cannot read missing.json"),
    ],
)
def test_bad_flags_are_named(flags, cause):
    with pytest.raises(BadInput, match=cause):
        server.main(flags.split())


def test_bmv2s_flags_that_change_no_packet_are_taken_and_said_to_have_no_effect(capsys):
    flags = "--debugger --dump-packet-data 64 --log-file-max-size 9 -- --max-mc-groups 8192"
    with pytest.raises(BadInput, match="cannot read missing"):
        server.main(
            f"missing.json {flags} --priority-queues 1 --grpc-server-addr 127.0.0.1:0".split()
        )
    assert capsys.readouterr().err.count("has no effect") == 4


def test_an_address_that_is_in_use_is_refused():
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        address = "{}:{}".format(*taken.getsockname())
        with pytest.raises(BadInput, match=f"cannot listen on {address}"):
            server.main(["--no-p4", "--", "--grpc-server-addr", address])


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ('"op" : "truncate"', '"op" : "teleport"', "the primitive teleport"),
        ('"algo" : "crc16"', '"algo" : "random"', "the hash algorithm random"),
        ('"extern_instances" : []', '"extern_instances" : [{"name": "m"}]', "the extern m"),
    ],
)
def test_what_cannot_be_run_is_refused_by_name_before_any_packet(old, new, name):
    with pytest.raises(Refused, match=name) as refusal:
        Target(Program(FEATURES.bmv2_json.replace(old, new), FEATURES.p4info_text))
    assert refusal.value.code == Code.UNIMPLEMENTED


def test_a_program_that_is_beyond_ebpf_runs_in_user_space_and_the_switch_says_why():
    need_ebpf()
    document, said = json.loads(EXTERNS.bmv2_json), []
    (command,) = (kind for kind in document["header_types"] if kind["name"] == "command_t")
    command["fields"][-1][1] = 2048  # a value set compares it whole
    wide = Program(json.dumps(document), "")
    assert isinstance(Datapath(Settings({}, "auto", None, 511), said.append).prepare(wide), Target)
    assert said == ["not using eBPF: the program needs more stack than eBPF has"]
    with pytest.raises(Refused, match="more stack than eBPF has; use --datapath user"):
        Datapath(Settings({}, "ebpf", None, 511), said.append).prepare(wide)


def test_a_program_that_declares_too_much_memory_is_refused():
    document = json.loads(FEATURES.bmv2_json)
    document["register_arrays"][0]["size"] = 2**31
    with pytest.raises(Refused, match="declare smaller sizes"):
        Program(json.dumps(document), "")


def test_a_program_is_compiled_only_once(monkeypatch):
    in_user_space()
    program._cached.cache_clear()
    monkeypatch.setattr(program, "in_child", None)
    again = Target(Program(FEATURES.bmv2_json, FEATURES.p4info_text))
    assert ask(again, Op.CONSTANT, small=5) == 1
