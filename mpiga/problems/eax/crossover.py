"""Edge assembly crossover. A child is tour A with the edges of an AB-cycle exchanged, and its subtours joined again.

It is kept as the few ports whose `mates` differ from A's, so that trying one takes far less than a pass over the tour.
"""

from typing import NamedTuple, Self

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.jit import inline, kernel
from mpiga.core.streams import below, draw
from mpiga.problems.eax.cycles import NONE, beside, find_cycles
from mpiga.problems.roads import Roads, between, is_gain

_MANY_CITIES, _FEW_NEIGHBORS = 60, 5  # a larger subtour is sure to have a cheap way out among so few


class Buffers(NamedTuple):
    """Room to work in, as kernels cannot allocate."""

    entropy: Array  # -p log p, by how many tours have an edge
    free: Array
    marked: Array  # the cities of the subtour that is being joined
    place: Array  # of each city in A
    tour: Array
    wanted: Array
    seen: Array
    differing: Array
    walk: Array
    ports: Array
    cycles: Array
    starts: Array
    mates: Array
    touched: Array  # the ports whose mates have been set
    kept: Array  # those of the best child, each followed by its mate
    cuts: Array  # the places after which A is cut, in order; segment i ends at cut i
    segment: Array  # by the places at its ends
    subtour: Array  # by segment
    sizes: Array  # by subtour

    @classmethod
    def of(cls, cities: int, tours: int) -> Self:
        shares = np.arange(tours + 2) / tours
        numbers = np.full((len(cls._fields) - 3, 12 * cities), NONE, np.int32)
        shop = cls(-shares * np.log(np.maximum(shares, 1e-300)), *np.zeros((2, 2 * cities), bool), *numbers)
        shop.mates[: 2 * cities] = (np.arange(2 * cities) + np.tile([-1, 1], cities)) % (2 * cities)
        return shop


@kernel
def assemble(
    roads: Roads,
    by_tour: Array,
    by_city: Array,
    tours: Array,
    mates: Array,
    gaps: Array,
    keys: Array,
    children: int,
    shop: Buffers,
) -> None:
    """Replaces each tour by its best child with its mate, if one is shorter. The mate is longer by `gaps`."""
    for i in range(len(tours)):
        a, key, best, kept = tours[i], keys[i], 0.0, 0
        count = find_cycles(a, by_tour[mates[i]], roads.is_directed, draw(key, 0), children, shop)
        # Tours that differ in few cycles have children to spare, for random sets of them.
        for child in range(min(children, 2 ** min(count, 20) - 2 + (count == 1))):
            touched, change = 0, 0.0
            for cycle in range(child, child + 1) if child < count else range(count):
                if child < count or below(draw(key, child), cycle, 2):
                    touched, change = _exchange(roads, a, cycle, touched, change, shop)
            touched, change = _reconnect(roads, a, touched, change, shop)
            if roads.outlier < np.inf:
                change = _net_change(roads, a, touched, shop)
            if change < -roads.rounding and abs(change - gaps[i]) > roads.rounding:  # a copy of the mate adds nothing
                merit = -change / max(_entropy_loss(a, by_city, roads.is_directed, touched, shop), 1e-8)
                if merit > best:
                    best, kept = merit, touched
                    for j in range(touched):
                        shop.kept[2 * j], shop.kept[2 * j + 1] = shop.touched[j], shop.mates[shop.touched[j]]
            for j in range(touched):
                shop.mates[shop.touched[j]] = beside(shop.touched[j], len(a))
        if kept:
            _rewrite(a, kept, shop)


@inline
def _link(one: int, other: int, touched: int, shop: Buffers) -> int:
    shop.mates[one], shop.mates[other] = other, one
    shop.touched[touched], shop.touched[touched + 1] = one, other
    return touched + 2


@inline
def _span(roads: Roads, a: Array, one: int, other: int) -> float:
    """The length of an edge between two ports."""
    source, target = (one, other) if one & 1 else (other, one)
    return between(roads, a[np.uint64(source >> 1)], a[np.uint64(target >> 1)])


