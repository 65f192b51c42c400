"""Epilogues inside products, batch tiles and sums of them, and the products that are left to oneDNN."""

import pytest
import torch
import torch.nn.functional as F

import suture
from suture._torch import delegation
from tests.support.compare import assert_native, compare


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("rows", [2, 20, 77, 500])
def test_bias_activation_and_residual_run_inside_a_linear_layer(rows, dynamic, schedules):
    def layer(x, weight, bias, residual):
        return F.gelu(F.linear(x, weight, bias)) + residual

    operands = torch.randn(rows, 130), torch.randn(2050, 130) / 10, torch.randn(2050), torch.randn(rows, 2050)
    region = assert_native(layer, *operands, dynamic=dynamic)
    assert (region.kernels, schedules.count("with_epilogue")) == (2, 1)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_batch_norm_and_relu_run_inside_a_convolution(layout, schedules):
    def layer(x, weight, mean, variance):
        return F.batch_norm(F.conv2d(x, weight, padding=1), mean, variance).relu()

    x = torch.randn(3, 5, 17, 19).contiguous(memory_format=layout)
    assert_native(layer, x, torch.randn(40, 5, 3, 3), torch.randn(40), torch.rand(40) + 1)
    assert schedules.count("with_epilogue") == 1


def test_each_of_several_products_gets_its_own_epilogue(schedules):
    def layers(x, weights):
        return [each.tanh() for each in [x @ weight for weight in weights]]

    assert_native(layers, torch.randn(70, 9), [torch.randn(9, 80) for _ in range(3)])
    assert schedules.count("with_epilogue") == 3


def test_an_epilogue_never_overwrites_a_factor(schedules):
    def update(x, weight):
        x += x @ weight

    assert_native(update, torch.randn(200, 200), torch.randn(200, 200) / 10)
    assert schedules.count("with_epilogue") == 0


@pytest.mark.parametrize("has_instructions", [False, True])
def test_large_bfloat16_products_go_to_the_library_if_the_cpu_multiplies_them(monkeypatch, has_instructions):
    monkeypatch.setattr(delegation, "_has_instructions", lambda dtype: has_instructions)
    weight = torch.randn(512, 512).bfloat16() / 20
    for rows, is_large in (1, False), (64, True):
        suture.reset()
        report = compare(lambda x, w: F.linear(x, w).relu(), (torch.randn(rows, 512).bfloat16(), weight))
        assert report.regions[0].library_calls == ["aten.mm"] * (has_instructions and is_large)
        assert "bfloat16" in report.to_json() and "1 region" in str(report)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_a_convolution_takes_a_few_images_at_a_time_whatever_the_threads(layout, dynamic, schedules):
    def layers(x, first, second):
        return F.conv2d(F.conv2d(x, first, padding=1).relu(), second, stride=2).tanh()

    compiled, threads = suture.compile(layers, fullgraph=True), suture.get_num_threads()
    weights = torch.randn(24, 16, 3, 3) / 12, torch.randn(8, 24, 3, 3) / 15
    try:
        for images in (11, 2, 37) if dynamic else (11,):
            x = torch.randn(images, 16, 20, 20).contiguous(memory_format=layout)
            if dynamic:
                suture.mark_dynamic(x, 0)
            results = [suture.set_num_threads(count) or compiled(x, *weights) for count in (1, 2, 5)]
            torch.testing.assert_close(results[0], layers(x, *weights))
            assert all(torch.equal(results[0], other) for other in results)
    finally:
        suture.set_num_threads(threads)
    assert len(suture.report(compiled).regions) == 1
    assert schedules.count("batch_tiles") >= 1


def test_a_batch_whose_items_read_each_other_is_not_cut(schedules):
    def mixed(x, weight):
        return (x @ weight).flip(0) @ x

    assert_native(mixed, torch.randn(16, 200, 200) / 9, torch.randn(200, 200) / 9)
    assert schedules.count("batch_tiles") == 0


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_sum_of_large_products_is_one_kernel(dynamic):
    a, b = torch.randn(5, 130, 40), torch.randn(5, 70, 40)
    if dynamic:
        suture.mark_dynamic(a, 0), suture.mark_dynamic(b, 0)
    compiled = suture.compile(lambda a, b: (a @ b.mT).sum(0), fullgraph=True)
    torch.testing.assert_close(compiled(a, b), (a @ b.mT).sum(0), atol=1e-4, rtol=1e-4)
    assert not any("sum" in sentence for region in suture.report().regions for sentence in region.fusion)


@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize("side", [4, 24], ids=["summed", "in_batch_tiles"])
def test_the_gradients_of_a_convolution_on_many_images(side, groups):
    def loss(x, weight):
        return F.conv2d(x, weight, padding=1, groups=groups).sin().sum()

    shapes = (9, 32, side, side), (96, 32 // groups, 3, 3)
    operands = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]
    gradients = [torch.autograd.grad(f(*operands), operands) for f in (suture.compile(loss, fullgraph=True), loss)]
    torch.testing.assert_close(*gradients)
    assert suture.report().regions[0].backward_runs >= 1


def test_a_sum_of_products_does_not_overflow_midway():
    big = 2.0**127
    a, b = torch.zeros(4, 130, 40), torch.ones(4, 70, 40)
    a[0, :, 0], a[1, :, 0], a[2, :, 0], a[3, :, 0] = big, big, -big, -big / 2
    compiled = suture.compile(lambda a, b: (a @ b.mT).sum(0), fullgraph=True)
    assert (compiled(a, b) == big / 2).all()
    assert not any("sum" in sentence for sentence in suture.report(compiled).regions[0].fusion)
