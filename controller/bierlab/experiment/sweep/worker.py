"""A process that runs points: a JSON request on each line of its input, an Outcome in reply."""

import json
import os
import platform
import sys
from collections.abc import Sequence
from queue import SimpleQueue
from threading import Thread
from time import time

from bierlab.errors import BierlabError, RunFailed
from bierlab.experiment.runner import run
from bierlab.experiment.spec import Experiment
from bierlab.experiment.sweep import cores, identity
from bierlab.experiment.sweep.grid import Settings
from bierlab.experiment.sweep.outcome import Outcome
from bierlab.options import unused_options


def main() -> None:
    os.chdir(sys.argv[1])
    requests: SimpleQueue[str] = SimpleQueue()
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding="utf-8")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a user's topology script may print
    Thread(target=_listen, args=(requests,), daemon=True).start()
    while True:
        print(_attempt(**json.loads(requests.get())).model_dump_json(), file=replies, flush=True)


def _listen(requests: "SimpleQueue[str]") -> None:
    """The input closes when the sweep ends, even by SIGKILL. A lab then dies with its caller."""
    for line in sys.stdin:
        requests.put(line)
    os._exit(0)


def _attempt(settings: Settings, key: str) -> Outcome:
    outcome = Outcome(machine=platform.node())
    try:
        if identity.key(settings) != key:
            raise RunFailed(
                f"{outcome.machine} has other bierlab code or input files than the sweep began with"
            )
        with cores.claimed(settings["backend"]):
            outcome.started_s = time()
            outcome.results = run(_experiment(settings))
            outcome.wall_s = time() - outcome.started_s
    except BierlabError as error:
        outcome.error = str(error)
    except Exception as error:
        outcome.error = f"{type(error).__name__}: {error}"
    return outcome


class _Part(Experiment):
    """One algorithm of a run that the sweep has checked as a whole."""

    def refuse(self, names: Sequence[str], reason: str) -> None:
        """An option that does nothing for this algorithm is meant for another beside it."""


def _experiment(settings: Settings) -> Experiment:
    unused = unused_options(settings["op"], [settings["algo"]])
    return _Part(**{name: value for name, value in settings.items() if name not in unused})


if __name__ == "__main__":
    main()
