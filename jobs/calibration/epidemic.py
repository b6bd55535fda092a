#!/usr/bin/env python3
"""An SIR epidemic, as a stand-alone simulator: reads a namelist, and writes the number of sick people on each day."""

import sys
from pathlib import Path


def slopes(state):
    susceptible, sick = state
    infections = settings["contact"] * susceptible * sick / settings["people"]
    return -infections, infections - sick / settings["days_sick"]


def moved(state, slope, dt):
    return [value + dt * change for value, change in zip(state, slope, strict=True)]


def runge_kutta(state, dt):
    a = slopes(state)
    b = slopes(moved(state, a, dt / 2))
    c = slopes(moved(state, b, dt / 2))
    d = slopes(moved(state, c, dt))
    return moved(state, [(w + 2 * x + 2 * y + z) / 6 for w, x, y, z in zip(a, b, c, d, strict=True)], dt)


lines = (line.partition("=") for line in Path(sys.argv[1]).read_text().splitlines() if "=" in line)
settings = {name.strip(): float(value) for name, _, value in lines}
state, days = [settings["people"] - settings["first_sick"], settings["first_sick"]], []
for day in range(int(settings["days"])):
    days.append(state[1])
    for _ in range(2):
        state = runge_kutta(state, 0.5)
    if not 0 <= min(state) <= max(state) <= settings["people"]:
        sys.exit(f"diverged on day {day}")
Path("sick.out").write_text("".join(f"{sick:.6E}\n" for sick in days))
