"""Arrays of indices and boolean masks, read and written, and the functions that take or give them."""

import itertools

import numpy as np
import pytest

import suture
from tests.numpy.samples import ALL_DTYPES, INTEGERS, LAYOUTS, WRITEABLE_LAYOUTS, small, table, vocabulary
from tests.numpy.snippets import (
    WARNINGS,
    assert_breaks,
    assert_compiles,
    assert_fails,
    assert_works,
    compare_snippet,
    define,
)
from tests.support.compare import assert_like_plain
from tests.support.compiling import ops


def arguments(*sizes, layout=np.copy):
    """The vocabulary, with indices that are repeated, may be negative, and fit every axis."""
    indices = {"i": small(7, np.int64) % 4 - 2, "j": small(7, np.int32, 1) % 2, "grid": small((5, 7), np.int64) % 4 - 2}
    return vocabulary(*sizes, layout=layout) | {name: layout(index) for name, index in indices.items()}


PROGRAMS = """
    x[mask], cube[:, mask], cube[cube > 0], x[:, v > 0], x[column[:, 0] > 0], x[1, v > 0], z.imag[mask], half[mask]
    x[True], x[False], x[flag, 0], x[x.sum() > 0], point[True], point[point > 9], v[[]], v[v > 99], empty[empty > 0]
    x[mask] = y[mask]; x[~mask] = 3; cube[:, mask] = 1; y[:, v > 0] = column; square[v > 0] = w
    x[mask] += 1; y[y > 0] = np.sqrt(y[y > 0]) + x[y > 0]; square[v > 0] *= w; cube[:, mask] -= 2
    x[mask] = y[mask][::-1]; z.real[mask] = np.arange(mask.sum()); mask[mask] = False; point[True] = 4; y[False] = 1
    x[mask].sum(), ints[mask].max(), z[mask].sum(), square[v > 0].sum(0), square[v > 0].sum(1), mask[x > 0].all()
    v[i], x[i], x[:, i], x[i, j], x[grid], x[grid, j], x[i[:, None], j], (x + 1)[i] * 2, z[i, 1], z.real[:, j]
    x[[0, -1]], x[[[0], [1]], [1, 0]], x[range(2)], x[range(n - 1, -1, -1)], x[(0, 1),], x[np.array(1)], x[[count]]
    x[i] = 1; y[i, j] = np.arange(7); v[grid] = np.arange(35).reshape(5, 7); cube[:, i] = w; square[[]] = 1
    v[i] += 1; x[i, j] *= 2; z.imag[i] = w; ints[[0, 1]] = 2.5; w[[1, 0]] = [1, 2]; y[j, 1] = [np.arange(7)]
    v[[1, 2, 3]] = v[:3]; x[[1, 0]] = x[:2]; i[i] = np.arange(7); y[j] = y[0]
    t = x * 2; t[i, j] = 0; u = np.zeros(n); u[j] = i; t, u
    np.nonzero(x), mask.nonzero(), np.where(v > 0), np.flatnonzero(x), np.argwhere(cube), np.argwhere(point)
    x[np.nonzero(mask)], np.compress(v > 0, x, 1), x.compress([0, 1, 1]), np.extract(mask, y), np.argwhere(v)
    x.take(i), np.take(cube, grid, 1), v.take(1), x.take(ints, 1, mode="wrap"), v.take(ints, mode="clip"), v.take([])
    np.take_along_axis(x, ints % 2, 1), np.take_along_axis(x, x.argmax(0)[None], 0), np.take_along_axis(x, i, None)
    x.put(i, [1, 2]); np.put(v, ints, y, "wrap"); np.put(cube, grid, 7, mode="clip"); np.put(w, 1, real)
    np.put_along_axis(x, ints % 2, y, 1); np.put_along_axis(y, y.argmin(0)[None], 9, axis=0)
    np.putmask(x, mask, y); np.putmask(y, ints, [1, 2, 3]); np.place(single, mask, [1, 2]); np.place(v, w > 0, 0)
    np.choose(ints % 2, [x, v]), (ints % 3).choose([1, 2.5, single]), np.choose(ints, cube[:2], mode="clip")
    np.select([x > 1, y > 1], [ints, v], -1), np.select([mask], [single]), np.select([flag], [1]), np.choose(1, [2, 3])
    x[np.ix_(i, j)], np.ix_(v > 0, [0, 1], []); x[np.ix_(i, j)] = grid[0, :, None] * j
    np.add.at(v, i, 1); np.subtract.at(x, (i, j), i); np.maximum.at(y, grid, w); np.negative.at(w, i)
    np.add.at(ints, i, 0.5); np.multiply.at(z, mask, c); np.add.at(x, 1, v); np.add.at(y, (slice(None), j), column)
    np.bincount(j), np.bincount(i + 2, i), np.bincount(j, minlength=n), np.bincount(j[:0]), np.bincount(mask[0])
    np.repeat(i, j), x.repeat(unsigned[0], 1), np.repeat(x, [2], 0), np.repeat(x, mask.ravel())
    np.triu_indices(n), np.tril_indices(n, -1, 4), np.diag_indices(n), square[np.triu_indices(len(square), 1)]
    np.unravel_index(x.argmax(), x.shape), np.unravel_index(grid + 2, (2, n), "F"), np.unravel_index(3, (2, 2))
    np.ravel_multi_index((grid, j), (2, n), "wrap"), np.ravel_multi_index([1, 1], x.shape, order="F")
"""

