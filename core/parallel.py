"""Sharing work among threads. Child processes are not an option inside QGIS."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import TypeVar

from .blas import single_threaded_blas
from .progress import Progress

Item = TypeVar("Item")
Result = TypeVar("Result")

_CANCEL_POLL_SECONDS = 0.1


def run_all(
    task: Callable[[Item], Result], items: Sequence[Item], progress: Progress
) -> list[Result]:
    """`task` of each item, in order, computed on `progress.threads` threads."""
    results = []
    with thread_pool(progress.threads) as pool:
        progress.check()
        shared = stream(pool, task, items, len(items), progress)
        for result in shared if progress.threads > 1 else map(task, items):
            results.append(result)
            progress.update(len(results) / len(items))
    return results


def stream(
    executor: Executor,
    task: Callable[[Item], Result],
    items: Iterable[Item],
    ahead: int,
    progress: Progress,
) -> Generator[Result, None, None]:
    """Yield `task` of each item in order. At most `ahead` are under way, which bounds memory."""
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(executor.submit(task, item))
            if len(pending) >= ahead:
                yield _first_result(pending, progress)
        while pending:
            yield _first_result(pending, progress)
    finally:
        for future in pending:
            future.cancel()


def _first_result(pending: deque[Future[Result]], progress: Progress) -> Result:
    progress.check()
    while not wait([pending[0]], _CANCEL_POLL_SECONDS).done:
        progress.check()
    return pending.popleft().result()


@contextmanager
def thread_pool(threads: int) -> Iterator[Executor]:
    """A pool whose threads have the cores to themselves, and are gone when the block ends."""
    with single_threaded_blas():
        pool = ThreadPoolExecutor(threads, thread_name_prefix="kernelcover")
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)
