"""An app from what a user names: a topology, and perhaps programs and entries."""

import logging
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from bierlab.control import encoding
from bierlab.control.apps import naming
from bierlab.control.apps.app import App, SwitchApp
from bierlab.control.apps.built_in import BUILT_IN, DEFAULT, edited_app
from bierlab.control.apps.commands import read_commands
from bierlab.control.apps.draft import Draft
from bierlab.control.apps.functions import Fill, function_in, run_function
from bierlab.control.apps.naming import ALL
from bierlab.control.apps.programs import load_program
from bierlab.control.apps.runtime_json import RuntimeJson
from bierlab.documents import Document, at
from bierlab.errors import BadInput
from bierlab.files import is_file
from bierlab.program import P4Program
from bierlab.topology.files import from_data
from bierlab.topology.graph import Topology
from bierlab.topology.importers import p4_json
from bierlab.topology.importers.p4_setup import Setup
from bierlab.topology.load import load_topology

Program = P4Program | str | Path
"""A file, a built-in app's name, or a compiled program."""
Entries = Fill | str | Path
"""A file, a folder, a function, or `none`."""
Programs = Program | Mapping[str, Program] | None
AllEntries = Entries | Mapping[str, Entries] | None
NO_ENTRIES = "none"
_Source = Fill | RuntimeJson | Path
_log = logging.getLogger("bierlab.apps")


class _Named(NamedTuple):
    """A program as a topology or a file of entries names it."""

    name: str
    named_in: Path
    p4info: str | None = None


def load_app(
    topology: Topology | str | Path, program: Programs = None, entries: AllEntries = None
) -> App:
    """A mapping is by switch, with `*` for the rest. Each wins over the topology's own file."""
    wanted = program.values() if isinstance(program, Mapping) else [program]
    all_built_in = bool(wanted) and all(each in BUILT_IN for each in wanted)
    if isinstance(topology, Topology) or all_built_in or not _may_have_setup(topology):
        graph = topology if isinstance(topology, Topology) else load_topology(topology)
        return _Loader(graph, Setup(), Path()).load(program, entries)
    graph, setup, notes = _read_with_setup(Path(topology))
    app = _Loader(graph, setup, Path(topology)).load(program, entries)
    if app.built_in:  # It has its own way with hosts, and reports what it leaves out.
        return app._replace(topology=load_topology(topology), setup=Setup())
    for host in (
        host for host in setup.hosts if f"{host}-sw" in app.switches.keys() - setup.switches
    ):
        raise BadInput(f"{topology}: {host} needs exactly one link, to a switch")
    for note in notes:
        _log.warning(f"bierlab: {topology}: {note}")
    return app


def _may_have_setup(topology: str | Path) -> bool:
    if not (is_file(topology) and Path(topology).suffix.lower() == ".json"):
        return False
    document = Document.read(Path(topology))
    with document.placing():
        return p4_json.place_of_graph(document.data) is not None


def _read_with_setup(path: Path) -> tuple[Topology, Setup, list[str]]:
    document = Document.read(path)
    place = p4_json.place_of_graph(document.data) or ()
    with document.placing(), at(*place):
        reader = p4_json.Reader(document.data, place)
        setup, translation = reader.take_setup(), reader.translation()
        return from_data(translation.data, path), setup, translation.notes


