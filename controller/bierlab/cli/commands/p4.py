"""`bierlab p4`: compile and test P4 programs."""

from pathlib import Path
from typing import Annotated

import typer

from bierlab.errors import BadInput, RunFailed

app = typer.Typer()
p4 = typer.Typer(help="Compile and test P4 programs.", no_args_is_help=True)
app.add_typer(p4, name="p4")
_MAX_TEST_BYTES = 64 << 20


@p4.command()
def build(
    source: Annotated[
        Path | None, typer.Argument(metavar="[FILE.p4]", help="By default, bierlab's own programs.")
    ] = None,
) -> None:
    """Compile a program with p4c into the folder build/ beside it."""
    from bierlab import program

    for each in [source] if source else program.SHIPPED.values():
        print(f"wrote {program.build(each) / each.stem}.json")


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
