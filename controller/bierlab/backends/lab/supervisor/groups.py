"""A lab's IPv4 multicast groups."""

from bierlab.backends.lab.rpc.interfaces import GroupsApi
from bierlab.backends.lab.supervisor.processes import Processes
from bierlab.backends.lab.supervisor.state import LabState
from bierlab.errors import BadInput, unknown


class Groups(GroupsApi):
    def __init__(self, state: LabState, processes: Processes) -> None:
        self._groups, self._host, self._processes = state.groups, state.wiring.host, processes

    def all(self) -> dict[str, tuple[str, ...]]:
        return self._groups

    def add(self, address: str, members: list[str]) -> None:
        if address in self._groups:
            raise BadInput(f"the group {address} exists; use `group join`, or `group rm` it first")
        self._set(address, members)

    def join(self, address: str, hosts: list[str]) -> None:
        self._set(address, [*self._members(address), *hosts])

    def leave(self, address: str, hosts: list[str]) -> None:
        members = self._members(address)
        for host in hosts:
            if self._host(host).name not in members:
                raise BadInput(f"{host} is not in {address}; see `bierlab group ls`")
        self._set(address, [member for member in members if member not in hosts])

    def remove(self, address: str) -> None:
        self._members(address)
        self._processes.controller.remove_group(address)
        del self._groups[address]

    def _members(self, address: str) -> tuple[str, ...]:
        if address not in self._groups:
            raise BadInput(f"{unknown('group', address, self._groups)} (`group add` makes one)")
        return self._groups[address]

    def _set(self, address: str, members: list[str]) -> None:
        ordered = tuple(sorted(set(members), key=lambda name: self._host(name).bfr_id))
        self._processes.controller.set_group(address, ordered)
        self._groups[address] = ordered
