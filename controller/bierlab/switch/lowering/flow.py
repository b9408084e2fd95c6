"""Graphs of parser states, of tables and of primitives. Any of them may have a cycle."""

from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import Any, TypeVar

from bierlab.switch.lowering.code import AGAIN, Address, Code

MAX_TURNS = 1 << 16

Node = TypeVar("Node", bound=Hashable)
Go = Callable[[Any], None]
"""Ends a node's code by going to another node, or with None to the end."""


def back_edges(
    start: Node | None, successors: Callable[[Node], Iterable[Node | None]]
) -> set[tuple[Node, Node]]:
    """Edges without which the graph has no cycle."""
    found: set[tuple[Node, Node]] = set()
    on_path: dict[Node, bool] = {}

    def search(node: Node) -> None:
        on_path[node] = True
        for successor in successors(node):
            if successor is not None and successor not in on_path:
                search(successor)
            elif successor is not None and on_path[successor]:
                found.add((node, successor))
        on_path[node] = False

    if start is not None:
        search(start)
    return found


def walk(
    code: Code,
    start: Node | None,
    loops: set[tuple[Node, Node]],
    visit: Callable[[Code, Node, Go], None],
) -> None:
    """Lower every node once. With `loops`, this is a function that returns at each back edge."""
    if not loops:
        _lay(code, [start], visit, loops, Address(0))
        return
    resume_at = code.unit.allocate(8)
    entries = [start, *sorted({target for _, target in loops}, key=str)]
    code.store(resume_at, 0)
    step = partial(_lay, entries=entries, visit=visit, loops=loops, resume_at=resume_at)
    code.repeat(f"loop {resume_at.offset}", step, MAX_TURNS)


def _lay(
    code: Code,
    entries: list[Node | None],
    visit: Callable[[Code, Node, Go], None],
    loops: set[tuple[Node, Node]],
    resume_at: Address,
) -> None:
    blocks: dict[Node | None, Any] = {None: code.block()}
    waiting: list[Node] = []

    def go(origin: Node | None, target: Node | None) -> None:
        if (origin, target) in loops:
            code.store(resume_at, entries.index(target))
            code.finish(AGAIN)
            return
        if target is not None and target not in blocks:
            blocks[target] = code.block()
            waiting.append(target)
        code.jump(blocks[target])

    for number, entry in enumerate(entries[1:], 1):
        with code.when(code.load(resume_at).eq(number)):
            go(None, entry)
    go(None, entries[0])
    while waiting:
        node = waiting.pop()
        code.enter(blocks[node])
        visit(code, node, partial(go, node))
    code.enter(blocks[None])
