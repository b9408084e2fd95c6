"""The full disk of `stress.py`: a small tmpfs, in a mount namespace of its own."""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path
from unittest import mock

from stress_kills import SMALL, bierlab, ending, nothing_left, tally

DISK_KB = 256
OLD = "an earlier result"
RUN = "run", "allgather", "--algo", "multicast", "--topo", SMALL, "--size", "1M", "--backend"


def full_disk(backends):
    counts = Counter()
    with nothing_left(counts) as folder:
        (disk := folder / "disk").mkdir()
        user = [] if os.geteuid() == 0 else ["--map-root-user"]
        mount = f'mount -t tmpfs -o size={DISK_KB}k tmpfs "$0" && exec "$@"'
        inside = [sys.executable, __file__, disk, *backends]
        printed = subprocess.check_output(
            ["unshare", *user, "--mount", "sh", "-c", mount, disk, *inside],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )
        disk.rmdir()
    return counts + Counter(json.loads(printed))


def reset(disk, full):
    for path in disk.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    if full:
        for name in "old.json", "old.html":
            (disk / name).write_text(OLD)
        with suppress(OSError):
            (disk / "filler").write_bytes(bytes(DISK_KB << 10))


def refused(*arguments):
    status, complaint = ending(bierlab(*arguments))
    clear = status in (1, 2) and "No space left on device" in complaint
    return "failed, naming the cause" if clear else f"FAULT: exit {status}: {complaint}"


def cases(disk, backends):
    for option, name in ("--json", "old.json"), ("--report", "old.html"):
        reset(disk, full=True)
        before = sorted(disk.iterdir())
        outcome = refused(*RUN, "sim", option, disk / name)
        kept = (disk / name).read_text() == OLD and sorted(disk.iterdir()) == before
        yield f"{option}, old file kept", outcome if kept else "FAULT: the folder changed"
    for backend in "sim", *backends:
        for full, label in (True, "--pcap, full at the start"), (False, "--pcap, filling up"):
            reset(disk, full)
            yield label, refused(*RUN, backend, "--pcap", disk / "pcap")
    for backend in "sim", "builtin":
        reset(disk, full=True)
        with mock.patch.dict(os.environ, XDG_CACHE_HOME=str(disk), TMPDIR=str(disk)):
            status, complaint = ending(bierlab(*RUN, backend))
        yield "cache and TMPDIR", "exact" if status == 0 else f"FAULT: exit {status}: {complaint}"


if __name__ == "__main__":
    found = Counter()
    for case, verdict in cases(Path(sys.argv[1]), sys.argv[2:]):
        tally(found, case, verdict)
    print(json.dumps(found))
