"""Structured arrays and their records, in every layout."""

import numpy as np
import pytest

from tests.numpy.kinds_of_data import assert_native_loop, assert_right, assert_whole
from tests.support.compiling import compile_always, runs

MIXED = [("k", "u1"), ("x", "f8"), ("n", "i4"), ("v", "f8"), ("p", "f4", (3,))]
LAYOUTS = {
    "packed": np.dtype(MIXED),
    "aligned": np.dtype(MIXED, align=True),
    "uniform": np.dtype([("k", "f8"), ("x", "f8"), ("n", "f8"), ("v", "f8"), ("p", "f8", (3,))]),
}
RICH = np.dtype([("name", "U3"), ("on", "?"), ("z", "c16"), ("t", "M8[s]"), ("at", [("a", "i2"), ("b", "f8")])])


def bodies(dtype, shape=(20,)):
    a = np.zeros(shape, dtype)
    for i, name in enumerate(dtype.names):
        a[name] = (np.arange(a[name].size) * (i + 3) % 17).reshape(a[name].shape)
    return a


def rich():
    a = np.zeros(12, RICH)
    a["name"], a["on"], a["z"] = "abc", np.arange(12) % 3 == 0, np.arange(12) * (1 + 2j)
    a["t"], a["at"]["a"], a["at"]["b"] = np.arange(12) * 50, np.arange(12), np.arange(12) / 4
    return a


@pytest.fixture(params=LAYOUTS)
def data(request):
    dtype = LAYOUTS[request.param]
    return {
        "a": lambda: bodies(dtype),
        "back": lambda: bodies(dtype)[::-2],
        "grid": lambda: bodies(dtype, (4, 5)),
        "one": lambda: bodies(dtype)[3],
        "rec": lambda: bodies(dtype).view(np.recarray),
        "dt": lambda: dtype,
    }


@pytest.mark.parametrize(
    "source",
    [
        "(a['x'] * a['v']).sum(), a['p'].sum(1), a['n'], a['p'][2], grid['x'].T, back['v'] + 1",
        "a['x'] += a['v']; a['p'][:, 1] = a['n']; a['k'] = 7; back['x'][[1, 3]] = 2.5",
        "a[3], a[-1]['x'], a[2][1], a[1::3], grid[1], grid[2, 3], grid.T, len(a), len(a[0]), a.shape, "
        "a.dtype, a.nbytes",
        "a[a['x'] > 5], a[[4, 1, 1]], a.copy(), a[2].copy(), np.zeros_like(a)",
        "a[0] = a[5]; a[1] = (1, 2.5, 3, 4, [5, 6, 7]); a[2] = 0; a[10:] = a[9:-1]; a[a['n'] > 14] = a[3]",
        "one['x'] += one['v']; one['p'][1] = 4; one",
        "b = np.zeros(20, dt); b['x'] = a['v']; b[3]['n'] = 5; b['p'] += 1; b[4] = a[4]; b, b['x'], b[2], b.dtype",
        "b = np.zeros((2, 3), a.dtype); b['v'][[0, 1], [2, 0]] = 3; b, b['v'].ravel(), b['p'][1, 1].ravel()",
        "k, x, n, v, p = a[7]; k, x, n, v, p",
        "rec.x += rec.v; rec[2].n = 5; rec.x, rec[3].v, rec[4], rec[2:6], rec['n'], rec.shape",
    ],
)
def test_whole_fields_and_single_records(source, data):
    assert_whole(source, data)


@pytest.mark.parametrize(
    "source",
    [
        "for i in range(len(a)):\n a[i]['x'] += 0.5 * a[i]['v']\n a['n'][i] += 1",
        "s = 0.0\nfor b in a:\n b['p'] += b['x']\n s += b['p'][1]\ns",
        "best = a[0]\nfor b in a:\n if b['x'] > best['x']:\n  best = b\nbest",
        "for i in range(20):\n b = a[i]\n for j in range(20):\n  b['v'] += a[j]['x'] * b['x']",
        "c = np.zeros(20, dt)\nfor i in range(20):\n c[i] = (i, i / 2, -i, a[i]['v'], i)\n"
        " c[i]['x'] += c[i // 2]['x']\nc",
        "for i in range(10):\n t = a[i].copy()\n a[i] = a[19 - i]\n a[19 - i] = t",
        "for r in rec:\n r.x = r.v + r.n",
    ],
)
def test_loops_over_records_are_native(source, data):
    assert_native_loop(source, data)


@pytest.mark.parametrize(
    "source",
    [
        "a['nothing']",
        "a[0][9]",
        "a[0] = (1, 2)",
        "a[0] = (1, 2, 3, 4, [1, 2])",
        "a + 1",
        "a == a",
        "a[['x', 'v']]",
        "np.sort(a, order='x')",
        "a[::2] = a[:10]",
        "a.flags.writeable = False; a[0]['x'] = 1",
        "for i in range(30):\n b = a[i]\n b['x'] = i",
        "c = np.zeros(20, dt)\nx = c['x']\ntry:\n for i in range(30):\n  b = c[i]\n  x[i] = i\n"
        "except IndexError:\n pass\nc, x, b",
        "a['v'] = 1e308\nfor b in a:\n b['n'] += 1\n b['x'] += b['v'] * b['n']",
        "a['n'] += 1; a['v'] /= a['x']; a['k'] += 1",
        "rec.nothing",
        "rec[0].nothing = 3",
    ],
)
def test_the_rest_is_left_to_numpy(source, data):
    assert_right(source, data)


def test_fields_of_other_kinds():
    data = {"r": rich}
    assert_whole("r['z'] * r['on'], r['z'].imag, r['t'][1:] - r['t'][:-1], r['at']['b'], r[2]['at'], r[r['on']]", data)
    assert_whole("c = r.copy(); c['z'] *= 2; c[1]['at']['b'] = 9; c[0]['t'] = r[5]['t']; c['on'][1] = True; c", data)
    assert_whole("c = np.zeros(3, [('a', 'i2'), ('b', 'f8', (2,))]); c['b'] = r['at']['b'][:2]; c", data)
    assert_right("r['name'], r[0]['name']", data)


def test_a_new_array_of_records_owns_its_memory():
    result = compile_always(lambda a: a.copy(), fullgraph=True)(bodies(LAYOUTS["packed"]))
    assert result.flags.owndata and result.flags.c_contiguous
    result.resize(40, refcheck=False)


def test_a_field_that_is_also_an_argument_sees_the_writes():
    def shift(a, x):
        for i in range(1, len(a)):
            a[i]["x"] = x[i - 1] + 1

    for dtype in LAYOUTS["aligned"], LAYOUTS["uniform"]:
        a = bodies(dtype)
        compile_always(shift, fullgraph=True)(a, a["x"])
        assert a["x"].tolist() == list(range(20))


def test_other_layouts_and_new_names_are_not_confused():
    first = compile_always(lambda a: a["x"] + 0, fullgraph=True)
    dtype = np.dtype([("x", "f8"), ("y", "f8")])
    a = bodies(dtype)
    for _ in range(2):
        assert first(a).tolist() == a["x"].tolist()
        dtype.names = dtype.names[::-1]
    for other in LAYOUTS.values():
        assert first(bodies(other)).tolist() == bodies(other)["x"].tolist()
    assert runs(first) == [1] * 5
