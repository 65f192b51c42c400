"""What autograd can see of a region: the paths that gradients take, and the tensors that are kept for them."""

import gc
import weakref

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

import suture
from tests.support.compiling import break_codes
from tests.support.sameness import assert_same
from tests.support.tolerances import Tolerance

VIEWS = [
    "F.linear(x, w, w[0])",
    "x.sin().flatten(1)",
    "x.sin().permute(2, 0, 1)[1:]",
    "x.sin()[:, 0]",
    "x.sin().chunk(2)[1]",
    "F.linear(x, w, w[0]).relu_()",
    "x[:, 1:]",
]


def operands():
    torch.manual_seed(0)
    return torch.randn(2, 3, 8)[..., ::2].requires_grad_(), torch.randn(4, 4, requires_grad=True)


def function(body):
    scope = {"torch": torch, "F": F}
    exec(f"def f(x, w): {body}", scope)
    return scope["f"]


def assert_agree(run, f, compiled):
    # Terms of these gradients cancel.
    assert_same(run(compiled), run(f), Tolerance(relative=1e-5, absolute=1e-5, equal_nan=False), strides=False)


@pytest.mark.parametrize("view", VIEWS)
def test_a_returned_view_is_on_the_path_of_the_regions_own_uses(view):
    def run(f):
        x, w = operands()
        h, part, loss = f(x, w)
        h.retain_grad()
        h.register_hook(lambda gradient: gradient * -2)
        (loss + part.sum()).backward()
        return h.grad, x.grad, w.grad

    f = function(f"h = {view}; return h, h[..., :1], (h[..., 1:].exp().sum() + h.square().sum()) * w.sum()")
    assert_agree(run, f, suture.compile(f, fullgraph=True))


@pytest.mark.parametrize("other", ["0", "base.exp().sum()"])
def test_a_hook_on_a_view_sees_the_uses_before_it(other):
    def run(f):
        x, w = operands()
        f(x, w).backward()
        return x.grad

    f = function(f"base = x.sin(); h = base[0]; y = h.cos().sum() + {other}; h.register_hook(torch.neg); return y")
    assert_agree(run, f, suture.compile(f))
    assert set(break_codes()) == {"B019"}


def slopes_and_curvatures(f):
    """Differentiates the last result twice, with respect to the inputs and the other results."""
    x, w = operands()
    *others, loss = f(x * 1, w)
    tensors = [x, w, *others]
    first = torch.autograd.grad(loss, tensors, retain_graph=True, materialize_grads=True)
    again = torch.autograd.grad(loss, tensors, create_graph=True, materialize_grads=True)
    return first, torch.autograd.grad(sum(each.sin().sum() for each in again), tensors, materialize_grads=True)


@pytest.mark.parametrize(
    "body",
    [
        "b = x.sin(); h = b[0]; return b, h, h.cos().sum() * b.exp().sum()",
        "a, b = (x @ w).chunk(2, -1); return a, b, (a * b).tanh().sum()",
        "h = x[1]; part = h[:, 1:]; return h, part, (part.exp().sum() + h.square().sum()) * x.sin().sum()",
        "b = torch.cat([x, x * x]); h = b.view(-1)[5:]; return h, h.sigmoid().sum() * b.mean()",
        "h = x.sigmoid(); k = (h @ w).softmax(1); return h, k, (k * h).square().sum()",
    ],
)
def test_returned_views_and_activations_have_eagers_derivatives(body):
    assert_agree(slopes_and_curvatures, f := function(body), suture.compile(f, fullgraph=True))
    assert suture.report().regions[0].backward_runs > 0


@pytest.mark.parametrize(
    "body", ["h = b.unfold(2, 2, 1); return h, h.tanh().sum()", "h = b[0]; return h, (b * h).sum()"]
)
def test_a_view_whose_gradient_cannot_be_told_apart_is_left_to_autograd(body):
    assert_agree(slopes_and_curvatures, f := function(f"b = x.sin(); {body}"), suture.compile(f))
    assert "B019" in break_codes()


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize(
    "body",
    ["x.relu() * w[0]", "(x + w[0]).sin()", "x.double().square()", "F.layer_norm(x + 1, (4,))", "x.cumsum(0).exp()"],
)
def test_an_input_that_eager_does_not_save_may_be_overwritten(body, create_graph):
    def run(f):
        leaf, w = operands()
        loss = f(x := leaf * 2, w)
        x.mul_(3)
        [slope] = torch.autograd.grad(loss, leaf, create_graph=create_graph)
        return torch.autograd.grad(slope.square().sum(), leaf) if create_graph else slope

    f = function(f"return ({body}).pow(3).sum()")
    torch.testing.assert_close(run(suture.compile(f, fullgraph=True)), run(f), rtol=1e-4, atol=1e-4)


