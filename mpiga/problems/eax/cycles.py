"""AB-cycles: closed walks that take an edge of tour A and one of tour B in turn.

Cities go by their places in A. Place p has the *ports* 2p, toward the place before, and 2p + 1, toward the one after.
A cycle is a list of ports: A joins the first to the second, and B the second to the third, and so on round.
"""

from typing import Any

from mpiga.core.arrays import Array, Word
from mpiga.core.jit import inline, kernel
from mpiga.core.streams import below, draw

NONE = -1


@inline
def beside(port: int, size: int) -> int:
    """The port to which A joins this one."""
    other = port + 2 * (port & 1) - 1
    return 0 if other == 2 * size else 2 * size - 1 if other < 0 else other


@kernel
def find_cycles(a: Array, b: Array, is_directed: bool, key: Word, most: int, shop: Any) -> int:
    """`b` has each city's neighbors. Fills `shop.cycles`, with limits in `shop.starts`, and returns their count."""
    size, differing, count = len(a), _mark_differences(a, b, is_directed, shop), 0
    free, wanted, walk, seen = shop.free, shop.wanted, shop.walk, shop.seen
    length = turn = shop.starts[0] = 0
    while count < most and (length or differing):
        turn += 1
        if length:
            here = walk[length - 1]
        else:
            pick = below(key, turn, differing)
            here = shop.differing[pick]
            if not (free[2 * here] or free[2 * here + 1]) or (is_directed and not free[2 * here + 1]):
                differing, shop.differing[pick] = differing - 1, shop.differing[differing - 1]
                continue
            walk[0], seen[2 * here], length = here, 0, 1
        side, coin = (length - 1) & 1, below(draw(key, turn), 0, 2)
        if side == 0:  # along A; a directed walk goes forward on A and backward on B
            port = 2 * here + (1 if is_directed else coin if free[2 * here + coin] else 1 - coin)
            free[port] = free[beside(port, size)] = False
            there, shop.ports[length - 1], shop.ports[length] = beside(port, size) >> 1, port, beside(port, size)
        else:
            port = 2 * here + (0 if is_directed else coin if wanted[2 * here + coin] != NONE else 1 - coin)
            there, wanted[port] = wanted[port], NONE
            wanted[2 * there + (is_directed or wanted[2 * there] != here)] = NONE
        # The walk closes a cycle when it comes back to a place after an even number of edges.
        mark = 2 * there + (length & 1)
        start = seen[mark]
        if start == NONE:
            walk[length], seen[mark], length = there, length, length + 1
            continue
        end = shop.starts[count]
        for i in range(length - start):
            shop.cycles[end + i] = shop.ports[start + (start & 1) + i]
        shop.starts[count + 1], count = end + length - start, count + 1
        length = _cut_back(length, start, shop)
    _cut_back(length, 0, shop)
    return count


@inline
def _cut_back(length: int, start: int, shop: Any) -> int:
    """Forgets the walk beyond `start`, and all of it if that is its beginning. Returns its new length."""
    kept = start + 1 if start else 0
    for i in range(kept, length):
        shop.seen[2 * shop.walk[i] + (i & 1)] = NONE
    return kept


@inline
def _mark_differences(a: Array, b: Array, is_directed: bool, shop: Any) -> int:
    """Notes the ports whose edges B lacks, the places that B would join instead, and the places that have any."""
    size, count, before = len(a), 0, a[-1]
    for place in range(size):
        shop.place[a[place]] = place
    for place in range(size):
        city, after = a[place], a[place + 1 if place + 1 < size else 0]
        one, other = b[city, 0], b[city, 1]
        if not is_directed and (one == after or other == before):
            one, other = other, one
        if (one ^ before) | (other ^ after):
            shop.free[2 * place], shop.free[2 * place + 1] = one != before, other != after
            shop.wanted[2 * place] = shop.place[one] if one != before else NONE
            shop.wanted[2 * place + 1] = shop.place[other] if other != after else NONE
            shop.differing[count], count = place, count + 1
        before = city
    return count
