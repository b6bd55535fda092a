"""The first tours: built greedily with some chance, and shortened by 2-opt and Or-opt among near neighbors."""

import numpy as np

from mpiga.core.arrays import Array, Word
from mpiga.core.jit import inline, kernel
from mpiga.core.streams import SAMPLING, below, draw, keys_for, shuffle, uniform
from mpiga.problems.roads import Roads, between, is_gain
from mpiga.problems.tsp import TSP

_GREED = 0.5  # the chance of taking each near neighbor in turn


def short_tours(tsp: TSP, count: int) -> Array:
    """For algorithms that cannot build their own."""
    tours = tsp.space.sample(keys := keys_for(0, SAMPLING, 0, np.arange(count)))
    open_with(tsp.roads, tours, keys, keeps_given=False)
    return tours


def open_with(roads: Roads, tours: Array, keys: Array, *, keeps_given: bool) -> None:
    """With `keeps_given`, a tour that is shorter than the one built for it is the one to be shortened."""
    place, queue, is_queued = *np.empty((2, tours.shape[1]), np.int64), np.empty(tours.shape[1], bool)
    for tour, key in zip(tours, keys, strict=True):
        built = tour.copy()
        _build(roads, built, key, place)
        if not keeps_given or tour_length(roads, built) < tour_length(roads, tour):
            tour[:] = built
        _shorten(roads, tour, ~key, place, queue, is_queued)


@kernel
def tour_length(roads: Roads, tour: Array) -> float:
    total = 0.0
    for i in range(len(tour)):
        total += between(roads, tour[i - 1], tour[i])
    return total


@kernel
def _build(roads: Roads, tour: Array, key: Word, place: Array) -> None:
    for i in range(len(tour)):
        tour[i] = place[i] = i
    for i in range(len(tour)):
        own, choice = draw(key, i), -1
        for k in range(roads.near.shape[1] if i else 0):
            if place[roads.near[tour[i - 1], k]] >= i:
                if choice >= 0 and _is_outlier(roads, tour[i - 1], roads.near[tour[i - 1], k]):
                    break
                choice = place[roads.near[tour[i - 1], k]]
                if uniform(own, k) < _GREED:
                    break
        if choice < 0:  # the nearest of a few hundred
            first, least = below(own, -1, len(tour) - i), np.inf
            for turn in range(min(300 if i else 1, len(tour) - i)):
                other = i + (first + turn) % (len(tour) - i)
                length = between(roads, tour[i - 1], tour[other])
                if length < least:
                    choice, least = other, length
        tour[i], tour[choice] = tour[choice], tour[i]
        place[tour[i]], place[tour[choice]] = i, choice


@inline
def _is_outlier(roads: Roads, a: int, b: int) -> bool:
    return roads.outlier < np.inf and between(roads, a, b) > roads.outlier


@inline
def _at(tour: Array, i: int) -> int:
    return int(np.int64(tour[i - len(tour) if i >= len(tour) else i]))


@kernel
def _reverse(tour: Array, place: Array, first: int, count: int) -> None:
    """Round the ring."""
    size = len(tour)
    i, j = first % size, (first + count - 1) % size
    for _ in range(count // 2):
        one, other = tour[np.uint64(j)], tour[np.uint64(i)]
        tour[np.uint64(i)], tour[np.uint64(j)], place[one], place[other] = one, other, i, j
        i, j = i + 1 if i + 1 < size else 0, j - 1 if j else size - 1


@kernel
def _shorten(roads: Roads, tour: Array, key: Word, place: Array, queue: Array, is_queued: Array) -> None:
    """Only cities whose edges have changed are looked at again."""
    size, head = len(tour), 0
    for i in range(size):
        place[tour[i]], queue[i], is_queued[i] = i, i, True
    shuffle(key, 0, queue)
    waiting = size
    while waiting:
        city, head, waiting = queue[head], (head + 1) % size, waiting - 1
        is_queued[city], ends = False, (-1, -1, -1, -1, -1, -1)
        if not roads.is_directed:
            ends = _two_opt(roads, tour, place, city)
        for end in ends if ends[0] >= 0 else _or_opt(roads, tour, place, city):
            if end >= 0 and not is_queued[end]:
                queue[(head + waiting) % size], is_queued[end], waiting = end, True, waiting + 1


@inline
def _two_opt(roads: Roads, tour: Array, place: Array, a: int) -> tuple[int, int, int, int, int, int]:
    """Makes the first move that helps, and returns the cities at the changed edges."""
    size = len(tour)
    for way in (1, -1):
        b = _at(tour, place[a] + way)
        old = between(roads, a, b)
        for k in range(roads.near.shape[1]):
            c = np.int64(roads.near[a, k])
            gain = old - between(roads, a, c)
            if gain <= 0:
                break
            d = _at(tour, place[c] + way)
            removed, added = between(roads, c, d), between(roads, b, d)
            if is_gain(roads, gain + removed - added, abs(old) + abs(gain) + abs(removed) + abs(added)):
                first, last = (place[b], place[c]) if way > 0 else (place[c], place[b])
                count = (last - first) % size + 1
                if 2 * count > size:  # reversing the rest makes the same ring
                    first, count = last + 1, size - count
                _reverse(tour, place, first, count)
                return a, b, int(c), d, -1, -1
    return -1, -1, -1, -1, -1, -1


@inline
def _or_opt(roads: Roads, tour: Array, place: Array, last: int) -> tuple[int, int, int, int, int, int]:
    """Moves up to three cities that end in `last` to stand before one of its near neighbors."""
    size, after = len(tour), _at(tour, place[last] + 1)
    for count in range(1, min(4, size - 2)):
        start = (place[last] - count + 1) % size
        first, before = _at(tour, start), _at(tour, start - 1)
        inward, outward = between(roads, before, first), between(roads, last, after)
        gain = inward + outward - between(roads, before, after)
        magnitude = abs(inward) + abs(outward) + abs(gain)
        for k in range(roads.near.shape[1]):
            d = np.int64(roads.near[last, k])
            passed, c = (place[d] - start) % size - count, _at(tour, place[d] - 1)
            onward = between(roads, last, d)
            if onward >= gain:
                break
            if passed <= 0:
                continue
            removed, added = between(roads, c, d), between(roads, c, first)
            if is_gain(roads, gain + removed - added - onward, magnitude + abs(removed) + abs(added) + abs(onward)):
                # Two neighboring stretches trade places by three reversals. Of the ring's three, the longest stays.
                others = size - count - passed
                begin, one, two = (start, count, passed) if passed <= others else (place[d], others, count)
                _reverse(tour, place, begin, one)
                _reverse(tour, place, begin + one, two)
                _reverse(tour, place, begin, one + two)
                return before, first, last, after, c, int(d)
    return -1, -1, -1, -1, -1, -1
