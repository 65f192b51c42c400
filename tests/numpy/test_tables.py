"""Short programs that must compile to one region, whatever the sizes and layouts of their arguments."""

import pytest

from tests.numpy.samples import CALLS, WRITEABLE_LAYOUTS, table, vocabulary
from tests.numpy.snippets import assert_compiles, assert_works
from tests.support.tolerances import EXACT, Tolerance

ELEMENTWISE = """
    x * real + scalar - n
    single * real, single * scalar, narrow * n, narrow * count, mask + flag
    np.add(x, y, out=x), np.multiply(x, 2, y), np.sqrt(abs(x), out=(single,))
    np.add(v, 1, out=x)
    np.less(x, y, out=ints), np.add(ints, 1, out=single), np.add(ints, 200, out=narrow)
    np.add(point, 1, out=point), np.add(1, 2, out=point)
    np.add(narrow, narrow, dtype=np.int32), np.divide(ints, 3, dtype="float32"), np.add(x, 1, dtype=np.float32)
    np.add(x, y, order="F"), np.negative(x.T, order="C")
    np.add(x, 0.5, out=ints, casting="unsafe"), np.add(x, y, casting="no")
    np.add(x, y, dtype=np.int32, casting="unsafe")
    np.divide(x, y, out=np.zeros_like(x), where=y != 0)
    np.add(x, 1, out=y, where=v > 0), np.negative(v, out=x, where=mask), np.add(x, y, where=True)
    np.add.outer(v, w), np.multiply.outer(x, v), np.subtract.outer(2, v)
    np.divmod(x, 2), divmod(ints[0, 0], n)
    np.add(real, n) * v, np.sqrt(real) * single, np.maximum(n, 4) + narrow
    x + [1], (1.5,) * v, np.add([1, 2], [[3], [4.0]])
    point + point, -point, point * x, point.sum(), point[()], point[...], point[None]
    empty + v, np.sqrt(empty), empty.T @ empty, empty.sum(0), empty.astype(int)
    ints ** 2, ints ** n, 2 ** unsigned, x ** 2, abs(x) ** 0.5, x ** -1, mask ** 2, x ** 0, x ** 1
    np.where(mask, x, 0), np.where(x > 0, 1, -1), np.where(mask, 1.0, n), np.where(flag, v, x), np.where(flag, 1, 2)
    np.clip(x, -1, 1), np.clip(ints, None, n), x.clip(min=v), x.clip(w, 2), np.clip(unsigned, -5, 300)
    np.clip(ints, 0.5, 2), np.clip(x, 1, 2, out=y), np.clip(real, 0, 1.25) * v, np.clip(x, None, None)
    np.round(x), np.round(x / 7, 2), (single / 7).round(1), np.around(x * 9, -1), ints.round(), np.round(x[0, 0] / 3, 1)
    np.nan_to_num(x / y), np.nan_to_num(single / 0, nan=1, posinf=real), np.nan_to_num(ints)
    np.isclose(x, y), np.isclose(x, 1.5), np.isclose(ints, x, atol=1), np.isclose(x / y, x / y, equal_nan=True)
    np.diff(x), np.diff(x, 2, axis=0), np.diff(mask), np.diff(unsigned)
    np.isposinf(x / y), np.isneginf(x / y)
    np.logical_and(x, flag), ~mask & (x > 0) | (y == 0), mask ^ True
    x[0, 0] * x[1, 1] + 1, ints[0, 0] / 2, ints[0, 0] // ints[0, 1], -narrow[0, 0], mask[0, 0] + mask[0, 1]
    s = x[0, 0]; s += 1; s, x
    point += 1; point
    x.real, x.conj(), np.real(x), np.abs(x), np.true_divide(x, y), np.mod(x, y), np.bitwise_not(ints)
"""

