"""These compare a few lines of NumPy code with and without suture, and assert how they were compiled.

A program is source text. Its free names are its parameters, and it returns its last expression, if it ends in one.
"""

import ast
import functools
import math

import numpy as np

import suture
from tests.support.compare import assert_like_plain
from tests.support.compiling import compile_always
from tests.support.outcomes import observe
from tests.support.seeds import noting
from tests.support.tolerances import EXACT

# The reference evaluator runs on constant sizes and symbolic ones, and generated code on symbolic ones.
MODES = [{"backend": "reference"}, {"backend": "reference", "dynamic": True}, {"backend": "llvm", "dynamic": True}]
# Floating-point warnings have tests of their own.
WARNINGS = {"warnings": "always", "float_warnings": False}


@functools.lru_cache(maxsize=64)
def _code(source, names):
    body = ast.parse(source).body
    used = {node.id for statement in body for node in ast.walk(statement) if isinstance(node, ast.Name)}
    parameters = [name for name in names if name in used]
    if isinstance(body[-1], ast.Expr):
        body[-1] = ast.Return(body[-1].value)
    module = ast.parse(f"def program({', '.join(parameters)}): pass")
    module.body[0].body = body
    return compile(ast.fix_missing_locations(module), "<program>", "exec"), parameters


def define(source, names):
    """This gives the program as a function, and those of `names` that it takes."""
    code, parameters = _code(source, tuple(names))
    scope = {"np": np, "math": math}
    exec(code, scope)
    return scope["program"], parameters


def observe_snippet(source, call):
    """This gives the `Outcome` of the uncompiled program."""
    function, parameters = define(source, call)
    return observe(function, [call[name] for name in parameters], **WARNINGS)


def _show(value):
    if isinstance(value, np.ndarray):
        return f"{value.dtype}{list(value.shape)} with strides {value.strides}"
    return repr(value)


def _summary(report):
    return f"{len(report.regions)} regions, {[each.reason for each in report.breaks + report.fallbacks]}"


def compare_snippet(source, calls, tolerance=EXACT, backend="reference", **settings):
    """This makes each call both ways. It gives the report, and how many of the calls returned without an exception."""
    function, parameters = define(source, calls[0])
    suture.reset()
    compiled = compile_always(function, backend=backend, options={"recompile_limit": 64}, **settings)
    returned = 0
    for call in calls:
        shown = ", ".join(f"{name}: {_show(call[name])}" for name in parameters)
        with noting(f"{source}\nwith {shown}; {backend} {settings}"):
            outcome = assert_like_plain(compiled, function, [call[name] for name in parameters], tolerance, **WARNINGS)
        returned += outcome.error is None
    return suture.report(compiled), returned


def assert_compiles(source, *calls, **settings):
    """Each call is one region, or raises NumPy's exception without a break. This gives the report."""
    report, returned = compare_snippet(source, calls or [{}], fullgraph=True, **settings)
    assert not report.breaks and not report.fallbacks, f"{source}: {_summary(report)}"
    assert sum(region.runs - region.side_exits for region in report.regions) >= returned, (
        f"{source}: {_summary(report)}"
    )
    return report


def assert_works(source, *calls, **settings):
    """This is `assert_compiles` in every mode, for a program that must not raise."""
    for call in calls:
        assert observe_snippet(source, call).error is None
    for mode in MODES:
        assert_compiles(source, *calls, **mode, **settings)


def assert_fails(source, call):
    """The program raises NumPy's own exception, with and without `fullgraph`, and that is no break."""
    for settings in [{"fullgraph": True}, {"fullgraph": True, "dynamic": True}, {}]:
        report, returned = compare_snippet(source, [call], **settings)
        assert not returned, f"{source} is no error"
        assert not report.breaks and not report.fallbacks, f"{source}: {_summary(report)}"


def assert_breaks(source, call, code, tolerance=EXACT):
    """The program is right in spite of a break with this code."""
    report, _ = compare_snippet(source, [call], tolerance)
    assert code in [each.code for each in report.breaks], f"{source}: {_summary(report)}"
    assert "B015" not in [each.code for each in report.breaks], f"{source}: {_summary(report)}"
