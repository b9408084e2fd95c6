"""Slim Fly: the McKay-Miller-Širáň graph over the integers modulo a prime."""

from itertools import combinations, product

from bierlab.errors import BadInput
from bierlab.topology.builder import Builder
from bierlab.topology.positions import on_circle
from bierlab.topology.registry import Count, Several, generator


@generator("slim-fly")
def slim_fly(net: Builder, q: Several = 5, hosts: Count = 1) -> None:
    """2q^2 switches of diameter 2, each with `hosts`, for an odd prime `q`."""
    if q == 2 or any(q % divisor == 0 for divisor in range(2, q)):
        raise BadInput("q must be an odd prime, such as 3, 5, 7, 11 or 13")
    points = enumerate(product(range(2), range(q), range(q)))
    switches = {
        point: net.switch(f"s{i + 1}", on_circle(i + i // q, 2 * q * (q + 1)))
        for i, point in points
    }
    for switch in switches.values():
        net.hosts_on(switch, hosts)
    for side, steps in enumerate(_steps(q)):
        for column, (a, b) in product(range(q), combinations(range(q), 2)):
            if b - a in steps:
                net.link(switches[side, column, a], switches[side, column, b])
    # The point (x, y) is joined to each line (m, c) that it lies on.
    for x, m, c in product(range(q), repeat=3):
        net.link(switches[0, x, (m * x + c) % q], switches[1, m, c])


def _steps(q: int) -> tuple[set[int], set[int]]:
    """The differences that join two switches of a column, on each side of the graph."""
    root = next(g for g in range(2, q) if len({pow(g, n, q) for n in range(q - 1)}) == q - 1)
    # Even powers of a primitive root, and their negatives, so that links go both ways.
    half = [pow(root, n, q) for n in range(0, (q - 1) // 2, 2)]
    steps = {sign * step % q for step in half for sign in (1, -1)}
    return steps, {step * root % q for step in steps}