CONVERSIONS = """
    x.astype(int), x.astype("f4"), x.astype(bool), mask.astype(float), x.astype(single.dtype), np.astype(x, np.int8)
    x.astype(x.dtype), x.astype(float, copy=False), x.astype(np.float32, copy=False), x.T.astype(float, order="C")
    x[0, 0].astype(np.float32), scalar.astype(int) + ints, point.astype(int)
    x.copy(), x.T.copy(), np.copy(x.T), x.copy("F"), x.T.copy("A"), x[::-1].copy("K"), frozen.copy(), x[0, 0].copy()
    np.asarray(x), np.asarray(x, float), np.asarray(x, dtype=np.float32), np.asanyarray(x), np.asarray(x.T, order="C")
    np.array(x), np.array(x.T), np.array(x, copy=None), np.array(v, ndmin=3), np.array(x, np.int8, order="F")
    np.ascontiguousarray(x), np.ascontiguousarray(x.T), np.asfortranarray(x), np.ascontiguousarray(point)
    np.array(real), np.asarray(n), np.array(flag), np.array(scalar), np.array(n, np.float32), np.asarray(x[0, 0])
    np.array([1, 2, n]), np.array([[real, 1], [2, 3]]), np.array([]), np.array([True, flag]), np.array((1, 2), "u1")
    np.array([x[0, 0], x.sum()]), np.array([v, w]), np.array([single[0], ints[0]]), np.array([[], []])
    np.array([narrow[0, 0], 1]), np.array([single[0, 0], 1.0]), np.array([[1, 2], [3, 4]], order="F")
    np.float32(real) * x, np.float64(n) * single, np.int32(n) * narrow
    np.float32(x), np.int64(x[0, 0]), np.bool(n) & mask
    x.dtype.type(2) * single, single.dtype.type(real) * single
"""

CREATION = """
    np.zeros(n), np.zeros((n, 2), int), np.ones([2, n], dtype=np.float32, order="F"), np.zeros(()), np.ones(0, bool)
    np.zeros(x.shape, x.dtype), np.ones(x.shape[::-1])
    np.zeros(x.shape[:1] + (2,)), np.zeros(count), np.ones(len(v) - 1)
    np.full(n, real), np.full((2, n), n), np.full(n, flag)
    np.full(x.shape, v), np.full(3, 2.7, int), np.full(2, x[0, 0])
    np.zeros_like(x), np.ones_like(x.T), np.zeros_like(cube.transpose(1, 2, 0)), np.ones_like(mask), np.zeros_like(real)
    np.full_like(ints, 2.5), np.full_like(x, n, dtype=np.int8)
    np.zeros_like(v, shape=(2, n)), np.zeros_like(x.T, order="C")
    z = np.empty((n, len(v))); z[:] = v; z
    z = np.empty_like(x); z[:2] = 1; z[2:] = x[2:]; z
    np.arange(n), np.arange(1, n), np.arange(n, -n, -2), np.arange(0, 20, n), np.arange(n, 0), np.arange(count)
    np.arange(real), np.arange(0, real, 0.1), np.arange(real, -1, -0.3), np.arange(0.5, n), np.arange(scalar)
    np.arange(n, dtype=np.float32), np.arange(1, 9, 2, np.uint8), np.arange(0, 1, 0.1, dtype="f4"), np.arange(stop=n)
    np.arange(x.size).reshape(x.shape) * x, np.arange(len(v))[:, None] - np.arange(len(x))
    np.linspace(0, 1), np.linspace(-real, real, n), np.linspace(0, n, 7, endpoint=False), np.linspace(0, 1, 1)
    np.linspace(x.min(), x.max(), len(v)), np.linspace(0, 10, 4, dtype=int), np.linspace(1, 1, 3), np.linspace(0, 1, 0)
    np.eye(n), np.eye(n, 4, 1, dtype=int), np.eye(2, k=-n), np.identity(n), np.tri(n), np.tri(3, n, -1, bool)
    np.triu(x), np.tril(ints, -1), np.triu(cube, n), np.tril(v), np.triu(x.T)
    np.meshgrid(v, ints[:, 0]), np.meshgrid(v, w, v[:2], indexing="ij"), np.meshgrid(v, w, sparse=True)
"""

