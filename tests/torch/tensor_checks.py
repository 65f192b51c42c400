"""Compares compiled PyTorch code with eager: values, dtypes, strides, aliasing, versions and errors."""

import copy

import torch
from torch.utils._pytree import tree_leaves

import suture

TOLERANCES = {torch.bfloat16: 4e-2, torch.float16: 5e-3, torch.float32: 1e-4, torch.complex64: 1e-4}


def layout(tensor):
    """Strides mean nothing along an axis of extent 1, or in an empty tensor."""
    return [stride for size, stride in zip(tensor.shape, tensor.stride()) if size > 1 and tensor.numel()]


def assert_same(actual, expected, *, values=True):
    if isinstance(expected, torch.Tensor):
        assert type(actual) is type(expected)
        assert (actual.dtype, actual.shape, actual.layout) == (expected.dtype, expected.shape, expected.layout)
        assert (actual.requires_grad, actual.is_inference()) == (expected.requires_grad, expected.is_inference())
        if expected.layout == torch.strided:
            assert layout(actual) == layout(expected), f"strides {actual.stride()}, not {expected.stride()}"
        if values:
            tolerance = TOLERANCES.get(
                expected.dtype, 1e-9 if expected.is_floating_point() or expected.is_complex() else 0
            )
            torch.testing.assert_close(actual, expected, rtol=tolerance, atol=tolerance, equal_nan=True)
    elif isinstance(expected, (list, tuple)):
        assert (type(actual), len(actual)) == (type(expected), len(expected))
        for pair in zip(actual, expected):
            assert_same(*pair, values=values)
    elif isinstance(expected, dict):
        assert type(actual) is type(expected)
        assert_same([*actual.items()], [*expected.items()], values=values)
    else:
        assert type(actual) is type(expected)
        assert repr(actual) == repr(expected) or abs(actual - expected) <= 1e-5 * abs(expected), (
            f"{actual}, not {expected}"
        )


def sharing(values):
    """For each tensor, the first that has its storage, and the first that is the same object."""
    tensors = [
        x for x in tree_leaves(values) if isinstance(x, torch.Tensor) and x.layout == torch.strided and x.numel()
    ]
    addresses, identities = [x.untyped_storage().data_ptr() for x in tensors], [id(x) for x in tensors]
    return [(addresses.index(address), identities.index(identity)) for address, identity in zip(addresses, identities)]


def observe(function, arguments):
    """What a call does to a copy of the arguments."""
    arguments = copy.deepcopy(arguments)
    tensors = [x for x in tree_leaves(arguments) if isinstance(x, torch.Tensor) and not x.is_inference()]
    versions = [x._version for x in tensors]
    torch.manual_seed(0)
    try:
        result = function(*arguments)
    except suture.Error:
        raise
    except Exception as error:
        result = f"{type(error).__name__}: {error}"
    writes = [x._version - before for x, before in zip(tensors, versions)]
    return result, arguments, sharing([arguments, result]), writes, torch.rand(1)


def assert_like_eager(function, *arguments, **settings):
    """Gives the report of the compiled call."""
    compiled = suture.compile(function, **{"options": {"back_off": False}, **settings})
    assert_same(observe(compiled, arguments), observe(function, arguments))
    return suture.report(compiled)


def assert_native(function, *arguments, **settings):
    """Gives the one region, which calls no library and has run to its end."""
    [region] = assert_like_eager(function, *arguments, fullgraph=True, **settings).regions
    assert (region.library_calls, region.runs, region.side_exits) == ([], 1, 0)
    return region
