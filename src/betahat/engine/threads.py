"""Runs tasks on this machine's cores, a few at a time, and yields their results in order."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from itertools import chain, islice
from typing import Any, TypeVar

import polars as pl

T = TypeVar("T")

_THREAD_NAME = "betahat-pass"


def thread_count() -> int:
    """As many as Polars uses, so container limits and POLARS_MAX_THREADS apply to both."""
    return pl.thread_pool_size()


def in_order(tasks: Iterable[Callable[[], T]]) -> Iterator[T]:
    waiting = iter(tasks)
    first = list(islice(waiting, 2))
    nested = threading.current_thread().name.startswith(_THREAD_NAME)
    if len(first) < 2 or nested:
        yield from (task() for task in chain(first, waiting))
        return
    threads = thread_count()
    running: deque[Future[T]] = deque()
    with single_threaded_blas():
        try:
            for task in chain(first, waiting):
                running.append(_pool(threads).submit(task))
                if len(running) > threads:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            wait([future for future in running if not future.cancel()])


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, _THREAD_NAME)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  # SciPy's own BLAS must be loaded to be found.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


_blas_lock = threading.Lock()
_blas_limits: list[Any] = []


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Our threads already fill the cores. The last caller to leave restores the first's setting."""
    with _blas_lock:
        _blas_limits.append(_blas().limit(limits=1))
    try:
        yield
    finally:
        with _blas_lock:
            _blas_limits.pop().restore_original_limits()
