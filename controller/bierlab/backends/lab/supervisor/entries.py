"""The entries that users write, kept here so that they outlive a switch and the controller."""

from collections.abc import Sequence

from bierlab.backends.lab.rpc.interfaces import EntriesApi
from bierlab.backends.lab.supervisor.processes import Processes
from bierlab.backends.lab.supervisor.state import LabState
from bierlab.errors import BadInput
from bierlab.switch.entries import Update


class Entries(EntriesApi):
    def __init__(self, state: LabState, processes: Processes) -> None:
        self._apps, self._processes = state.spec.app.switches, processes

    def write(self, switch: str, updates: Sequence[Update]) -> None:
        taken, refused = self._processes.controller.write(switch, updates)
        self._apps[switch].ledger.note_lasting(taken)
        for index, why in refused.items():
            which = f"update {index + 1}, and took {len(taken)} of {len(updates)}"
            raise BadInput(f"{switch} refuses {which if len(updates) > 1 else 'it'}: {why}")
