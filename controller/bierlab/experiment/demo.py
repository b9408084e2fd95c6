"""What `bierlab demo` runs. Its experiments share one network."""

from bierlab.experiment.spec import Experiment


def experiments(backend: str = "auto") -> list[Experiment]:
    return [
        Experiment("allgather", backend=backend, algo="multicast,ring,direct", size="4M"),
        Experiment("moe-dispatch", backend=backend, trace="granite"),
    ]
