"""The tests whose expectations do not hold for older releases of NumPy."""

import numpy as np
import pytest

# Each row has the first release that the test suits, a part of the test's id, and what is different before that.
NEEDS_RELEASE = [
    ("2.1.0", "test_error_is_numpys_own[np.nonzero(point)]", "it is no error"),
    ("2.1.0", "test_sizes_and_numbers_change[np.clip(", "`clip` lacks these forms"),
    ("2.2.0", "test_error_is_numpys_own[1 if empty else 0]", "it is no error"),
    ("2.2.0", "test_layouts_change[np.ptp(x, 0, out=v)", "NumPy's result in a reversed `out` is wrong"),
    ("2.3.0", "v[[1, 2, 3]] = v[:3]", "an index assignment that overlaps its source is a break"),
    ("2.3.0", "test_dtype_of_elements[", "an index assignment that overlaps its source is a break"),
    ("2.3.0", "test_few_elements[count_nonzero]", "the count is a Python int, which needs no region"),
    ("2.3.0", "test_numpy_scalars_are_strong[x {} s-**]", "some exponents take a side exit"),
    ("2.3.0", "test_function_of_complex_numbers[arcsin", "NumPy treats NaN in another way than the C library"),
    ("2.3.0", "test_function_of_complex_numbers[arccosh", "NumPy treats NaN in another way than the C library"),
]


def pytest_runtest_setup(item):
    for release, part, difference in NEEDS_RELEASE:
        if part in item.name and np.lib.NumpyVersion(np.__version__) < release:
            pytest.skip(f"before NumPy {release}, {difference}")
