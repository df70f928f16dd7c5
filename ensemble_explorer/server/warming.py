"""Getting kernels ready, so that the first visitor does not wait for them."""

import atexit
import subprocess
import sys
from collections.abc import Callable

import ensemble_explorer as ee

from ..analysis.realism.restrictions import Restrictions
from ..model.ensemble import Model
from ..search.compile.formulation import Formulation
from ..search.runtime.climbing import Climber
from ..search.runtime.walk import start_compiling
from ..support.compiling import on_first_compilation


class Warming:
    """Compiles what the first paint needs here, and leaves the rest to other processes.

    A thread would not do: compiling holds the GIL and numba's lock, so the page would stall.
    """

    def __init__(self) -> None:
        self._compiler: subprocess.Popen[bytes] | None = None

    def prepare(self, opening: Callable[[], Model]) -> None:
        """Open a model and run the kernels of its first paint."""
        with on_first_compilation(self._start_compiler):
            model = opening()
            if self._compiler:
                # A visitor's search waits for this same process, instead of starting another.
                start_compiling(_demo_formulation().problem())
            ee.local_dependence(model, model.typical_point())

    def _start_compiler(self) -> None:
        print("First run: compiling, which takes some seconds. Later runs skip it.", flush=True)
        self._compiler = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        atexit.register(self._compiler.terminate)

    def finish(self) -> None:
        """Load the search's kernels, once they have been compiled."""
        if self._compiler:
            self._compiler.wait()
        ee.optimize(ee.demo(), time_limit=0.1, threads=1)


def _demo_formulation() -> Formulation:
    model = ee.demo()
    return Formulation(model, ee.Query().checked(model), Restrictions())


if __name__ == "__main__":
    demo = _demo_formulation()
    Climber(demo.problem()).offer(demo.region.nearest_cell)
    ee.extract_rules(ee.demo(), max_rules=3)
