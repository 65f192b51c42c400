"""A sum that is added in another order than NumPy's must not overflow for that, and a short one has NumPy's bits."""

import warnings

import numpy as np
import pytest

import suture
from tests.numpy.snippets import MODES, assert_compiles
from tests.support.compiling import compile_always

RNG = np.random.default_rng(0)


def run_whole(fn, *args, **settings):
    """Gives the result of a call that has stayed in one region and has given no warning."""
    compiled = compile_always(fn, fullgraph=True, **settings)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        result = compiled(*args)
    assert [(region.runs, region.side_exits) for region in suture.report(compiled).regions] == [(1, 0)]
    return result


def cancelling(size, dtype):
    """Each of NumPy's eight running sums alternates in sign, and so stays finite."""
    big = np.ldexp(dtype(1), np.finfo(dtype).maxexp - 1)
    x = np.resize(np.repeat([big, -big], 8), size).astype(dtype)
    return np.append(x, dtype(3))


def scale_and_add(x):
    x *= -1
    return x.sum()


def add_and_overwrite(x):
    total = (-x).sum()
    x[:] = 0
    return total


def add_changes(x):
    old = x.copy()
    x *= 0
    return (x - old).sum()


def add_in_a_loop(x):
    total = x[0] * 0
    for _ in range(100):
        total += x.sum()
        x = -x[:]
        x[-1] = 1
    return total


SUMS = [
    lambda x: x.sum(),
    lambda x: x.mean(),
    lambda x: x[x != 7].sum(),
    lambda x: np.nansum(x),
    lambda x: x[:-1].sum() + 1,
    lambda x: (np.stack([x, -x, x * 0]) * 1).sum(1),
    lambda x: (x[::2] * 1j).sum(),
    scale_and_add,
    add_and_overwrite,
    add_changes,
    add_in_a_loop,
]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("fn", SUMS)
@pytest.mark.parametrize(("size", "dynamic"), [(96, False), (1024, True)])
def test_partial_sums_that_overflow_leave_no_trace(fn, dtype, size, dynamic):
    ours, theirs = cancelling(size, dtype), cancelling(size, dtype)
    expected = fn(theirs)
    assert np.isfinite(expected).all()
    np.testing.assert_array_equal(run_whole(fn, ours, dynamic=dynamic), expected, strict=True)
    np.testing.assert_array_equal(ours, theirs)


def test_a_sum_that_threads_share_does_not_overflow():
    x = cancelling(1 << 18, np.float64)
    assert run_whole(lambda x: x.sum(), x) == x.sum() == 3


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("shape", [(1 << 16,), (1 << 19,), (3, 1 << 17), (4096, 70), (9000, 600)])
def test_a_threads_piece_may_overflow_where_the_whole_sum_does_not(dtype, dynamic, shape):
    axis = int(np.argmax(shape))
    big = cancelling(1, dtype)[0]
    x = np.zeros(shape, dtype)
    rows = np.moveaxis(x, axis, 0)
    middle = len(rows) // 2
    rows[0], rows[middle], rows[middle + 1], rows[-1] = -big, big, big, -big / 2
    np.testing.assert_array_equal(run_whole(lambda x: x.sum(axis), x, dynamic=dynamic), rows[-1] * -1, strict=True)


@pytest.mark.parametrize("special", [np.nan, np.inf, -np.inf, 1e308])
def test_a_piece_that_is_truly_not_finite_stays_so(special):
    x = np.ones((4096, 70))
    x[2000:2004, 3] = special
    x[:4, 4], x[-4:, 4] = 2.0**1023, -(2.0**1023)
    with np.errstate(over="ignore"):
        sums = run_whole(lambda x: x.sum(0), x)
        np.testing.assert_array_equal(np.delete(sums, 4), np.delete(x.sum(0), 4))
    assert np.isfinite(sums[4])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("rows", "signs"), [(401, [-1, 0, 1, 1, 0, 0, -1, 0]), (400_001, [1, -1])])
