"""Gradients through compiled code, against eager's and against finite differences."""

import copy
import gc
import weakref

import pytest
import torch
import torch.nn.functional as F
import torch.utils.checkpoint
from torch import nn

import suture
from benchmarks.tensors import training
from tests.support.compiling import break_codes
from tests.support.sameness import assert_same

# Of `x` and `y`, matrices of 4 x 6 between 0.2 and 0.9.
RULES = """
    x + y, x - y[0], x * y[:, :1], x / y, -x, x * y[0, 0], x.fmod(y / 3), x % 0.3, x**y, x**3, 2**x, x**-0.5, x.abs()
    x.maximum(y), x.minimum(y), x.sqrt(), x.floor() + x.ceil() + x.round() + x.trunc() + y, x.copysign(y - 0.5)
    x.exp(), x.exp2(), x.expm1(), x.log(), x.log2(), x.log10(), x.log1p(), x.sin(), x.cos(), x.tan(), x.asin(), x.acos()
    x.atan(), x.atan2(y), x.sinh(), x.cosh(), x.tanh(), x.asinh(), (x + 1).acosh(), x.atanh(), x.erf(), x.hypot(y)
    torch.where(x > y, x, y * y), x.sum(0), x.mean(), x.prod(1), x.amax(0), x.min(), x.max(1).values, x.var(0), x.std()
    x @ y.T, x.T @ y, x[0] @ y[1], x.expand(3, 4, 6) @ y.T, F.linear(x.view(2, 2, 6).transpose(0, 1), y, y[:, 0]) * 2
    x.T * 2, x[1:, ::2] * 2, x.flip(0), x.T.reshape(3, 8).sin(), x.diagonal() * 2, x.unfold(1, 3, 1).exp()
    x.repeat(2, 3), F.cross_entropy(x, torch.tensor([1, -100, 5, 0])), x.cumsum(1), x.xlogy(y), F.huber_loss(x, y)
    torch.cat([x, y, x], 1).sin(), torch.stack(x.unbind(1)[::-1]), F.pad(x, (1, -2), value=3), x.roll(2, 1), x.tril()
    x[torch.tensor([3, 0, 3])], x.gather(1, torch.tensor([[0, 0], [5, 1]])), F.embedding(torch.tensor([[1, 1, 0]]), x)
    (x - 0.5).relu(), x.clamp(0.4, 0.7), x.clamp(min=y), x.rsqrt(), x.reciprocal(), x.sigmoid(), F.silu(x), F.gelu(x)
    F.gelu(x, approximate="tanh"), F.elu(x - 0.5), F.mish(x), F.softplus(x, 2), F.hardswish(x), x.logaddexp(y)
    F.logsigmoid(x), F.hardtanh(x, 0.3, 0.6), F.leaky_relu(x - 0.5), x.norm(dim=1), x.logsumexp(1), x.lerp(y, 0.3)
    x.softmax(0), x.log_softmax(1), F.layer_norm(x, (6,), y[0], y[1]), F.rms_norm(x, (6,), y[0]), F.mse_loss(x, y)
    F.batch_norm(x, None, None, y[0], y[1], True), F.group_norm(x, 2, y[0]), F.smooth_l1_loss(x, y, beta=0.2)
    F.binary_cross_entropy_with_logits(x, y), F.binary_cross_entropy(x, torch.full_like(x, 0.25))
    F.scaled_dot_product_attention(x.view(1, 2, 4, 3), y.view(1, 2, 4, 3), (x * y).view(1, 2, 4, 3), is_causal=True)
    F.scaled_dot_product_attention(x.view(1, 2, 4, 3), *y.view(2, 1, 1, 4, 3), x[:, :4], enable_gqa=True)
    F.conv2d(x.view(1, 2, 3, 4), y.view(3, 2, 2, 2), y[0, :3], padding=1)
    F.conv1d(x[None], y.view(4, 2, 3), stride=2, groups=2)
    F.conv1d(x[None], y[:, None, :3], dilation=2, groups=4), F.max_pool2d(x[None], 3, 2, 1), F.avg_pool2d(x[None], 2, 1)
    (z := x * 2).mul_(y).relu_(), z[1:].add_(y[0]), z[:, 0].zero_(), z.sin()
    torch.zeros(4, 6).double().add_(x)[::2].copy_(y[:2])
"""


