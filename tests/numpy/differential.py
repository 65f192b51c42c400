"""Runs a few lines of NumPy code compiled and uncompiled, and compares everything that a caller could see.

A program is source text. Its free names are its parameters, and it returns its last expression, if it ends in one.
"""

import ast
import dataclasses
import functools
import math
import traceback
import warnings

import numpy as np
from numpy.lib.array_utils import byte_bounds

import suture

# The reference evaluator on constant sizes, then generated code on symbolic ones.
MODES = [{"backend": "reference"}, {"backend": "reference", "dynamic": True}, {"backend": "llvm", "dynamic": True}]


@dataclasses.dataclass(frozen=True)
class Tolerance:
    """How far a float may be from NumPy's: `ulps` of its own magnitude, or of `scale` if that is larger.

    The parts of a complex number are compared one by one, but by the magnitude of the whole.
    """

    ulps: float = 0
    scale: float = 0


EXACT = Tolerance()
FEW_ULPS = Tolerance(ulps=4)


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
    """The program as a function, and those of `names` that it takes."""
    code, parameters = _code(source, tuple(names))
    scope = {"np": np, "math": math}
    exec(code, scope)
    return scope["program"], parameters


def _owner(array):
    while getattr(array, "base", None) is not None:
        array = array.base
    return array


def _address(array):
    return array.__array_interface__["data"][0]


def clone(values):
    """Copies of the values with the same strides, which share memory with each other as the originals do."""
    memories, clones = {}, {}
    for value in values:
        if type(value) is np.ndarray and id(value) not in clones and not value.dtype.hasobject:
            owner = _owner(value)
            if id(owner) not in memories:
                memories[id(owner)] = owner.copy(order="K").ravel(order="K").view(np.uint8).copy()
            offset = _address(value) - _address(owner) if value.size else 0
            array = np.ndarray(value.shape, value.dtype, memories[id(owner)], offset, value.strides)
            array.flags.writeable = value.flags.writeable
            clones[id(value)] = array
    return [clones.get(id(value), value) for value in values]


@dataclasses.dataclass
class Outcome:
    arguments: list
    result: object = None
    error: tuple | None = None
    warnings: list = dataclasses.field(default_factory=list)


def observe(function, arguments):
    outcome = Outcome(clone(arguments))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        # NumPy would repeat a region to show these, and so hide its results. They have tests of their own.
        warnings.filterwarnings("ignore", ".* encountered in")
        try:
            outcome.result = function(*outcome.arguments)
        except suture.Error:
            raise
        except Exception as error:
            outcome.error = type(error), str(error)
    outcome.warnings = [(w.category, str(w.message)) for w in caught]
    return outcome


def _leaves(value):
    if isinstance(value, tuple | list):
        yield type(value), len(value)
        for item in value:
            yield from _leaves(item)
    else:
        yield value


def _describe(leaves):
    """All but the elements. An array is placed relative to the first one that has the same memory."""
    arrays = [leaf for leaf in leaves if isinstance(leaf, np.ndarray)]
    for leaf in leaves:
        facts = {"type": type(leaf)}
        if isinstance(leaf, np.ndarray):
            same = next(i for i, array in enumerate(arrays) if array is leaf)
            facts |= {"dtype": leaf.dtype, "shape": leaf.shape, "writeable": leaf.flags.writeable, "is": same}
        if isinstance(leaf, np.ndarray) and leaf.size:
            first = next(i for i, array in enumerate(arrays) if array.size and _owner(array) is _owner(leaf))
            facts["memory"] = first, byte_bounds(leaf)[0] - byte_bounds(arrays[first])[0]
            facts["strides"] = [stride for stride, extent in zip(leaf.strides, leaf.shape) if extent > 1]
        yield facts


def _agree(got, want, tolerance, magnitude):
    same = got == want
    if want.dtype.kind == "f" and tolerance.ulps:
        magnitude = np.clip(magnitude, tolerance.scale, np.nextafter(np.finfo(want.dtype).max, 0)).astype(want.dtype)
        same |= np.abs(got - want) <= tolerance.ulps * np.spacing(magnitude)
    elif want.dtype.kind == "f":
        same &= np.signbit(got) == np.signbit(want)
    return same | ((got != got) & (want != want))


