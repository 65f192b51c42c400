"""Scans, `einsum`, `pad`, and the functions that are routines of the prelude."""

import numpy as np
import pytest

from tests.numpy.samples import ALL_DTYPES, CALLS, WRITEABLE_LAYOUTS, small, table, vocabulary
from tests.numpy.snippets import assert_breaks, assert_compiles, assert_fails, compare_snippet
from tests.support.tolerances import EXACT, Tolerance

SCANS = """
    x.cumsum(), x.cumsum(0), np.cumsum(cube, 1), np.cumsum(cube, -1), point.cumsum(), empty.cumsum(0), scalar.cumsum()
    narrow.cumsum(1), mask.cumsum(0), np.cumprod(unsigned, 0), half.cumprod(1), z.cumsum(0), x.cumsum(1, np.float32)
    np.cumsum(x, 0, out=y), np.cumsum(v, out=v), np.cumsum(narrow, 1, out=ints), np.cumsum([1, 2, n])
    np.cumulative_sum(v), np.cumulative_prod(x, axis=1, include_initial=True), np.cumulative_sum(x, axis=0, out=y)
    np.cumulative_sum(v[1:], out=w, include_initial=True)
    np.maximum.accumulate(x), np.subtract.accumulate(ints, 1), np.logical_or.accumulate(x, -1)
    np.subtract.reduce(x), np.divide.reduce(x, 1), np.bitwise_or.reduce(ints, None), np.logical_xor.reduce(cube, (0, 2))
    np.subtract.reduce(x, 1, initial=1, where=mask), np.bitwise_and.reduce(narrow[:0], keepdims=True)
    np.fmax.reduce(x / y), np.fmin.reduce(x * y / y, 1, initial=1) + 0, np.fmax.reduce(ints, None)
    np.add.reduceat(x, [0, 2, 1, 3]), np.maximum.reduceat(cube, abs(ints[0]) % 6, 2), np.add.reduceat(narrow, [1], -1)
    np.subtract.reduceat(v, [0, n, n]), np.float64(x.sum()), np.float64(narrow[0, 0])
    np.ptp(x, 0, out=v), x.argmax(0, out=ints[0])
"""

PADDING = """
    np.pad(x, 2, "edge"), np.pad(x, n, "wrap"), np.pad(x, (1, 3), "reflect"), np.pad(cube, 1, mode="symmetric")
    np.pad(v, (31, 17), "reflect"), np.pad(v, (17, 31), "symmetric"), np.pad(v, 33, "wrap")
    np.pad(column, 2, "reflect")
    np.pad(x, ((0, 1), (2, 0)), constant_values=(1, 2)), np.pad(ints, 1, constant_values=((1, 2), (3, real)))
    np.pad(empty, ((0, 0), (1, 1)), "edge"), np.pad(z, 1, "wrap"), np.pad(mask, 1, "edge"), np.pad(half, 1, "reflect")
"""

EINSUM = """
    np.einsum("ij,jk", x, square), np.einsum("ij,kj->ki", x, y), np.einsum("ij,ij->i", x, y), np.einsum("i,i", v, w)
    np.einsum("ii", square), np.einsum("ii->i", square), np.einsum("ji", x), np.einsum("ijk->ki", cube)
    np.einsum("...j,j", cube, v), np.einsum("i...,i...->...", x, y), np.einsum(",ij", real, single)
    np.einsum("bij,bkj->bik", cube, cube), np.einsum("aij,bij", cube, cube), np.einsum("i, j -> ji", v, w)
    np.einsum("ij,jk,lk,l->i", x, square, y, y[:, 0]), np.einsum("ij,ij->ij", x, column)
    np.einsum("aij,jk", cube, square), np.einsum("ij,ik", empty, empty)
    np.einsum("ij,kj", mask, mask), np.einsum("ij->j", narrow), np.einsum("ij,kj", z, half)
    np.einsum("ij,jk", x, square, out=y), np.einsum("ij->i", narrow, dtype=int), np.einsum("ij,j", x, v, optimize=True)
"""

PRODUCTS = """
    np.tensordot(cube, x), np.tensordot(x, square, 1), np.tensordot(v, w, 0), np.tensordot(cube, x, ([2, 1], [1, 0]))
    np.dot(real, x), np.dot(ints, n), np.dot(cube, 2), x[:, 0].dot(cube), np.inner(x, cube)
    np.dot(0.0, x / y), np.dot(scalar, 2), np.inner(2, v), np.dot(x.T, -1.0)
    np.cross(x[:, :3], v[:3]), np.cross(v[:3], [1, 0, n]), np.cross(x[:3], ints[1:4], axis=0)
    np.linalg.outer(v, w), np.linalg.trace(cube), np.linalg.diagonal(cube), np.linalg.vecdot(x, y, axis=0)
    np.linalg.matmul(x, v), np.vander(v), np.vander(narrow[0], n, increasing=True), np.vander(single[0], 1)
    np.kron(x, y), np.kron(v, ints), np.kron(x, v), np.kron(2, v), np.kron(x, 2)
    np.linalg.multi_dot([x, square, y.T]), np.linalg.multi_dot([v, square, square, w]), np.linalg.multi_dot([x, v])
    np.linalg.norm(x, 1), np.linalg.norm(x, np.inf), np.linalg.norm(cube, -1, (2, 0), True), np.linalg.norm(v, 3)
    np.linalg.norm(z, 0.5, 1), np.linalg.norm(empty, np.inf, 0), np.linalg.matrix_norm(cube, ord=-np.inf)
    np.linalg.vector_norm(x), np.linalg.vector_norm(cube, axis=(0, 2), keepdims=True), np.linalg.vector_norm(x, axis=1)
"""

