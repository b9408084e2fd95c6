"""tshark, with the dissector, reads back what Scapy wrote."""

import json
import shutil
import subprocess

import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from scapy.utils import wrpcap

from bierlab.wire.bier import BIER, Tunnel, bift_id
from bierlab.wire.dissector import lua_source
from bierlab.wire.idlist import id_lists, list_header
from bierlab.wire.multiwrite import INNER_GROUP, MultiWrite, Target
from support.foreign_bier import FOREIGN, PLAIN_MPLS

pytestmark = pytest.mark.skipif(not shutil.which("tshark"), reason="tshark is not on PATH")


def numbered(layer, skip):
    """A value for every field, each different and with its top bit set."""
    fields = [field for field in layer.fields_desc if field.name not in skip]
    return {
        f.name: 1 << round(f.sz * 8) - 1 | i % 2 ** round(f.sz * 8) for i, f in enumerate(fields)
    }


ETHERNET = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
INNER = IP(src="10.0.0.1", dst=INNER_GROUP) / UDP(sport=1)
BIER_FIELDS = numbered(BIER, {"bift_id", "bsl", "proto", "bitstring"}) | {"bsl": 3}
WRITE_FIELDS = numbered(MultiWrite, {"count", "targets"})
TARGETS = [Target(bfr_id=2, address=20), Target(bfr_id=300, address=3000)]
WHOLE = bytes(ETHERNET / BIER(bitstring=6, bfir_id=1) / INNER / MultiWrite(op=3, targets=TARGETS))
FRAMES = {
    "every field": ETHERNET / BIER(**BIER_FIELDS) / INNER / MultiWrite(**WRITE_FIELDS) / b"data",
    "targets": WHOLE,
    "short": ETHERNET / BIER(bift_id=bift_id(64, 7, 2), bitstring=1 << 63 | 1),
    "list": ETHERNET / list_header(*id_lists([4000, 9])),
    "tunnelled": ETHERNET / Tunnel(route=0x0304) / BIER(bitstring=1 << 255) / INNER,
    "cut": WHOLE[:40],
    "cut targets": WHOLE[:-1],
    "plain MPLS": PLAIN_MPLS,
    **FOREIGN,
}
NAMES = [f"bierlab.{name}" for name in (*BIER_FIELDS, "bfr_id", "sub_domain", "si")]
NAMES += [f"multiwrite.{name}" for name in (*WRITE_FIELDS, "data", "flags.ask", "flags.merge")]
NAMES += ["multiwrite.target.bfr_id", "multiwrite.target.address", "bierlab_tunnel.route"]
NAMES += ["bierlab.bit_position", "bierlab_mpls.label", "mpls.label", "ipv6.dst"]
NAMES += ["ip.dst", "_ws.col.Info", "_ws.expert.message"]


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dissector")
    (folder / "bierlab.lua").write_text(lua_source())
    wrpcap(str(folder / "frames.pcap"), [bytes(frame) for frame in FRAMES.values()], linktype=1)
    argv = ["tshark", "-n", "-X", "lua_script:bierlab.lua", "-r", "frames.pcap", "-T", "json"]
    argv += [f"-e{name}" for name in NAMES]
    output = subprocess.run(argv, cwd=folder, capture_output=True, check=True).stdout
    return dict(zip(FRAMES, (row["_source"]["layers"] for row in json.loads(output)), strict=True))


def test_every_field_of_both_layers_is_read_back(seen):
    fields = seen["every field"]
    for prefix, written in (("bierlab", BIER_FIELDS), ("multiwrite", WRITE_FIELDS)):
        for name, value in written.items():
            (text,) = fields[f"{prefix}.{name}"]
            assert int(text, 16 if name == "receivers" else 0) == value, name
    assert (fields["ip.dst"], fields["multiwrite.data"]) == ([INNER_GROUP], [b"data".hex()])
    assert fields["multiwrite.flags.ask"][0] in ("1", "True")
    assert fields["multiwrite.flags.merge"][0] in ("0", "False")


def test_targets_are_listed_and_the_summary_names_the_receivers(seen):
    fields = seen["targets"]
    assert fields["multiwrite.target.bfr_id"] == ["2", "300"]
    assert fields["multiwrite.target.address"] == ["20", "3000"]
    assert ["BIER 1 > {2,3} WRITE op=3 seq=0 len=0"] in fields.values()


def test_bfr_ids_come_from_any_length_a_list_or_inside_a_tunnel(seen):
    short = [seen["short"][f"bierlab.{name}"] for name in ("sub_domain", "si", "bfr_id")]
    assert short == [["7"], ["2"], ["129", "192"]]
    assert seen["list"]["bierlab.bfr_id"] == ["9", "4000"]
    assert seen["tunnelled"]["bierlab.bfr_id"] == ["256"]
    assert int(seen["tunnelled"]["bierlab_tunnel.route"][0], 16) == 0x0304


def test_a_frame_cut_short_is_marked_and_raises_no_lua_error(seen):
    for name in ("cut", "cut targets"):
        assert "The frame ends inside this header" in seen[name]["_ws.expert.message"]
    assert "Lua Error" not in str(seen)


@pytest.mark.parametrize("case", FOREIGN, ids=str)
def test_another_routers_header_gives_bit_positions_and_its_payload(seen, case):
    fields = seen[case]
    assert fields["bierlab.bit_position"] == ["1", "3", str(case.bits)]
    assert "bierlab.bfr_id" not in fields and "bierlab.si" not in fields
    assert fields.get("ipv6.dst", fields.get("ip.dst")) == [case.destination]
    assert fields.get("bierlab_mpls.label", []) == ["16"] * max(0, case.labels - 1)


def test_mpls_without_bier_is_left_to_wireshark(seen):
    assert seen["plain MPLS"]["mpls.label"] == ["16"]
