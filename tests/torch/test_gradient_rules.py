"""Each native gradient against the installed PyTorch, at kinks, ties, zeros, infinities and NaN."""

import itertools
import math

import pytest
import torch
import torch.nn.functional as F

import suture
from suture._torch.version import has_changes_of
from tests.support.sameness import assert_same
from tests.support.seeds import noting

INF, NAN = math.inf, math.nan
# These include every bound and threshold that the tables below use, and numbers whose exponentials overflow.
MANY = [
    0.0,
    -0.0,
    1e-30,
    0.1,
    0.25,
    0.5,
    -0.5,
    0.6,
    1.0,
    -1.0,
    2.0,
    -2.0,
    3.0,
    -3.0,
    6.0,
    20.0,
    1e3,
    -1e3,
    1e30,
    INF,
    -INF,
    NAN,
]
FEW = [0.0, 1.0, -1.0, 2.0, INF, -INF, NAN]
# Since `0 * inf` is NaN, the last two tell a rule that masks from one that multiplies.
UPSTREAM = [1.5, 0.0, INF]
PROBABILITIES = [0.0, 1e-20, 0.25, 0.5, 1.0]


def named(owner, names):
    return {name: getattr(owner, name) for name in names.split()}


def unreduced(loss, **options):
    return lambda *operands: loss(*operands, reduction="none", **options)


UNARY = {
    **named(torch, "neg abs sign floor ceil trunc round frac reciprocal sqrt rsqrt square exp exp2 expm1 erf"),
    **named(torch, "log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh nan_to_num"),
    **named(torch, "relu sigmoid"),
    **named(F, "relu6 silu gelu elu selu mish hardsigmoid hardswish hardtanh leaky_relu softplus logsigmoid"),
    **named(F, "softsign tanhshrink"),
    **{f"x ** {n}": lambda x, n=n: x**n for n in (-3, -2, -1.5, -1, -0.5, 0, 0.3, 0.5, 1, 1.5, 2, 3, 4, 5)},
    **{f"{n} ** x": lambda x, n=n: n**x for n in (-2, 0, 0.5, 1, 2)},
    "1 / x": lambda x: 1 / x,
    "x / 0": lambda x: x / 0,
    "x * 0": lambda x: x * 0,
    "x % 0.5": lambda x: x % 0.5,
    "fmod(x, 0.5)": lambda x: x.fmod(0.5),
    "copysign(x, -1)": lambda x: x.copysign(-1),
    "clamp(-1, 2)": lambda x: x.clamp(-1, 2),
    "clamp(1, 1)": lambda x: x.clamp(1, 1),
    "clamp(2, -1)": lambda x: x.clamp(2, -1),
    "clamp(-inf, inf)": lambda x: x.clamp(-INF, INF),
    "clamp(min=0)": lambda x: x.clamp(min=0),
    "clamp(max=0)": lambda x: x.clamp(max=0),
    "clamp_min(0)": lambda x: x.clamp_min(0),
    "clamp_max(0)": lambda x: x.clamp_max(0),
    "clamp_(-1, 2)": lambda x: x.clone().clamp_(-1, 2),
    "relu_": lambda x: x.clone().relu_(),
    "elu_": lambda x: F.elu_(x.clone(), 2.0),
    "leaky_relu_": lambda x: F.leaky_relu_(x.clone()),
    "hardtanh_": lambda x: F.hardtanh_(x.clone()),
    "gelu(tanh)": lambda x: F.gelu(x, approximate="tanh"),
    "elu(2)": lambda x: F.elu(x, 2.0),
    "softplus(2, 4)": lambda x: F.softplus(x, 2, 4),
    "threshold": lambda x: F.threshold(x, 1, 3),
    "masked_fill": lambda x: x.masked_fill(x > 1, 0),
}
BINARY = {
    **named(torch, "add sub mul div remainder fmod pow maximum minimum clamp_min clamp_max"),
    **named(torch, "atan2 copysign hypot logaddexp"),
    "xlogy by its second": lambda x, y: x.detach().xlogy(y),
    "div(trunc)": lambda x, y: x.div(y, rounding_mode="trunc"),
    "div(floor)": lambda x, y: x.div(y, rounding_mode="floor"),
    "clamp(min)": lambda x, y: x.clamp(min=y),
    "clamp(max)": lambda x, y: x.clamp(max=y),
    "where": lambda x, y: torch.where(x > y, x, y),
    "prelu": lambda x, y: F.prelu(x[None], y)[0],
    "glu": lambda x, y: F.glu(torch.cat([x, y])),
    **{f"lerp({w})": lambda x, y, w=w: x.lerp(y, w) for w in (0, 0.5, 1)},
    **{name: unreduced(loss) for name, loss in named(F, "l1_loss mse_loss smooth_l1_loss huber_loss").items()},
    "logistic_loss": unreduced(F.binary_cross_entropy_with_logits),
    "poisson_nll_loss": unreduced(F.poisson_nll_loss),
    "hinge_embedding_loss": lambda x, y: F.hinge_embedding_loss(x, y.detach().sign(), reduction="none"),
    "margin_ranking_loss": lambda x, y: F.margin_ranking_loss(x, y, torch.ones_like(x), reduction="none"),
}
TERNARY = {
    **named(torch, "clamp lerp addcmul addcdiv"),
    "logistic_loss(pos_weight)": lambda x, y, w: F.binary_cross_entropy_with_logits(
        x, y, pos_weight=w.detach(), reduction="none"
    ),
}
OF_PROBABILITIES = {"binary_cross_entropy": lambda x, y: F.binary_cross_entropy(x, y.detach(), reduction="none")}


