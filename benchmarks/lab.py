"""How quickly a lab starts, changes a group and gets round a cut link."""

import os
import statistics
import sys
from pathlib import Path

import tables
from measuring import command, proportional_bytes, seconds

from bierlab import Lab

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.streams import Stream

GROUP = "239.1.1.1"
TWO_SPINES = "leaf-spine:leaves=4,hosts=4,spines=2"
CHANGES = 400


def start_up(backend, topology, runs):
    name, times_s = f"benchmark-{os.getpid()}", []
    for _ in range(runs):
        times_s.append(command(f"up {topology} --backend {backend} --name {name}").wall_s)
        lab = Lab.attach(name)
        try:
            rollups = lab.exec("h1", ["sh", "-c", "cat /proc/[0-9]*/smaps_rollup"]).stdout
        finally:
            lab.stop()
    return f"{statistics.median(times_s):.1f} s, {proportional_bytes(rollups) / 1e9:.2f} GB"


def group_change(lab):
    """A join or leave from the API, beside the same writes made bare from inside the lab."""
    ours_s = statistics.median(
        seconds((lab.join, lab.leave)[turn % 2], GROUP, ["h9"]) for turn in range(CHANGES)
    )
    edges = {port.node for port in lab.topology.attachment.values()}
    remotes = [f"{each.address}/{each.device_id}" for each in map(lab.rpc.supervisor.remote, edges)]
    bare_s = float(lab.exec(min(edges), [sys.executable, __file__, "--bare", *remotes]).stdout)
    lab.restart("controller")
    return f"{ours_s * 1e3:.2f} ms, {bare_s * 1e3:.2f} ms ({ours_s / bare_s:.1f}x)"


def bare_writes_s(remotes):
    """Modify the group's entry on each edge switch in turn, with requests built beforehand."""
    from p4.v1.p4runtime_pb2 import Entity, Update, WriteRequest
    from p4runtime_sh.p4runtime import P4RuntimeClient

    writes = []
    for address, device_id in (remote.split("/") for remote in remotes):
        client = P4RuntimeClient(int(device_id), address, (1, 0))
        (table,) = (t for t in client.get_p4info().tables if t.preamble.alias == "groups")
        query = Entity(table_entry={"table_id": table.preamble.id})
        (entity,) = (entity for reply in client.read_one(query) for entity in reply.entities)
        updates = [Update(type="MODIFY", entity=entity)]
        request = WriteRequest(device_id=int(device_id), election_id={"high": 1}, updates=updates)
        writes.append((client, request))

    def write_all():
        for client, request in writes:
            client.stub.Write(request)

    median_s = statistics.median(seconds(write_all) for _ in range(CHANGES))
    for client, _ in writes:
        client.tear_down()
    return median_s


def gap_s(lab, leaf, spine, backups):
    with Stream(lab, "h1", GROUP, ["h5", "h16"], interval_s=0.0005) as stream:
        lab.set_link(leaf, spine, False, backups=backups, reconverge_after_s=0.05)
        stream.until_flowing()
    lab.set_link(leaf, spine, True)
    assert stream.duplicates() == 0
    return stream.gap_s()


def fast_reroute(lab):
    """Cut, five times each, the links that the stream uses. Reconvergence is delayed by 50 ms."""
    links = [(leaf, spine) for leaf in ("l1", "l2", "l4") for spine in ("s1", "s2")]
    used = [link for link in links if gap_s(lab, *link, backups=False)]
    with_s, without_s = (
        statistics.median(gap_s(lab, *link, backups) for link in used * 5)
        for backups in (True, False)
    )
    return f"{with_s * 1e3:.1f} ms, {without_s * 1e3:.1f} ms ({without_s / with_s:.0f}x)"


def column(backend):
    yield start_up(backend, "fat-tree:k=4", runs=3)
    yield start_up(backend, "fat-tree:k=8", runs=1)
    with Lab.start(TWO_SPINES, backend) as lab:
        lab.add_group(GROUP, ["h5", "h16"])
        yield fast_reroute(lab)
        yield group_change(lab)


def both_switches():
    """The same lab on BMv2 and on the built-in switch."""
    tables.require_both_switches()
    labels = (
        "`up fat-tree:k=4` (16 hosts, 20 switches), median of 3",
        "`up fat-tree:k=8` (128 hosts, 80 switches), one run",
        "Gap after a cut, with and without backups",
        "Group change, and its bare writes",
    )
    yield "", "`bmv2`", "`builtin`"
    yield from zip(labels, [*column("bmv2")], [*column("builtin")], strict=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--bare"]:
        print(bare_writes_s(sys.argv[2:]))
    else:
        tables.main(both_switches)