STATISTICS = """
    g = x * y / y; np.nansum(g), np.nanprod(g, 0), np.nancumsum(g, 1), np.nancumprod(g), np.nansum(ints, axis=1)
    g = x * y / y; np.nanmax(g), np.nanmin(g, 1, keepdims=True), np.nanargmax(g), np.nanargmin(g, 0)
    g = x * y / y; np.nanmean(g), np.nanmean(g, 0, out=v), np.nanvar(g, 1), np.nanstd(g, ddof=1), np.nanstd(ints, 0)
    np.nanmean(single, 1), np.nanvar(z, 0), np.nanmean(narrow), np.nanmax(narrow, 0), np.nanmax([1, real])
    x.mean(where=mask), np.mean(single, 1, where=v > 0), x.var(where=mask), np.std(ints, 1, where=v > 0, keepdims=True)
    np.var(x, 0, ddof=np.array([1]), where=mask | True), np.var(x[:1], 0, mean=x), x.var(ddof=0.5)
    np.var(x, ddof=mask.sum() * 0, correction=1), np.nanstd(ints, 0, ddof=1), np.var(x[0], mean=x)
    np.var(x, correction=1), x.std(0, mean=x.mean(0, keepdims=True)), half.mean(where=mask)
    np.average(x), np.average(ints, 1, abs(v) + 1), np.average(x, weights=y * y), np.average(x, 0, returned=True)
    np.average(cube, (2, 1), abs(x.T), True, keepdims=True)
    np.allclose(x, y), np.allclose(x, x + 1e-12), np.array_equal(x, y), np.array_equal(x, v), np.array_equal(x, x + 0)
    np.array_equal(x / y, x / y, equal_nan=True), np.array_equal(x, column), np.allclose(x, y, atol=99)
"""

CALCULUS = """
    np.diff(x, prepend=0), np.diff(ints, 2, 0, append=y[:1]), np.diff(v, prepend=w, append=real)
    np.gradient(v), np.gradient(x, real), np.gradient(ints, 2, 0.5, edge_order=2), np.gradient(single, axis=-1)
    np.gradient(x, np.arange(len(v)), axis=1), np.gradient(v, np.cumsum(abs(w) + 1), edge_order=2)
    np.trapezoid(v), np.trapezoid(x, v), np.trapezoid(ints, dx=real, axis=0), np.trapezoid(x, y)
    np.polyval([1, 2, 3], x), np.polyval(v, ints), np.polyval(v, real), np.polyval([], v)
    np.sinc(x / 8), np.sinc(single / 8), np.sinc(real / 8), np.logspace(0, real, n), np.logspace(1, 3, base=2)
"""

GRIDS = """
    np.indices((n, 2)), np.indices(x.shape, np.float32, sparse=True), np.indices(()), np.indices([n])
    np.fromfunction(lambda i, j: i * n + j, x.shape), np.fromfunction(lambda i, k: i % k, (n,), dtype=int, k=2)
    np.mgrid[:n, 1:9:2], np.mgrid[0:1:5j, -1:real:0.25], np.mgrid[:n], np.mgrid[0:real:3j], np.ogrid[:n, 0:1:3j]
    np.linspace(0, real, n, retstep=True)
    np.array(range(n)), v + range(len(v)), np.asarray(range(9, n, -2), float), np.array(range(0)), np.sum(range(n)) * v
    for i, j in np.ndindex(x.shape): x[i, j] += i * j
    for index, value in np.ndenumerate(x): y[index] = value + index[0]
    1j * x.sum(), c + x.sum(), c - x.max(), c / (x.max() + 9), c == x.sum(), c != x.sum(), (2j * x.sum()) * phasor
"""

ASSEMBLY = """
    np.hsplit(x, 2), np.hsplit(v, [1]), np.vsplit(x, 2), np.dsplit(cube, [1, 3])
    np.diagflat(column, 1)
    np.rot90(x), np.rot90(x, 2), np.rot90(cube, -1, (2, 0)), np.rot90(x, 4)
    np.block([[x, column], [v, 1]]), np.block([v, 2, w]), np.block(x), np.block([[ints], [single]])
    np.r_[v, 0, w], np.r_[1:n, real], np.r_[x, y], np.r_[narrow[0], 1], np.r_[0:1:3j], np.c_[v, w], np.c_[x, x[:, 0]]
    [each + 1 for each in np.broadcast_arrays(column, v, 1)], np.broadcast_arrays(x, y)
    view = np.lib.stride_tricks.sliding_window_view; view(v, n), view(x, (2, 3)), view(x + 1, (2, 2), (1, 1)).sum(-1)
"""

