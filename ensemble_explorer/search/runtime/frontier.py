"""What is left of a search, and which part of it a free worker gets next."""

import math
from bisect import insort
from collections.abc import Callable, Hashable, Iterable
from itertools import chain
from operator import attrgetter

from ..compile.problem import Incumbent, Partition
from .walk import Slice

# Past this many bytes of waiting partitions, the search finishes small ones before it splits
# another large one.
_ROOM = 32 * 2**20
_OBJECT_BYTES = 400
_LONGEST_SLICE = 1.0
_LARGEST_BATCH = 256

_bound = attrgetter("bound")


class Frontier:
    """The open partitions and the incumbent.

    A partition is waiting, lent to a task, or lost. Each method files it in its new place before
    taking it from the old one, so that `bound` is true even after Ctrl-C between two lines.
    """

    def __init__(self, partitions: Iterable[Partition], incumbent: Incumbent | None) -> None:
        self.incumbent = incumbent
        self.nodes = 0
        self.queue: list[Partition] = []  # By rising bound.
        self.lent: dict[Hashable, list[Partition]] = {}
        self.lost: list[Partition] = []
        self._ceiling = math.inf
        self._bytes = 0
        self._batch = 4.0
        self._add(partitions)

    @property
    def score(self) -> float:
        """The score to beat."""
        return -math.inf if self.incumbent is None else self.incumbent.score

    @property
    def bound(self) -> float:
        """A score that nothing exceeds."""
        highest = max(map(_bound, chain(self.queue[-1:], self._away())), default=-math.inf)
        return max(self.score, min(highest, self._ceiling))

    def cap(self, ceiling: float) -> None:
        """Note that no score in any partition is above ``ceiling``."""
        self._ceiling = min(self._ceiling, ceiling)

    def unfinished(self) -> list[Partition]:
        """Every partition that may still hold something better."""
        everything = chain(self.queue, self._away())
        capped = (Partition(p.domain, min(p.bound, self._ceiling)) for p in everything)
        return [partition for partition in capped if partition.bound > self.score]

    def _away(self) -> Iterable[Partition]:
        return chain(self.lost, *self.lent.values())

    def slice_seconds(self, elapsed: float, slots: int, shortest: Callable[[int], float]) -> float:
        """How long the next task may work before it hands back what is left.

        Every hand-over costs restarts, so slices grow with the search. They stay short while
        there are too few partitions to go round, because ending a slice is what splits one.
        """
        tasks = len(self.queue) + len(self.lent)
        if tasks < slots:
            return shortest(tasks)
        return max(shortest(slots), min(elapsed / 4, _LONGEST_SLICE))

    def lend(self, task: Hashable, slots: int) -> list[Partition]:
        """Take the partitions for one of ``slots`` workers, in the order to search them."""
        count = max(1, min(int(self._batch), len(self.queue) // slots))
        # Dealt like cards, so that each worker starts on one of the highest bounds.
        highest = slice(-1, -1 - count * slots, -slots)
        # A partition's parts have lower bounds than it has, so this is depth-first.
        lowest = slice(count)
        share = lowest if self._bytes > _ROOM else highest
        partitions = self.lent[task] = self.queue[share]
        del self.queue[share]
        self._bytes -= sum(map(_size, partitions))
        return partitions

    def receive(self, result: Slice) -> None:
        """Take in an incumbent and partitions."""
        self.nodes += result.nodes
        if result.incumbent is not None and result.incumbent.score > self.score:
            self.incumbent = result.incumbent
            self.queue = [p for p in self.queue if p.bound > self.score]
            self._bytes = sum(map(_size, self.queue))
        self._add(result.open)

    def settle(self, task: Hashable, result: Slice) -> None:
        """Take in a finished task."""
        self.receive(result)
        count = len(self.lent.pop(task, ()))
        # A batch should be just large enough to last its slice.
        if result.open:
            self._batch = max(1.0, self._batch * 0.9)
        else:
            self._batch = min(max(self._batch, 2.0 * count), _LARGEST_BATCH)

    def lose(self, task: Hashable) -> None:
        """Give up on a task. Its partitions stay in the bound and in checkpoints."""
        self.lost += self.lent.get(task, ())
        self.lent.pop(task, None)

    def _add(self, partitions: Iterable[Partition]) -> None:
        for partition in partitions:
            if partition.bound > self.score:
                insort(self.queue, partition, key=_bound)
                self._bytes += _size(partition)


def _size(partition: Partition) -> int:
    return partition.domain.nbytes + _OBJECT_BYTES
