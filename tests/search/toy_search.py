"""A search with the engine's contract, a known answer, and nodes that sleep instead of working."""

import os
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ensemble_explorer.search.engine import Slice
from ensemble_explorer.search.problem import Candidate, Partition

FREE = 2


@dataclass(frozen=True)
class Toy:
    """Find the largest of ``2 ** bits`` scores, one bit of its index at a time."""

    bits: int = 8
    seed: int = 0
    pause: float = 0.001
    log: Path | None = None  # Each task appends its process, its thread and the score it was given.
    fatal: bool = False  # Whether a task kills any process but the one that made the problem.
    home: int = os.getpid()

    @property
    def fingerprint(self):
        return f"{self.bits} {self.seed}"

    @property
    def scores(self):
        return (np.arange(2**self.bits) * 2654435761 + self.seed * 40503) % 65521 / 65521

    def partition(self, prefix):
        below = self.scores.reshape((2,) * self.bits)[tuple(prefix)]
        free = self.bits - len(prefix)
        domain = np.array([*prefix, *[FREE] * free], np.uint8)
        return Partition(domain, float(below.max() + free))

    def allows(self, cell):
        return len(cell) == self.bits

    def roots(self):
        return [self.partition([])]

    def tasks(self):
        return [line.split() for line in self.log.read_text().splitlines()]


def explore(problem, partitions, best_score, seconds, stop=None):
    if problem.fatal and os.getpid() != problem.home:
        os._exit(1)
    if problem.log:
        with problem.log.open("a") as log:
            log.write(f"{os.getpid()} {threading.get_ident()} {best_score}\n")
    until, stack, best, nodes = time.monotonic() + seconds, partitions[::-1], None, 0
    while stack and not (nodes and (time.monotonic() > until or (stop and stop()))):
        partition = stack.pop()
        if partition.bound <= best_score:
            continue
        nodes += 1
        prefix = [bit for bit in partition.domain if bit != FREE]
        if len(prefix) == problem.bits:
            best_score = partition.bound
            best = Candidate(best_score, np.array(prefix, np.int32))
        else:
            time.sleep(problem.pause)
            stack += [problem.partition([*prefix, bit]) for bit in (1, 0)]
    return Slice(best, stack, nodes)
