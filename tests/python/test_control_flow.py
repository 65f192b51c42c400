"""`cond`, `while_loop` and `check`, and Python numbers that come out of arrays."""

import math
import operator
import re
from pathlib import Path

import numpy as np
import pytest

import suture
from tests.support.arrays import floats
from tests.support.compare import assert_like_plain, compare_whole
from tests.support.compiling import ops
from tests.support.sameness import assert_same
from tests.support.seeds import noting
from tests.support.tolerances import EXACT, FEW_ULPS

BACKENDS = pytest.mark.parametrize(
    "backend", ["llvm", "reference", lambda graph, inputs: graph], ids=["llvm", "reference", "custom"]
)


def both_signs(n=40):
    return (floats(n),), (-floats(n),)


def only_region(report):
    [region] = report.regions
    return region


@BACKENDS
@pytest.mark.parametrize(
    ("if_true", "if_false"),
    [
        (np.sqrt, np.negative),
        (lambda x: x, lambda x: x * 2),
        (lambda x: (x + 1, x.sum(), 1), lambda x: (x - 1, x.max(), 2)),
        (lambda x: x[1:], lambda x: x[::2] + 1),
        (lambda x: x.astype("f4"), lambda x: None),
        (lambda x: suture.cond(x[0] > 1, np.sin, np.cos, (x,)), np.tanh),
    ],
)
def test_cond_is_one_region(if_true, if_false, backend):
    def f(x):
        return suture.cond(x.sum() > 0, if_true, if_false, (x,))

    region = only_region(compare_whole(f, *both_signs(), backend=backend))
    assert (region.runs, region.side_exits) == (2, 0)


@BACKENDS
def test_only_the_side_taken_writes(backend):
    def scale(x):
        x *= 2
        return x

    def f(x):
        y = suture.cond(x[0] > 0, scale, lambda x: x + 1, (x,))
        y += 1
        return y * 3

    assert "unless" in ops(compare_whole(f, *both_signs(), backend=backend))


def test_side_that_raises_does_so_only_when_taken():
    def f(x):
        return suture.cond(x[0] > 0, lambda: x * 2, lambda: x + np.ones(3))

    assert only_region(compare_whole(f, *both_signs())).side_exits == 1


def test_cond_on_a_python_value_traces_one_side():
    def f(x, flag):
        return suture.cond(flag, np.sin, np.cos, (x,))

    assert "cos" not in ops(compare_whole(f, (floats(3), True)))


def test_sides_that_change_python_objects_are_a_break():
    log = []

    def f(x):
        return suture.cond(x[0] > 0, lambda: log.append(1) or x * 2, lambda: x * 3)

    report = suture.explain(f)(floats(3))
    assert ([item.code for item in report.breaks], log) == (["B016"], [1])


@BACKENDS
def test_while_loop_is_one_region(backend):
    def f(x):
        count, y = suture.while_loop(lambda i, x: x.sum() > 1, lambda i, x: (i + 1, x / 2), (0, x))
        return count, y, y + count

    report = compare_whole(f, *both_signs(), (floats(40) / 30,), backend=backend)
    assert (only_region(report).side_exits, ops(report).count("loop")) == (0, 1)


def test_while_loop_takes_a_single_value_and_a_python_count():
    def f(x, n):
        doubled = suture.while_loop(lambda x: x.max() < 100, lambda x: x * 2, x)
        return suture.while_loop(lambda i, y: i < n, lambda i, y: (i + 1, y + i), [0, doubled])

    assert len(compare_whole(f, *[(floats(4), n) for n in range(20, 40)]).regions) <= 2


def test_while_loop_names_a_wrong_count():
    with pytest.raises(ValueError, match="returned 1 values for the 2 carried"):
        suture.while_loop(lambda a, b: True, lambda a, b: (a,), (1, 2))


@BACKENDS
def test_check_raises_with_its_message(backend):
    def f(x):
        suture.check((x > 0).all(), "all must be positive")
        return np.log(x)

    compiled = suture.compile(f, fullgraph=True, backend=backend)
    assert_same(compiled(np.ones(3)), np.zeros(3))
    for fn in (f, compiled):
        with pytest.raises(suture.CheckError, match="all must be positive"):
            fn(-np.ones(3))
    assert only_region(suture.report(compiled)).side_exits == 1