def leaves(*shapes, dtype=torch.float64):
    return [(torch.rand(shape, dtype=dtype) * 0.7 + 0.2).requires_grad_() for shape in shapes]


def whole(fn, **settings):
    return suture.compile(fn, fullgraph=True, **settings)


def gradients(fn, *arguments):
    inputs = [x for x in arguments if isinstance(x, torch.Tensor) and x.requires_grad]
    torch.manual_seed(1)
    results = fn(*arguments)
    loss = sum((x * torch.rand(x.shape)).sum() for x in (results if type(results) is tuple else [results]))
    return [x if x is None else x.contiguous() for x in torch.autograd.grad(loss, inputs, allow_unused=True)]


def assert_compiled_backward():
    report = suture.report()
    assert report.fallbacks == [] and all(region.backward_runs >= region.autograd_nodes for region in report.regions)
    assert any(region.backward_runs for region in report.regions)


@pytest.mark.parametrize("line", RULES.strip().splitlines(), ids=lambda line: line.strip()[:30])
def test_rules_pass_a_finite_difference_check(line):
    fn, (x, y) = eval(f"lambda x, y: ({line},)"), leaves((4, 6), (4, 6))
    if "z :=" in line:  # Eager's autograd refuses writes to what it has saved.
        assert torch.autograd.gradcheck(whole(fn), (x, y), fast_mode=True, check_undefined_grad=False)
        return
    assert_same(gradients(whole(fn, dynamic=True), x, y), gradients(fn, x, y))
    assert torch.autograd.gradcheck(whole(fn), (x, y), fast_mode=True, check_undefined_grad=False)
    assert_compiled_backward()
    assert torch.autograd.gradgradcheck(whole(fn), (x, y), fast_mode=True, check_undefined_grad=False)


def test_kinks_and_extremes_follow_pytorch():
    def fn(x):
        ties = x.amax(), x.max(0).values, x.maximum(x.flip(0)), F.max_pool1d(x[None], 2), (x * 0).norm(), (x * 0).std()
        return (
            *ties,
            x.relu(),
            x.abs(),
            x.clamp(0, 1),
            F.relu6(x),
            x.sigmoid(),
            F.softplus(x),
            F.elu(x),
            F.logsigmoid(x),
            F.silu(x),
        )

    x = torch.tensor([0, 0, 1, 6, -1000, 1000, 1000, 0.0], requires_grad=True)
    assert_same(gradients(whole(fn), x), gradients(fn, x))


@pytest.mark.parametrize("build", [training.mlp, training.encoder, training.cnn])
def test_models_give_eagers_gradients_and_statistics(build):
    model, (inputs, targets) = build()
    reference, compiled = copy.deepcopy(model.double()), whole(model)
    for size in 4, 3, 5:
        batch = inputs[:size].double(), targets[:size]
        assert_same(training.step(model, compiled, *batch), training.step(reference, reference, *batch))
    assert_same(model.state_dict(), reference.state_dict())
    assert len(suture.report().regions) == 2
    assert_compiled_backward()


def test_none_and_zero_gradients_stay_apart():
    def fn(a, b, c, d):
        with torch.no_grad():
            silent = a * d
        return a * silent + b.floor() + c**0 + d.detach() * d.sum().item(), (d > 0) * a

    inputs = leaves(3, 3, 3, 3)
    assert_same(found := gradients(whole(fn), *inputs), gradients(fn, *inputs))
    assert [x if x is None else bool(x.any()) for x in found] == [True, False, False, None]


def test_tied_weights_accumulate_and_dropout_keeps_its_stream():
    def fn(weight, tokens):
        hidden = F.dropout(F.embedding(tokens, weight, padding_idx=0), 0.3)
        return F.cross_entropy(F.dropout(hidden, 0.5) @ weight.T, tokens)

    [weight], tokens = leaves((7, 5)), torch.tensor([3, 0, 3, 6])
    assert_same(gradients(whole(fn), weight, tokens), gradients(fn, weight, tokens))
    assert_compiled_backward()
    for each in fn, whole(fn):
        torch.manual_seed(0)
        each(weight, tokens).backward()
    torch.manual_seed(0)
    assert_same(weight.grad, 2 * torch.autograd.grad(fn(weight, tokens), weight)[0])


