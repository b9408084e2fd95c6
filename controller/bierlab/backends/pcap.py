"""Writes one pcap file for each direction of each link."""

import os
import re
import struct
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from bierlab.errors import BadInput, RunFailed
from bierlab.files import check_ours
from bierlab.locks import locked
from bierlab.topology.graph import Arc, Port

_FILE_HEADER = struct.pack("=IHHiIII", 0xA1B23C4D, 2, 4, 0, 0, 65535, 1)
"""Version 2.4, nanosecond timestamps, Ethernet frames."""
_record_header = struct.Struct("=4I").pack
_HELD_BYTES = 4 << 20
_NAME = re.compile(r"[A-Za-z][\w-]*\.\d+-[A-Za-z][\w-]*\.\d+\.pcap")


def check_folder(folder: Path) -> None:
    """Refuse a folder that could not be made or written to, before anything starts."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise BadInput(f"cannot capture into {folder}: {nearest} is not a folder")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise BadInput(f"cannot capture into {folder}: no permission for {nearest}")
    if nearest == folder:
        _reserved(folder).close()
        for path in _captures_in(folder):
            check_ours(path, b"^" + re.escape(_FILE_HEADER))


def _captures_in(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if _NAME.fullmatch(path.name)]


def _reserved(folder: Path) -> ExitStack:
    """Keeps other runs out of `folder` until it is closed, on file systems that lock folders."""
    stack = ExitStack()
    with suppress(OSError):
        try:
            stack.enter_context(locked(folder, wait=False))
        except BlockingIOError:
            raise BadInput(f"cannot capture into {folder}: a run or lab is using it") from None
    return stack


class Captures:
    """Files are named from port to port: `l1.5-s1.1.pcap` holds what l1 sent s1 on its port 5."""

    def __init__(self, folder: Path, arcs: Iterable[Arc] = ()) -> None:
        """Each of `arcs` gets a file even if it stays idle. An earlier run's captures go."""
        check_folder(folder)
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._reservation = folder, _reserved(folder)
        self._held = defaultdict(bytearray, {(arc.src, arc.dst): bytearray() for arc in arcs})
        self._held_bytes = 0
        self._begun: set[tuple[Port, Port]] = set()
        earlier = set(_captures_in(folder)) - {self._path(*ends) for ends in self._held}
        for path in earlier:
            path.unlink()
        self.flush()

    def write(self, arc: Arc, frame: bytes, time_ns: int) -> None:
        held = self._held[arc.src, arc.dst]
        held += _record_header(*divmod(time_ns, 10**9), len(frame), len(frame))
        held += frame
        self._held_bytes += len(frame)
        if self._held_bytes > _HELD_BYTES:
            self.flush()

    def flush(self) -> None:
        """Append what is held. No file stays open, as there may be more links than descriptors."""
        for (src, dst), records in self._held.items():
            path, begun = self._path(src, dst), (src, dst) in self._begun
            try:
                with path.open("ab" if begun else "wb") as file:
                    file.write(records if begun else _FILE_HEADER + records)
            except OSError as error:
                raise RunFailed(f"cannot write {path}: {error.strerror}") from None
            self._begun.add((src, dst))
        self._held.clear()
        self._held_bytes = 0

    def close(self) -> None:
        with self._reservation:
            self.flush()

    def _path(self, src: Port, dst: Port) -> Path:
        return self._folder / f"{src.node}.{src.number}-{dst.node}.{dst.number}.pcap"