ROUNDED = Tolerance(ulps=16, scale=1)
PROGRAMS = [
    *((source, EXACT) for source in table(SCANS + PADDING + GRIDS + ASSEMBLY)),
    *((source, ROUNDED) for source in table(EINSUM + PRODUCTS + STATISTICS + CALCULUS)),
]
programs = pytest.mark.parametrize(("source", "tolerance"), PROGRAMS, ids=[source[:50] for source, _ in PROGRAMS])


@programs
def test_sizes_and_numbers_change(source, tolerance):
    assert_compiles(source, *CALLS, tolerance=tolerance, backend="llvm", dynamic=True)


@programs
def test_layouts_change(source, tolerance):
    calls = [
        vocabulary(layout=WRITEABLE_LAYOUTS[name]) for name in ("row-major", "column-major", "rotated", "reversed")
    ]
    assert_compiles(source, *calls, tolerance=tolerance)


STEPWISE = (
    "subtract divide floor_divide remainder fmod copysign hypot logaddexp bitwise_xor right_shift equal logical_xor"
)


@pytest.mark.parametrize("ufunc", STEPWISE.split())
def test_ufunc_methods_take_the_dtypes_that_numpy_does(ufunc):
    calls = [{"x": small((3, 4), dtype)} for dtype in ALL_DTYPES]
    assert_compiles(f"np.{ufunc}.accumulate(x, 1)", *calls, tolerance=ROUNDED)
    assert_compiles(f"np.{ufunc}.reduce(x)", *[call for call in calls if call["x"].itemsize > 2], tolerance=ROUNDED)


@pytest.mark.parametrize(
    "source",
    table("""
        x.cumsum(2)
        np.add.accumulate(point)
        np.add.reduceat(v, ints[0])
        np.sqrt.reduce(x)
        np.subtract.reduce(x, None)
        np.subtract.reduce(empty)
        np.cumulative_sum(x)
        np.pad(empty, 1, "edge")
        np.pad(x, 1, "edge", constant_values=1)
        np.einsum("ij,jk", x, y)
        np.einsum("ii", x)
        np.einsum("i", x)
        np.einsum("ij->k", x)
        np.einsum("ij->ii", x)
        np.einsum("...j->j", x)
        np.tensordot(x, y, 1)
        np.cross(v, w)
        np.average(x, weights=v)
        np.gradient(column)
        np.gradient(v, 1, 2)
        np.rot90(v)
        np.vsplit(v, 2)
        np.block([[x], y])
        np.trapezoid(v, nonsense=1)
        np.lib.stride_tricks.sliding_window_view(v, 7)
    """),
)
def test_errors_are_numpys(source):
    assert_fails(source, vocabulary())


@pytest.mark.parametrize(
    "source",
    table("""
        np.pad(x, 1, "mean")
        np.var(x, mean=1j)
        np.einsum(x, [0, 1])
        np.einsum("ij,kj", x, y, optimize=True)
        np.subtract.reduce(half)
        np.r_["1", x, y]
    """),
)
def test_unmodelled_forms_break(source):
    assert_breaks(source, vocabulary(), "B004")


@pytest.mark.parametrize("prefix", ["", "y += 1; "])
@pytest.mark.parametrize(
    "call",
    [
        "nanmax(x, 1)",
        "nanmean(x, 1)",
        "nanstd(x, 1)",
        "nanargmin(x, 1)",
        "mean(y, 1, where=x == x)",
        "average(y, 1, x == x)",
    ],
)
def test_a_slice_with_nothing_in_it_is_left_to_numpy(prefix, call):
    usual = {"x": small((3, 4)), "y": small((3, 4))}
    unusual = usual | {"x": usual["x"] * [[1], [np.nan], [1]]}
    report, _ = compare_snippet(f"{prefix}np.{call} * 2", [usual, unusual, usual], ROUNDED, fullgraph=True)
    assert not report.breaks
    assert report.regions[0].side_exits == 1


@pytest.mark.parametrize(
    "call",
    table("""
        u.cumsum(0), u.cumprod(1), np.bitwise_or.reduce(u > 0), np.nansum(u, 0)
        np.pad(u, 1), np.diff(u, axis=0, prepend=0), np.trapezoid(u, axis=0), np.einsum("ij,ik", u, u)
    """),
)
def test_sizes_that_only_the_graph_knows(call):
    calls = [{"x": small((4, 3)), "k": np.array([count])} for count in (3, 0, 1, 4)]
    assert_compiles(f"u = x[: k[0]]; {call}", *calls, tolerance=ROUNDED, backend="llvm")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("source", ["np.std(x[:1], 0, correction=1)", "np.nanmean(ints[:0])", "x[:0].mean(where=True)"])
def test_a_statistic_of_too_few_elements_is_a_side_exit(source):
    report, _ = compare_snippet(source, [vocabulary()], ROUNDED, fullgraph=True)
    assert [region.side_exits for region in report.regions] == [1]