class _Loader:
    def __init__(self, topology: Topology, setup: Setup, file: Path) -> None:
        self._topology, self._setup, self._file = topology, setup, file
        self._own = {s.name: setup.of_switch(s.name) for s in topology.switches}
        self._source, self._program = cache(_source), cache(_program)

    def load(self, programs: Programs, entries: AllEntries) -> App:
        sources = self._sources(naming.as_mapping(entries, self._own))
        chosen = self._choose(naming.as_mapping(programs, self._own), sources)
        loaded = {name: self._program(each) for name, each in chosen.items()}
        drafts = {name: Draft(program) for name, (program, _, _) in loaded.items()}
        _fill(self._topology, drafts, sources)
        switches = {name: SwitchApp(*loaded[name], drafts[name].ledger) for name in self._own}
        if len(kinds := {each.built_in for each in switches.values() if each.built_in}) > 1:
            raise BadInput(f"a lab runs one built-in app, not {' and '.join(sorted(kinds))}")
        if self._topology.groups and not kinds:
            _log.warning("bierlab: the topology's groups are not used, as they are BIER's")
        return App(self._topology, switches, self._setup)

    def _sources(self, given: dict[str, Entries]) -> dict[str, list[_Source]]:
        """Where each switch's entries come from."""
        chosen = self._spread(given.pop(ALL), list(self._own)) if ALL in given else {}
        for name, entries in given.items():
            is_folder = isinstance(entries, str | Path) and Path(entries).is_dir()
            chosen[name] = (self._spread(entries, list(self._own)) if is_folder else given)[name]
        return {
            name: [self._source(each) for each in self._entries_of(name, chosen)]
            for name in self._own
        }

    def _spread(self, entries: Entries, switches: list[str]) -> dict[str, Entries]:
        if callable(entries) or entries == NO_ENTRIES or Path(entries).suffix == ".py":
            return dict.fromkeys(switches, entries)
        return dict(naming.entry_files(Path(entries), switches))

    def _entries_of(self, switch: str, chosen: Mapping[str, Entries]) -> list[Entries]:
        if switch in chosen:
            return [] if chosen[switch] == NO_ENTRIES else [chosen[switch]]
        return [_located(name, self._file) for name in self._own[switch].entries]

    def _choose(
        self, given: dict[str, Program], sources: Mapping[str, list[_Source]]
    ) -> dict[str, Program | _Named]:
        named = {name: self._named(name, sources[name]) for name in self._own if name not in given}
        stems = {name: Path(each.name).stem for name, each in named.items() if each}
        chosen = {name: each or DEFAULT for name, each in named.items()} | given
        if (general := chosen.pop(ALL, None)) is None:
            for name in (name for name in named if sources[name] and not named[name]):
                raise BadInput(f"{name} has entries, and nothing names its program; add --p4 FILE")
            return chosen
        kept: set[str] = set()
        if len(kinds := set(stems.values())) > 1:  # It replaces only the one with its name.
            stem = Path(general).stem if isinstance(general, str | Path) else ""
            if stem not in kinds:
                programs = " and ".join(sorted(kinds))
                raise BadInput(f"the switches run {programs}; say whose it is: --p4 SWITCH=FILE")
            kept = {name for name in stems if stems[name] != stem}
        return chosen | {name: general for name in named if name not in kept}

    def _named(self, switch: str, sources: list[_Source]) -> _Named | None:
        """The tutorials start a switch on `program`, and then load what its runtime JSON names."""
        for source in sources:
            if isinstance(source, RuntimeJson) and source.program:
                return _Named(source.program, source.path, source.p4info)
        program = self._own[switch].program
        return _Named(program, self._file) if program else None


def _located(name: str, named_in: Path) -> Path:
    if path := naming.locate(name, named_in):
        return path
    raise BadInput(f"{named_in} names {name}, and there is no such file here or beside it")


def _source(entries: Entries) -> _Source:
    if callable(entries):
        return entries
    path = Path(entries)
    if path.suffix == ".py":
        return function_in(path)
    return RuntimeJson(path) if path.suffix.lower() == ".json" else path


def _program(chosen: Program | _Named) -> tuple[P4Program, str, str | None]:
    """With its source, and the built-in app that it is or is an edit of."""
    if isinstance(chosen, str) and chosen in BUILT_IN:
        return BUILT_IN[chosen].program(), chosen, chosen
    if isinstance(chosen, P4Program):
        program, source = chosen, "a compiled program"
    elif isinstance(chosen, _Named):
        path = _located(chosen.name, chosen.named_in)
        p4info = naming.locate(chosen.p4info, chosen.named_in) if chosen.p4info else None
        program, source = load_program(path, p4info), str(path)
    else:
        program, source = load_program(Path(chosen)), str(chosen)
    return program, source, edited_app(encoding.codec_of(program).schema.tables)


def _fill(
    topology: Topology, drafts: Mapping[str, Draft], sources: Mapping[str, list[_Source]]
) -> None:
    functions: dict[Fill, dict[str, Draft]] = {}
    for name, draft in drafts.items():
        for source in sources[name]:
            if isinstance(source, RuntimeJson):
                source.write(draft)
            elif isinstance(source, Path):
                read_commands(source, draft)
            else:
                functions.setdefault(source, {})[name] = draft
    for function, its_drafts in functions.items():
        run_function(function, topology, its_drafts)
