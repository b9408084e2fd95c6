"""What a lab's built-in switches have in common is done once, before they are forked."""

from collections import defaultdict
from collections.abc import Mapping

from bierlab.control.apps.app import SwitchApp
from bierlab.errors import BadInput
from bierlab.program import P4Program
from bierlab.switch import server
from bierlab.switch.datapath import load_for_ebpf
from bierlab.switch.kernel.loaded import KernelProgram, Seat
from bierlab.switch.program import Program


class Builtin:
    def __init__(self, apps: Mapping[str, SwitchApp]) -> None:
        self._apps = apps
        self._seats: dict[str, Seat] = {}
        self.descriptors: list[int] = []
        """Those that a switch must inherit."""
        users: dict[P4Program, list[str]] = defaultdict(list)
        for name, app in apps.items():
            users[app.program].append(name)
        ways = [self._prepare(names) for names in users.values()]
        self.datapath = " and ".join(dict.fromkeys(ways))

    def _prepare(self, names: list[str]) -> str:
        """For switches that run one program. Says where they will forward."""
        loaded = _load(self._apps[names[-1]], len(names))
        if isinstance(loaded, str):
            return f"user space ({loaded})"
        self._seats |= {name: Seat(loaded, number) for number, name in enumerate(names)}
        self.descriptors += loaded.descriptors
        return "eBPF"

    def options(self, name: str) -> list[str]:
        datapath = "ebpf" if name in self._seats else "user"
        return ["--datapath", datapath, *["--queue-depths"] * self._apps[name].reads_queue_depth]

    def become(self, name: str, arguments: list[str]) -> None:
        server.main(["--no-p4", *arguments], self._seats.get(name))


def _load(app: SwitchApp, seats: int) -> KernelProgram | str:
    try:
        return load_for_ebpf(Program(app.program.bmv2_json, app.program.p4info_text), seats)
    except BadInput as error:
        raise BadInput(f"{app.source}: {error}") from None
