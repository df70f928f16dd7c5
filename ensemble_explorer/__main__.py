"""``python -m ensemble_explorer`` is the ``ensemble-explorer`` command."""

from .cli import main

if __name__ == "__main__":
    raise SystemExit(main())
