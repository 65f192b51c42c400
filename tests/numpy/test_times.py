"""datetime64 and timedelta64."""

import itertools

import numpy as np
import pytest

import suture
from tests.numpy.kinds_of_data import assert_native_loop, assert_right, assert_whole
from tests.support.compiling import compile_always, runs

COUNTS = np.arange(-7, 13) ** 3 * 977


def with_nat(times):
    times[[2, 11]] = times.dtype.type("NaT", "s")
    return times


DATA = {
    "t": lambda: COUNTS.astype("M8[s]"),
    "u": lambda: with_nat(COUNTS[::-1].astype("M8[m]")),
    "d": lambda: (COUNTS + 1).astype("m8[ms]"),
    "e": lambda: with_nat((COUNTS[::-1] + 5).astype("m8[s]")),
    "now": lambda: np.datetime64("1970-01-03T05:00"),
    "gap": lambda: np.timedelta64(90, "m"),
    "n": lambda: COUNTS // 1000 * 2 + 1,
    "grid": lambda: COUNTS.astype("M8[D]").reshape(4, 5).T,
}


@pytest.mark.parametrize(
    "source",
    [
        "t - u, t + d, e + u, d - e, t - now, now + e, t + gap, -e, abs(e), +d",
        "t < u, t >= u, t == u, u != u, e > gap, now <= t, np.isnat(u), np.less(d, e)",
        "e * 3, 2.5 * e, e * n, e / 7, e / -n, e // -7, e / 0.3, e / d, d // gap, e % d, d / np.timedelta64(1, 's')",
        "np.minimum(t, u), np.maximum(t, u), np.fmin(t, u), np.fmax(u, t)",
        "np.diff(u), np.diff(t, 2), np.diff(grid, axis=0), grid - grid[0]",
        "t[3], u[2], e[-1], t[2:9:2], t[t > now], t[[3, 1]], grid[1], grid.T, len(t), t.shape, t.dtype, t[0].dtype",
        "t[0] = now; t[1:4] = u[1:4]; t[t < now] = now; d += e; t -= gap; e[3] = np.timedelta64('NaT', 's')",
        "t.astype('M8[D]'), u.astype('M8[ms]'), e.astype('m8[h]'), u.astype('i8'), e.astype(float), n.astype('m8[D]')",
        "t.view('i8'), n.view('M8[s]'), t[3].astype('M8[h]'), (t - t[0]).view(np.int64)",
        "t.min(), u.min(), t.max(), t.argmax(), u.argmin(), d.sum(), np.cumsum(d), np.sort(t[::-1])",
        "t.copy(), t.reshape(4, 5), np.concatenate([t, t]), np.where(n > 0, t, t[::-1]), np.asarray(t), np.roll(e, 2)",
        "np.zeros(3, 'm8[s]'), np.full(3, now), np.zeros_like(e), np.searchsorted(t, t[4:7])",
        "now + gap, now > np.datetime64('1970-01-02'), gap / np.timedelta64(1, 'h'), np.timedelta64(n[0], 's') + gap",
    ],
)
def test_arithmetic_and_conversions(source):
    assert_whole(source, DATA)


@pytest.mark.parametrize(
    "source",
    [
        "k = 0\nfor i in range(1, len(t)):\n if t[i] - t[i - 1] > gap:\n  k += 1\nk",
        "last = t[0]\nlongest = np.timedelta64(0, 's')\nfor x in t:\n longest = max(longest, x - last)\n"
        " last = x\nlast, longest",
        "out = np.empty(20, 'M8[s]')\nx = now\nfor i in range(20):\n"
        " x = x + e[i] if not np.isnat(e[i]) else x\n out[i] = x\nout",
        "x = t.copy()\nfor i in range(20):\n x = x + gap * i\nx",
    ],
)
def test_loops_over_times_are_native(source):
    assert_native_loop(source, DATA)


@pytest.mark.parametrize(
    "source",
    [
        "t + t",
        "t * 2",
        "t < d",
        "t + 1, e - n, e > 0",
        "e / 0",
        "d // e",
        "e % (d - d)",
        "e * 1e300",
        "e * 2**62",
        "t.astype('M8[as]')",
        "u.max(), e.sum(), np.sort(u), d.mean(), np.median(d), np.gradient(d), np.average(n, weights=n)",
        "t += d",
        "t[0] = '2020-01-01'; t[0].item(), str(t[1]), t.tolist(), int(d[0].astype(int)), bool(e[0]), {t[0]: 1}",
        "t == '1970-01-01'",
        "e.astype('m8[M]'), t.astype('M8'), t.astype('m8[s]'), n / 3 * gap",
        "try:\n for i in range(30):\n  x = t[i] + gap\nexcept IndexError:\n pass\nx",
    ],
)
def test_the_rest_is_left_to_numpy(source):
    assert_right(source, DATA)


@pytest.mark.parametrize(("source", "target"), list(itertools.permutations(["Y", "M", "W", "D", "h", "15m", "us"], 2)))
def test_units_convert_as_in_numpy(source, target):
    days = np.arange(-150_000, 150_000, 7 if source != "D" else 1).astype("M8[D]")
    times = with_nat(days.astype(f"M8[{source}]"))
    convert = compile_always(lambda x: x.astype(f"M8[{target}]"))
    assert np.array_equal(convert(times).view("i8"), times.astype(f"M8[{target}]").view("i8"))


def test_other_times_run_the_same_code_but_other_units_do_not():
    late = compile_always(lambda t, limit: t > limit, fullgraph=True)
    t = DATA["t"]()
    for limit in np.datetime64(1, "s"), np.datetime64(10**6, "s"), np.datetime64(1, "1000ms"), np.datetime64(1, "D"):
        assert late(t, limit).tolist() == (t > limit).tolist()
    assert runs(late) == [2, 1, 1]


def test_the_clock_is_read_in_each_call():
    now = compile_always(lambda: np.datetime64("now"))
    now()
    assert sum(runs(now)) == 0 or suture.report(now).breaks
