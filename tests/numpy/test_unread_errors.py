"""NumPy's warnings are also given for elements that nothing reads."""

import itertools
import warnings

import numpy as np
import pytest

import suture
from tests.numpy.float_warnings import check, padded
from tests.support.compiling import compile_always


def overwritten_in_each_turn(x):
    for _ in range(2):
        y = 1 / x
        x = x + 1
    return y


def last_of_a_native_loop(x):
    for i in range(len(x)):
        t = 1 / x[i]
    return t


def used_by_one_branch(x):
    total = 0.0
    for i in range(len(x)):
        t = 1 / x[i]
        if x[i] > 0:
            total += t
    return total


def chosen_by_an_element(x):
    return np.where(x[0] > 5, 1 / x[len(x) // 2], x[1])


def stored_and_replaced(x):
    for i in range(len(x)):
        was = x[i]
        x[i] = 1 / was
        if was == 0:
            x[i] = 0


def stored_in_one_place(x):
    for i in range(1, len(x)):
        x[0] = 1 / x[i]


def never_used(x):
    for i in range(len(x)):
        _ = 1 / x[i]
    return x + 1


UNREAD = [
    lambda x: (1 / x)[:2],
    lambda x: np.log(x)[0],
    lambda x: (np.sqrt(x - 1) + 1)[-3:].sum(),
    lambda x: (x[:3, None] / x).diagonal() + 1,
    lambda x: (1 / x)[np.array([0, 1])],
    lambda x: (1 / x)[x > 0],
    lambda x: (1 / x)[x > 0].sum(),
    lambda x: np.where(x > 0, np.log(x), 0),
    lambda x: ((1e308 + 1e308j) * (2 - x + 0j) * 0.5).real[:1],
    lambda x: (x.astype(int) // x.astype(int))[1:3],
    lambda x: (np.where(True, x, 1 / x), (np.sqrt(x - 1) > 0) & False),
]


@pytest.mark.parametrize("backend", ["llvm", "reference"])
@pytest.mark.parametrize("fn", UNREAD)
def test_a_small_array_warns_under_any_filter(fn, backend):
    check(fn, padded(0.0), backend=backend)


@pytest.mark.parametrize("fn", UNREAD)
def test_a_large_array_warns_too(fn):
    check(fn, padded(0.0, 3001))


@pytest.mark.parametrize("size", [19, 3001])
@pytest.mark.parametrize(
    "fn",
    [
        overwritten_in_each_turn,
        last_of_a_native_loop,
        used_by_one_branch,
        chosen_by_an_element,
        stored_and_replaced,
        stored_in_one_place,
        never_used,
    ],
)
def test_a_result_that_is_replaced_or_passed_over_still_warns(fn, size):
    check(fn, padded(0.0, size))


def test_a_change_of_the_filters_is_noticed_and_does_not_count_towards_the_limit():
    f, x = (
        compile_always(lambda x: (1 / x)[:2].copy(), fullgraph=True, options={"recompile_limit": 1}),
        padded(0.0, 3001),
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        f(x)
        warnings.simplefilter("error")
        with pytest.raises(RuntimeWarning, match="divide by zero"):
            f(x)
    assert [region.runs for region in suture.report(f).regions] == [1, 1]


def test_a_region_that_reads_everything_does_not_look_at_the_filters():
    f = compile_always(lambda x: (np.log(x[x > 0]).sum(), (x * x).reshape(-1, 2).T[::-1] + 1), fullgraph=True)
    f(padded(0.0, 3000))
    (region,) = suture.report(f).regions
    assert not [guard for guard in region.guards if "RuntimeWarning" in guard]


@pytest.mark.parametrize("backend", ["llvm", "reference"])
@pytest.mark.parametrize(
    "part",
    [
        lambda y: y[1:-1, 1:-1] - y[:-2, 1:-1],
        lambda y: y[1:] - y[:-1],
        lambda y: y[:0:-1, -2::-1].T + 1,
        lambda y: y[:, 0] + y[:, 2] + y[:, 1],
        lambda y: (y[1:, 2:] * 2)[:-1, 1:].sum(),
        lambda y: y[::2, 1::2] + 1,
        lambda y: y[: len(y) // 2] > 2,
    ],
)
def test_an_error_is_found_wherever_it_lies_beside_the_part_that_is_read(part, backend):
    f = compile_always(lambda x: part(np.sqrt(1 / x) + 1), fullgraph=True, backend=backend)
    for rows, columns in (20, 19), (31, 24), (5, 4):
        for place in itertools.product((0, 1, rows // 2, -2, -1), (0, 1, 3, -1)):
            x = np.ones((rows, columns))
            x[place] = 0
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("default")
                f(x)
            assert [str(each.message) for each in caught] == ["divide by zero encountered in divide"], place
    assert sum(region.runs for region in suture.report(f).regions) == 60
