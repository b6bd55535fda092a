#!/usr/bin/env python3
"""Compares the simulator's output with the observations, and writes score.json."""

import json
import sys
from pathlib import Path

simulated, observed = ([float(word) for word in Path(name).read_text().split()] for name in sys.argv[1:])
mean = sum(observed) / len(observed)
errors = [s - o for s, o in zip(simulated, observed, strict=True)]
nse = 1 - sum(error**2 for error in errors) / sum((o - mean) ** 2 for o in observed)  # Nash-Sutcliffe: 1 is perfect
Path("score.json").write_text(json.dumps({"nse": nse, "bias": abs(sum(errors)) / sum(observed)}))