@inline
def _exchange(roads: Roads, a: Array, cycle: int, touched: int, change: float, shop: Buffers) -> tuple[int, float]:
    first, end = shop.starts[cycle], shop.starts[cycle + 1]
    for j in range(first, end, 2):
        port, other, following = shop.cycles[j], shop.cycles[j + 1], shop.cycles[j + 2 if j + 2 < end else first]
        change += _span(roads, a, other, following) - _span(roads, a, port, other)
        touched = _link(other, following, touched, shop)
    return touched, change


@inline
def _ends(segment: int, count: int, size: int, shop: Buffers) -> tuple[int, int]:
    first = shop.cuts[segment - 1 if segment else count - 1] + 1
    return first if first < size else 0, shop.cuts[segment]


@kernel
def _find_subtours(size: int, touched: int, shop: Buffers) -> tuple[int, int]:
    """Returns how many segments A is cut into, and how many subtours they make."""
    count = subtours = 0
    for j in range(touched):
        if shop.touched[j] & 1:
            shop.cuts[count], count = shop.touched[j] >> 1, count + 1
    gap = count // 3 + 1
    while gap:  # Shell's sort
        for j in range(gap, count):
            cut, k = shop.cuts[j], j
            while k >= gap and shop.cuts[k - gap] > cut:
                shop.cuts[k], k = shop.cuts[k - gap], k - gap
            shop.cuts[k] = cut
        gap = gap // 3 + 1 if gap > 2 else gap - 1
    for segment in range(count):
        first, last = _ends(segment, count, size, shop)
        shop.segment[first], shop.segment[last], shop.subtour[segment] = segment, segment, NONE
    for start in range(count):
        segment, port, cities = start, 2 * shop.cuts[start] + 1, 0
        while shop.subtour[segment] == NONE:
            first, last = _ends(segment, count, size, shop)
            shop.subtour[segment], cities = subtours, cities + last - first + 1 + size * (last < first)
            port = shop.mates[2 * first if port & 1 else 2 * last + 1]
            segment = shop.segment[port >> 1]
        shop.sizes[subtours], subtours = cities, subtours + (cities > 0)
    return count, subtours


@kernel
def _reconnect(roads: Roads, a: Array, touched: int, change: float, shop: Buffers) -> tuple[int, float]:
    """Joins the smallest subtour to another by the cheapest exchange of two edges, until there is only one."""
    size = len(a)
    count, subtours = _find_subtours(size, touched, shop)
    for _ in range(subtours - 1):
        smallest = 0
        for subtour in range(subtours):
            smallest = subtour if shop.sizes[subtour] < shop.sizes[smallest] else smallest
        members = 0
        for segment in range(count):
            if shop.subtour[segment] == smallest:
                first, last = _ends(segment, count, size, shop)
                for place in range(first, last + 1 + size * (last < first)):
                    shop.tour[members], members = a[np.uint64(place if place < size else place - size)], members + 1
        cost, inner, outer = _way_out(roads, a, members, shop)
        inner_mate, outer_mate = shop.mates[inner], shop.mates[outer]
        touched, change = _link(inner_mate, outer_mate, _link(inner, outer, touched, shop), shop), change + cost
        target = shop.subtour[np.searchsorted(shop.cuts[:count], outer >> 1) % count]
        for segment in range(count):
            shop.subtour[segment] = target if shop.subtour[segment] == smallest else shop.subtour[segment]
        shop.sizes[target], shop.sizes[smallest] = shop.sizes[target] + members, size + 1
    return touched, change


