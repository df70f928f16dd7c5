"""A search with the engine's contract, a known answer, and nodes that sleep instead of working."""

import os
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ensemble_explorer.search.compile.problem import Incumbent, Partition
from ensemble_explorer.search.runtime.walk import Slice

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
    relations = None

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

    def around(self, cell, held):
        return Partition(cell.astype(np.uint8), -np.inf)  # Nothing, so no node is met twice.

    def roots(self):
        return [self.partition([])]

    def tasks(self):
        return [line.split() for line in self.log.read_text().splitlines()]


class Walk:
    def __init__(self, problem, partitions, cutoff):
        self.problem, self.stack, self.score = problem, partitions[::-1], cutoff
        self.incumbent, self.nodes = None, 0

    @property
    def is_over(self):
        return not self.stack

    @property
    def bound(self):
        return max([self.score, *(partition.bound for partition in self.stack)])

    def learn(self, score):
        self.score = max(self.score, score)

    def donate(self):
        return self.stack.pop(0) if len(self.stack) > 1 else None

    def result(self):
        return Slice(self.incumbent, self.stack, self.nodes)

    def work(self, seconds, stop=None):
        problem, until = self.problem, time.monotonic() + seconds
        if problem.fatal and os.getpid() != problem.home:
            os._exit(1)
        if problem.log:
            with problem.log.open("a") as log:
                log.write(f"{os.getpid()} {threading.get_ident()} {self.score}\n")
        while self.stack:
            partition = self.stack.pop()
            if partition.bound <= self.score:
                continue
            self.nodes += 1
            prefix = [bit for bit in partition.domain if bit != FREE]
            if len(prefix) == problem.bits:
                self.score = partition.bound
                self.incumbent = Incumbent(self.score, np.array(prefix, np.int32))
            else:
                time.sleep(problem.pause)
                self.stack += [problem.partition([*prefix, bit]) for bit in (1, 0)]
            if (stop and stop()) or time.monotonic() > until:
                return
