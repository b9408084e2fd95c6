"""Loading a compiled pipeline into this process."""

import ctypes
from collections.abc import Callable
from typing import Any

from llvmlite import binding

from bierlab.switch.compiled import NativeCode

ENTRY = "process"
IMPORTS = (
    "PyBytes_AsString",
    "PyBytes_FromStringAndSize",
    "PyBytes_Size",
    "PyList_Append",
    "PyList_New",
    "PyLong_FromLong",
    "PyTuple_New",
    "PyTuple_SetItem",
    "Py_DecRef",
)
# The scratch memory, the store, the port, the frame and the time. The call keeps the GIL.
_PROTOTYPE = ctypes.PYFUNCTYPE(
    ctypes.py_object, *[ctypes.c_void_p] * 3, ctypes.py_object, ctypes.c_void_p
)


def target_machine() -> Any:
    """For any CPU of this kind, since machines may share a cache."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding.Target.from_default_triple().create_target_machine(jit=True)


class Loaded:
    def __init__(self, code: NativeCode) -> None:
        self.scratch_bytes = (code.scratch_bytes + 7) // 8 * 8
        for name in IMPORTS:
            address = ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p)
            binding.add_symbol(name, address.value)
        self._engine = binding.create_mcjit_compiler(binding.parse_assembly(""), target_machine())
        self._engine.add_object_file(binding.ObjectFileRef.from_data(code.object_file))
        self._engine.finalize_object()
        self.process: Callable[[int, int, int, bytes, int], list[tuple[int, bytes]]] = _PROTOTYPE(
            self._engine.get_function_address(ENTRY)
        )
