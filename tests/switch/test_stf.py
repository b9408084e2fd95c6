"""STF tests: our own, and those of p4c and programs of the p4lang tutorials if they are at hand.

BIERLAB_P4C_SAMPLES names p4c's testdata/p4_16_samples, and BIERLAB_TUTORIALS p4lang/tutorials.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

from bierlab.errors import BadInput
from bierlab.program import compile_p4
from bierlab.switch.stf import run_stf
from support import features
from support.features import ANSWER_AT, Op, command, in_both, in_user_space

ANY_HEADERS = "**" * ANSWER_AT
PASSING = f"""
# Names may be shortened.
add by_mask 5 wide:0x*1 small:2->9 answer(value:0x0a)
add In.by_prefix nibble:1 hdr.command.wide:0x12****************** answer(value:11)
mc_mgrp_create 3
mc_node_create 0 4 5
mc_node_associate 3 0
register_write left 0 12

packet 0 {command(Op.MASKED, small=4, wide=0x71).hex(" ")}
expect 1 {ANY_HEADERS} 00000000 0000000A
packet 0 {command(Op.LPM, nibble=1, wide=0x1234 << 64).hex()}
expect 1 {ANY_HEADERS} 00000000 0000000b
packet 0 {command(Op.TALLY).hex()}
expect 1 {ANY_HEADERS} 0000000c 00000000 ** **** **** ** ** $
packet 0 {command(Op.MULTICAST, nibble=3).hex()}
expect 4 {ANY_HEADERS}
expect 5
"""


def test_a_test_whose_packets_come_as_expected_passes():
    assert run_stf(in_user_space(), PASSING.replace("\n", "\r\n")) == []


@pytest.mark.parametrize(
    ("old", "new", "difference"),
    [
        ("0000000A", "0000000B", "port 1, packet 1"),
        ("** ** $", "** $", "port 1, packet 3"),
        ("expect 5", "", "port 5, packet 1: expected none"),
        ("expect 5", "expect 5\nexpect 6 00", "port 6, packet 1: expected 00, got none"),
    ],
)
def test_a_wrong_long_extra_or_missing_packet_fails(old, new, difference):
    (found,) = run_stf(in_user_space(), PASSING.replace(old, new))
    assert found.startswith(difference)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\npaket 0 00", "line 2: unknown STF command 'paket'; did you mean 'packet'"),
        ("packet 0 0g", "line 1: cannot make sense of"),
        ("add by_word word:1 answr(value:1)", "unknown action 'answr'"),
        ("# nothing", "sends no packet"),
    ],
)
def test_a_faulty_test_is_bad_input(text, cause):
    with pytest.raises(BadInput, match=cause):
        run_stf(in_user_space(), text)


@pytest.mark.p4c
@pytest.mark.parametrize(("text", "status"), [(PASSING, 0), (PASSING + "expect 9 00", 1)], ids="01")
def test_the_command_exits_with_1_if_the_test_fails(tmp_path, text, status):
    (test := tmp_path / "test.stf").write_text(text)
    argv = [sys.executable, "-m", "bierlab", "p4", "stf", features.SOURCE, test]
    assert subprocess.run(argv).returncode == status


def p4c_samples():
    """Those for v1model, but for one that needs an extern which only p4c's own tests link in."""
    folder = os.environ.get("BIERLAB_P4C_SAMPLES")
    tests = sorted(Path(folder).glob("*-bmv2.stf")) if folder else []
    sources = (test.with_suffix(".p4") for test in tests if test.stem != "extern-funcs-bmv2")
    return [source for source in sources if re.search("#include.*v1model", source.read_text())]


@pytest.mark.p4c
@in_both
@pytest.mark.parametrize("source", p4c_samples(), ids=lambda source: source.stem)
def test_p4cs_own_tests_pass(make, source):
    assert run_stf(make(compile_p4(source)), source.with_suffix(".stf").read_text()) == []


def ipv4(ttl, dst="00:00:00:00:00:01", src="00:00:00:00:00:02"):
    return bytes(
        Ether(dst=dst, src=src) / IP(src="10.0.1.1", dst="10.0.2.2", ttl=ttl) / UDP()
    ).hex()


MACS = "000000000001 000000000002"
TUTORIALS = {
    "basic": f"""
        add ipv4_lpm dstAddr:0x0a000200/24 ipv4_forward(dstAddr:0x080000000222, port:2)
        packet 1 {ipv4(64)}
        expect 2 {ipv4(63, "08:00:00:00:02:22", "00:00:00:00:00:01")} $""",
    "multicast": f"""
        mc_mgrp_create 1
        mc_node_create 1 1 2 3
        mc_node_associate 1 0
        packet 1 {ipv4(64)}
        expect 2 {ipv4(64)} $
        expect 3 {ipv4(64)} $""",
    "source_routing": f"""
        packet 1 {MACS} 1234 0002 8003 {ipv4(64)[28:]}
        expect 2 {MACS} 1234 8003 {ipv4(64)[28:44]} 3f""",
    "calc": f"""
        packet 1 {MACS} 1234 503401 2d 00000009 00000002 00000000 00000000 00000000 00
        expect 1 000000000002 000000000001 1234 503401 2d 00000009 00000002 00000007""",
}


@pytest.mark.p4c
@pytest.mark.skipif("BIERLAB_TUTORIALS" not in os.environ, reason="BIERLAB_TUTORIALS is not set")
@in_both
@pytest.mark.parametrize("name", TUTORIALS)
def test_the_tutorials_solutions_run(make, name):
    source = Path(os.environ["BIERLAB_TUTORIALS"]) / "exercises" / name / "solution" / f"{name}.p4"
    assert run_stf(make(compile_p4(source)), TUTORIALS[name]) == []
