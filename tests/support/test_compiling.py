"""The cache of compiled code, in a copy of the policy with two small kernels."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ensemble_explorer.support import compiling, linking

CALLEE = "from ..support.compiling import lean_kernel\n@lean_kernel\ndef inner(x):\n    return x + {}\n"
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


def result_and_hits(package):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(package / "cache")}
    line = [sys.executable, "-B", "-c", SCRIPT]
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
