"""Searches in sorted arrays, and work on long arrays."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from trailchain.engine.arrays import Bools, Ints

T = TypeVar("T")

CHUNK = 2**17


def pair_keys(major: Ints, minor: Ints, width: int) -> Ints:
    keys = major.astype(np.int64)
    keys *= width
    keys += minor
    return keys


def search(keys: NDArray[Any], wanted: NDArray[Any]) -> Ints:
    """How many of the sorted `keys` are below each wanted one. Only the stretch that matters is searched."""
    if not len(wanted):
        return np.arange(0)
    first, stop = np.searchsorted(keys, [wanted.min(), wanted.max()])
    place = np.searchsorted(keys[first:stop], wanted)
    place += first
    return place


def find(keys: Ints, wanted: Ints) -> tuple[Ints, Bools]:
    """Where each wanted key is among the sorted `keys`, and whether it is there at all."""
    place = np.minimum(search(keys, wanted), len(keys) - 1)
    return place, keys[place] == wanted if len(keys) else np.zeros(len(wanted), np.bool_)


def spans(starts: Ints, sizes: Ints) -> Ints:
    """The ranges of these starts and sizes, end to end."""
    offsets: Ints = np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
    return np.arange(len(offsets)) + offsets


def in_chunks(work: Callable[[slice], T], size: int, chunk: int | None = None, threads: int | None = None) -> list[T]:
    """Runs `work` on consecutive slices, on several threads. Small slices keep their temporaries in the cache."""
    chunk = chunk or CHUNK
    pool = ThreadPoolExecutor(threads or os.cpu_count())
    try:
        return list(pool.map(work, (slice(first, min(first + chunk, size)) for first in range(0, size, chunk))))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
