"""What a row of the record of evaluations holds."""

import functools
import struct
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from mpiga.core.arrays import Array, Table

COSTLY_SECONDS = 2e-3  # An evaluation that takes longer is always recorded.
CAUSE_BYTES = 240
UNKNOWN = -1  # is the step or the rank of a row whose older format did not have it
EVERY_SCENARIO = -1
# Evaluations outside the synchronous steps are keyed by numbers that no step reaches.
FIRST_TICKET = 2**32  # An asynchronous run gives each candidate a ticket.
FINAL_STEP = 2**60  # The finalists of a noisy run are keyed from here on.

# The numbers of these two enumerations are stored.


class Purpose(IntEnum):
    SEARCH = 0
    FINAL = 1  # A finalist of a noisy run is measured afresh.
    CHECK = 2  # A resume tests whether a stored value still holds.
    CONTROL = 3  # A rank that keeps failing tries a point that is known to succeed.
    REUSED = 4  # Another run has made the call.


class Outcome(IntEnum):
    SUCCESS = 0
    FAILURE = 1
    VOID = 2  # The failure does not count, and the point is tried again.
    RETRACTION = 3  # Rows are never rewritten, so this one makes an earlier failure void.


class Origin(NamedTuple):
    """Where in a run some evaluations belong."""

    step: int
    before: int = 0  # The run had completed this many evaluations.
    generation: int = 0
    is_numbered: bool = False  # Each slot takes one evaluation, so its number is known in advance.
    purpose: Purpose = Purpose.SEARCH
    scenario: int = EVERY_SCENARIO  # Ranks that share a candidate each get one of its scenarios.


class Key(NamedTuple):
    """Names one call of the objective. A resume that comes to the same call takes the recorded result."""

    step: int
    slot: int
    turn: int  # A local search makes many evaluations in one slot.
    repeat: int  # An evaluation may take several calls: for its scenarios, and to average its noise.
    genome: bytes


KEY_COLUMNS = ("step", "slot", "turn", "repeat")
_SINGLE_COLUMNS = [
    ("session", "i"),
    ("rank", "i"),
    ("purpose", "B"),
    ("before", "q"),
    ("generation", "q"),
    ("step", "q"),
    ("turn", "i"),
    ("repeat", "i"),
    ("seconds", "f"),
    ("slot", "q"),
    ("evaluation", "q"),
    ("outcome", "B"),
]


class Layout(NamedTuple):
    """The sizes of the columns. All rows of a file have the same layout."""

    values: int  # They are laid out as `Ranking` says.
    gene_type: str
    genome_width: int
    constraints: tuple[str, ...] = ()  # and outputs
    has_causes: bool = False


SINGLES = struct.Struct("<" + "".join(code for _, code in _SINGLE_COLUMNS))


@functools.cache
def row_type(layout: Layout) -> np.dtype[np.void]:
    return np.dtype(
        [
            *((name, f"<{code}") for name, code in _SINGLE_COLUMNS),
            ("cause", f"S{CAUSE_BYTES if layout.has_causes else 1}"),
            ("values", "<f8", (layout.values,)),
            ("constraints", "<f8", (len(layout.constraints),)),
            ("genes", layout.gene_type, (layout.genome_width,)),
        ]
    )


def columns_of(rows: Array) -> Table:
    return {name: rows[name] for name in rows.dtype.names or ()}


def taken(table: Table, rows: Array | slice) -> Table:
    return {name: column[rows] for name, column in table.items()}


def joined(tables: list[Table]) -> Table:
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def keys_of(table: Table) -> list[Key]:
    numbers = (table[name].tolist() for name in KEY_COLUMNS)
    genomes = (genome.tobytes() for genome in table["genes"])
    return list(map(Key, *numbers, genomes, strict=True))


def named_numbers(values: Array, constraints: Array, constraint_names: tuple[str, ...]) -> dict[str | int, float]:
    """A row's values by their place, and its constraints by their names."""
    numbers: dict[str | int, float] = dict(enumerate(values.tolist()))
    numbers.update(zip(constraint_names, constraints.tolist(), strict=True))
    return numbers