VIEWS = """
    x[n - 1], x[-1, -n], x[:n], x[n:, 1:-1], x[..., ::n], x[count - 1], x[:count], x[None, :, np.newaxis], x[()]
    x[len(x) // 2 :], x[:, : x.shape[1] // 2], x[slice(1, None)], x[(slice(None),) * 2], frozen[1:], frozen.T
    x[np.s_[1:, ::n]], x[np.index_exp[1:] + (0,)]
    t = x + 1; t[1:], t.T, t, t[::-1, 0]
    x.T, x.transpose(), cube.transpose(1, 0, 2), cube.transpose((2, 0, -2)), np.transpose(cube, [0, 2, 1]), v.T, point.T
    cube.swapaxes(0, -1), np.moveaxis(cube, 0, -1), np.moveaxis(cube, (0, 1), (2, 0)), cube.mT, np.matrix_transpose(x)
    x.reshape(-1), x.reshape(2, -1), x.reshape((-1, 2, 2)), np.reshape(x, x.shape[::-1]), x.reshape(x.shape)
    x.T.reshape(-1), x.T.reshape(2, -1, len(x)), x[:, ::2].reshape(-1), x[::2].reshape(-1), x[::-1, ::-1].reshape(-1)
    cube.reshape(n, -1), cube.reshape(-1, len(v)), cube[:, 1:].reshape(n, -1), cube[..., :1].reshape(-1, 1, 1)
    x.reshape(-1, order="F"), x.T.reshape(2, -1, order="F"), x.T.reshape(2, -1, order="A")
    point.reshape(1, 1), x[:1, :1].reshape(()), empty.reshape(3, 0), empty.reshape(-1, 2), x[0, 0].reshape(1)
    (x + y).reshape(-1) * 2, (cube * 2).reshape(n, -1).sum(1), x.reshape(len(x), 2, -1).max(-1) + 9
    x.ravel(), x.T.ravel(), x.T.ravel("F"), x[::-1].ravel("K")
    v[::2].ravel(), x.flatten(), x.flatten("F"), point.ravel()
    column.squeeze(), np.squeeze(x[None], 0), x.squeeze(), x[:1, :1].squeeze(), np.expand_dims(x, (0, -1))
    np.flip(x), np.flip(cube, 1), np.flipud(x), np.fliplr(x), np.flip(empty), x.view()
    np.broadcast_to(v, x.shape), np.broadcast_to(real, (n,)), np.broadcast_to(column, x.shape) + 1
    np.atleast_1d(real), np.atleast_2d(v), np.atleast_3d(v, x), np.atleast_1d(x)
    np.diagonal(x), square.diagonal(1), np.diagonal(cube, -1, 2, 0)
    np.diag(x), np.diag(v), np.diag(v, -2), x.diagonal(99)
    a, b = x[:2]; a + b, [row * 2 for row in x[:3]]
"""

WRITES = """
    x[0] = v; x[:, 1] = real; x[-1, -1] = n; x[1:3] = w[None, None]
    x[1:] = x[:-1]; square[...] = square.T; v[::-1] = v
    x[1:-1, 1:-1] = (x[2:, 1:-1] + x[:-2, 1:-1] + x[1:-1, 2:] + x[1:-1, :-2]) / 4
    x += y; x *= 2; x[0] -= v; x[:, 0] /= 2; x[1, 1] += 1; ints //= 2; ints %= n; mask |= x > 0; x
    old = x[0].copy(); row = x[0]; item = x[0, 0]; x[0] = 9; old, row, item
    before = x * 2; x += 1; before, x * 2
    x[0], x[1] = x[1], x[0]
    v[0], v[1] = v[1], v[0]
    t = x.reshape(-1); t[::3] = 0; t
    t = x.T.reshape(-1); t[::3] = 0; t
    t = x + 1; u = t[1:]; u *= 2; t[0] = u[0]; t, u
    t = np.zeros(x.shape); t.reshape(-1)[::2] = 1; t.T[0] = 5; t + x
    ints[:] = x; single[...] = x / 3; mask[0] = v; x[0, :2] = [1, real]; x[:2, :2] = [[1], [2]]
    x[:0] = 1; empty[...] = v; empty += 1; point[...] = 3; point[()] += 1
    x.fill(real); np.copyto(y, v); np.copyto(single, x, where=mask); np.copyto(ints, x, casting="unsafe")
    x[mask] = 0; y[y > 0] = real; ints[x[:, 0] > 0] = n; single[mask] = x[0, 0]
    square @= square.T; v @= square; square
    np.matmul(x, square, out=y), np.dot(square, v, out=w)
    np.fill_diagonal(square, 0); np.fill_diagonal(x, real)
    for i in range(1, 4): x[i] += x[i - 1]
"""

