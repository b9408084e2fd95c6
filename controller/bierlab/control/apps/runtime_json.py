"""The p4lang tutorials' runtime JSON, such as s1-runtime.json."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from bierlab.control.apps.draft import Draft
from bierlab.control.apps.p4switch import P4Switch
from bierlab.documents import Document, Section, at, validate
from bierlab.errors import BadInput
from bierlab.switch.entries import Change, CloneSession, MulticastGroup, Replica, Update


class _Entry(Section):
    table: str
    match: dict[str, Any] = Field(default_factory=dict)
    default_action: bool = False
    action_name: str
    action_params: dict[str, Any] = Field(default_factory=dict)
    priority: int = 0

    def write(self, switch: P4Switch) -> None:
        action = self.action_name, self.action_params
        if not self.default_action:
            switch.add(self.table, self.match, *action, self.priority)
        elif self.match or self.priority:
            raise BadInput("a default action has no match and no priority; remove them")
        else:
            switch.set_default(self.table, *action)


class _Replica(Section):
    egress_port: int
    instance: int = 0


class _Copies(Section):
    replicas: list[_Replica]

    def _insert(self, switch: P4Switch, kind: type[MulticastGroup | CloneSession], id: int) -> None:
        replicas = tuple(Replica(each.egress_port, each.instance) for each in self.replicas)
        switch.device.write([Update(Change.INSERT, kind(id, replicas))])


class _Group(_Copies):
    multicast_group_id: int

    def write(self, switch: P4Switch) -> None:
        self._insert(switch, MulticastGroup, self.multicast_group_id)


class _Session(_Copies):
    clone_session_id: int
    packet_length_bytes: int = 0

    def write(self, switch: P4Switch) -> None:
        if self.packet_length_bytes:
            raise BadInput("a clone session cannot truncate; call `truncate` in the program")
        self._insert(switch, CloneSession, self.clone_session_id)


class _File(Section):
    target: Literal["bmv2"] = "bmv2"
    p4info: str | None = None
    bmv2_json: str | None = None
    table_entries: list[_Entry] = Field(default_factory=list)
    multicast_group_entries: list[_Group] = Field(default_factory=list)
    clone_session_entries: list[_Session] = Field(default_factory=list)


class RuntimeJson:
    def __init__(self, path: Path) -> None:
        self.path, self._document = path, Document.read(path)
        with self._document.placing():
            self._file = validate(self._document.data, _File)
        self.program, self.p4info = self._file.bmv2_json, self._file.p4info

    def write(self, draft: Draft) -> None:
        for section in ("table_entries", "multicast_group_entries", "clone_session_entries"):
            for index, item in enumerate(getattr(self._file, section)):
                draft.place = f"{self._document.source}: {section}[{index}]".__str__
                with self._document.placing(), at(section, index):
                    item.write(draft.switch)
