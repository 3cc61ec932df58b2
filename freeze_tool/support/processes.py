"""Spread Python's own work over the cores, which threads cannot do.

The workers are forked. So they have all that was worked out so far, and only results are sent back.
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

from freeze_tool.support import tools
from freeze_tool.support.errors import FreezeError

T = TypeVar("T")
R = TypeVar("R")

_MOST_WORKERS = 4
"""Each fills caches of its own, so more would cost more memory than they save time."""
_RUN = 12
"""Neighbouring items have much in common, so a worker takes this many in a row."""
_FEWEST_ITEMS = 40
_work: list[Callable[[int], Any]] = []


def _end_with_the_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _start(work: Callable[[int], Any]) -> None:
    _work.append(work)
    # Ctrl-C reaches every process of the terminal, and only the parent should answer it.
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    threading.Thread(target=_end_with_the_parent, daemon=True).start()


def _do(index: int) -> Any:
    return _work[0](index)


def in_processes(work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """Give the results in order. What `work` changes in memory may be lost."""
    workers = min(tools.cores(), _MOST_WORKERS)
    if workers == 1 or len(items) < _FEWEST_ITEMS:
        yield from map(work, items)
        return
    context = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(workers, context, _start, (lambda index: work(items[index]),))
    try:
        yield from pool.map(_do, range(len(items)), chunksize=_RUN)
    except BrokenProcessPool as error:
        raise FreezeError("one of freeze's processes was killed", "Free some memory.") from error
    finally:
        pool.shutdown(cancel_futures=True)
