"""Refusing what cannot fit, before any of it is made."""

from decimal import Decimal

import psutil

from mpiga.core.errors import InputError

MODEL_VECTORS = 14  # of 2^L floats, at the peak of a generation


def require_memory(needed: int, what: str, cure: str = "use fewer bits") -> None:
    if needed > (free := psutil.virtual_memory().available):
        gigabytes = Decimal(needed) / 10**9  # it can be beyond any float
        amount = f"{gigabytes:,.1f}" if gigabytes < 10**9 else f"{gigabytes:.1e}"
        raise InputError(f"{what} needs {amount} GB of memory, and {free / 1e9:,.1f} GB is free; {cure}")


def require_model(length: int) -> None:
    if length > 10**4:
        raise InputError(
            f"the exact model of {length:,} bits needs over 2^{length + 6} bytes of memory; use 25 bits or so"
        )
    require_memory(MODEL_VECTORS * 8 << length, f"the exact model of {length} bits")
