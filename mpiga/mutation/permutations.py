"""Moves that keep a permutation a permutation."""

from mpiga.arrays import Array
from mpiga.jit import kernel
from mpiga.mutation.base import Mutation
from mpiga.settings import Probability
from mpiga.spaces import Permutation
from mpiga.streams import two_below, uniform


class Reverse(Mutation):
    """Reverses a segment of two genes or more, in a child with `probability`. On a tour it is a 2-opt move."""

    kind = "reverse"
    spaces = (Permutation,)

    probability: Probability = 0.3

    def mutate(self, space: Permutation, children: Array, keys: Array) -> None:
        if space.size > 1:
            _reverse(children, keys, self.probability)


@kernel
def _reverse(children: Array, keys: Array, probability: float) -> None:
    for i in range(len(children)):
        if uniform(keys[i], 0) < probability:
            child = children[i]
            first, last = two_below(keys[i], 1, len(child))
            while first < last:
                child[first], child[last] = child[last], child[first]
                first, last = first + 1, last - 1
