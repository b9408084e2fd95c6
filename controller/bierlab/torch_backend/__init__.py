"""The `torch.distributed` back end `bierlab`: PyTorch's collectives over our transport.

Every `import torch` calls `register`, through an entry point, so this module imports nothing more.
"""

import os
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
    if chosen := os.environ.get(OVERRIDE):
        original = dist.init_process_group

        @wraps(original)
        def init_process_group(backend: str | None = None, *arguments: Any, **options: Any) -> Any:
            return original(chosen, *arguments, **options)

        dist.init_process_group = dist.distributed_c10d.init_process_group = init_process_group
        # A device mesh bound the original while torch loaded, and calls it with no back end.
        dist.Backend.default_device_backend_map["cpu"] = chosen


def _process_group(*arguments: Any) -> Any:
    from bierlab.torch_backend.group import ProcessGroupBierlab

    return ProcessGroupBierlab(*arguments)
