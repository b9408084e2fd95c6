"""Each operation's algorithms on the 16-host leaf-spine, at a back end's default link rate.

python benchmarks/collectives.py [sim|builtin|bmv2 [OP...]]
"""

import sys

from bierlab import Experiment, run
from bierlab.report.table import table

OPS = "allgather", "broadcast", "moe-dispatch", "moe", "reducescatter", "allreduce", "fsdp"


def main(backend="sim", *ops):
    for op in ops or OPS:
        print(f"\n{op} on {backend}\n{table(run(Experiment(op, backend=backend)))}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
