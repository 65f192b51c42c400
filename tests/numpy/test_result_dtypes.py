"""Every ufunc on every combination of dtypes gives NumPy's result dtypes, or NumPy's exception."""

import itertools
import warnings

import numpy as np
import pytest

import suture
from tests.numpy.samples import ALL_DTYPES

LEFT_TO_NUMPY = {"gcd", "lcm", "isnat"}
UFUNCS = sorted({each.__name__ for each in vars(np).values() if isinstance(each, np.ufunc)} - LEFT_TO_NUMPY)
ARRAYS = [np.ones((2, 2), dtype) for dtype in ALL_DTYPES]
PYTHON_NUMBERS = [True, 1, 1.0, 1j]


def types_of(result):
    return [(type(each), each.dtype) for each in (result if isinstance(result, tuple) else [result])]


@pytest.mark.parametrize("name", UFUNCS)
def test_result_dtypes(name):
    ufunc = getattr(np, name)
    accepted, expected, refused = [], [], []
    for operands in itertools.product(ARRAYS + PYTHON_NUMBERS, repeat=ufunc.nin):
        if not any(isinstance(operand, np.ndarray) for operand in operands):
            continue
        try:
            with warnings.catch_warnings(action="ignore"):
                expected.append(types_of(ufunc(*operands)))
            accepted.append(operands)
        except (TypeError, ValueError) as error:
            refused.append((operands, type(error)))

    # One region holds all the calls that succeed.
    call_all = suture.compile(lambda calls: [ufunc(*each) for each in calls], backend="reference", fullgraph=True)
    for operands, result, types in zip(accepted, call_all(accepted), expected, strict=True):
        assert types_of(result) == types, [getattr(operand, "dtype", operand) for operand in operands]
    assert [region.runs - region.side_exits for region in suture.report(call_all).regions] == [1]

    call_one = suture.compile(lambda operands: ufunc(*operands), backend="reference", fullgraph=True)
    for operands, error in refused:
        suture.reset()
        with pytest.raises(error):
            call_one(operands)