JOINING = """
    np.concatenate([x, y]), np.concatenate((x, column), axis=1), np.concatenate([x, ints, single], -1), np.concat([v])
    np.concatenate([x.T, y.T]), np.concatenate([x.T, y.T.copy()], 1)
    np.concatenate([x, empty]), np.concatenate([empty] * 2)
    np.concatenate([x, v], axis=None), np.concatenate([[0], v, (1, real)]), np.concatenate([narrow, unsigned])
    np.concatenate([x, y], dtype=np.float32), np.concatenate([x, y], dtype=int, casting="unsafe")
    np.concatenate([v[n:], v[:n]]) * w, np.concatenate([x + 1, y * 2]).sum(0)
    np.concatenate([v[:2], w[2:]], out=x[0]), np.stack([v, w], out=y[:2])
    np.concatenate(cube[:2]), np.stack(x[:2], 1), np.vstack(x[:3])
    np.stack([x, y]), np.stack([x, y], -1), np.stack([x.T, y.T], 1), np.stack([x.sum(), real])
    np.hstack([v, w, 1]), np.hstack([x, column]), np.vstack([x, v]), np.dstack([x, y]), np.column_stack([v, w, x.T])
    np.append(v, real), np.append(x, y), np.append(x, y, axis=0)
    np.split(x, 2), np.split(x, [1, n], axis=1), np.array_split(v, 4), np.split(v, [4, 2, 99])
    np.roll(v, 1), np.roll(x, -n, 1), np.roll(x, 7), np.roll(x, (1, 2), (0, 1)), np.roll(x.T, 100, 0), np.roll(empty, 1)
    np.repeat(v, 2), x.repeat(n, axis=0), np.repeat(x, 2), np.repeat(real, n), np.repeat(v, 0)
    np.tile(v, 2), np.tile(v, (n, 1)), np.tile(x, 2), np.tile(x.T, (2, 1, 2)), np.tile(x.T, 1)
    np.pad(v, 1), np.pad(x, ((0, n), (2, 1)), constant_values=real), np.pad(x.T, (1, 2)), np.pad(ints, n, "constant")
"""

REDUCTIONS = """
    x.sum(), x.sum(0), x.sum(axis=-1, keepdims=True), np.sum([v, w], 0), x.sum(initial=real), np.sum(real) * v
    x.max(), np.amin(x, 1), x.max(initial=0), empty.max(0, initial=-np.inf), mask.any(), mask.all(1), np.any(x, axis=0)
    np.add.reduce(x), np.multiply.reduce(narrow, 1), np.maximum.reduce(x, None), np.logical_or.reduce(x, axis=(0, 1))
    x.sum(0, out=v), np.max(x, axis=1, out=column, keepdims=True), x.mean(0, out=w), x.sum(out=point)
    x.sum(where=mask), x.max(1, where=v > 0, initial=-9), mask.all(0, where=x > 0), ints.prod(0, where=mask)
    x - x.mean(1, keepdims=True), x.std(0, ddof=1), single.var(), ints.mean(dtype=np.float32), mask.mean()
    x.argmax(), x.T.argmin(), x.argmax(0), np.argmin(cube, axis=1, keepdims=True)
    np.linalg.norm(v), np.linalg.norm(x, axis=1)
    np.linalg.norm(v, 1), np.linalg.norm(v, np.inf), np.linalg.norm(x, "fro")
    e = np.exp(x - x.max(-1, keepdims=True)); e / e.sum(-1, keepdims=True)
    x @ y.T + 1, v @ w, x.dot(v), np.outer(v, x), cube @ square, x @ ints.T, np.matmul(v, square)
    np.trace(square), narrow.trace(1), np.trace(cube, axis1=1, axis2=2)
"""

