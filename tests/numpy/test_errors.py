"""Errors of the program come out as NumPy's own, and what is not compiled breaks and stays right."""

import numpy as np
import pytest

from tests.numpy.samples import small, table, vocabulary
from tests.numpy.snippets import assert_breaks, assert_compiles, assert_fails, compare_snippet

ERRORS = """
    z // 2
    np.floor(z)
    np.isposinf(z)
    x += z
    x[0] = c
    x.imag = 1
    x.imag[0] = 1
    np.zeros(c)
    np.vecdot(x, column)
    np.matvec(v, v)
    x + x.T
    x += cube
    ints += 0.5
    ints /= 2
    narrow + 300
    unsigned - -n
    unsigned[0] = -1
    mask - mask
    -mask
    ~x
    x & 1
    x << 1
    ints ** -1
    x + None
    x * "text"
    x < None
    np.add(x)
    np.add(x, y, x, y)
    np.add(x, y, out=v)
    np.add(x, y, out=ints)
    np.add(x, y, out=frozen)
    np.add(x, y, out=real)
    np.add(x, y, (x,))
    np.add(x, y, out=(x, y))
    np.add(x, y, dtype=int)
    np.add(x, y, casting="never")
    np.add(x, ints, casting="no")
    np.add(x, y, out=x, where=ints)
    np.add(v, w, out=v, where=mask)
    np.exp(x, colour=1)
    np.where(mask, x)
    np.where(mask, x, x.T)
    np.clip(x, 1)
    frozen += 1
    frozen[0] = 1
    frozen.T[0] = 1
    np.broadcast_to(v, x.shape)[0] = 1
    x[0, 0][...] = 1
    x[4]
    x[:, -7]
    x[0, 0, 0]
    x[..., ...]
    x[1.0]
    x[:real]
    x[::0]
    x["field"]
    x[2**70]
    point[0]
    empty[0]
    x[0] = x
    x[0, 0] = v
    x[0] = [1, 2]
    x[v > 0] = 0
    ints[0] = np.nan
    len(point)
    len(x.sum())
    a, b = x
    list(point)
    1 if x else 0
    1 if empty else 0
    x.item()
    x.no_such_attribute
    np.no_such_function(x)
    x.reshape(5, -1)
    x.reshape(-1, -1)
    x.reshape(n, 3)
    x.reshape(2.0, 12)
    x.reshape()
    empty.reshape(0, -1)
    x.transpose(0, 0)
    x.transpose(0)
    x.swapaxes(0, 2)
    x.squeeze(0)
    v.mT
    np.expand_dims(x, 3)
    np.broadcast_to(x, v.shape)
    x.astype("no such dtype")
    x.astype(int, casting="safe")
    x.copy(order="Z")
    np.array([v, x])
    np.array([[1, 2], [3]])
    np.array([300], np.int8)
    np.array([1], copy=False)
    np.zeros(-n)
    np.zeros(real)
    np.zeros(2, 3)
    np.zeros((2**40, 2**40))
    np.ones()
    np.full(3, v)
    np.arange(0, 5, 0)
    np.arange(0, real, 0.0)
    np.arange(np.nan)
    np.arange()
    np.linspace(0, 1, -1)
    np.concatenate([])
    np.concatenate([x, v])
    np.concatenate([x, x.T])
    np.concatenate([x, y], 2)
    np.concatenate([point, point])
    np.concatenate(point)
    np.concatenate([x, y], dtype=int)
    np.concatenate([x, y], out=x)
    np.stack([x, column])
    np.split(v, 4)
    np.pad(v, -1)
    np.diag(cube)
    v.diagonal()
    x.sum(2)
    x.sum((0, 0))
    x.sum([0])
    x.sum(1.0)
    x.sum(0, out=x)
    x.max(where=mask)
    x.argmax((0, 1))
    empty.max()
    empty.argmin(0)
    x @ y
    x @ 2
    point @ point
    x @= y.T
    np.dot(v, x)
    np.dot(x, square, out=single)
    np.finfo(ints.dtype)
    np.iinfo(float)
    x += 1; y[0] = 5; x + x.T
    with np.errstate(all="ignore"): return x + x.T
"""

TOO_LARGE = """
    np.zeros((n, n, n))
    np.tile(v, (n, n))
    cube.reshape(n, n, n, -1)
    x.diagonal(n)
    narrow + n
    v[n]
"""

BREAKS = {
    "B004": """
        np.array2string(x), x + 1
        v[::2] = v[:3]
        x.sum(1, out=single[:, 0])
        with np.errstate(all="ignore"): return np.array2string(x / 0), np.geterr()
        z.astype(float)
        x[...] = z
        x[0, 0] = complex_scalar
        np.float64(complex_scalar) * x
        complex_scalar.astype(float) * x
        z.sum(dtype=float)
        np.full(n, c, float)
        x.astype(np.longdouble) + 1
        x.astype(">f8")
        (x + 1).view(np.uint8)
        np.ones(n, "M8[s]")
        np.array(["a", "b"])
        np.modf(x, y)
        np.ones(n, np.longlong)
        np.maximum(x, y, x)
        empty.mean()
        v.std(ddof=len(v))
        x == None
        x == "text"
        x[0] = None
        (x + 1)[:1].strides
        (x + 1).base
        x.T.flat[3:]
    """,
    "B005": """
        extended + 1
        np.median(durations)
        swapped + 1
        field + 1
        np.exp(masked)
    """,
    "B006": """
        np.array2string(x) if x.sum() > 0 else x - 1
    """,
    "B007": """
        (x + 1).tolist()
        np.arange(unsigned.max())
    """,
    "B012": """
        with np.errstate(divide="raise"): return x / 0
        with np.errstate(all="raise"): return ints // 0
        with np.errstate(over="raise"): return (x * 1e300).astype(np.float32)
        with np.errstate(over="raise"): return (ints * 10_000).astype(np.float16)
        with np.errstate(all="raise"): return z / 0
    """,
}

ODD_ARRAYS = {
    "extended": small(4).astype(np.longdouble),
    "durations": np.arange(4).astype("m8[s]"),
    "swapped": small(4).astype(">f8"),
    "field": np.ones(4, [("pad", "u1"), ("v", "f8")])["v"],
    "masked": np.ma.masked_array(small(4)),
}


@pytest.mark.parametrize("source", table(ERRORS))
def test_error_is_numpys_own(source):
    assert_fails(source, vocabulary())


@pytest.mark.parametrize("source", table(TOO_LARGE))
def test_error_for_one_int_does_not_stick(source):
    calls = [vocabulary() | {"n": n} for n in [2, 3, 2**31, 2**59, -5, 2, 4]]
    assert_compiles(source, *calls, dynamic=True)


def test_break_for_one_int_does_not_stick():
    calls = [vocabulary() | {"n": n} for n in [2, 2**63, 3, 4]]
    report, _ = compare_snippet("np.where(mask, n, 0.5)", calls, dynamic=True)
    assert [each.count for each in report.breaks] == [1]


@pytest.mark.parametrize(("code", "source"), [(code, line) for code, text in BREAKS.items() for line in table(text)])
def test_break_stays_right(code, source):
    assert_breaks(source, vocabulary() | ODD_ARRAYS, code)
