"""Runs modules of CPython's own `test` package with every test method compiled."""

import io
import unittest
from types import FunctionType

import pytest

import suture

MODULES = [
    *("test_augassign", "test_binop", "test_class", "test_contextlib", "test_dataclasses", "test_except_star"),
    *("test_fstring", "test_generators", "test_grammar", "test_list", "test_named_expressions", "test_patma"),
    *("test_property", "test_raise", "test_richcmp", "test_scope", "test_super", "test_with", "test_yield_from"),
    *("test_coroutines", "test_index", "test_iter", "test_iterlen"),
]
# These depend on the identity of frames, as docs/semantics.md says.
KNOWN = {
    "TestTracebackType.test_attrs",  # Each step has a frame object of its own.
    "TestContext.test_3611",  # A traceback holds the locals as they were.
    "GeneratorStackTraceTest.test_send_with_yield_from",  # A generator has a frame of suture's below its own.
    "GeneratorStackTraceTest.test_throw_with_yield_from",
}


def cases_of(suite):
    for item in suite:
        yield from cases_of(item) if isinstance(item, unittest.TestSuite) else [item]


def failures(module, decorate):
    cases = []
    for case in cases_of(unittest.defaultTestLoader.loadTestsFromModule(module)):
        name = case._testMethodName
        if isinstance(getattr(type(case), name, None), FunctionType):
            setattr(case, name, decorate(getattr(case, name)))
            cases.append(case)
    result = unittest.TextTestRunner(io.StringIO()).run(unittest.TestSuite(cases))
    assert result.testsRun > 0
    failed = result.failures + result.errors
    return {".".join(case.id().split(" ")[0].split(".")[-2:]): text for case, text in failed}


@pytest.mark.usefixtures("small_heap")
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", MODULES)
def test_module_passes_when_compiled(name):
    module = pytest.importorskip(f"test.{name}", reason="this Python is installed without its test package")
    excused = KNOWN | failures(module, lambda method: method).keys()
    failed = failures(module, suture.compile(options={"back_off": False}))
    assert {case: text for case, text in failed.items() if case not in excused} == {}
    assert suture.report().breaks, "nothing was traced"
