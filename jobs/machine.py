"""Fogel's task for evolutionary programming: a finite-state machine that predicts a sequence."""

from itertools import pairwise

SEQUENCE = [1, 0, 1, 1, 1, 0, 0, 1] * 5


def correct_predictions(x):
    """Gene 2 * state + symbol holds the next state, times 2, plus the symbol that the machine predicts."""
    table, state, correct = x.tolist(), 0, 0
    for seen, coming in pairwise(SEQUENCE):
        state, predicted = divmod(table[2 * state + seen], 2)
        correct += predicted == coming
    return correct