def test_a_side_exit_after_a_draw_loses_neither_the_stream_nor_the_gradient():
    def fn(x, positions):
        y = F.dropout(x, 0.5)
        try:
            return y[positions]
        except IndexError:
            return y * 2

    [x] = leaves(20)
    assert_same(gradients(whole(fn), x, torch.tensor([25])), gradients(fn, x, torch.tensor([25])))
    assert suture.report().regions[0].side_exits == 1


def test_independent_outputs_have_separate_backward_passes():
    a, b = leaves(3, 3)
    first, second = whole(lambda a, b: ((a * a).sum(), (a * b).sin().sum()))(a, b)
    first.backward()
    assert b.grad is None
    second.backward(retain_graph=True)
    second.backward()
    assert_same(b.grad, 2 * (a * (a * b).cos()).detach())
    with pytest.raises(RuntimeError, match="second time"):
        second.backward()


def test_only_a_change_to_what_eager_would_save_is_an_error():
    [x], factor, shift = leaves(3), torch.rand(3).double(), torch.rand(3).double()
    compiled = whole(lambda x, factor, shift: (x * factor + shift).sin() + 1)
    result, expected = compiled(x, factor, shift), factor * (x * factor + shift).cos().detach()
    shift.add_(1), result.add_(1)
    assert_same(torch.autograd.grad(result.sum(), x)[0], expected)
    result = compiled(x, factor, shift)
    factor.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.sum().backward()


def test_saved_tensors_pass_through_hooks_and_are_freed():
    alive = []

    def pack(tensor):
        alive.append(
            weakref.ref(packed := tensor.detach().T.contiguous().T if tensor.dim() == 2 else tensor.detach().clone())
        )
        return packed

    fn, inputs = lambda x, y: (x @ y).sin().sum(), leaves((20, 30), (30, 40))
    with torch.autograd.graph.saved_tensors_hooks(pack, lambda packed: packed):
        loss = whole(fn)(*inputs)
    assert_same(torch.autograd.grad(loss, inputs), torch.autograd.grad(fn(*inputs), inputs))
    gc.collect()
    assert alive and all(each() is None for each in alive)
    assert_compiled_backward()


def test_cheap_work_is_computed_again_rather_than_saved():
    [x] = leaves(100_000)
    whole(lambda x: ((x * x + 1) * (x * x - 2)).square().sum())(x).backward()
    assert suture.report().regions[0].saved_bytes == 0


@pytest.mark.parametrize(
    "step",
    [
        "y.median()",
        "y.logcumsumexp(0)",
        "y[y > 0.5]",
        "(y.register_hook(lambda g: g * 3), y)[1]",
        "y.index_put((torch.tensor([0]),), y[1:2])",
        "(y.data.mul_(2), y)[1]",
        "y.expand(2, -1).cumprod(1)",
    ],
)
def test_gradients_cross_a_step_that_is_left_to_autograd(step):
    fn, [x] = eval(f"lambda x: (y := x * 2, {step})[1].sin()"), leaves(5)
    assert_same(gradients(suture.compile(fn), x), gradients(fn, x))
    assert "B019" in break_codes()
    assert_compiled_backward()


def test_loops_and_branches_on_data_keep_gradients():
    def fn(x, weight):
        for _ in range(20):
            x = (x @ weight).tanh()
            x = x * 2 if x.sum() > 1 else x
        return x

    inputs = leaves(4, (4, 4))
    assert_same(gradients(suture.compile(fn), *inputs), gradients(fn, *inputs))
    assert any(region.backward_runs for region in suture.report().regions)


