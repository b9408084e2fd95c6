"""BMv2 JSON to LLVM IR, once, for user space and for eBPF.

The IR keeps to eBPF's limits on both: words of 64 bits, all state in memory, every offset checked,
and no loop but `Code.repeat`. What differs between the two is behind `code.Platform`.
"""
