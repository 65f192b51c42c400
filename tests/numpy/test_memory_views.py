"""Views of an array's memory, questions about its layout, and arrays of another class or name of dtype."""

import numpy as np
import pytest

from tests.numpy.kinds_of_data import assert_native_loop, assert_right, assert_whole

DATA = {
    "x": lambda: np.arange(1, 25) / 8,
    "m": lambda: np.arange(24.0).reshape(4, 6),
    "z": lambda: np.arange(6) * (1 + 2j),
    "b": lambda: np.arange(32, dtype=np.uint8),
    "q": lambda: np.arange(20, dtype=np.longlong)[::-1],
    "uq": lambda: np.arange(20, dtype=np.ulonglong),
    "n": lambda: np.arange(20),
    "strided": lambda: np.lib.stride_tricks.as_strided,
}


@pytest.mark.parametrize(
    "source",
    [
        "(x.view(np.int64) >> 52) - 1023, x.view('u8'), m.T.view('i8'), x.view(), x[3].view(np.int64)",
        "bits = x.view(np.uint64); bits[::2] ^= np.uint64(1 << 63); x + 1",
        "y = x * 2; bits = y.view('i8'); bits[[1, 2]] += 1 << 52; y[0] = 1; y, bits",
        "b.view('u4') + 1, b[1:9].view('i8'), x.view('u1')[7::8], z.view('f8') * 2, x.view('c16') * 1j, m.view('i4')",
        "b.view('u2')[3] = 515; z.view('f8')[1] = 7; x.view('c16').imag = 0; b + 0, z + 0, x + 0",
        "(x > 1).view('u1') + 1, (b % 2).view(bool), b.astype('f2').view('u2'), b.astype('u2').view('f2')[1:]",
        "strided(x, (22, 3), x.strides * 2).mean(1), strided(x[5:], (3, 2), (-8, 16), writeable=False)",
        "strided(m, (4,), (56,))[:] = -1; m.strides, m.T[::2].strides, m[:1].shape, z.real.strides",
        "m.flags.c_contiguous, m.T.flags.c_contiguous, m.T.flags['F_CONTIGUOUS'], (x + 1).flags.owndata, "
        "x[1:].flags.writeable",
        "y = m * 2; y.shape = -1; v = x[:]; v.shape = (4, 6); y, y.flags.owndata, v",
        "a, b, c, d = m[:2, :2].flat; a * d - b * c, m.T.flat[7], len(m.flat)",
        "it = m.T.flat; next(it), next(it), it",
        "np.array(x, copy=np._CopyMode.IF_NEEDED), np.array(x, copy=np._CopyMode.ALWAYS)",
        "np.iterable(x), np.iterable(x[0]), np.iterable([1]), np.iterable(2), np.ma.isMaskedArray(x)",
        "x.__array_namespace__().sqrt(x)",
        "q * 2 + 1, uq >> 1, q + n, n + q, q / 2, q > 3, -q, np.maximum(q, 4), q[3], q[3] + n[3], n[3] + q[3], q[2:]",
        "q.sum(), uq.max(), q.mean(), q.argmin(), q.astype(float), n.astype('q'), x[q], np.sort(q), np.cumsum(uq)",
        "q += 1; n += q; q[0] = 5; n[1] = q[2]; x[q[4]], int(q[1]), np.diff(q), np.zeros(2, q.dtype)",
    ],
)
def test_views_and_layouts(source):
    assert_whole(source, DATA)


@pytest.mark.parametrize(
    "source",
    [
        "s = 0.0\nfor v in m.flat:\n s = s / 2 + v\ns",
        "s = 0.0\nfor i, v in enumerate(m.T[::-1].flat):\n s += i * v\ns",
        "bits = x.view('i8')\nfor i in range(1, 24):\n bits[i] ^= bits[i - 1] & 255\n x[i] += 1",
        "s = 0\nfor v in q:\n s += v * q[v]\n n[v] = s\ns",
        "s = 0.0\nfor i in range(20):\n y = x * i\n y.shape = (4, 6)\n s += y[1, 1]\ns",
    ],
)
def test_loops_are_native(source):
    assert_native_loop(source, DATA)


@pytest.mark.parametrize(
    "source",
    [
        "m.T.view('u1')",
        "b[:7].view('u2')",
        "(x * 2).view('u1'), x.view('S8'), x.view(np.matrix), x.view([('a', 'f8')])",
        "y = x > 1; y.view('u1')[0] = 0; y",
        "w = strided(x, (22, 3), (8, 8)); w += 1",
        "w = strided(x, (22, 3), (8, 8)); x[1] = 9; w.sum()",
        "strided(x, (3,), (4,)).view('i8')",
        "x.shape = (4, 6); x + 1",
        "y = x * 2; v = y[:4]; y.shape = (4, 6); v[0] = 0; y, v",
        "y = (m * 2).T; y.shape = -1",
        "y = x * 2; y.shape = 5",
        "it = m.flat; next(it); it[3], next(it)",
        "it = m.T.flat\ntry:\n for v in it:\n  n[int(v)] = 0\nexcept IndexError:\n pass\nv, it",
        "np.array([1], copy=np._CopyMode.NEVER)",
        "x.flags.writeable = False; x.flags.writeable",
        "q @ q, np.dot(q, n), q.tolist(), np.clip(q, 1, 5), q ** -1",
    ],
)
def test_the_rest_is_left_to_numpy(source):
    assert_right(source, DATA)


@pytest.fixture
def mapped(tmp_path):
    paths = (tmp_path / str(i) for i in range(1000))

    def make(contents):
        array = np.memmap(next(paths), contents.dtype, "w+", shape=contents.shape)
        array[...] = contents
        return array

    return {
        "x": lambda: make(DATA["x"]()),
        "m": lambda: make(DATA["m"]()),
        "r": lambda: make(np.ones(12, [("a", "i4"), ("b", "f8")])),
    }


def test_memory_mapped_arrays(mapped):
    assert_whole(
        "x * 2 + 1, np.sqrt(x), x[3], x[2:9], x[:0], x[[1, 2]], m.T, m[1].mode, len(x), np.asarray(x), x > 1", mapped
    )
    assert_whole("x.sum(), m.sum(0), m.mean(1), x.std(), m.max(axis=1), np.cumsum(x), m @ m.T, np.array(m)", mapped)
    assert_whole("x += 1; x[2:5] *= 2; m[0] = x[:6]; r['b'] += 1; x, r['a'], r[3], r[1:3], x.view(np.ndarray)", mapped)
    assert_native_loop("for i in range(1, len(x)):\n x[i] += x[i - 1]\ns = 0\nfor v in x:\n s += v\ns", mapped)
    assert_right(
        "x.copy()[1:], x.astype(int), x.reshape(4, 6), m.argmin(0), np.sort(x), np.dot(m, m.T), x.flush()", mapped
    )
