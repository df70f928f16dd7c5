"""Times searches for ``proofs release``, in whichever checkout is on the path.

It answers each line of JSON with one, and uses only names that every release has.
"""

import json
import statistics
import sys
import time
from dataclasses import replace

import ensemble_explorer as ee


def measure(file: str | None, repeats: int, options: dict) -> dict:
    """The median seconds of a search. Without a file, opening the demo is timed as well."""
    model, seconds = file and ee.load(file), []
    for _ in range(repeats):
        fresh = model and replace(model)  # A copy remembers nothing from earlier searches.
        started = time.perf_counter()
        found = ee.optimize(fresh or ee.demo(), **options)
        seconds.append(time.perf_counter() - started)
    ends = {"prediction": found.prediction, "bound": found.bound}
    return {"seconds": statistics.median(seconds), "proved": found.status == "optimal", **ends}


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(measure(*json.loads(line))), flush=True)
