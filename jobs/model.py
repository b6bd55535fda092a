"""An objective of one's own: the misfit of a damped oscillation to measurements."""

import numpy as np

TIMES = np.linspace(0, 10, 200)


def oscillation(amplitude, damping, frequency, phase):
    return amplitude * np.exp(-damping * TIMES) * np.cos(frequency * TIMES + phase)


MEASURED = oscillation(2.0, 0.3, 4.0, 1.0)  # yours would come from a file


def loss(x):
    return np.mean((oscillation(*x) - MEASURED) ** 2)
