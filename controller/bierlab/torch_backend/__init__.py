"""The `torch.distributed` back end `bierlab`: PyTorch's collectives over our transport.

Every `import torch` calls `register`, through an entry point, so this module imports nothing more.
"""

import os
from datetime import timedelta
from functools import wraps
from typing import Any

NAME = "bierlab"
OVERRIDE = "BIERLAB_TORCH"
"""The environment variable that names a back end to use, whichever one a script asks for."""


def register() -> None:
    import torch.distributed as dist

    if not dist.is_available():
        return
    dist.Backend.register_backend(NAME, _process_group, devices=["cpu"])
    _allow_monitored_barrier(dist)
    if chosen := os.environ.get(OVERRIDE):
        original = dist.init_process_group

        @wraps(original)
        def init_process_group(backend: str | None = None, *arguments: Any, **options: Any) -> Any:
            return original(chosen, *arguments, **options)

        dist.init_process_group = dist.distributed_c10d.init_process_group = init_process_group
        # A device mesh bound the original while torch loaded, and calls it with no back end.
        dist.Backend.default_device_backend_map["cpu"] = chosen


def _allow_monitored_barrier(dist: Any) -> None:
    """PyTorch offers it only to back ends of its own, though scripts written for Gloo call it."""
    original = dist.monitored_barrier

    @wraps(original)
    def monitored_barrier(group: Any = None, timeout: Any = None, *more: Any, **named: Any) -> Any:
        chosen = dist.group.WORLD if group is None else group
        if not isinstance(chosen, dist.ProcessGroup) or dist.get_backend(chosen) != NAME:
            return original(group, timeout, *more, **named)
        return chosen.monitored_barrier(
            timedelta(seconds=timeout) if isinstance(timeout, int | float) else timeout
        )

    dist.monitored_barrier = dist.distributed_c10d.monitored_barrier = monitored_barrier


def _process_group(*arguments: Any) -> Any:
    from bierlab.torch_backend.group import ProcessGroupBierlab

    return ProcessGroupBierlab(*arguments)
