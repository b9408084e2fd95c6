"""The pipeline in the kernel, as eBPF on each port's tc ingress hook."""
