"""Hypothesis draws an operation, dtypes, shapes, strides and special values, and generated code must agree with NumPy.

The suite always tries the same few. To try many new ones:
SUTURE_EXAMPLES=5000 pytest tests/numpy/test_properties.py
"""

import os

import numpy as np
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, broadcastable_shapes

from tests.numpy.samples import ALL_DTYPES, COMPLEXES, LAYOUTS, awkward, small
from tests.numpy.snippets import assert_compiles
from tests.support.tolerances import EXACT, Tolerance

EXAMPLES = os.environ.get("SUTURE_EXAMPLES")
examples = settings(
    max_examples=int(EXAMPLES or 60),
    derandomize=not EXAMPLES,
    database=None,
    phases=[Phase.generate, Phase.shrink],  # To explain, it traces calls, and under a tracer nothing is compiled.
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
REALS = [dtype for dtype in ALL_DTYPES if dtype not in COMPLEXES]
CLOSE = Tolerance(ulps=8)


def calls(names, arguments):
    return [f"np.{name}({arguments})" for name in names.split()]


# Each program with how close it must come, and the dtypes for which that is promised of special values.
ELEMENTWISE = [
    *((source, EXACT, ALL_DTYPES) for source in calls("add subtract equal not_equal less logical_xor", "a, b")),
    *((source, EXACT, ALL_DTYPES) for source in calls("negative conjugate isnan isfinite logical_not rint", "a")),
    *((source, EXACT, REALS) for source in calls("multiply divide floor_divide remainder fmod copysign", "a, b")),
    *((source, EXACT, REALS) for source in calls("bitwise_and left_shift right_shift heaviside nextafter", "a, b")),
    *((source, EXACT, REALS) for source in calls("absolute sign sqrt square floor trunc signbit modf frexp", "a")),
    *((source, CLOSE, REALS) for source in calls("maximum minimum fmax fmin hypot arctan2 logaddexp", "a, b")),
    *((source, CLOSE, REALS) for source in calls("exp expm1 log log1p sin cos tanh arctan arcsinh cbrt", "a")),
    *((source, EXACT, ALL_DTYPES) for source in ["np.where(a, b, a)", "np.nan_to_num(a)", "a.astype(bool)"]),
]
# These round as NumPy does whatever the values are.
ALONG_AN_AXIS = [
    *((source, EXACT, ALL_DTYPES) for source in calls("cumsum nancumsum any all count_nonzero flip", "a, axis")),
    *((source, EXACT, ALL_DTYPES) for source in calls("argmax argmin subtract.accumulate", "a, axis")),
    *((source, EXACT, REALS) for source in calls("cumprod bitwise_xor.reduce logical_xor.reduce", "a, axis")),
    *((source, CLOSE, REALS) for source in calls("max min fmax.reduce fmin.reduce maximum.accumulate", "a, axis")),
    *((f"np.pad(a, (1, 4), {mode!r})", EXACT, ALL_DTYPES) for mode in "constant edge reflect symmetric wrap".split()),
    *((source, EXACT, ALL_DTYPES) for source in ["np.diff(a, 1, axis, prepend=a)", "np.roll(a, 2, axis)"]),
]
# These add in their own order, so they get values whose sums are exact.
SUMS = [
    *calls("sum nansum add.reduce trapezoid", "a, axis=axis"),
    *("np.einsum('...i,...i', a, b)", "np.einsum('i...,i...', a, b)", "np.einsum('...i,...j', a, b)"),
    *("np.tensordot(a, b, (axis, axis))", "np.vecdot(a, b)", "a @ b.T", "np.kron(a, b)"),
]


@st.composite
def arrays(draw, shape, dtypes, special=True):
    dtype = draw(st.sampled_from(dtypes))
    seed = draw(st.integers(0, 1000))
    values = small(shape, dtype, seed)
    if special:
        rng = np.random.default_rng(seed)
        np.copyto(values, rng.choice(awkward(dtype), shape), where=rng.random(shape) < draw(st.sampled_from([0.2, 1])))
    return LAYOUTS[draw(st.sampled_from(list(LAYOUTS)))](values)


def agree(data, source, tolerance, **arguments):
    assert_compiles(source, arguments, tolerance=tolerance, backend="llvm", dynamic=data.draw(st.booleans()))


# Sides of up to 19 fill a vector of any width, and leave a remainder.
shapes = array_shapes(max_dims=3, min_side=0, max_side=4) | array_shapes(max_dims=2, max_side=19)


@examples
@given(st.sampled_from(ELEMENTWISE), shapes, st.data())
def test_elementwise_operations(program, shape, data):
    source, tolerance, dtypes = program
    other = data.draw(broadcastable_shapes(shape, max_dims=len(shape), min_side=0))
    agree(data, source, tolerance, a=data.draw(arrays(shape, dtypes)), b=data.draw(arrays(other, dtypes)))


@examples
@given(st.sampled_from(ALONG_AN_AXIS), shapes, st.data())
def test_operations_along_an_axis(program, shape, data):
    source, tolerance, dtypes = program
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    agree(data, source, tolerance, a=data.draw(arrays(shape, dtypes)), axis=axis)


@examples
@given(st.sampled_from(SUMS), shapes, st.data())
def test_sums_and_products(source, shape, data):
    operands = arrays(shape, [dtype for dtype in ALL_DTYPES if dtype is not np.float16], special=False)
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    agree(data, source, Tolerance(ulps=1), a=data.draw(operands), b=data.draw(operands), axis=axis)