def test_a_write_spoils_only_the_results_for_which_eager_has_saved_the_tensor():
    leaf, w = operands()
    _, intact = suture.compile(function("return x.sin().sum(), (x * (x > 0)).sum()"))(x := leaf * 2, w)
    x.neg_()
    torch.testing.assert_close(torch.autograd.grad(intact, leaf)[0], 2.0 * (leaf > 0))
    assert suture.report().regions[0].backward_runs == 1


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_what_eager_saves_is_not_copied(dtype):
    layer = nn.Linear(64, 64, dtype=dtype)
    suture.compile(lambda x: layer(x).relu())(torch.ones(32, 64, dtype=dtype, requires_grad=True) * 2).sum().backward()
    [region] = suture.report().regions
    # Eager does not save the bias, so a second derivative needs a copy of it.
    assert region.saved_bytes <= layer.bias.nbytes + (0 if dtype is torch.float32 else 32 * 64)
    assert region.backward_runs == 1


def test_a_mode_around_the_backward_pass_counts_its_products():
    def run(f):
        loss = f(*operands())
        with FlopCounterMode(display=False) as counter:
            loss.backward()
        return counter.get_total_flops()

    f = function("return (x[0] @ w).tanh().sum()")
    assert run(suture.compile(f, fullgraph=True)) == run(f) > 0
    assert "TorchDispatchMode" in suture.report().fallbacks[0].reason


def test_derivatives_with_respect_to_a_slice_of_an_input():
    def curvature(x, w):
        t = x[..., :1]
        [slope] = torch.autograd.grad((t * w[0]).sin().sum(), t, create_graph=True)
        return slope, *torch.autograd.grad(slope.sum(), t)

    assert_agree(lambda f: f(*operands()), curvature, suture.compile(curvature))
    assert any(region.autograd_nodes for region in suture.report().regions)


@pytest.mark.parametrize("make", ["torch.zeros(3, 4)", "torch.full((3, 4), 2.0)", "torch.ones_like(x[0])"])
def test_a_new_tensor_owns_its_memory_and_can_take_gradients(make):
    def run(f):
        x, w = operands()
        filled, fresh = f(x, w)
        assert fresh._base is None and fresh.is_leaf
        return filled, torch.autograd.grad(filled.square().sum(), (x, w))

    f = function(f"out = {make}; out[0] = w[0].sin(); out += x[1]; return out, {make}")
    assert_agree(run, f, suture.compile(f, fullgraph=True))


def alive(references):
    gc.collect()
    return sum(reference() is not None for reference in references)


def test_a_loss_that_is_kept_does_not_keep_its_batch():
    layer = nn.Linear(4, 4)

    @suture.compile(fullgraph=True)
    def losses(x):
        y = layer(x)
        first, second = y.square().mean(), y.abs().mean()
        return first + second, first, second

    x = torch.randn(3, 4)
    batch, loss = weakref.ref(x.untyped_storage()), losses(x)[0]
    loss.backward()
    del x
    assert alive([batch]) == 0


@pytest.mark.parametrize("create_graph", [False, True])
def test_a_checkpoint_frees_the_inputs_of_regions(create_graph):
    blocks = [nn.Sequential(nn.Linear(4, 4), nn.GELU()) for _ in range(3)]

    def run(blocks):
        def segment(h):
            for block in blocks:
                h = block(h)
                activations.append(weakref.ref(h.untyped_storage()))
            return h.sum()

        activations, x = [], torch.ones(3, 4, requires_grad=True)
        loss = checkpoint(segment, x, use_reentrant=False)
        assert alive(activations) == 0
        [slope] = torch.autograd.grad(loss, x, create_graph=create_graph)
        return torch.autograd.grad(slope.square().sum(), x) if create_graph else slope

    assert_agree(run, blocks, [suture.compile(block, fullgraph=True) for block in blocks])


def test_a_deep_residual_stream_is_saved_rather_than_computed_again_from_its_start():
    def stack(x, weights):
        for weight in weights:
            x = F.layer_norm(x + x @ weight, x.shape[1:])
        return x.square().sum()

    def backward_kernels(depth):
        compiled = suture.compile(stack, fullgraph=True)
        compiled(torch.rand(512, 512), [torch.rand(512, 512, requires_grad=True) for _ in range(depth)]).backward()
        return suture.report(compiled).regions[-1].backward_kernels

    assert backward_kernels(12) <= 2.2 * backward_kernels(6)