def test_columns_do_not_overflow(dtype, rows, signs):
    big = cancelling(1, dtype)[0]
    x = np.outer(np.resize(signs, rows), [big, 1, -big]).astype(dtype)
    np.testing.assert_array_equal(run_whole(lambda x: x.sum(0), x), x.sum(0))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "fn", [lambda a, b: a[0] @ b[0], lambda a, b: a @ b[0], lambda a, b: a @ b.T, lambda a, b: np.einsum("ij,kj", a, b)]
)
def test_products_do_not_overflow(fn, dtype):
    a = np.tile(cancelling(1024, dtype), (3, 1))
    assert (run_whole(fn, a, np.ones((5, a.shape[1]), dtype)) == 3).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_elements_that_truly_overflow_do_not_keep_others_from_being_mended(dtype):
    a = np.tile(cancelling(1024, dtype), (200, 1))
    a[:-1] = abs(a[:-1])
    with np.errstate(over="ignore"):
        product = run_whole(lambda a, b: a @ b, a, np.ones((a.shape[1], 600), dtype))
    assert (product[:-1] == np.inf).all()
    assert (product[-1] == 3).all()


def test_the_sum_of_a_short_axis_of_pairs_is_numpys():
    a, b = RNG.normal(size=(2, 9, 13))
    a[0] = cancelling(16, np.float64)[4:]
    with np.errstate(all="ignore"):
        assert_compiles("(a[:, None] - b).sum(-1)", {"a": a, "b": b}, backend="llvm", dynamic=False)


@pytest.mark.parametrize("special", [np.nan, np.inf, 1e308])
def test_a_sum_that_is_truly_not_finite_stays_so(special):
    x = np.ones((3, 100))
    x[1, 40:44] = special
    x[2] = cancelling(112, np.float64)[:100] * (np.arange(100) < 96)
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(run_whole(lambda x: x.sum(1), x), x.sum(1))


def sparse(shape, counts, dtype=float, order="C"):
    """Gives calls with that many true elements in the mask."""
    for count in counts:
        mask = (RNG.permutation(np.prod(shape)) < count).reshape(shape)
        x = (RNG.normal(size=shape) * 10.0 ** RNG.integers(-2, 3, shape)).astype(dtype)
        yield {"x": np.asarray(x, order=order), "m": np.asarray(mask, order=order)}


FEW = [0, 1, 2, *[3, 4, 5, 6, 7] * 4]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("source", "shape", "dtype", "order"),
    [
        ("x[m].sum()", (100,), "f8", "C"),
        ("x[m].sum()", (100,), "f4", "C"),
        ("x[m].sum()", (100,), "f2", "C"),
        ("(x[m] / 3).sum() + x.max()", (9, 11), "f8", "C"),
        ("x[m].sum()", (9, 11), "f4", "F"),
        ("x[m].sum()", (2, 4), "f8", "F"),
        ("s = x[m].sum(); x[m] = 0; s", (50,), "f8", "C"),
        ("(x[:, None] * np.array([1, 3, 7], x.dtype))[m].sum(0)", (300,), "f4", "C"),
    ],
)
def test_a_few_selected_terms_are_added_in_order(source, shape, dtype, order, mode):
    assert_compiles(source, *sparse(shape, FEW, dtype, order), **mode)


def test_a_few_terms_of_a_large_array_are_added_in_order_and_never_stored():
    report = assert_compiles("np.sqrt(abs(x[m])).sum()", *sparse((200_000,), [5, 6, 7] * 3), backend="llvm")
    assert [note for region in report.regions for note in region.fusion if "several kernels" in note] == []


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("source", "shape", "dtype", "order"),
    [
        ("x.sum(where=m)", (7,), "f8", "C"),
        ("x.sum(where=m)", (5,), "f2", "C"),
        ("x.sum(where=m, initial=0.3)", (2, 3), "f4", "C"),
        ("x.sum(where=m)", (2, 3), "f8", "F"),
        ("x.sum(1, where=m[0])", (9, 6), "f8", "C"),
        ("x.sum(0, where=m)", (6, 9), "f8", "C"),
        ("x.sum((0, 2))", (2, 5, 3), "f8", "C"),
        ("x.mean((0, 2), keepdims=True)", (3, 5, 2), "f4", "F"),
    ],
)
def test_a_short_sum_is_cut_into_numpys_runs(source, shape, dtype, order, mode):
    assert_compiles(source, *sparse(shape, [0, *[np.prod(shape) * 5 // 6] * 20], dtype, order), **mode)
