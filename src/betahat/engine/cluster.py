"""Runs a pass on a Dask cluster. Only the task and small partial results travel."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from betahat.engine.merge import merge_all
from betahat.engine.threads import reuse_freed_memory
from betahat.errors import need_extra

_BRANCHES = 8
_INLINE_BYTES = 8_000_000


def merged(
    client: Any, task: Callable[[Any], Any], parts: Sequence[Any], advance: Callable[[], None]
) -> Any:
    """The parts' results, merged in order as a tree on the workers."""
    dask = need_extra("dask", "dask")
    level = leaves = _leaves(task, parts)
    # Futures of the results themselves would keep each alive until the end.
    ticks = [dask.delayed(_nothing)(leaf) for leaf in leaves]
    while len(level) > 1:
        level = [
            dask.delayed(merge_all)(level[i : i + _BRANCHES])
            for i in range(0, len(level), _BRANCHES)
        ]
    futures = client.compute([*ticks, *level])
    try:
        for done in need_extra("distributed", "dask").as_completed(
            futures[: len(ticks)], loop=client.loop
        ):
            done.result()
            advance()
        return futures[-1].result() if level else None
    finally:
        _release(futures)


def in_order(client: Any, task: Callable[[Any], Any], parts: Sequence[Any]) -> Iterator[Any]:
    """Each part's result in turn, with only a few waiting at a time."""
    leaves, window = _leaves(task, parts), 2 * max(sum(client.nthreads().values()), 1)
    for start in range(0, len(leaves), window):
        futures = client.compute(leaves[start : start + window])
        try:
            yield from (future.result() for future in futures)
        finally:
            _release(futures)


def _leaves(task: Callable[[Any], Any], parts: Sequence[Any]) -> list[Any]:
    """Graph nodes, so that Dask can run any of them again when a worker dies."""
    import cloudpickle
    from dask.delayed import Delayed, delayed

    payload = cloudpickle.dumps(task)
    # Dask runs a node where its inputs are, so a small task goes with each part to spread them out.
    shared = payload if len(payload) * len(parts) < _INLINE_BYTES else delayed(bytes)(payload)
    # As bytes, a part is opaque to Dask, which would otherwise take it apart to look for nodes.
    nodes = (part if isinstance(part, Delayed) else cloudpickle.dumps(part) for part in parts)
    return [delayed(_measure)(shared, node) for node in nodes]


def _measure(task: bytes, part: Any) -> Any:
    reuse_freed_memory()
    return pickle.loads(task)(pickle.loads(part) if isinstance(part, bytes) else part)


def _nothing(_: Any) -> None:
    return None


def _release(futures: Sequence[Any]) -> None:
    """Work that nothing waits for is dropped, which is how Ctrl-C reaches the workers."""
    for future in futures:
        future.release()