QUERIES = """
    x * x.ndim + x.size - len(x), np.shape(x), np.ndim(real), np.size(x, 1), x.itemsize, x.nbytes, x[0, 0].shape
    rows, columns = x.shape; x.reshape(rows * columns) / (rows * columns) ** 2, x / np.sqrt(rows)
    x / math.sqrt(x.shape[-1])
    x.reshape(np.prod(x.shape)), x.reshape(math.prod(x.shape))
    x[: min(x.shape) - 1], x * float(len(x)), x[: int(len(x) * 0.5)]
    x * np.pi + np.e, np.minimum(x, np.inf), x * math.tau, x + np.nan, x * np.float32(0.1)
    x + np.finfo(x.dtype).eps, single * np.finfo(np.float32).tiny, np.maximum(x, np.finfo(float).min)
    x * np.finfo(real).eps, x * np.finfo(single[0, 0]).max, ints + np.iinfo(count).bits, x * np.iinfo(n).max
    np.minimum(ints, np.iinfo(narrow.dtype).max), ints + np.iinfo(np.int16).min, ints + np.iinfo("u1").bits
    x + 1, x.dtype == np.float64, x.dtype != ints.dtype
    x + 1, x.dtype == "f8", x.dtype in (np.float32, float), x.dtype is y.dtype
    x + 1, x.dtype.kind, x.dtype.itemsize, x.dtype.type, x.dtype.char, x.dtype.name, str(x.dtype), (x + ints).dtype
    x + 1, np.issubdtype(x.dtype, np.floating), np.can_cast(ints.dtype, float), np.isdtype(x.dtype, "integral")
    x.astype(np.result_type(single, real, narrow)), x.astype(np.promote_types(narrow.dtype, "u1")), np.dtype("f4")
    x + 1, isinstance(x, np.ndarray), isinstance(x[0, 0], float), isinstance(ints.sum(), np.integer), type(x.sum())
    x + 1, np.isscalar(real), np.isscalar(x), np.iscomplexobj(x), np.isrealobj(x), hasattr(x, "shape"), x is None
    x * float(scalar), x[: int(scalar)], x[: int(count)], x * scalar.item(), x * round(scalar), x * abs(-scalar)
    x + 1, scalar.shape, (scalar * 2).dtype, count.ndim, scalar.real, scalar.T
    x * (scalar + 1) / count, x * math.exp(scalar), x if scalar > 1 else -x, x * max(scalar, 2.0), x[: count - 1]
    x * 2 if scalar * 2 > count else -x, x * 2 if np.isnan(real) else x, x * 2 if np.sqrt(real) > 1.1 else x
    np.zeros(np.broadcast_shapes(column.shape, v.shape)), x.shape == y.shape, x.shape[-1] % 2 == 0
    x[: int(np.ceil(len(x) / 3))], x[: np.ceil(n / 2).astype(int)], np.zeros(int(np.log2(x.size))), x[: np.max(x.shape)]
    sum([x, y, v]), sum(row for row in x[:3]), pow(x, 2), abs(x).max(), round(real) * x
    with np.errstate(divide="ignore", invalid="ignore"): return x / y
"""

COMPLEX_PARTS = """
    z.real, z.imag, np.real(z.T), np.imag(z[::2, ::-1]), z.real[1:].T, z.real.real, z[0, 0].imag, z[0, 0, ...].real
    t = z + 1; t.real, t.imag[1], t
    x.imag, x.T.imag, ints[0, 0].imag, np.imag([1, c]), np.real(c) * x, complex_scalar.imag * single
    z.real.ravel(), z.imag.reshape(-1, 2), np.ascontiguousarray(z.real), z.imag.copy(), z.real + z.imag.T.T
    z.real = x; z.imag[1:] *= 2; phasor.imag = 3; y.real = 1
    t = np.empty(x.shape, complex); t.real, t.imag = x, y; t
    z.real, z.imag = z.imag, z.real
    z.imag += z.real; z[0] = z[0].imag; z.real.reshape(-1)[::2] = 7
    phasor[::2] = phasor.real[: len(phasor) // 2].copy(); phasor.real[1:] = phasor.real[:-1]
    z.conj(), np.conj(phasor), z[0, 0].conjugate(), complex_scalar.conj() + z, half.conj()
    x + 1, np.iscomplexobj(z), np.isrealobj(c), np.iscomplexobj(z.real), np.result_type(half, c), np.finfo(z.dtype).eps
    x if complex_scalar.real > 2 else -x, x * abs(c), z + complex(complex_scalar), z + c * scalar, z + scalar * c
"""

