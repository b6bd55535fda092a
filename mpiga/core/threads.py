"""Holds BLAS to one thread, so that its rounding cannot depend on how many cores a rank has."""

import functools
import sys
from contextlib import AbstractContextManager
from typing import Any


def one_thread() -> AbstractContextManager[Any]:
    """It covers NumPy, and SciPy if that has been imported."""
    return _blas(has_scipy="scipy.linalg" in sys.modules).limit(limits=1)  # type: ignore[no-any-return]


@functools.cache
def _blas(*, has_scipy: bool) -> Any:
    """The search for libraries is slow, so it is repeated only once SciPy has loaded its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