ERRORS = """
    v[mask]
    x[v > 0]
    x[i, j[1:]]
    x[i * 9]
    x[[0, 9]]
    x[v]
    x[[0.0]]
    empty[i]
    x[i, j, j]
    x[mask] = y
    x[mask] = v[:2]
    x[i] = column
    frozen[i] = 1
    narrow[i] = 300
    x[0] = 1; y[i * 9] = 2; x[1] = 3
    x += 1; x[:, i * 9] += 2; x *= 5
    np.nonzero(point)
    v.take(i * 9)
    v.take(i, mode="bounce")
    np.compress(np.ones(99), v)
    np.put(v, i * 9, 1)
    np.putmask(ints, mask, x)
    np.place(x, v > 0, 1)
    np.choose(i, [1, 2])
    np.select([x], [y])
    np.add.at(v, i * 9, 1)
    np.add.at(v, i)
    np.invert.at(v, [])
    np.bincount(i)
    np.bincount(j, v[:2])
    np.repeat(i, i)
    np.unravel_index(i, (2, 2))
    np.ravel_multi_index((i, j), (2, 2))
"""

ORDER_SHOWS = """
    v[v > 0] = v[: (v > 0).sum()]
    mask[mask[::-1]] = False
    x[i[::-1], j[::-1]] = i[::-1]
    v.put(i, v)
"""

UNKNOWN_SIZE = """
    t.sum(), t.prod(), t.any(), t.max(initial=-99), len(t), t.size, t.shape, np.count_nonzero(t), np.linalg.norm(t)
    t.reshape(-1, 1), t[None].ravel(), np.stack([t, t], 1).reshape(-1), t[:, None].T.copy(), np.tile(t, 2), t.repeat(2)
    np.concatenate([t, v, t]), np.append(t, 1), np.pad(t, 1), np.column_stack([t, t]), np.diag(t)
    t @ t, np.outer(t, t), np.outer(t, v) @ v, t @ np.outer(t, v), t[:, None] * v @ (v[:, None] * t)
    t[1:], t[:2], t[::-1], t[-2:], t[1:-1:2], t[1:] - t[:-1], np.diff(t), t[t > 1], t[np.arange(len(t))]
    t[1:] = 0; t[t > 1] += 1; np.zeros_like(t) + t, np.arange(len(t)), np.ones((len(t), 2)), np.bincount(t > 1)
    np.roll(t, 2), np.roll(t, -9), np.outer(t, v).diagonal(1), np.outer(t, v).trace(), t[np.full(len(t), -len(t))]
"""
MAY_EXIT = "t.max(); t.argmin(); t.mean(); t[0]; t[-1]; t + v[:3]; t.reshape(-1, 3); np.outer(t, v).T.ravel()"


def calls_of_sizes(*sizes):
    return [{"v": np.array([2.0] * size + [-1.0] * (7 - size))} for size in sizes]


@pytest.mark.parametrize(("number", "source"), list(enumerate(table(PROGRAMS))))
def test_program(number, source):
    report = assert_compiles(source, arguments(), arguments(8, 10, 5), backend="llvm", dynamic=True)
    assert [region.side_exits for region in report.regions] == [0] * len(report.regions)
    layouts = ["column-major", "rotated", "gapped", "gapped column-major"]
    assert_compiles(source, arguments(), arguments(layout=WRITEABLE_LAYOUTS[layouts[number % 4]]))


@pytest.mark.parametrize("source", table(ERRORS))
def test_error_is_numpys_own(source):
    assert_fails(source, arguments())


@pytest.mark.parametrize("source", table(ORDER_SHOWS))
def test_break_where_numpys_order_of_work_shows(source):
    assert_breaks(source, arguments(), "B004")


ITEMS = ["1", ":", "None", "...", "pair", "rows", "both", "True"]


@pytest.mark.parametrize("first", ITEMS)
def test_placement_of_axes(first):
    layouts = itertools.cycle(LAYOUTS.values())
    for rest in itertools.product(ITEMS, repeat=2):
        index = ", ".join([first, *rest])
        call = {
            "pair": np.array([1, -1]),
            "rows": np.array([[0, 1], [1, 1], [0, 0]]).copy("F"),
            "both": np.ones(2, bool),
        }
        call["x"] = next(layouts)(small((2, 2, 2, 3)))
        assert_compiles(f"t = x[{index}]; x[{index}] = np.arange(t.size).reshape(t.shape); t", call)