HALF_AND_COMPLEX = """
    z + c, phasor - c, half + c, ints + 1j, x + complex_scalar, z[0, 0] + c, np.add(c, 1) + v, mask - c
    np.zeros(n, complex), np.ones_like(half), np.full(n, c), np.full_like(phasor, real), np.eye(n, dtype="c8")
    np.array([1, c, real]), np.array([half[0, 0], c], "c8"), np.asarray(c), np.complex64(c) + half
    np.arange(n, dtype=complex), np.arange(0.1, n, 0.3, dtype="f2"), np.float16(real) * half
    np.linspace(0, c, 5), np.linspace(0, 1, n, dtype="f2")
    z[mask] = c; z[0] = 1; phasor[1] = z[1, 1]; half[0] = x[0] / 3; half[1, 0] = real; mask[0] = c; z += half
    np.concatenate([z, x]), np.stack([half, narrow]), np.pad(phasor, 1), np.triu(z), np.roll(half, 1), np.diff(z)
    np.where(mask, z, 0), np.where(z, half, c), np.clip(z, -1, c), np.clip(half, 0, 1), z < c, np.maximum(z, phasor)
    np.round(z / 8, 1), np.round(z), np.round(half / 7, 1)
    np.isclose(z, phasor), np.isclose(half, 1.5), np.isclose(z, c)
    np.nan_to_num(z / 0), np.nan_to_num(half / 0, nan=1), np.modf(half), np.frexp(x[0, 0]), np.ldexp(half, n)
"""

HALF_AND_COMPLEX_ROUNDED = """
    z * c, z / c, c / phasor, z ** 2, z ** n, z ** -1, z ** 0.5, z ** real, 2 ** phasor, z[0, 0] ** 3, abs(z)
    np.angle(z), np.angle(phasor, deg=True), np.angle(x), np.angle(narrow), np.angle(z[0, 0]), np.angle(c) * x
    z @ phasor, z @ z.conj().T, x @ z.T, half @ half.T, np.vdot(z, z), np.dot(phasor, v)
    np.outer(phasor, v), np.trace(z)
    z.sum(1, where=mask, initial=c), z.max(0, initial=0), z.var(dtype=complex), x.mean(dtype="c8"), half.mean(0)
    np.linalg.norm(z, 1, axis=0), np.linalg.norm(phasor, 0), np.linalg.norm(phasor, np.inf), np.linalg.norm(half / 4096)
"""

# Rounded in another order than NumPy's, or free to give either zero.
CLOSE = Tolerance(ulps=16)
PROGRAMS = [
    *((source, EXACT) for source in table(ELEMENTWISE + CONVERSIONS + CREATION + VIEWS + WRITES + JOINING + QUERIES)),
    *((source, CLOSE) for source in table(REDUCTIONS + HALF_AND_COMPLEX_ROUNDED)),
    *((source, EXACT) for source in table(COMPLEX_PARTS + HALF_AND_COMPLEX)),
]
programs = pytest.mark.parametrize(("source", "tolerance"), PROGRAMS, ids=[source[:50] for source, _ in PROGRAMS])


@programs
def test_sizes_and_numbers_change(source, tolerance):
    assert_works(source, *CALLS, tolerance=tolerance)


@programs
def test_layouts_change(source, tolerance):
    calls = [vocabulary(layout=layout) for layout in WRITEABLE_LAYOUTS.values()]
    assert_compiles(source, *calls, tolerance=tolerance)
