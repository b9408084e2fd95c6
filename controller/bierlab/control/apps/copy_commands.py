"""The commands of `simple_switch_CLI` for multicast groups and mirroring."""

from bierlab.control.apps.draft import Draft
from bierlab.control.apps.values import whole
from bierlab.errors import BadInput
from bierlab.switch.entries import Change, CloneSession, MulticastGroup, Replica, Update


class CopyCommands:
    """There a group is made of nodes, and a session may follow a group. Here each has its ports."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._nodes: list[list[Replica]] = []
        self._groups: dict[int, list[int]] = {}
        self._followed: dict[int, int] = {}
        """The group of each session that has one."""

    def do_mc_mgrp_create(self, group: str) -> None:
        self._draft.write([Update(Change.INSERT, MulticastGroup(whole(group), ()))])
        self._groups[whole(group)] = []

    def do_mc_node_create(self, rid: str, *ports: str) -> None:
        self._nodes.append([Replica(port, whole(rid)) for port in sorted(set(map(whole, ports)))])

    def do_mc_node_associate(self, group: str, node: str) -> None:
        number, handle = whole(group), whole(node)
        if handle >= len(self._nodes):
            raise BadInput(f"no node has the handle {node}; handles count from 0")
        if any(handle in nodes for nodes in self._groups.values()):
            raise BadInput(f"the node {node} is in a group already; create another")
        self._group(number).append(handle)
        self._draft.write([Update(Change.MODIFY, MulticastGroup(number, self._replicas(number)))])
        for session in (each for each, followed in self._followed.items() if followed == number):
            self._mirror(session, self._replicas(number))

    def do_mirroring_add(self, session: str, port: str) -> None:
        self._followed.pop(whole(session), None)
        self._mirror(whole(session), (Replica(whole(port)),))

    def do_mirroring_add_mc(self, session: str, group: str) -> None:
        self._followed[whole(session)] = whole(group)
        self._mirror(whole(session), self._replicas(whole(group)))

    def _mirror(self, session: int, replicas: tuple[Replica, ...]) -> None:
        exists = any(each.id == session for each in self._draft.fetch(CloneSession))
        change = Change.MODIFY if exists else Change.INSERT
        self._draft.write([Update(change, CloneSession(session, replicas))])

    def _group(self, group: int) -> list[int]:
        if group not in self._groups:
            raise BadInput(f"there is no group {group} yet; put `mc_mgrp_create {group}` first")
        return self._groups[group]

    def _replicas(self, group: int) -> tuple[Replica, ...]:
        return tuple(replica for node in self._group(group) for replica in self._nodes[node])