def _assert_same_elements(got, want, tolerance):
    if not isinstance(want, np.ndarray | np.generic | float | complex):
        assert got == want
        return
    got, want = np.asarray(got), np.asarray(want)
    with np.errstate(all="ignore"):
        if want.dtype.kind == "c":
            magnitude = np.fmax(*(np.where(np.isfinite(part), np.abs(part), 0) for part in (want.real, want.imag)))
            same = _agree(got.real, want.real, tolerance, magnitude) & _agree(got.imag, want.imag, tolerance, magnitude)
        else:
            same = _agree(got, want, tolerance, np.abs(want) if want.dtype.kind == "f" else None)
    assert same.all(), f"got {got[~same][:6]} for {want[~same][:6]} at {np.argwhere(~same)[:6].tolist()}"


def assert_same(got, want, tolerance=EXACT):
    assert got.error == want.error, f"got {got.error} for {want.error}"
    assert got.warnings == want.warnings, f"got {got.warnings} for {want.warnings}"
    got_leaves, want_leaves = (list(_leaves([each.arguments, each.result])) for each in (got, want))
    for got_facts, want_facts in zip(_describe(got_leaves), _describe(want_leaves), strict=True):
        assert got_facts == want_facts, f"got {got_facts} for {want_facts}"
    for got_leaf, want_leaf in zip(got_leaves, want_leaves):
        _assert_same_elements(got_leaf, want_leaf, tolerance)
    # A write must not stray from a view into the rest of its memory.
    for got_array, want_array in zip(got.arguments, want.arguments):
        if type(want_array) is np.ndarray and tolerance == EXACT and want_array.dtype.kind not in "fc":
            assert np.array_equal(_owner(got_array), _owner(want_array)), "memory beside an argument has changed"


def _show(value):
    if isinstance(value, np.ndarray):
        return f"{value.dtype}{list(value.shape)} with strides {value.strides}"
    return repr(value)


def _summary(report):
    return f"{len(report.regions)} regions, {[each.reason for each in report.breaks + report.fallbacks]}"


def compare(source, calls, tolerance=EXACT, backend="reference", **settings):
    """Makes each call both ways. Returns the report, and how many of the calls returned without an exception."""
    function, parameters = define(source, calls[0])
    suture.reset()
    compiled = suture.compile(function, backend=backend, options={"back_off": False, "recompile_limit": 64}, **settings)
    returned = 0
    for call in calls:
        arguments = [call[name] for name in parameters]
        try:
            want = observe(function, arguments)
            assert_same(observe(compiled, arguments), want, tolerance)
        except (AssertionError, suture.Error) as failure:
            shown = ", ".join(f"{name}: {_show(call[name])}" for name in parameters)
            failure.add_note(f"{source}\nwith {shown}; {backend} {settings}")
            raise
        returned += want.error is None
    return suture.report(compiled), returned


def assert_compiles(source, *calls, **settings):
    """Each call is one region, or raises NumPy's exception without a break. Returns the report."""
    report, returned = compare(source, calls or [{}], fullgraph=True, **settings)
    assert not report.breaks and not report.fallbacks, f"{source}: {_summary(report)}"
    assert sum(region.runs - region.side_exits for region in report.regions) >= returned, (
        f"{source}: {_summary(report)}"
    )
    return report


def assert_works(source, *calls, **settings):
    """As `assert_compiles`, in every mode, for a program that must not raise."""
    function, parameters = define(source, calls[0])
    for call in calls:
        assert observe(function, [call[name] for name in parameters]).error is None
    for mode in MODES:
        assert_compiles(source, *calls, **mode, **settings)


def assert_fails(source, call):
    """The program raises NumPy's own exception, with and without `fullgraph`, and that is no break."""
    for settings in [{"fullgraph": True}, {"fullgraph": True, "dynamic": True}, {}]:
        report, returned = compare(source, [call], **settings)
        assert not returned, f"{source} is no error"
        assert not report.breaks and not report.fallbacks, f"{source}: {_summary(report)}"


def assert_breaks(source, call, code, tolerance=EXACT):
    """The program is right in spite of a break with this code."""
    report, _ = compare(source, [call], tolerance)
    assert code in [each.code for each in report.breaks], f"{source}: {_summary(report)}"
    assert "B015" not in [each.code for each in report.breaks], f"{source}: {_summary(report)}"


def try_seeds(check_seed, noun, first, count):
    """For a generator that is run as a script. True if any seed fails."""
    compiled = failed = 0
    for seed in range(int(first), int(first) + int(count)):
        try:
            compiled += check_seed(seed)
        except Exception as failure:
            failed += 1
            print(f"seed {seed}:", *traceback.format_exception_only(failure), flush=True)
    print(f"{count} {noun}: {failed} failed, {compiled} compiled")
    return failed != 0
