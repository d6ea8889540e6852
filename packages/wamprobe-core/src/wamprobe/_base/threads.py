"""Spreads work that frees the interpreter's lock, such as decoding, over the cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
T = TypeVar("T")


def in_threads(work: Callable[[Item], T], items: Iterable[Item]) -> list[T]:
    """The result of `work` for each item, in order, on every core that the process may use."""
    jobs = list(items)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    if (threads := min(len(jobs), cores or 1)) <= 1:
        return list(map(work, jobs))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, jobs))