def first_class(x):
    return torch.zeros(len(x), dtype=torch.int64)


OF_ROWS = {
    **{
        name: lambda x, reduce=reduce: reduce(x, 1)
        for name, reduce in named(torch, "sum mean amax amin var std logsumexp cumsum softmax log_softmax").items()
    },
    **{f"norm({p})": lambda x, p=p: torch.linalg.vector_norm(x, p, 1) for p in (1, 1.5, 2, 3, INF)},
    "max(dim)": lambda x: x.max(1).values,
    "min(dim)": lambda x: x.min(1).values,
    "var_mean": lambda x: sum(torch.var_mean(x, 1)),
    "std_mean": lambda x: sum(torch.std_mean(x, 1)),
    "safe_softmax": lambda x: torch.ops.aten._safe_softmax(x, 1),
    "normalize": F.normalize,
    "cosine_similarity": lambda x: F.cosine_similarity(x, x.flip(1)),
    "layer_norm": lambda x: F.layer_norm(x, (3,)),
    "rms_norm": lambda x: F.rms_norm(x, (3,)),
    "group_norm": lambda x: F.group_norm(x[:, None], 1),
    "batch_norm": lambda x: F.batch_norm(x.T.contiguous(), None, None, training=True).T,
    "weight_norm": lambda x: torch._weight_norm(x, x.new_ones(len(x), 1)),
    "nll_loss": lambda x: F.nll_loss(x, first_class(x), reduction="none"),
    "cross_entropy": lambda x: F.cross_entropy(x, first_class(x), reduction="none"),
    "max_pool2d": lambda x: F.max_pool2d(x[:, None], (1, 3)),
    "avg_pool2d": lambda x: F.avg_pool2d(x[:, None], (1, 3)),
}
# Over a whole tensor, these have other rules in PyTorch than along an axis.
OF_ALL = named(torch, "max min")
if has_changes_of(2, 12):  # Before that it has no gradient.
    OF_ROWS["aminmax"], OF_ALL["aminmax"] = lambda x: sum(x.aminmax(dim=1)), lambda x: sum(x.aminmax())
# Where these are not finite, their regions leave the work to PyTorch.
CHECKED = {
    "prod": torch.prod,
    "prod(dim)": lambda x: x.prod(1),
    "xlogy": lambda x: x[:, 0].xlogy(x[:, 1]),
}


def combinations(points, count, dtype):
    return torch.tensor([*itertools.product(points, repeat=count)], dtype=dtype)


def gradients(function, operands, upstream):
    leaves = [operand.clone().requires_grad_() for operand in operands]
    result = function(*leaves)
    weights = upstream * (1 + torch.arange(result.numel(), dtype=result.dtype) % 3).view(result.shape)
    return torch.autograd.grad((result * weights).sum(), leaves, allow_unused=True, materialize_grads=True)


def assert_same_gradients(compiled, function, operands, upstreams=UPSTREAM):
    for upstream in upstreams:
        with noting(f"at {[operand.tolist() for operand in operands]} times {upstream}"):
            assert_same(*(gradients(each, operands, upstream) for each in (compiled, function)), strides=False)


def assert_rule(function, *calls):
    compiled = suture.compile(lambda *operands: function(*operands), fullgraph=True, options={"back_off": False})
    for operands in calls:
        assert_same_gradients(compiled, function, operands)
    [region] = suture.report(compiled).regions
    assert (region.backward_runs, region.side_exits) == (len(UPSTREAM) * len(calls), 0)


@pytest.fixture(params=[torch.float32, torch.float64], ids=["float32", "float64"])
def dtype(request):
    return request.param


@pytest.mark.parametrize(
    ("function", "points", "arity"),
    [
        pytest.param(function, points, arity, id=name)
        for table, points, arity in [
            (UNARY, MANY, 1),
            (BINARY, MANY, 2),
            (TERNARY, FEW, 3),
            (OF_PROBABILITIES, PROBABILITIES, 2),
        ]
        for name, function in table.items()
    ],
)
def test_a_pointwise_rule(function, points, arity, dtype):
    assert_rule(function, combinations(points, arity, dtype).T.contiguous().unbind())


@pytest.mark.parametrize("name", OF_ROWS)
def test_a_rule_along_an_axis(name, dtype):
    assert_rule(OF_ROWS[name], [combinations(FEW, 3, dtype)])


@pytest.mark.parametrize("name", OF_ALL)
def test_a_rule_over_a_whole_tensor(name, dtype):
    assert_rule(OF_ALL[name], *([row[None]] for row in combinations(FEW, 3, dtype)))


@pytest.mark.parametrize("name", CHECKED)
def test_a_rule_that_holds_only_for_finite_values(name, dtype):
    function = CHECKED[name]
    compiled = suture.compile(lambda x: function(x), fullgraph=True, options={"back_off": False})
    rows = sorted(combinations(FEW, 3, dtype), key=lambda row: not row.isfinite().all())
    for row in rows:
        assert_same_gradients(compiled, function, [row[None]], UPSTREAM[:2])
    region = suture.report(compiled).regions[0]
    assert region.backward_runs >= 64 and region.side_exits > 0
