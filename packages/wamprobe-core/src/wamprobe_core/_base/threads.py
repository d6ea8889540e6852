"""Spreads work that frees the interpreter's lock, such as decoding, over the cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
T = TypeVar("T")


def in_threads(work: Callable[[Item], T], items: Iterable[Item], most: int = 0) -> list[T]:
    """The result of `work` for each item, in order, on `most` cores or else on all.

    The threads end with the call, so they are safe beside torch and in a forked process.
    """
    jobs = list(items)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    if (threads := min(len(jobs), most or cores or 1)) <= 1:
        return list(map(work, jobs))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, jobs))
