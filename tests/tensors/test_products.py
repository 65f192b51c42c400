"""Epilogues inside products, and the products that are left to oneDNN."""

import pytest
import torch
import torch.nn.functional as F
from tensor_checks import assert_like_eager, assert_native

import suture
from suture._prelude.tensors import delegation


def epilogues(region):
    return sum("inside the product" in sentence for sentence in region.fusion)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("rows", [2, 20, 77, 500])
def test_bias_activation_and_residual_run_inside_a_linear_layer(rows, dynamic):
    def layer(x, weight, bias, residual):
        return F.gelu(F.linear(x, weight, bias)) + residual

    operands = torch.randn(rows, 130), torch.randn(2050, 130) / 10, torch.randn(2050), torch.randn(rows, 2050)
    region = assert_native(layer, *operands, dynamic=dynamic)
    assert (region.kernels, epilogues(region)) == (2, 1)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_batch_norm_and_relu_run_inside_a_convolution(layout):
    def layer(x, weight, mean, variance):
        return F.batch_norm(F.conv2d(x, weight, padding=1), mean, variance).relu()

    x = torch.randn(3, 5, 17, 19).contiguous(memory_format=layout)
    assert epilogues(assert_native(layer, x, torch.randn(40, 5, 3, 3), torch.randn(40), torch.rand(40) + 1)) == 1


def test_each_of_several_products_gets_its_own_epilogue():
    def layers(x, weights):
        return [each.tanh() for each in [x @ weight for weight in weights]]

    assert epilogues(assert_native(layers, torch.randn(70, 9), [torch.randn(9, 80) for _ in range(3)])) == 3


def test_an_epilogue_never_overwrites_a_factor():
    def update(x, weight):
        x += x @ weight

    assert epilogues(assert_native(update, torch.randn(200, 200), torch.randn(200, 200) / 10)) == 0


@pytest.mark.parametrize("has_instructions", [False, True])
def test_large_bfloat16_products_go_to_the_library_if_the_cpu_multiplies_them(monkeypatch, has_instructions):
    monkeypatch.setattr(delegation, "_has_instructions", lambda dtype: has_instructions)
    weight = torch.randn(512, 512).bfloat16() / 20
    for rows, is_large in (1, False), (64, True):
        suture.reset()
        report = assert_like_eager(lambda x, w: F.linear(x, w).relu(), torch.randn(rows, 512).bfloat16(), weight)
        assert report.regions[0].library_calls == ["aten.mm"] * (has_instructions and is_large)
        assert "bfloat16" in report.to_json() and "1 region" in str(report)
