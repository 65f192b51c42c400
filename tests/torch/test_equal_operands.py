"""Tensors get one result for equal operands, and no NaN from the order of a product."""

import pytest
import torch

import suture


def whole(fn):
    return suture.compile(fn, fullgraph=True, options={"back_off": False})


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_constant_and_an_equal_element_give_one_result(dtype):
    def f(x):
        functions = torch.log, torch.exp, torch.tanh, torch.sin, torch.log10
        return [each(x)[k] / each(torch.full((), k + 2, dtype=dtype)) for each in functions for k in range(9)]

    assert [each.item() for each in whole(f)(torch.arange(2, 40, dtype=dtype))] == [1] * 45


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("count", [60, 400, 100_000])
def test_a_product_with_a_zero_is_zero(dtype, count):
    assert whole(lambda x: x.prod())(torch.arange(count, dtype=dtype)).item() == 0
