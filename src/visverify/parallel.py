"""Parallel maps over threads and processes, and their progress bars."""

import multiprocessing
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from functools import cache
from typing import Any

from tqdm import tqdm

MAX_PROCESSES = 8  #: More are faster on a large machine, but take a job over 2 GB.

# A forked worker shares its parent's imports and arguments. Forking is unsafe on macOS.
_CONTEXT = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
_worker_function: Callable[[Any], Any]


class _ProgressBar(tqdm):
    monitor_interval = 0  # tqdm's monitor thread could hold a lock while a worker is forked.


# The default lock is a semaphore shared between processes, but only the parent draws bars.
_ProgressBar.set_lock(threading.RLock())


def show_progress[T](items: Iterable[T], description: str | None, total: int | None) -> Iterable[T]:
    """Return `items`, with a progress bar on stderr once they take 2 s. `description=None` shows no bar."""
    interval_s = 0.2 if sys.stderr.isatty() else 2  # A log file keeps every update.
    return _ProgressBar(
        items, description, total, leave=False, disable=description is None, delay=2, mininterval=interval_s
    )


def thread_map[T, R](
    function: Callable[[T], R], items: Sequence[T], max_workers: int, description: str | None = None
) -> Iterator[R]:
    """Yield `function(item)` for each of `items`, in order. An error cancels the calls not yet started."""
    executor = ThreadPoolExecutor(max_workers)
    try:
        yield from show_progress(executor.map(function, items), description, len(items))
    finally:
        executor.shutdown(cancel_futures=True)


def process_map[T, R](
    function: Callable[[T], R],
    items: Sequence[T],
    max_workers: int,
    description: str | None = None,
    *,
    while_waiting: Callable[[], object] | None = None,
) -> list[R]:
    """Return `function(item)` for each of `items`, in order. An error cancels the calls not yet started.

    `function` is sent to each process once, so bind large shared arguments to it with `functools.partial`.
    If there are worker processes, this one calls `while_waiting` as they run: use it for optional preloading.
    """
    process_count = min(max_workers, len(items), MAX_PROCESSES)
    if process_count < 2:
        return list(show_progress(map(function, items), description, len(items)))
    executor = ProcessPoolExecutor(process_count, _CONTEXT, _initialize_worker, (function,))
    try:
        results = executor.map(_call_worker_function, items)
        if while_waiting:
            while_waiting()
        return list(show_progress(results, description, len(items)))
    except BrokenExecutor as error:
        raise ChildProcessError(
            f"one of {process_count} worker processes died, possibly out of memory; lower `--cores`"
        ) from error
    finally:
        executor.shutdown(cancel_futures=True)


def memoize_function[K, R](function: Callable[[K], R]) -> Callable[[K], R]:
    """Return `function` with a cache. Unlike with `functools.cache`, concurrent calls share one result."""
    cached_function, locks = cache(function), dict[K, threading.Lock]()

    def get_result(key: K) -> R:
        with locks.setdefault(key, threading.Lock()):
            return cached_function(key)

    return get_result


def _initialize_worker(function: Callable[[Any], Any]) -> None:
    global _worker_function
    _worker_function = function
    threading.Thread(target=_terminate_with_parent, daemon=True).start()


def _call_worker_function(item: Any) -> Any:
    return _worker_function(item)


def _terminate_with_parent() -> None:
    """Without this, the worker of a killed job would block on its queue forever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        signal.raise_signal(signal.SIGKILL)
