"""The theory of the simple genetic algorithm, made executable. docs/theory.md is the tutorial.

A population is a vector of shares with an entry for each bit string, in numerical order: "011" has entry 3.
"""

from mpiga.spaces.schemata import Schema
from mpiga.theory.counting import all_schemata, hyperplanes, sampled_hyperplanes, schemata_of_order
from mpiga.theory.crossovers import disruption, reachable_children
from mpiga.theory.equations import gain_generators, gain_terms, gains, loss_generators, loss_terms, losses
from mpiga.theory.exact import ExactModel
from mpiga.theory.markov import MarkovChain
from mpiga.theory.mixing import mix, mixing_matrix
from mpiga.theory.strings import all_strings, share_of, shares, tabulate
from mpiga.theory.theorem import remainder_copies, schema_bound, schema_table
from mpiga.theory.timing import master_worker_optimum, master_worker_speedup, takeover_time, torus_takeover_time
from mpiga.theory.tracking import last_schemata, tracked, unmet_assumptions

__all__ = [
    "ExactModel",
    "MarkovChain",
    "Schema",
    "all_schemata",
    "all_strings",
    "disruption",
    "gain_generators",
    "gain_terms",
    "gains",
    "hyperplanes",
    "last_schemata",
    "loss_generators",
    "loss_terms",
    "losses",
    "master_worker_optimum",
    "master_worker_speedup",
    "mix",
    "mixing_matrix",
    "reachable_children",
    "remainder_copies",
    "sampled_hyperplanes",
    "schema_bound",
    "schema_table",
    "schemata_of_order",
    "share_of",
    "shares",
    "tabulate",
    "takeover_time",
    "torus_takeover_time",
    "tracked",
    "unmet_assumptions",
]
