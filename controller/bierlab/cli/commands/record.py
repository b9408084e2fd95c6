"""`bierlab record`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()
_DEFAULT = Path("routing.npz")


@app.command()
def record(
    model: Annotated[str, typer.Argument(help="A Hugging Face name, or a folder.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The trace to write.")] = _DEFAULT,
    text: Annotated[
        Path | None, typer.Option(help="A text file to run it on. [default: a short sample]")
    ] = None,
    tokens: Annotated[int | None, typer.Option(help="Keep only the first tokens.")] = None,
    layer: Annotated[
        list[int] | None, typer.Option(help="A layer to keep; repeat for more. [default: all]")
    ] = None,
) -> None:
    """Save the real routing of an MoE model, for `run --trace`."""
    from bierlab.collectives.workload import record as recorder
    from bierlab.files import check_ours

    if out == _DEFAULT:
        check_ours(out, rb"provenance\.npy")
    recording = recorder.record(
        model,
        out,
        text=text or recorder.SAMPLE_TEXT,
        tokens=tokens,
        layers=layer or (),
        progress=lambda step: print(step, file=sys.stderr),
    )
    count, layers, top_k = recording.topk_ids.shape
    print(f"wrote {out}: {count:,} tokens, {layers} layers, top-{top_k}")
