"""The committed p4c output, and compiling."""

import re
import shutil

import pytest

from bierlab.control.drops import reasons
from bierlab.errors import BadInput
from bierlab.program import SHIPPED, SOURCE, build, compile_p4, is_stale, shipped

TINY = """
#include <v1model.p4>
#include "port.p4"
struct none_t { }
parser P(packet_in p, out none_t h, inout none_t m, inout standard_metadata_t s) {
    state start { transition accept; }
}
control C(inout none_t h, inout none_t m) { apply { } }
control M(inout none_t h, inout none_t m, inout standard_metadata_t s) {
    apply { s.egress_spec = PORT; }
}
control D(packet_out p, in none_t h) { apply { } }
V1Switch(P(), C(), M(), M(), C(), D()) main;
"""


@pytest.mark.parametrize("name", SHIPPED)
def test_the_committed_output_is_that_of_the_sources(name):
    assert not is_stale(SHIPPED[name]), "run `bierlab p4 build`"


@pytest.mark.parametrize("name", SHIPPED)
def test_the_committed_output_names_no_path_of_the_machine_that_built_it(name):
    program = shipped(name)
    assert not re.search(r'"\.*/(?!\w+\.p4")', program.bmv2_json + program.p4info_text)


@pytest.mark.parametrize("stem", ["bierlab", "plain"])
@pytest.mark.parametrize("edited", ["bift.p4", "build/{}.json", "new.p4"])
def test_an_edit_to_a_source_or_to_the_output_makes_it_stale(tmp_path, stem, edited):
    copy = shutil.copytree(SOURCE.parent, tmp_path / "p4src")
    assert not is_stale(copy / f"{stem}.p4")
    with (copy / edited.format(stem)).open("a") as file:
        file.write("\n")
    assert is_stale(copy / f"{stem}.p4")


def test_building_one_program_leaves_the_other_stale(tmp_path, monkeypatch):
    copy = shutil.copytree(SOURCE.parent, tmp_path / "p4src")
    (copy / "new.p4").touch()
    monkeypatch.setattr("bierlab.program.compile_p4", lambda _: shipped())
    build(copy / "bierlab.p4")
    assert (is_stale(copy / "bierlab.p4"), is_stale(copy / "plain.p4")) == (False, True)


def test_python_and_p4_number_the_drop_reasons_alike():
    listed = re.findall(r"^ +(\w+) += (\d+)", (SOURCE.parent / "drops.p4").read_text(), re.M)
    assert {int(number): name.lower() for name, number in listed} == reasons()


@pytest.mark.p4c
def test_a_change_to_an_included_file_is_never_served_from_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (folder := tmp_path / "my programs").mkdir()
    source, port = folder / "tiny.p4", folder / "port.p4"
    source.write_text(TINY)
    port.write_text("#define PORT 0x77\n")
    assert "0x0077" in (build(source) / "tiny.json").read_text()
    assert "0x0077" in compile_p4(source).bmv2_json
    port.write_text("#define PORT )\n")
    with pytest.raises(BadInput, match=r"(?s)p4c cannot compile .*syntax error"):
        compile_p4(source)


@pytest.mark.p4c
@pytest.mark.parametrize("name", ["$(touch made).p4", "a;touch made", "my program.p4"])
def test_a_name_that_p4cs_shell_would_split_or_expand_is_refused(tmp_path, name):
    source = tmp_path / name
    source.write_text(TINY)
    with pytest.raises(BadInput, match="cannot take the name"):
        compile_p4(source)
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.p4c
def test_a_loop_that_p4c_would_leave_out_is_refused_but_not_one_in_an_action(tmp_path):
    (tmp_path / "port.p4").write_text(
        "bit<9> sum(in bit<9> n) {\n"
        "    bit<9> x = 0; @unroll for (bit<9> i = 0; i < n; i = i + 1) { x = x + i; } return x;\n"
        "}\n"
    )
    body = """action a() { s.egress_spec = sum(3); }
        apply { a(); if (s.ingress_port == 1) { s.egress_spec = sum(77); } }"""
    (tmp_path / "tiny.p4").write_text(TINY.replace("apply { s.egress_spec = PORT; }", body))
    with pytest.raises(BadInput, match=r"leave out the loop `for \(.*77.*move it into an action"):
        compile_p4(tmp_path / "tiny.p4")


def test_a_missing_file_or_compiler_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(BadInput, match="cannot read"):
        compile_p4(tmp_path / "absent.p4")
    with pytest.raises(BadInput, match="p4c-bm2-ss is not on PATH"):
        compile_p4(SOURCE)


@pytest.mark.parametrize(
    ("version", "text", "complaint"),
    [
        ("1.2.4.7", "", "bierlab needs p4c 1.2.4.8 or later, and this is 1.2.4.7"),
        ("1.2.3", "", "needs p4c 1.2.4.8"),
        ("1.2.4.15", '/* for (\n */ // for (\n @name("for (") x_for(1);', "it was asked"),
        ("1.2.5.9", "for\n(bit<8> i in 0..3) { }", "loop needs p4c 1.2.5.12"),
        ("1.2.5.12", "for (bit<8> i in 0..3) { }", "it was asked"),
    ],
)
def test_a_p4c_too_old_for_the_program_is_refused(tmp_path, monkeypatch, version, text, complaint):
    (compiler := tmp_path / "p4c-bm2-ss").write_text(
        "#!/bin/sh\ncase $1 in\n"
        f"--version) echo 'p4c-bm2-ss\nVersion {version} (SHA: 1234567 BUILD: Release)' >&2;;\n"
        "-E) cat $2;;\n*) echo it was asked to compile >&2; exit 1;;\nesac\n"
    )
    compiler.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (tmp_path / "mine.p4").write_text(text)
    with pytest.raises(BadInput, match=complaint):
        compile_p4(tmp_path / "mine.p4")