@inline
def _way_out(roads: Roads, a: Array, members: int, shop: Buffers) -> tuple[float, int, int]:
    """The cheapest edge from a port of the cities in `shop.tour` to one of another subtour."""
    cities, marked, near, best = shop.tour[:members], shop.marked, roads.near, (np.inf, 0, 0)
    for city in cities:
        marked[np.uint64(city)] = True
    width = min(_FEW_NEIGHBORS, near.shape[1]) if members > _MANY_CITIES else near.shape[1]
    for _ in range(2):
        for city in cities:
            for k in range(width):
                if not marked[near[np.uint64(city), k]]:
                    best = _cheaper(roads, a, city, near[np.uint64(city), k], best, shop)
        if best[0] < np.inf:
            break
        width = near.shape[1]
    if best[0] == np.inf:  # a cluster far from all else: the nearest city to one of its own, and back from that
        other, least = 0, np.inf
        for city in range(len(a)):
            length = between(roads, cities[0], city)
            if length < least and not marked[city]:
                other, least = city, length
        for city in cities:
            best = _cheaper(roads, a, city, other, best, shop)
    for city in cities:
        marked[np.uint64(city)] = False
    return best


@inline
def _cheaper(
    roads: Roads, a: Array, city: int, other: int, best: tuple[float, int, int], shop: Buffers
) -> tuple[float, int, int]:
    here, there, bridge = 2 * shop.place[city], 2 * shop.place[other], between(roads, city, other)
    for inner in range(here + roads.is_directed, here + 2):
        partial = bridge - _span(roads, a, inner, shop.mates[inner])
        for outer in range(there, there + 2 - roads.is_directed):
            cost = partial - _span(roads, a, outer, shop.mates[outer])
            if cost < best[0] - roads.least:
                cost += _span(roads, a, shop.mates[inner], shop.mates[outer])
                best = (cost, inner, outer) if cost < best[0] else best
    return best


@kernel
def _net_change(roads: Roads, a: Array, touched: int, shop: Buffers) -> float:
    """Of the length, or 0 if it is no gain. A running sum loses its digits to an outlier that comes and goes."""
    change = magnitude = 0.0
    for j in range(touched):
        port = shop.touched[j]
        old, new = beside(port, len(a)), shop.mates[port]
        if old != new and shop.seen[port] == NONE:
            shop.seen[port] = 0
            removed, added = _span(roads, a, port, old), _span(roads, a, port, new)
            change += (added - removed) / 2  # each edge has two ports
            magnitude += abs(added) + abs(removed)
    for j in range(touched):
        shop.seen[shop.touched[j]] = NONE
    return change if is_gain(roads, -change, magnitude) else 0.0


@inline
def _entropy_loss(a: Array, by_city: Array, is_directed: bool, touched: int, shop: Buffers) -> float:
    """Of the population's edges, if this child took A's place."""
    loss, entropy = 0.0, shop.entropy
    for j in range(touched):
        port = shop.touched[j]
        city, old, new = a[port >> 1], a[beside(port, len(a)) >> 1], a[shop.mates[port] >> 1]
        if old == new or shop.seen[port] != NONE:
            continue
        shop.seen[port], with_old, with_new = 0, np.int32(0), np.int32(0)
        for side in range(port & 1, (port & 1) + 1) if is_directed else range(2):
            for neighbor in by_city[city, side]:
                with_old, with_new = np.int32(with_old + (neighbor == old)), np.int32(with_new + (neighbor == new))
        loss += entropy[with_old] - entropy[with_old - 1] + entropy[with_new] - entropy[with_new + 1]
    for j in range(touched):
        shop.seen[shop.touched[j]] = NONE
    return loss


@inline
def _rewrite(a: Array, kept: int, shop: Buffers) -> None:
    for j in range(kept):
        shop.mates[shop.kept[2 * j]] = shop.kept[2 * j + 1]
    port = np.uint32(0)
    for place in range(len(a)):
        shop.tour[place], port = a[port >> np.uint32(1)], np.uint32(shop.mates[port ^ np.uint32(1)])
    for place in range(len(a)):
        a[place] = shop.tour[place]
    for j in range(kept):
        shop.mates[shop.kept[2 * j]] = beside(shop.kept[2 * j], len(a))
