"""Rows of cells as aligned text."""

from collections.abc import Callable, Sequence


def columns(
    rows: Sequence[Sequence[object]],
    indent: str = "",
    justify: Callable[[str, int], str] = str.ljust,
) -> str:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    return "\n".join(
        indent + "  ".join(map(justify, map(str, row), widths)).rstrip() for row in rows
    )
