"""Runs tasks on this machine's cores, a few at a time, and yields their results in order."""

import ctypes
import os
import platform
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ContextDecorator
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
    reuse_freed_memory()
    return ThreadPoolExecutor(threads, _THREAD_NAME)


@cache
def reuse_freed_memory() -> None:
    """Have glibc keep a batch's arrays for the next, not return them to the kernel each time.

    These are the sizes that it would reach by itself, had it once freed a large array. Dask's
    workers are started with that adjustment turned off.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 64 * 2**20)
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 * 2**20)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


@cache
def _blas_libraries() -> Any:
    import scipy.linalg  # noqa: F401  # SciPy's own BLAS must be loaded to be found.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


class _SingleThreadedBlas(ContextDecorator):
    """Our threads already fill the cores, and idle BLAS threads spin long after each call.

    The last caller to leave restores the setting that the first one found.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._found: list[tuple[Any, int]] = []

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._found = [
                    (library, library.get_num_threads()) for library in _blas_libraries()
                ]
                for library, _ in self._found:
                    library.set_num_threads(1)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                for library, threads in self._found:
                    library.set_num_threads(threads)


_SINGLE_THREADED_BLAS = _SingleThreadedBlas()


def single_threaded_blas() -> _SingleThreadedBlas:
    """A context, or a decorator, for work that alternates passes with matrix algebra."""
    return _SINGLE_THREADED_BLAS