def test_check_after_a_write_keeps_the_write():
    def f(x):
        x[1:] += 1
        suture.check(x[0] > 0)
        x[1:] *= 2

    assert only_region(compare_whole(f, *both_signs())).side_exits == 1


def test_check_settles_a_later_branch():
    def f(x):
        n = int(x[0])
        suture.check(n > 2)
        return x * 2 if n > 1 else x

    assert "unless" not in ops(compare_whole(f, (np.full(3, 5.0),), (np.full(3, 1.0),)))


@BACKENDS
@pytest.mark.parametrize(
    "fn",
    [
        lambda x, k: x * x.sum().item() + float(x[0]),
        lambda x, k: x.astype("f4") * x.max().item(),
        lambda x, k: (np.zeros(k.item()) + x[0], np.ones((int(k), 2)).T * 2),
        lambda x, k: np.arange(k.item() * 2 + 1),
        lambda x, k: (x[: int(k)], x[k:].sum(), x[k.item() - 3]),
        lambda x, k: np.full((k, 2), 1.5).reshape(-1) + 1,
        lambda x, k: (int(x[1] * 3) // 2, round(x[2].item()), bool(k), not k, math.floor(x[0] * 7)),
        lambda x, k: (max(x.sum(), 1), min(k.item(), 2), max(x[0], x[1]), x[x.argmax()], 1.5 in x),
    ],
)
def test_item_stays_in_the_region(fn, backend):
    region = only_region(compare_whole(fn, *[(floats(6), np.array(k)) for k in (3, 0, 1, 6)], backend=backend))
    assert (region.runs, region.side_exits) == (4, 0)


def test_bad_size_raises_numpys_error():
    assert (
        only_region(compare_whole(lambda k: np.zeros(k.item()), *[(np.array(k),) for k in (3, -1, 2**62)])).side_exits
        == 2
    )


def test_size_of_one_still_broadcasts():
    report = compare_whole(lambda x, k: x + np.ones(int(k)), *[(floats(4), np.array(k)) for k in (4, 1, 3)])
    assert only_region(report).side_exits == 2


INTEGERS = [0, 1, -1, 2, 7, -7, 63, 64, 2**31, 2**53 + 1, 2**62, 2**63 - 1, -(2**63)]
FLOATS = [0.0, -0.0, 1.5, -2.5, 3.0, 1e308, 2.0**53, math.inf, math.nan]
OPERATORS = "add sub mul truediv floordiv mod lt le eq and_ or_ xor rshift".split()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", [*OPERATORS, "lshift", "pow"])
@pytest.mark.parametrize(
    "samples", [(INTEGERS, INTEGERS), (INTEGERS, FLOATS), (FLOATS, FLOATS)], ids=["ii", "if", "ff"]
)
def test_arithmetic_is_pythons(name, samples):
    def f(a, b):
        return getattr(operator, name)(a.item(), b.item())

    def with_sign(fn, *args):
        """A tolerance would hide the sign of a zero."""
        result = fn(*args)
        return result, str(result).startswith("-")

    compiled = suture.compile(f, fullgraph=True)
    rights = [b for b in samples[1] if name in OPERATORS or type(b) is float or b < 100]
    for args in [(np.array(a), np.array(b)) for a in samples[0] for b in rights]:
        with noting(str(args)):
            assert_like_plain(compiled, f, args, FEW_ULPS if name == "pow" else EXACT, through=with_sign)
    region = only_region(suture.report(compiled))
    assert region.runs > region.side_exits


def test_break_says_where_the_value_was_computed():
    def f(x):
        total = x.sum()
        y = x * 2
        return np.array2string(y) if total > 1 else x

    found = suture.explain(f)(floats(3)).breaks[0]
    assert (found.code, found.origin.lineno) == ("B006", f.__code__.co_firstlineno + 1)


def test_the_manuals_examples_are_one_region_each():
    page = (Path(__file__).parents[2] / "docs" / "control-flow.md").read_text()
    scope = {"np": np, "suture": suture}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), scope)
    calls = {"forward_substitution": (floats(12, 12), floats(12)), "settle": (floats(12) * 1000,)}
    for name, args in calls.items():
        assert "loop" in ops(compare_whole(scope[name].__wrapped__, args))
