"""Where a table's blocks come from, and where their advice is kept: in memory, or in a folder."""

import atexit
import hashlib
import logging
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pandas as pd

from ...data.spreadsheets import storable
from ...model.ensemble import Model
from ...support.errors import DataError
from ...support.files import write_atomically

logger = logging.getLogger(__name__)

# A block of a wide table has fewer rows.
BLOCK_CELLS, _FEWEST_ROWS = 1_000_000, 1_000
_QUESTION_FILE, _FORMAT = "question.txt", "Ensemble Explorer row advice 1"

type Kind = Literal["rows", "points", "results"]


class Part(NamedTuple):
    """A block of the user's rows, and its advice."""

    rows: pd.DataFrame
    points: pd.DataFrame
    results: pd.DataFrame


class Source(NamedTuple):
    """A table's blocks, of which there is at least one, and its length if that is known."""

    blocks: Iterator[pd.DataFrame]
    length: int | None
    is_streamed: bool


def open_source(model: Model, rows: Any, client: Any = None) -> Source:
    """Stream a Dask DataFrame, or Parquet files; anything else is in memory already."""
    if isinstance(rows, str | os.PathLike):
        return _parquet_source(Path(rows).expanduser())
    if (frames := sys.modules.get("dask.dataframe")) and isinstance(rows, frames.DataFrame):
        scheduler = None if isinstance(client, str) else client
        parts = (part.compute(scheduler=scheduler) for part in rows.to_delayed())
        return Source((block for part in parts for block in _blocks(part)), None, True)
    table = rows if isinstance(rows, pd.DataFrame) else model.table(rows)
    return Source(_blocks(table), len(table), False)


def whole_table(model: Model, rows: Any) -> pd.DataFrame:
    """Rows in any form that `open_source` takes, all in memory."""
    return rows if isinstance(rows, pd.DataFrame) else pd.concat(open_source(model, rows).blocks)


