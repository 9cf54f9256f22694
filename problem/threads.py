"""BLAS threads, kept off the matrices that are too small for them.

NumPy and SciPy each bring a pool, whose threads spin for a while after a call. On matrices of a few
hundred columns the two pools take the cores from each other, which can cost ten times the work.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from threading import Lock
from typing import Any

_limiting = Lock()


def threads_for(entries: int) -> AbstractContextManager[None]:
    """One thread for work on a matrix of so many entries, unless it is large. Tiny ones get one
    from BLAS itself."""
    return one_thread() if 1_000 < entries < 1_000_000 else nullcontext()


@contextmanager
def one_thread() -> Iterator[None]:
    if not _limiting.acquire(blocking=False):  # the limit is the process's, so one caller owns it
        yield
        return
    try:
        with _pools().limit(limits=1, user_api="blas"):
            yield
    finally:
        _limiting.release()


@cache
def _pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
