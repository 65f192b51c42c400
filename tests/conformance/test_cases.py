"""Runs each program in cases/ with and without suture, and checks that enough of it was compiled."""

import functools
import importlib.util
from pathlib import Path

import pytest
from harness import Case, difference, observe

import suture

MODULES = [
    importlib.import_module(f"cases.{path.stem}")
    for path in sorted(Path(__file__).parent.glob("cases/*.py"))
    if "import torch" not in path.read_text() or importlib.util.find_spec("torch")
]
CASES = [case for module in MODULES for case in vars(module).values() if isinstance(case, Case)]


def do_nothing(fn=None, **_options):
    return do_nothing if fn is None else fn


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name.removeprefix("cases."))
def test_case(case):
    expected = observe(case.run, do_nothing)
    assert "raised" not in expected
    assert difference(expected, observe(case.run, suture.compile)) is None

    suture.reset()
    never_backing_off = functools.partial(suture.compile, options={"back_off": False})
    assert difference(expected, observe(case.run, never_backing_off)) is None
    regions = suture.report().regions
    runs = sum(region.runs for region in regions)
    assert runs >= case.min_region_runs
    assert case.max_region_runs is None or runs <= case.max_region_runs
    assert case.max_side_exits is None or sum(region.side_exits for region in regions) <= case.max_side_exits
    assert case.max_compiles is None or len(regions) <= case.max_compiles
