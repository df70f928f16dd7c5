"""Work on many sets of rows, in parts that fit the cache and that several threads share."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

_WORDS_AT_ONCE = 130_000
_MOST_THREADS = 4


def in_parts[T](work: Callable[[slice], T], sets: int, words: int) -> list[T]:
    """The results, in order, for slices that cover so many sets of so many words each."""
    size = max(_WORDS_AT_ONCE // words, 1)
    parts = [slice(start, start + size) for start in range(0, sets, size)]
    if len(parts) < 2:
        return [*map(work, parts)]
    with ThreadPoolExecutor(min(os.process_cpu_count() or 1, _MOST_THREADS)) as pool:
        return list(pool.map(work, parts))
