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
    """A point of a grid: a circle for one dimension, then rows, then sheets side by side."""
    if len(shape) == 1:
        return on_circle(point[0], shape[0])
    position, stride = [0.0, 0.0], [1.0, 1.0]
    for axis, (index, size) in enumerate(zip(point[::-1], shape[::-1], strict=True)):
        position[axis % 2] += index * stride[axis % 2]
        stride[axis % 2] *= size + 0.5
    return position[0], -position[1]
