"""Positions that generators give their switches, for drawing."""

import math


def in_row(index: int, count: int, tier: float) -> tuple[float, float]:
    """One of `count` places spread evenly over a row of width 1; higher tiers lie above."""
    return (index + 0.5) / count, tier


def on_circle(index: float, count: int, radius: float = 1) -> tuple[float, float]:
    """One of `count` places on a circle, clockwise from the top."""
    angle = 2 * math.pi * index / count
    return radius * math.sin(angle), radius * math.cos(angle)


def in_grid(point: tuple[int, ...], shape: tuple[int, ...]) -> tuple[float, float]:
    """A point of a grid: a circle for one dimension, rows for two, and further ones slanted."""
    if len(shape) == 1:
        return on_circle(point[0], shape[0])
    x, y, reach = float(point[-1]), float(-point[-2]), 1.0
    for axis, (index, size) in enumerate(zip(point[:-2], shape, strict=False)):
        reach /= size
        x, y = x + index * reach * (-1) ** axis, y + index * reach * 0.62
    return x, y
