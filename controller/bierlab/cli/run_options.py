"""The options that `run` and `job` share, and the Experiment that a command's options describe."""

import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from bierlab.cli.outputs import Outputs
from bierlab.errors import BadInput
from bierlab.experiment.spec import DEFAULT_TOPOLOGY, Experiment, size_range

LinkRate = Annotated[str | None, Option(help="Such as 20Mbit; each back end has a default.")]
_RANGE = "minbytes", "maxbytes", "stepfactor"


def _shared(
    topo: Annotated[str, Option(help="A file, a shipped name or a generator.")] = DEFAULT_TOPOLOGY,
    link_rate: LinkRate = None,
    link_delay: Annotated[str | None, Option(help="Such as 1us.")] = None,
    loss: Annotated[str | None, Option(help="For each link and direction, such as 1%.")] = None,
    host_delay: Annotated[
        str | None, Option(help="How long a host takes to act on a frame, such as 2us.")
    ] = None,
    routes: Annotated[str, Option(help="packed, shortest, or your policy's FILE.py.")] = "packed",
    cc: Annotated[
        str, Option(help="Congestion control: planned, dcqcn, nscc, none or your FILE.py.")
    ] = "planned",
    paths: Annotated[
        str | None, Option(help="spray, or flow for one path a flow; else the scheme's own.")
    ] = None,
    queue: Annotated[str | None, Option(help="Each port's queue in sim, such as 512K.")] = None,
    slots: Annotated[int | None, Option(help="Sums that a switch can gather at once: 512.")] = None,
    seed: Annotated[int, Option(help="For data, generated routing and sim's losses.")] = 0,
    iters: Annotated[int, Option(help="Report the median of this many iterations.")] = 1,
    groups: Annotated[int, Option(help="AllGather: run in this many groups at once.")] = 1,
    dtype: Annotated[
        str, Option(help="Reductions: int32, or float32 as scaled integers.")
    ] = "int32",
    chains: Annotated[
        int | None, Option(help="Multicast AllGather: ranks that send at once.")
    ] = None,
    json: Annotated[Path | None, Option(help="Write the results to this file.")] = None,
    report: Annotated[Path | None, Option(help="Draw the results on this HTML page.")] = None,
    csv: Annotated[
        Path | None, Option(help="Write finishing times and samples into this folder.")
    ] = None,
    pcap: Annotated[Path | None, Option(help="Capture each link into this folder.")] = None,
    p4: Annotated[
        Path | None, Option("--p4", help="Your edit of the program; for run, also `plain`.")
    ] = None,
    name: Annotated[str | None, Option(help="Run in this lab, which is already up.")] = None,
    reconfig: Annotated[str | None, Option(help="Dark time: 20ms in Mininet, else 200us.")] = None,
    model: Annotated[str | None, Option(help="MoE: a preset or a config.json.")] = None,
    trace: Annotated[str | None, Option(help="MoE: recorded routing.")] = None,
    layer: Annotated[
        int | None, Option(help="MoE: the trace's layer; its first if left out.")
    ] = None,
    trace_fields: Annotated[
        str | None, Option(help="MoE: what a trace's fields are, as in blk=layer,gpu=sender.")
    ] = None,
    trace_axes: Annotated[
        str | None, Option(help="MoE: a trace's axes, as in layers,tokens,k.")
    ] = None,
    keep_warm_up: Annotated[
        bool | None, Option("--keep-warm-up", help="MoE: run a trace's warm-up rows too.")
    ] = None,
    experts: Annotated[int | None, Option(help="MoE: how many experts.")] = None,
    top_k: Annotated[int | None, Option(help="MoE: experts for each token.")] = None,
    token_bytes: Annotated[str | None, Option(help="MoE: a token's size in dispatch.")] = None,
    tokens: Annotated[int | None, Option(help="MoE: tokens for each rank.")] = None,
    skew: Annotated[float | None, Option(help="MoE: how uneven generated routing is.")] = None,
    flows: Annotated[
        str | None, Option(help="Flows: a CSV file, permutation, incast:8 or all-to-all.")
    ] = None,
) -> None:
    """Only its signature is used, since that is where Typer reads options from."""


def with_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command gets them in its last parameter, `**shared`."""
    *own, _ = inspect.signature(command).parameters.values()
    parameters = [*own, *inspect.signature(_shared).parameters.values()]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    return command


def understood(options: Mapping[str, Any]) -> tuple[Experiment, Outputs]:
    """An option that was left out is None."""
    given = {key: value for key, value in options.items() if value is not None}
    outputs = Outputs(**{key: given.pop(key) for key in Outputs._fields if key in given})
    if "algo" in given:
        given["algo"] = ",".join(given["algo"])
    # An unset shell variable must not quietly stand for the default.
    if empty := [key for key, value in given.items() if value == "" and key != "op"]:
        raise BadInput(f"--{empty[0].replace('_', '-')} is empty; give it a value or leave it out")
    if span := {key: given.pop(key) for key in _RANGE if key in given}:
        if "size" in given or not span.keys() >= {"minbytes", "maxbytes"}:
            raise BadInput("give either --size, or both -b and -e, as in -b 64K -e 16M -f 2")
        given["size"] = size_range(**span)
    return Experiment(**given), outputs
