"""Parallel genetic algorithms on MPI, with the same answer on any number of ranks."""

import lazy_loader

from mpiga.parallel.safety import guard_script

guard_script()

# The names are in __init__.pyi. Loading them at first use keeps `mpiga --help` and `mpiga show` quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
