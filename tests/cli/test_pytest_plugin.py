"""The plugin for pytest, in projects of its own, and the methods of its fixture."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import suture
from pytest_suture.records import Records
from tests.support.command_line import write

# The module is compiled while conftest.py loads, which is before pytest is configured.
MODEL = """
    @suture.compile
    def step(x):
        y = x + 1
        y.tolist()
        return y

    @suture.compile
    def rare(x):
        print(x + 1)
"""
TESTS = """
    from model import rare, step

    def test_before_a_reset():
        step(np.ones(3)), rare(np.ones(3))

    def test_after_a_reset(suture_records):
        step(np.ones(3))
        suture_records.expect(step, breaks=1)
"""


def run_pytest(folder, *options):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "pytest_suture", "-p", "no:cacheprovider", *options]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "COLUMNS": "200"}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=120)


@pytest.fixture
def project(tmp_path):
    write(tmp_path / "model.py", MODEL)
    write(tmp_path / "conftest.py", "import model")
    write(tmp_path / "test_model.py", TESTS)
    return tmp_path


def test_other_projects_see_nothing(tmp_path):
    source = """
        import atexit, sys

        def test_nothing():
            atexit.register(lambda: print(sorted({"numpy", "suture"} & set(sys.modules))))
    """
    write(tmp_path / "test_plain.py", source, header="")
    done = run_pytest(tmp_path, "--suture-fullgraph")
    assert re.fullmatch(r"\. +\[100%\]\n1 passed in .*\n\[\]\n", done.stdout + done.stderr)


def test_the_summary_covers_the_run_and_the_manuals_example_passes(project):
    manual = (Path(__file__).parents[2] / "docs/ci.md").read_text(encoding="utf-8")
    write(project / "test_manual.py", re.search("```python\n(.*?)```", manual, re.DOTALL)[1], header="")
    done = run_pytest(project, "--suture-summary", "1")
    assert "3 passed" in done.stdout
    assert re.search(r"= suture graph breaks =+\nmodel.py:5: B\d+ .* \(2 times\)\n\.\.\. and 1 more", done.stdout)


def test_fullgraph_fails_the_tests_that_break(project):
    done = run_pytest(project, "--suture-fullgraph", "--suture-summary=0", "--tb=line")
    assert (done.returncode, "2 failed" in done.stdout, "GraphBreakError" in done.stdout) == (1, True, True)
    assert "suture graph breaks" not in done.stdout


def test_expect():
    double = suture.compile(lambda x: x * 2)
    double(np.ones(3))
    records = Records()
    records.expect(regions=0)

    double(np.ones(3)), double(np.ones(3, int)), suture.compile(lambda x: x - 1)(np.ones(3))
    records.expect(double, regions=2, recompiles=1, breaks=0, fallbacks=0)
    with pytest.raises(AssertionError, match=r"(?s)expected regions=2, but found 3; recompiles=0, but found 1.*int64"):
        records.expect(regions=2, breaks=0, recompiles=0)
    with pytest.raises(TypeError, match="at least one"):
        records.expect(double)


@pytest.mark.filterwarnings("ignore::suture.RecompileLimitWarning")
@pytest.mark.parametrize("limit", [1, 8])
def test_no_recompiles(limit):
    records = Records()
    double = suture.compile(lambda x: x * 2, options={"recompile_limit": limit})
    with records.no_recompiles():
        double(np.ones(3)), double(np.zeros(3))
    with pytest.raises(AssertionError, match=r"(?s)but found 1.*int64"), records.no_recompiles(double):
        double(np.ones(3, int))
