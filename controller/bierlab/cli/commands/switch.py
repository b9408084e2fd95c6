"""`bierlab switch` and `bierlab p4 stf`: the built-in switch on its own."""

from pathlib import Path
from typing import Annotated

import typer

from bierlab.cli.commands.p4 import p4
from bierlab.errors import BadInput, RunFailed

app = typer.Typer()
_MAX_TEST_BYTES = 64 << 20


@app.command(
    add_help_option=False,
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
)
def switch(context: typer.Context) -> None:
    """Run the built-in switch, with the flags of simple_switch_grpc."""
    from bierlab.switch.server import main

    main(context.args)


@p4.command()
def stf(
    source: Annotated[Path, typer.Argument(metavar="PROGRAM.p4", help="A v1model program.")],
    test: Annotated[Path, typer.Argument(metavar="TEST.stf", help="In p4c's STF format.")],
    ebpf: Annotated[bool, typer.Option("--ebpf", help="Run the program in the kernel.")] = False,
) -> None:
    """Run an STF test on the built-in switch, and exit with 1 if it fails."""
    from bierlab.files import read_text
    from bierlab.program import compile_p4
    from bierlab.switch.datapath import why_not_ebpf
    from bierlab.switch.kernel.target import KernelTarget
    from bierlab.switch.program import Program
    from bierlab.switch.stf import run_stf
    from bierlab.switch.target import Target

    text, compiled = read_text(test, _MAX_TEST_BYTES), compile_p4(source)
    program = Program(compiled.bmv2_json, compiled.p4info_text)
    if ebpf and (obstacle := why_not_ebpf(program)):
        raise BadInput(f"{obstacle}; leave out --ebpf")
    try:
        differences = run_stf(KernelTarget(program) if ebpf else Target(program), text)
    except BadInput as error:
        raise BadInput(f"{test}: {error}") from None
    if differences:
        raise RunFailed("\n  ".join([f"{test} failed:", *differences]))
    print(f"{test} passed")
