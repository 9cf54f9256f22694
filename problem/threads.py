"""Threads for work on many small matrices: our own, with those of BLAS kept off them.

NumPy and SciPy each bring a pool, whose threads spin for a while after a call. On matrices of a few
hundred columns the two pools take the cores from each other, which can cost ten times the work.
"""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from functools import cache
from threading import Lock
from typing import Any

_WORKERS = min(os.cpu_count() or 1, 3)  # more would only wait for Python's own lock
_limiting = Lock()
_in_worker = ContextVar("in_worker", default=False)


def side_by_side[T, R](job: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """As `map`, but a few items at a time, for a `job` that is mostly NumPy's loops.

    The results are those of `map`. Within a job, this is `map` itself.
    """
    if len(items) < 2 or _in_worker.get():
        yield from map(job, items)
        return

    def work(item: T) -> R:
        _in_worker.set(True)
        return job(item)

    started: deque[Future[R]] = deque()
    with one_thread(), ThreadPoolExecutor(_WORKERS) as pool:
        for item in items:
            started.append(pool.submit(copy_context().run, work, item))  # it holds `np.errstate`
            if len(started) > _WORKERS:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()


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
