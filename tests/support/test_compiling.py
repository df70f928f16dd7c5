"""The cache of compiled code, in a copy of the policy with two small kernels."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ensemble_explorer.support import compiling, linking

CALLEE = (
    "from ..support.compiling import lean_kernel\n@lean_kernel\ndef inner(x):\n    return x + {}\n"
)
CALLER = """from ..support.compiling import kernel
from .callee import inner
@kernel
def outer(x):
    return 2 * inner(x)
"""
SCRIPT = (
    "from tiny.kernels.caller import outer; print(outer(1), sum(outer.stats.cache_hits.values()))"
)


@pytest.fixture
def package(tmp_path):
    for folder in ("support", "kernels"):
        (tmp_path / "tiny" / folder).mkdir(parents=True)
    for module in (compiling, linking):
        shutil.copy(module.__file__, tmp_path / "tiny/support")
    (tmp_path / "tiny/kernels/callee.py").write_text(CALLEE.format(1))
    (tmp_path / "tiny/kernels/caller.py").write_text(CALLER)
    return tmp_path


def result_and_hits(package, script=SCRIPT):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(package / "cache")}
    line = [sys.executable, "-B", "-c", script]
    return subprocess.check_output(line, cwd=package, env=environment, text=True).split()


def test_the_cache_is_used_until_it_is_damaged_or_a_called_kernel_changes(package):
    assert result_and_hits(package) == ["4", "0"]
    assert result_and_hits(package) == ["4", "1"]
    for path in (package / "cache").rglob("*.nbc"):
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 0xFF
        path.write_bytes(content)
    assert result_and_hits(package) == ["4", "0"]
    (package / "tiny/kernels/callee.py").write_text(CALLEE.format(2))
    for path in (package / "cache").rglob("callee*.nbi"):
        path.write_bytes(b"cut short")
    assert result_and_hits(package) == ["6", "0"]


def test_every_kernel_lies_in_a_file_that_the_cache_is_keyed_on():
    package = Path(compiling.__file__).parent.parent
    keyed = {path for pattern in compiling.KERNEL_SOURCES for path in package.glob(pattern)}
    texts = {path: path.read_text(encoding="utf-8") for path in package.rglob("*.py")}
    marks = ("\n@kernel", "\n@lean_kernel", "\n@intrinsic")
    assert {path for path, text in texts.items() if any(mark in text for mark in marks)} <= keyed


PAIR = """from typing import NamedTuple
import numpy as np
from ..support.compiling import lean_kernel
class Pair(NamedTuple):
    numbers: np.ndarray
    step: float
@lean_kernel
def add(pair, index):
    pair.numbers[index] += pair.step
@lean_kernel
def add_twice(pair):
    add(pair, 0)
    add(pair, np.int8(0))
"""
ELSEWHERE = """
import threading, numpy as np
from tiny.kernels.pair import Pair, add_twice
from tiny.support.compiling import Elsewhere
pair, compiler, cancel = Pair(np.zeros(1), 1.5), Elsewhere(add_twice), threading.Event()
compiler.start(lambda: (pair,))
cancel.set()
print(compiler.wait(cancel), compiler.wait(None))
add_twice(pair)
print(pair.numbers[0], sum(add_twice.stats.cache_hits.values()))
"""
LINKING = """
import numpy as np
from tiny.kernels.pair import Pair, add, add_twice
add_twice(Pair(np.zeros(1), 1.5))
print(add._callee.cache_info().currsize, len(add.signatures))
"""


def test_another_process_compiles_into_the_cache_and_waiting_for_it_can_be_cancelled(package):
    (package / "tiny/kernels/pair.py").write_text(PAIR)
    assert result_and_hits(package, ELSEWHERE) == ["False", "True", "3.0", "1"]


def test_a_callee_is_lowered_once_for_all_integers_and_never_compiled_alone(package):
    (package / "tiny/kernels/pair.py").write_text(PAIR)
    assert result_and_hits(package, LINKING) == ["1", "0"]
