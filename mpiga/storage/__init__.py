"""The run folder and its HDF5 file. Nothing here knows about genetics."""

from collections.abc import Iterator

_STRIPE_BYTES = 2**23


def stripes(size: int, row_bytes: int) -> Iterator[tuple[int, int]]:
    """The limits of the pieces in which a population is read and written."""
    rows = max(1, _STRIPE_BYTES // max(row_bytes, 1))
    return ((start, min(start + rows, size)) for start in range(0, size, rows))