def test_flat():
    source = "t = x.flat[3], x.flat[-n:], y.flat[i]; x.flat[::7] += 1; y.flat[i] = j; ints.flat[n] = real; t"
    assert_works(source, arguments(), arguments(8, 10, 5))
    assert_fails("x.flat[99]", arguments())
    for source in ["x.T.flat[3:5]", "x.flat[:4] = v[:3]", "t = (x + 1).flat; next(t), t[2], sum(t), len(t)"]:
        assert compare_snippet(source, [arguments()])[0].breaks


@pytest.mark.parametrize("dtype", INTEGERS)
def test_dtype_of_indices(dtype):
    calls = [{"v": small(300), "i": np.array(indices).astype(dtype)} for indices in [[0, -1, 127], [-128, 5, -300]]]
    assert_compiles("t = v[i]; v[i] = [1, 2, 3]; t", *calls)


@pytest.mark.parametrize("dtype", ALL_DTYPES)
def test_dtype_of_elements(dtype):
    call = {"v": small(40, dtype), "i": small(37, np.int64), "mask": small(40, np.bool)}
    assert_compiles("t = v[mask]; v[i] = v[3:]; np.add.at(v, i, v[0]); t, v[i]", call, backend="llvm")


@pytest.mark.parametrize("source", table(UNKNOWN_SIZE))
def test_one_compilation_serves_every_count(source):
    report = assert_compiles(f"t = v[v > 0]; {source}", *calls_of_sizes(3, 0, 1, 7), backend="llvm")
    assert [region.side_exits for region in report.regions] == [0]


@pytest.mark.parametrize("source", table(UNKNOWN_SIZE))
def test_one_compilation_serves_every_unbacked_size(source):
    function, names = define(source, ["t", "v"])
    compiled = suture.compile(function, fullgraph=True, backend="reference")

    def call_marked(t, *rest):
        suture.mark_unbacked(t, 0)
        return compiled(t, *rest)

    for size in [3, 0, 1, 7]:
        given = [small(size), small(5)][: len(names)]
        assert_like_plain(call_marked, function, given, **WARNINGS)
    assert [region.side_exits for region in suture.report(compiled).regions] == [0]


@pytest.mark.parametrize("source", MAY_EXIT.split("; "))
def test_count_that_does_not_suit_is_left_to_numpy(source):
    report, _ = compare_snippet(f"t = v[v > 0]; {source}", calls_of_sizes(2, 0, 1, 7))
    assert {each.code for each in report.breaks} <= {"B017"}
    assert report.breaks or any(region.side_exits for region in report.regions)


def test_rank_may_depend_on_the_count():
    assert_compiles("v[v > 0].squeeze()", *calls_of_sizes(2, 0, 1, 7))


def test_whether_it_is_a_view_may_depend_on_the_count():
    source = "t = np.outer(v[v > 0], v); t, t.T.ravel(), np.asfortranarray(t), t[:, :2].reshape(-1)"
    report = assert_compiles(source, *calls_of_sizes(3, 7))
    assert len(report.regions) == 1
    compare_snippet(source, calls_of_sizes(3, 1, 0))


@pytest.mark.parametrize(
    "source", ["t[far]", "t[far].sum()", "np.outer(t, v)[far].sum(0)", "t[far + np.ones((3, 1), int)].sum(1)"]
)
def test_no_indices_read_nothing_of_an_empty_array(source):
    start = "t = v[v > 0]; far = np.full(len(t), 2**40)"
    assert_compiles(f"{start}; {source}", *calls_of_sizes(0), backend="llvm")


def test_equal_masks_share_their_count():
    report = assert_compiles("x[x > 0] + y[x > 0], len(y[x > 0]) == len(x[x > 0])", vocabulary())
    assert (ops(report).count("sum"), ops(report).count("check")) == (1, 0)


def test_mask_is_counted_again_after_a_write():
    assert_compiles("t = x[x > 0]; x[0] = 1; u = x[x > 0]; x[mask] = 1; t, u, x[x > 0]", vocabulary(), backend="llvm")


@pytest.mark.parametrize(
    "source",
    ["x[mask].sum()", "(x[x > 0] * y[x > 0]).mean()", "x[mask] *= 2", "x[x < 0] = -x[x < 0]", "square[v > 0] += w"],
)
def test_work_under_a_mask_needs_no_compaction(source):
    assert not {"gather", "loop"} & set(ops(assert_compiles(source, vocabulary(), backend="llvm")))


@pytest.mark.parametrize(
    "body",
    [
        "v[v > 0] -= 1; w += v[v > 0].sum()",
        "v[(i + k) % len(v)] += 1; np.add.at(w, j, k)",
        "w[k % 2] += len(t) + len(v[v > 0]); v[k % len(v)] *= -1",
        "w[0] += (v[v > 1][::-1] @ v[v > 1] if v[k % 3] > 0 else v[i].sum()) + v[v > 1].sum()",
        "v[j + k // 90 * 9] += 1; w += 1",
    ],
)
@pytest.mark.parametrize("backend", ["reference", "llvm"])
def test_inside_a_native_loop(body, backend):
    source = f"t = v[v > 0]\nfor k in range(n):\n {body}"
    report = assert_compiles(source, arguments() | {"n": 100}, backend=backend, dynamic=True)
    assert "poll" in ops(report)