def test_create_graph_and_batched_gradients_are_left_to_pytorch_and_reported():
    def penalty(fn, x, weight):
        (slope,) = torch.autograd.grad(fn(x, weight).sum(), x, create_graph=True)
        return slope.square().sum()

    fn, inputs = lambda x, weight: F.dropout((x @ weight).tanh(), 0.2).relu() @ weight, leaves((3, 4), (4, 4))
    assert_same(gradients(penalty, whole(fn), *inputs), gradients(penalty, fn, *inputs))
    assert "create_graph=True" in suture.report().fallbacks[0].reason
    fn = lambda x: x.T.sin().softmax(0)[1:] * 2
    jacobians = [
        torch.autograd.functional.jacobian(each, inputs[0], vectorize=True).contiguous() for each in (whole(fn), fn)
    ]
    assert_same(*jacobians)


def test_autocast_and_checkpointing():
    model, [x] = nn.Sequential(nn.Linear(8, 8), nn.GELU(), nn.Linear(8, 2)), leaves((5, 8), dtype=torch.float32)

    def run(forward, x):
        with torch.autocast("cpu"):
            return torch.utils.checkpoint.checkpoint(forward, x, use_reentrant=False)

    torch.testing.assert_close(gradients(run, whole(model), x), gradients(run, model, x), atol=0.02, rtol=0.02)
    assert any(region.backward_runs for region in suture.report().regions)


@pytest.mark.parametrize("foreach", [None, True])
@pytest.mark.parametrize(
    "make",
    [
        lambda p, **more: torch.optim.SGD(p, 0.1, **more),
        lambda p, **more: torch.optim.SGD(p, 0.1, momentum=0.9, nesterov=True, weight_decay=0.01, **more),
        lambda p, **more: torch.optim.AdamW(p, 0.01, **more),
        lambda p, **more: torch.optim.Adam(p, 0.01, amsgrad=True, weight_decay=0.1, **more),
    ],
)
def test_optimizers_fuse_and_a_changing_rate_recompiles_nothing(make, foreach):
    def train(wrap, model):
        optimizer = make(model.parameters(), foreach=foreach)
        schedule, step, regions = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9), wrap(optimizer.step), []
        for _ in range(12):
            optimizer.zero_grad()
            model(x).square().sum().backward()
            step()
            schedule.step()
            regions.append(len(suture.report().regions))
        return model.state_dict(), optimizer.state_dict()["state"], regions

    model, x = nn.Sequential(nn.Linear(30, 40), nn.Linear(40, 2)).double(), torch.rand(3, 30).double() / 20
    *actual, regions = train(suture.compile, copy.deepcopy(model))
    assert_same(actual, list(train(lambda step: step, model)[:2]))
    report = suture.report()
    assert regions[1] == regions[-1] and report.fallbacks == []
    assert report.regions[-1].runs >= 11 and not report.regions[-1].library_calls
    passes = [each for each in report.regions[-1].fusion if each.startswith("Kernel") and "over []" not in each]
    # One for each parameter. It is a few if they take turns, or under Adam's decay, which feeds them to their moments.
    is_adam = type(make(model.parameters())) is torch.optim.Adam
    assert 1 <= len(passes) <= 4 * (5 if is_adam else 4 if foreach else 1)
    assert all("torch/optim" in item.filename for item in report.breaks)  # The wrappers of the step.


@pytest.mark.parametrize(
    "source",
    [
        "torch.nn.functional.logsigmoid(x) * t",
        "x.abs().xlogy(t.abs()) * t",
        "x.norm() * t",
        "x.softmax(0) * t",
        "(x - x.detach() * (torch.arange(4) < 2)).prod() * t",
        "x.cumsum(0) ** 2 * t",
    ],
)
def test_second_derivatives_through_a_value_with_a_direct_rule(source):
    fn = eval(f"lambda x, t: {source}")

    def second(fn):
        inputs = [
            torch.tensor(values, dtype=torch.float64, requires_grad=True) for values in ([1, 2, 3, 4], [4, 1, 3, 2])
        ]
        first = torch.autograd.grad(fn(*inputs).sum(), inputs, create_graph=True)
        return torch.autograd.grad(sum(gradient.sin().sum() for gradient in first), inputs)

    torch.testing.assert_close(second(whole(fn)), second(fn))