def _block_rows(columns: int) -> int:
    return max(_FEWEST_ROWS, BLOCK_CELLS // max(columns, 20))


def _blocks(table: pd.DataFrame) -> Iterator[pd.DataFrame]:
    size = _block_rows(table.shape[1])
    return (table.iloc[first : first + size] for first in range(0, len(table) or 1, size))


def _parquet_source(path: Path) -> Source:
    import pyarrow as pa
    from dask.utils import natural_sort_key
    from pyarrow import dataset

    def refusal(error: Exception) -> DataError:
        return DataError(
            f"Cannot read {str(path)!r} as Parquet ({str(error).splitlines()[0]}); give a Parquet "
            "file or a folder of them, or read another kind of table with ee.read_table."
        )

    def blocks() -> Iterator[pd.DataFrame]:
        done = 0
        try:
            # Dask numbers its files without leading zeros.
            for file in sorted(files.get_fragments(), key=lambda one: natural_sort_key(one.path)):
                size = _block_rows(len(files.schema))
                for batch in file.to_batches(files.schema, batch_size=size, batch_readahead=0):
                    block = batch.to_pandas()
                    if isinstance(block.index, pd.RangeIndex):
                        block.index = pd.RangeIndex(done, done + len(block))
                    done += len(block)
                    yield block
        except (OSError, pa.ArrowException) as error:
            raise refusal(error) from None
        if not done:
            yield files.schema.empty_table().to_pandas()

    try:
        files = dataset.dataset(path, partitioning="hive")
        return Source(blocks(), files.count_rows(), True)
    except (OSError, pa.ArrowException) as error:
        raise refusal(error) from None


class Folder:
    """Parts as Parquet files: ``rows``, ``points`` and ``results`` have one for each block."""

    def __init__(self, path: str | os.PathLike[str] | None, question: str) -> None:
        if path is None:
            # Lazy frames may outlive the advice that made them, but not the process.
            path = tempfile.mkdtemp(prefix="ensemble-explorer-")
            atexit.register(shutil.rmtree, path, ignore_errors=True)
        self.path = Path(path).expanduser()
        label = f"{_FORMAT}\n{hashlib.sha256(question.encode()).hexdigest()}\n".encode()
        file = self.path / _QUESTION_FILE
        try:
            self.path.mkdir(exist_ok=True)
            if any(self.path.iterdir()) and not (file.exists() and file.read_bytes() == label):
                raise DataError(
                    f"{str(self.path)!r} holds other files, or the advice for another model, goal "
                    "or limits; name a new folder to start afresh."
                )
            write_atomically(file, label)
            for kind in Part._fields:
                (self.path / kind).mkdir(exist_ok=True)
        except OSError as error:
            raise DataError(
                f"Cannot keep advice in {str(self.path)!r}: {error.strerror}; name another folder."
            ) from None

    def file(self, kind: str, number: int) -> Path:
        return self.path / kind / f"{number:08}.parquet"

    def write(self, number: int, part: Part) -> None:
        """Replace a part. Its results come last, because they say that the rest is there."""
        if self.read(number, part.rows) is None:
            self.file("results", number).unlink(missing_ok=True)
        for kind, frame in part._asdict().items():
            write_atomically(self.file(kind, number), storable(frame).to_parquet(index=True))

    def read(self, number: int, rows: pd.DataFrame) -> Part | None:
        """A part, if it is there, whole, and of these very rows."""
        try:
            part = Part(*(pd.read_parquet(self.file(kind, number)) for kind in Part._fields))
        except OSError, ValueError:
            return None
        return part if _digest(part.rows) == _digest(storable(rows)) else None


def _digest(rows: pd.DataFrame) -> tuple[Any, ...]:
    return list(rows.columns), pd.util.hash_pandas_object(rows, index=False).to_numpy().tobytes()


class Store:
    """All parts of one table. A streamed table's stay in their folder, as long as they can."""

    def __init__(self, folder: Folder | None, is_streamed: bool) -> None:
        self.folder, self.is_streamed = folder, is_streamed
        self._parts: list[Part | None] = []
        self._is_failing = False

    def __len__(self) -> int:
        return len(self._parts)

    def __iter__(self) -> Iterator[Part]:
        return map(Part, self.each("rows"), self.each("points"), self.each("results"), strict=True)

    def each(self, kind: Kind) -> Iterator[pd.DataFrame]:
        """One kind of frame, block by block."""
        return map(_loaded, self._sources(kind))

    def _sources(self, kind: Kind) -> list[Any]:
        return [
            getattr(part, kind) if part else self.folder and self.folder.file(kind, number)
            for number, part in enumerate(self._parts)
        ]

    def earlier(self, rows: pd.DataFrame) -> Part | None:
        """What an earlier run left for the next block."""
        return self.folder.read(len(self), rows) if self.folder else None

    def save(self, part: Part) -> bool:
        """Write the next block as it stands. The advice is worth more than its copy."""
        try:
            if self.folder:
                self.folder.write(len(self), part)
        except (DataError, OSError) as error:
            if not self._is_failing:
                logger.warning("The advice is kept in memory only. %s", error)
            self._is_failing = True
            return False
        return self.folder is not None

    def add(self, part: Part) -> None:
        self._parts.append(None if self.save(part) and self.is_streamed else part)

    def frame(self, kind: Kind) -> Any:
        """One kind of frame for the whole table; a Dask DataFrame for a streamed one."""
        if not self.is_streamed:
            return _joined(list(self.each(kind)))
        import dask.dataframe as dd

        sources = self._sources(kind)
        meta = _loaded(sources[0]).iloc[:0]
        if kind != "results":  # A later block may have labels of its own.
            meta = dd.utils.clear_known_categories(meta)
        return dd.from_map(_loaded, sources, meta=meta)


def _loaded(source: Any) -> pd.DataFrame:
    try:
        return source if isinstance(source, pd.DataFrame) else pd.read_parquet(source)
    except OSError as error:
        raise DataError(f"Cannot read {str(source)!r} ({error.strerror}); ask again.") from None


def _joined(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """Blocks end to end. Categories stay categories, though a block may have labels of its own."""
    kinds = {
        name: pd.CategoricalDtype(
            list(dict.fromkeys(label for frame in frames for label in frame[name].cat.categories))
        )
        for name in frames[0].select_dtypes("category")
    }
    return pd.concat([frame.astype(kinds) for frame in frames])
