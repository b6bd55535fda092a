"""Small engineering problems for the example jobs."""

import numpy as np


def can_area(x):
    radius, height = x
    return 2 * np.pi * radius * (radius + height)


def holds_a_liter(x):
    """Feasible at 0 or below."""
    radius, height = x
    return 1000 - np.pi * radius**2 * height


def beam(p):
    """A cantilever of 1 m with 1 kN at its tip."""
    density, stiffness, strength = {"steel": (7850, 200e9, 250e6), "aluminum": (2700, 69e9, 240e6)}[p["material"]]
    width, height = p["width"], p["height"]
    return {
        "mass": density * width * height,
        "sag": 4e3 / (stiffness * width * height**3),
        "overstress": 6e3 / (width * height**2) / strength - 1,
    }


def distances(x):
    """From a house to five places in town. The Pareto front is the pentagon between them."""
    places = np.array([(0, 3), (3, 1), (2, -2), (-2, -3), (-3, 1)])
    return np.linalg.norm(places - x, axis=1)


def spring(p):
    """How far a helical spring is from a rate of 5 N/mm; lengths are in mm."""
    shear = {"steel": 79_000, "bronze": 41_000}[p["material"]]
    return abs(shear * p["wire"] ** 4 / (8 * p["diameter"] ** 3 * p["coils"]) - 5)
