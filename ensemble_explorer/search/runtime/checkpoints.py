"""A search's open partitions and incumbent, in a file to resume from."""

import hashlib
import io
import logging
import os
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np

from ...support.errors import DataError
from ...support.files import write_atomically
from ..compile.problem import Incumbent, Partition, Problem
from .frontier import Frontier

logger = logging.getLogger(__name__)

FORMAT_VERSION = 2

_DAMAGE = (KeyError, ValueError, TypeError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)


def set_aside_first_format(path: str | os.PathLike[str]) -> None:
    """Make way for a realistic search: in format 1, it was bounded by another judge of realism."""
    file = Path(path).expanduser()
    with suppress(OSError, *_DAMAGE):
        with file.open("rb") as content, np.lib.npyio.NpzFile(content) as saved:
            version = int(saved["checkpoint_version"])
        if version == 1 and not (kept := file.with_name(f"{file.name}.v1")).exists():
            file.rename(kept)
            logger.warning("Realism is now judged otherwise: starting again, and keeping %s.", kept)


class Checkpoint:
    """The checkpoint file of one search: a NumPy archive without pickles."""

    def __init__(
        self, path: str | os.PathLike[str], problem: Problem, partitions: list[Partition]
    ) -> None:
        self._path = Path(path).expanduser()
        self._problem = problem
        self._is_failing = False
        self._width = max((len(partition.domain) for partition in partitions), default=0)
        digest = hashlib.sha256(problem.fingerprint.encode())
        for partition in partitions:
            digest.update(partition.domain.tobytes())
        self._question = digest.hexdigest()

    def write(self, frontier: Frontier) -> None:
        """Replace the file in one step. The search is worth more than its copy, so it goes on."""
        try:
            self._save(frontier)
        except DataError as error:
            if not self._is_failing:
                logger.warning("The checkpoint is not up to date. %s", error)
            self._is_failing = True
        else:
            self._is_failing = False

    def _save(self, frontier: Frontier) -> None:
        partitions = frontier.unfinished()
        domains = np.array([partition.domain for partition in partitions], np.uint8)
        content = io.BytesIO()
        np.savez_compressed(
            content,
            checkpoint_version=FORMAT_VERSION,
            question=self._question,
            domains=domains.reshape(len(partitions), self._width),
            bounds=np.array([partition.bound for partition in partitions], np.float64),
            score=frontier.score,
            cell=np.empty(0, np.int32) if frontier.incumbent is None else frontier.incumbent.cell,
        )
        write_atomically(self._path, content.getvalue())

    def resume(self, fresh: Frontier) -> Frontier:
        """Where the search had got to, or ``fresh`` if there is no file yet."""
        if not self._path.exists():
            self._save(fresh)  # A mistyped place should fail now, not in an hour.
            return fresh
        try:
            with self._path.open("rb") as file, np.lib.npyio.NpzFile(file) as saved:
                version = int(saved["checkpoint_version"])
                self._check_header(version, str(saved["question"]))
                domains = saved["domains"].astype(np.uint8).reshape(-1, self._width or 1)
                partitions = [
                    Partition(domain, float(bound))
                    for domain, bound in zip(domains, saved["bounds"], strict=True)
                ]
                incumbent = Incumbent(float(saved["score"]), saved["cell"].astype(np.int32))
        except _DAMAGE:
            raise self._refusal("is not a checkpoint, or is damaged") from None
        except OSError as error:
            raise self._refusal(f"cannot be read ({error.strerror})") from None
        solver = self._problem.relations
        if version == 1 and solver and any(relation.equal for relation in solver.relations):
            # Searches of that format could pass over cells in which an equality can hold.
            partitions = fresh.unfinished()
        if not incumbent.score > fresh.score:
            return Frontier(partitions, fresh.incumbent)
        if not self._problem.allows(incumbent.cell):
            raise self._refusal("is damaged")
        return Frontier(partitions, incumbent)

    def _check_header(self, version: int, question: str) -> None:
        if not 1 <= version <= FORMAT_VERSION:
            raise self._refusal(f"is a checkpoint of format {version}, not {FORMAT_VERSION}")
        if question != self._question:
            raise self._refusal("is the checkpoint of a search with another model, goal or limits")

    def _refusal(self, cause: str) -> DataError:
        return DataError(f"{str(self._path)!r} {cause}; name another file to start afresh.")
