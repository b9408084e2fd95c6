"""An app's switches in this process, with no lab."""

from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

from bierlab.control.apps.app import App
from bierlab.control.apps.built_in import BUILT_IN
from bierlab.control.apps.ledger import Ledger
from bierlab.control.apps.p4switch import P4Switch
from bierlab.control.device import Absent, Device
from bierlab.errors import BadInput, BierlabError
from bierlab.program import P4Program
from bierlab.switch import entries
from bierlab.switch.entries import Change, Entity, Update
from bierlab.switch.program import Program
from bierlab.switch.target import Target


def start_switches(app: App) -> dict[str, Target]:
    """Each runs its program, and holds its entries."""
    targets = {name: Target(compiled(each.program)) for name, each in app.switches.items()}
    if app.built_in:
        devices: dict[str, Device] = {
            name: targets[name] if each.built_in else Absent(name)
            for name, each in app.switches.items()
        }
        BUILT_IN[app.built_in].controller(app.topology, devices).reconcile()
    for name, each in app.switches.items():
        for update, (_, place) in zip(each.ledger.updates(), each.ledger.contents(), strict=True):
            try:
                targets[name].write([update])
            except BadInput as error:
                raise BadInput(f"{place}: {name} refuses it: {error}") from None
    return targets


@lru_cache(maxsize=8)
def compiled(program: P4Program) -> Program:
    return Program(program.bmv2_json, program.p4info_text)


def twin_of(switch: P4Switch, program: P4Program) -> Target:
    """A built-in switch with another's entries, and with its registers if those can be read."""
    twin, ledger = Target(compiled(program)), Ledger()
    for entity in _forwarding_state(switch, twin):
        ledger.note(Update(Change.INSERT, entity))
    twin.write(ledger.updates())
    with suppress(BierlabError):
        cells = switch.device.fetch(entries.RegisterCell) if twin.program.schema.registers else []
        twin.write(Update(Change.MODIFY, cell) for cell in cells if cell.value)
    return twin


def _forwarding_state(switch: P4Switch, twin: Target) -> Iterable[Entity]:
    device = switch.device
    for kind in (entries.MulticastGroup, entries.CloneSession):
        yield from device.fetch(kind)
    for name in twin.program.schema.profiles:
        yield from device.fetch(entries.ProfileMember, name)
        yield from device.fetch(entries.ProfileGroup, name)
    for name, table in twin.program.schema.tables.items():
        yield from () if table.is_const else switch.entries(name)
        default = None if table.profile else device.default_entry(name)
        if default and default.action and default != twin.default_entry(name):
            yield default
