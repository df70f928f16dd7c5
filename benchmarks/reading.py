"""Opening tables, beside pandas told every option that `read_table` finds out.

Run ``python -m benchmarks.reading``.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import ensemble_explorer as ee

from .tables import header, row

MILLION = 1_000_000


def made_up(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.normal(1_000, 900, (rows, 7)).round(2)).add_prefix("x")
    return numbers.assign(
        count=rng.integers(0, 99, rows),
        town=rng.choice(["Bonn", "Köln", "São Paulo"], rows),
        day=np.datetime64("2020-01-01") + rng.integers(0, 900, rows).astype("timedelta64[D]"),
    )


def seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(2):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def compare(label: str, ours: Callable[[], object], theirs: Callable[[], object]) -> None:
    own, peer = seconds(ours), seconds(theirs)
    row(label, f"{own:.2f}", f"{peer:.2f}", f"{own / peer:.1f}")


def compare_file(label: str, path: Path, theirs: Callable[[Path], pd.DataFrame]) -> None:
    pd.testing.assert_frame_equal(ee.read_table(path), theirs(path), check_dtype=False)
    compare(label, partial(ee.read_table, path), partial(theirs, path))


def fresh_python(code: str) -> Callable[[], object]:
    return partial(subprocess.run, [sys.executable, "-c", code], check=True)


def main() -> None:
    header("Table (10 columns)", "read_table, s", "pandas, s", "Ratio")
    table = made_up(MILLION)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        table.head(1_000).to_csv(path, index=False)
        compare(
            "1,000 rows, starting Python included",
            fresh_python(f"import ensemble_explorer as ee; ee.read_table({str(path)!r})"),
            fresh_python(f"import pandas; pandas.read_csv({str(path)!r})"),
        )
        table.to_csv(path, index=False)
        compare_file("A million rows, CSV", path, partial(pd.read_csv, parse_dates=["day"]))

        german = {"sep": ";", "decimal": ",", "encoding": "cp1252", "date_format": "%d.%m.%Y"}
        table.to_csv(path, index=False, **german)
        theirs = partial(pd.read_csv, parse_dates=["day"], **german)
        compare_file("A million rows, decimal commas, Windows-1252", path, theirs)

        table.to_parquet(path := path.with_suffix(".parquet"))
        compare_file("A million rows, Parquet", path, pd.read_parquet)

        table.head(20_000).to_excel(path := path.with_suffix(".xlsx"), index=False)
        compare_file("20,000 rows, Excel", path, partial(pd.read_excel, engine="calamine"))


if __name__ == "__main__":
    main()
