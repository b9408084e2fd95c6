"""Runs a user's Python controller: python -m bierlab.control.apps.launcher SCRIPT ARGUMENTS...

The tutorials' client imports `p4.tmp`, which comes from building PI and is in no pip package. It
holds one message, so where it is missing, the script gets that message from here.
"""

import runpy
import sys
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

import p4

from bierlab.switch.runtime.device_config import Envelope


def _supply_p4_tmp() -> None:
    package, module = ModuleType("p4.tmp"), ModuleType("p4.tmp.p4config_pb2")
    vars(module).update(P4DeviceConfig=Envelope)
    vars(package).update(p4config_pb2=module, __path__=[])
    vars(p4).update(tmp=package)
    sys.modules.update({package.__name__: package, module.__name__: module})


if __name__ == "__main__":
    if find_spec("p4.tmp") is None:
        _supply_p4_tmp()
    del sys.argv[0]
    sys.path[0] = str(Path(sys.argv[0]).resolve().parent)
    runpy.run_path(sys.argv[0], run_name="__main__")
