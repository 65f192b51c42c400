"""Runs a function compiled and uncompiled, and compares its result, its error, its arguments and their identity."""

import copy

import numpy as np

import suture


def assert_same(found, expected):
    assert type(found) is type(expected)
    if isinstance(expected, tuple | list):
        assert len(found) == len(expected)
        for item, wanted in zip(found, expected, strict=True):
            assert_same(item, wanted)
    elif isinstance(expected, np.ndarray | np.generic | float | complex):
        np.testing.assert_allclose(
            found, expected, rtol=1e-5 if np.result_type(expected) == "f4" else 1e-10, strict=True
        )
    else:
        assert found == expected


def outcome(fn, args):
    args = copy.deepcopy(args)
    try:
        result = fn(*args)
    except Exception as error:
        result = type(error), str(error)
    results = result if isinstance(result, tuple) else (result,)
    return result, args, [[item is arg for arg in args if isinstance(arg, np.ndarray)] for item in results]


def run_both(fn, *calls, backend="llvm", **settings):
    compiled = suture.compile(fn, fullgraph=True, backend=backend, **settings)
    for args in calls:
        assert_same(outcome(compiled, args), outcome(fn, args))
    return suture.report(compiled)
