"""The models, files and cluster that a command line names."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..importers.loading import load
from ..model.combining import combine
from ..model.ensemble import Model
from ..server.table_options import table_options
from ..support.errors import DataError
from ..training.demos import DEMOS, demo


def open_model(args: Namespace) -> Model:
    """The model on the command line; several become one, with all their outputs."""
    settings: dict[str, Any] = {
        "data": args.data,
        "target": args.target,
        "allow_pickle": args.allow_pickle,
        "table_options": table_options(args),
    }
    sources = [demo(n) if n in DEMOS and not Path(n).is_file() else n for n in args.models]
    if len(sources) == 1:
        return load(sources[0], description=args.description, **settings)
    together = combine([load(source, **settings) for source in sources])
    return load(together, description=args.description)


def destination(args: Namespace, default: Path | None = None) -> Path:
    """Where to write: ``--out`` unless that is an input, or the default unless it is taken."""
    path = Path(args.out or default or "").expanduser()
    if not path.exists():
        return path
    if not args.out:
        raise DataError(f"{str(path)!r} exists; name it with --out to replace it, or name another.")
    given = vars(args)
    names = [
        *given.get("models", ()),
        *map(given.get, ("table", "data", "description", "scenario")),
    ]
    inputs = [Path(name).expanduser() for name in names if name]
    if any(other.exists() and path.samefile(other) for other in inputs):
        raise DataError(f"{str(path)!r} is an input of this command; give --out another name.")
    return path


@contextmanager
def open_client(args: Namespace) -> Iterator[Any]:
    """A client of ``--scheduler``, or None."""
    if args.scheduler is None:
        yield None
        return
    from ..search.runtime.connecting import connect

    with connect(args.scheduler) as client:
        yield client
