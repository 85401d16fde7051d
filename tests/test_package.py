"""What holds for the package as a whole."""

import ast
import doctest
import importlib
import os
import shutil
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import tmaflow

SOURCE = Path(tmaflow.__file__).parent


def test_no_module_imports_itself_by_way_of_others():
    files = {
        ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in SOURCE.rglob("*.py")
    }
    del files["tmaflow"]  # it imports the public names on first use
    imports = {name: set() for name in files}
    for name, path in files.items():
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                for each in node.names:
                    inner = f"{node.module}.{each.name}"
                    imports[name] |= {inner if inner in files else node.module} & files.keys()
    assert set(TopologicalSorter(imports).static_order()) == set(files)


# As in docs/development.md. Each imports only from itself and from those before it.
LAYERS = """
    errors units reports settings support tracks airport sources window runways tracking flights
    recording procedures flows routes intent measures places backbones
    model findings analysis growing views export excerpt study evaluation live simulation cli
""".split()  # noqa: SIM905


def test_each_part_imports_only_from_those_before_it():
    upward = set()
    for path in SOURCE.rglob("*.py"):
        part = path.relative_to(SOURCE).parts[0].removesuffix(".py")
        if part == "__init__":
            continue
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("tmaflow."):
                used = node.module.split(".")[1]
                if LAYERS.index(used) > LAYERS.index(part):
                    upward.add((part, node.module))
    assert not upward


def test_a_kernel_is_compiled_again_when_a_file_that_it_uses_changes(tmp_path):
    package = tmp_path / "tmaflow"
    shutil.copytree(SOURCE, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "middle.py").write_text("from tmaflow.constant import VALUE\n")
    (package / "user.py").write_text(
        "from tmaflow.middle import VALUE\nfrom tmaflow.support.kernels import kernel\n"
        "@kernel\ndef value():\n    return VALUE\n"
    )

    def value_and_cache_hits(constant):
        (package / "constant.py").write_text(f"VALUE = {constant}\n")
        script = (
            "from numba.core.event import install_recorder; from tmaflow.user import value\n"
            "with install_recorder('numba:compile') as seen: print(value(), int(not seen.buffer))"
        )
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.check_output(
            [sys.executable, "-c", script], env=environment, text=True
        ).split()

    assert [value_and_cache_hits(each) for each in (1, 1, 22)] == [
        ["1", "0"],
        ["1", "1"],
        ["22", "0"],
    ]


def test_a_cached_kernel_outlasts_the_move_of_a_type_that_it_was_given(tmp_path):
    package = tmp_path / "tmaflow"
    shutil.copytree(SOURCE, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "user.py").write_text(
        "from tmaflow.support.kernels import kernel\nfrom tmaflow.before import Pair\n"
        "@kernel\ndef first(pair):\n    return pair.a\n"
    )
    (package / "before.py").write_text(
        "from typing import NamedTuple\nclass Pair(NamedTuple):\n    a: int\n    b: int\n"
    )
    command = [sys.executable, "-c", "from tmaflow.user import *; print(first(Pair(1, 2)))"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    assert subprocess.check_output(command, env=environment).strip() == b"1"
    (package / "before.py").rename(package / "moved_here.py")
    user = package / "user.py"
    user.write_text(user.read_text().replace("before", "moved_here"))
    assert subprocess.check_output(command, env=environment).strip() == b"1"


def in_python(script, **environment):
    command = [sys.executable, "-c", script]
    return subprocess.check_output(command, env=os.environ | environment, text=True).split()


def test_kernels_can_be_stepped_through_as_plain_python():
    script = (
        "import tmaflow; from tmaflow.simulation import AIRPORT, simulate\n"
        "study = tmaflow.mine(simulate(8, seed=1, interval_s=30).reports, AIRPORT, radius='40km')\n"
        "print(*study.flights['movement'])"
    )
    movements = in_python(script, NUMBA_DISABLE_JIT="1")
    assert "arrival" in movements and movements == in_python(script)


def test_a_kernel_runs_though_the_disk_has_no_room_to_keep_it(tmp_path):
    (tmp_path / "user.py").write_text(
        "from tmaflow.support.kernels import kernel\n@kernel\ndef twice(x):\n    return 2 * x\n"
    )
    script = (
        "import resource, signal; from user import twice\n"
        "signal.signal(signal.SIGXFSZ, signal.SIG_IGN)\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))\n"
        "print(twice(21))"
    )
    assert in_python(script, PYTHONPATH=str(tmp_path)) == ["42"]
    assert not list(tmp_path.rglob("*.nbc"))


@pytest.mark.parametrize("name", ["flows.dtw", "flows.estimators", "routes.tree"])
def test_the_examples_in_docstrings_hold(name):
    failed, tried = doctest.testmod(importlib.import_module(f"tmaflow.{name}"))
    assert tried and not failed
