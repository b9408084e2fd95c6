"""How quickly a lab starts, takes a command, changes a group and gets round a cut link.

python benchmarks/lab.py [bmv2|builtin]...
"""

import os
import platform
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from bierlab import Lab

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.streams import Stream

GROUP = "239.1.1.1"
TWO_SPINES = "leaf-spine:leaves=4,hosts=4,spines=2"
CHANGES = 400
BIERLAB = [sys.executable, "-m", "bierlab"]


def seconds(work, *arguments):
    started_s = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started_s


def command(*arguments, **options):
    subprocess.run([*BIERLAB, *arguments], check=True, stdout=subprocess.DEVNULL, **options)


def memory_mb(lab):
    """The proportional set size of every process in the lab."""
    rollups = lab.exec(lab.topology.hosts[0].name, ["sh", "-c", "cat /proc/[0-9]*/smaps_rollup"])
    lines = rollups.stdout.splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith("Pss:")) / 1024


def start_up(backend, topology, runs):
    name, times_s = f"benchmark-{os.getpid()}", []
    for _ in range(runs):
        times_s.append(seconds(command, "up", topology, "--backend", backend, "--name", name))
        try:
            used_mb = memory_mb(Lab.attach(name))
        finally:
            command("down", "--name", name)
    return f"{statistics.median(times_s):.1f} s, {used_mb:.0f} MB"


def command_time(lab, *arguments):
    times_s = [seconds(command, *arguments, "--name", lab.name) for _ in range(5)]
    return f"{statistics.median(times_s):.2f} s"


def group_change(lab):
    """A join or leave from the API, beside the same writes made bare from inside the lab."""
    ours_s = statistics.median(
        seconds((lab.join, lab.leave)[turn % 2], GROUP, ["h9"]) for turn in range(CHANGES)
    )
    edges = {port.node for port in lab.topology.attachment.values()}
    remotes = [f"{each.address}/{each.device_id}" for each in (lab.ask("remote", e) for e in edges)]
    bare_s = float(lab.exec(min(edges), [sys.executable, __file__, "--bare", *remotes]).stdout)
    lab.restart("controller")
    return f"{ours_s * 1e3:.2f} ms, bare {bare_s * 1e3:.2f} ms: {ours_s / bare_s:.1f}x"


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
        [gap_s(lab, *link, backups) for link in used * 5] for backups in (True, False)
    )
    ratio = statistics.median(without_s) / statistics.median(with_s)
    return (
        f"{statistics.median(with_s) * 1e3:.1f} ms (worst {max(with_s) * 1e3:.1f}), "
        f"without backups {statistics.median(without_s) * 1e3:.1f} ms: {ratio:.1f}x"
    )


def rows(backend):
    yield "up, 4-ary fat tree (20 switches)", start_up(backend, "fat-tree:k=4", runs=3)
    yield "up, 8-ary fat tree (80 switches)", start_up(backend, "fat-tree:k=8", runs=1)
    with Lab.start(TWO_SPINES, backend) as lab:
        lab.add_group(GROUP, ["h5", "h16"])
        yield "bierlab status", command_time(lab, "status")
        yield "bierlab trace h1", command_time(lab, "trace", "h1")
        yield "gap after a cut", fast_reroute(lab)
        yield "group change", group_change(lab)


def main(backends):
    models = Path("/proc/cpuinfo").read_text().partition("model name")[2]
    cpu = models.partition("\n")[0].strip("\t: ") or platform.machine()
    print(f"{cpu}, {os.cpu_count()} cores, Linux {platform.release()}")
    for backend in backends:
        for label, figure in rows(backend):
            print(f"{backend:8} {label:34} {figure}", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--bare"]:
        print(bare_writes_s(sys.argv[2:]))
    else:
        with suppress(KeyboardInterrupt):
            main(sys.argv[1:] or ["bmv2", "builtin"])
