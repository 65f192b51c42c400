"""What must compile to native code, over dtypes, layouts and symbolic sizes."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import suture
from tests.support.compare import assert_native, compare

# Of `x`, a matrix of 4 x 6.
ON_A_MATRIX = """
    x.shape, x.size(0), x.dim(), x.ndim, x.numel(), x.dtype, x.device, x.shape[1:], len(x), x.is_contiguous(), x + 1
    x.reshape(2, -1, 3), x.T, x.permute(1, 0).contiguous(), x[None].expand(2, -1, -1), x.flatten(), x.unsqueeze(-1)
    x.split(4, 1), x.chunk(2), x.unbind(1)[2], x.repeat(2, 1, 3), torch.cat([x, x + 1], -1), torch.stack([x, x])
    x.to(torch.float64), x.float(), x.to("cpu"), x.long(), x.type_as(x), x.bool(), x.half(), x.bfloat16()
    torch.arange(x.shape[1]), x.new_ones(3), torch.zeros(2, x.shape[0]), torch.zeros_like(x), torch.full_like(x, 3)
    torch.cat([torch.tensor([]), x]), torch.tensor([[1, 2], [3, 4]]) * x[:2, :2], torch.tensor(2.5) * x
    x + 2, 2 - x, x * x, x / 3, 1 / x, -x, x**2, 2**x.float(), x.tanh(), x.rsqrt(), x.sin(), x.cos(), x.log(), abs(x)
    torch.min(x, x.flip(0)), torch.where(x > 2, x, 0), (x < 3) & (x != 1), x >= x[0], x == 2, x.clamp(1, 3)
    x.float().mean(-1, keepdim=True), x.sum(0), (x > 0).all(), x.cumsum(1), x.diff(prepend=x[:, :1]), x.max(1)
    x.argmin(), F.one_hot(x.long(), 5), float(x[0, 0]) * x, int(x[0, 1]) + x, x[1, 1].item() < x
    x @ x.T, x[0] @ x[1], x @ x[0], x.expand(3, 4, 6) @ x.T, x.gather(1, x.long() % 6)
    x[1:, ::2], x[..., None, -1], x[torch.tensor([3, -1])], x[torch.arange(4)[:, None], torch.tensor([0, 5])]
    x[x > 2].sum(), x.nonzero(), x[x[:, 0] > 1] * 2, x.masked_fill(x > 2, 0), x.tril(), x.roll(2, 1)
    x.add_(1).mul_(2), x[1].zero_(), x[:, :2].copy_(x[:, 2:4]), x.__setitem__((0, 0), 7), x.__setitem__(x > 8, 0)
    x.index_copy_(0, torch.tensor([2]), x[:1] * 2), torch.add(x[0], x[1], out=x[3]), x.scatter(1, x.long() % 2, 9)
    F.pad(x, (1, 2)), F.relu(x), F.embedding(x.long() % 4, x), F.dropout(x, training=False), x.sum().item() + 1
"""
ON_FLOATS = """
    F.linear(x, x, x[:, 0]), torch.addmm(x[0, :4], x, x.T), F.layer_norm(x, (6,), x[0], x[1]), F.rms_norm(x, (6,), x[0])
    F.gelu(x), F.gelu(x, approximate="tanh"), F.silu(x), x.softmax(-1, dtype=torch.float32), x.log_softmax(0)
    F.cross_entropy(x, torch.tensor([1, -100, 5, 0])), F.cross_entropy(x, x[:, 0].long(), x[0] + 1, reduction="none")
    x.var(1), x.std(), x.norm(dim=1), F.normalize(x), x.logsumexp(1), F.group_norm(x, 2, x[0], x[1]), F.glu(x)
"""
# Of `x`, 2 images of 4 x 9 x 8, and `w`, 6 filters of 4 x 3 x 3.
ON_IMAGES = """
    F.conv2d(x, w, w[:, 0, 0, 0], padding=1), F.conv2d(x, w, stride=2), F.conv2d(x, w[..., :1, :1])
    F.conv2d(x, w[:, :2], groups=2, dilation=2, padding=(2, 0)), F.conv2d(x, w[:4, :1], groups=4, padding=1, stride=2)
    F.conv1d(x[:, :, 0], w[..., 0], padding=2, stride=3), F.conv2d(x, w, padding="same")
    F.batch_norm(x, w[0, :, 0, 0], w[1, :, 0, 0].abs(), w[2, :, 0, 0], w[3, :, 0, 0]).relu_()
    F.max_pool2d(x, 3, 2, 1), F.avg_pool2d(x, 2), F.adaptive_avg_pool2d(x, 1), F.max_pool2d(x, 7, 1, 3)
"""
# Of `q`, with 4 heads of 5 rows, and `k` and `v`, with 7 rows.
ATTENTION = """
    F.scaled_dot_product_attention(q, k, v), F.scaled_dot_product_attention(q, k, v, is_causal=True, scale=0.3)
    F.scaled_dot_product_attention(q, k[:, :2], v[:, :2], enable_gqa=True)
    F.scaled_dot_product_attention(q, k, v, (q[..., :1] > 0) & (k[..., 0] > -1)[:, :, None])
    F.scaled_dot_product_attention(q, k, v, q[0, 0, :, :7]), F.scaled_dot_product_attention(q[0], k[0], v[0])
"""


def cases(text):
    return pytest.mark.parametrize("source", [line.strip() for line in text.strip().splitlines()])


def function_of(source, parameters):
    return eval(f"lambda {parameters}: ({source})", {"torch": torch, "F": F})


def matrix(dtype, is_transposed=False):
    values = torch.randint(5, (4, 6)).to(dtype)
    return values.T.contiguous().T if is_transposed else values


@cases(ON_A_MATRIX)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int64], ids=str)
def test_operations_on_any_dtype(source, dtype):
    assert_native(function_of(source, "x"), matrix(dtype))


@cases(ON_A_MATRIX + ON_FLOATS.lstrip("\n"))
@pytest.mark.parametrize("settings", [{"dynamic": True}, {"backend": "reference"}], ids=["dynamic", "reference"])
def test_operations_on_a_transposed_matrix(source, settings):
    assert_native(function_of(source, "x"), matrix(torch.float64, is_transposed=True), **settings)


@cases(ON_FLOATS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str)
def test_operations_on_floats(source, dtype):
    assert_native(function_of(source, "x"), matrix(dtype))


@cases(ON_IMAGES)
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
@pytest.mark.parametrize("dynamic", [None, True])
def test_operations_on_images(source, layout, dynamic):
    images = torch.randn(2, 4, 9, 8).contiguous(memory_format=layout)
    assert_native(function_of(source, "x, w"), images, torch.randn(6, 4, 3, 3), dynamic=dynamic)


@cases(ATTENTION)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16], ids=str)
@pytest.mark.parametrize("settings", [{}, {"dynamic": True}, {"backend": "reference"}], ids=str)
def test_attention(source, dtype, settings):
    q, k, v = (torch.randn(2, rows, 4, 8, dtype=dtype).transpose(1, 2) for rows in (5, 7, 7))
    assert_native(function_of(source, "q, k, v"), q, k, v, **settings)


@pytest.mark.parametrize("is_causal", [False, True])
def test_long_attention_stores_no_scores(is_causal):
    q, k, v = (torch.randn(1, 2, 700, 24) for _ in range(3))
    region = assert_native(lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=is_causal), q, k, v)
    assert {node.op for node in region.graph.nodes if list(node.shape[-2:]) == [700, 700]} == {
        "view"
    }  # Of the bias, 0.


def test_bias_activation_and_residual_share_one_kernel():
    x, weight = torch.randn(40, 96), torch.randn(96, 96)
    assert assert_native(lambda x, w: F.gelu(F.linear(x, w, w[0])) + x, x, weight).kernels == 2


@pytest.mark.parametrize("dynamic", [None, True])
def test_rare_operators_are_library_calls(dynamic):
    def f(x):
        values, indices = (x * 2).sort(-1)
        return values + indices, torch.linalg.inv(x[:, :4] + 9 * torch.eye(4)), x.topk(2).values, x.lgamma()

    [region] = compare(f, (torch.rand(4, 6),), fullgraph=True, dynamic=dynamic).regions
    assert {"aten.sort", "aten.topk", "aten.lgamma"} < set(region.library_calls)
    assert region.side_exits == 0


def test_a_library_call_keeps_sizes_symbolic():
    f = suture.compile(lambda x: x.sort(0).values.cummax(1).values + 1, fullgraph=True, dynamic=True)
    for rows in range(2, 9):
        x = torch.rand(rows, rows + 3)
        assert torch.equal(f(x), f.__wrapped__(x))
    assert len(suture.report().regions) == 1


def test_random_draws_follow_the_stream():
    def f(x):
        generator_free = F.dropout(x, 0.5) + torch.randn_like(x)
        return generator_free, x.uniform_(), torch.multinomial(x, 2), torch.randint(9, (3,))

    assert len(compare(f, (torch.rand(3, 20),), fullgraph=True).regions) == 1


def test_a_generator_of_the_programs():
    generator = torch.Generator()
    f = suture.compile(lambda: torch.rand(3, generator=generator) * 2, fullgraph=True)
    draws = [(generator.manual_seed(seed), f(), f())[1:] for seed in (1, 2)]
    assert torch.equal(draws[1][0], torch.rand(3, generator=generator.manual_seed(2)) * 2)
    assert not torch.equal(*draws[1])


def test_custom_operators_are_library_calls():
    @torch.library.custom_op("suture_tests::sum_and_double", mutates_args=())
    def sum_and_double(x: torch.Tensor, factor: float) -> tuple[torch.Tensor, torch.Tensor]:
        return torch.from_numpy(x.numpy().sum(0)), x * factor

    @torch.library.custom_op("suture_tests::increment", mutates_args=("x",))
    def increment(x: torch.Tensor) -> None:
        x.numpy()[...] += 1

    sum_and_double.register_fake(lambda x, factor: (x.new_empty(x.shape[1:]), torch.empty_like(x)))

    def f(x):
        increment(x)
        total, doubled = torch.ops.suture_tests.sum_and_double(x + 1, 2.0)
        return total + doubled + sum_and_double(x, 3.0)[1]

    [region] = compare(f, (torch.rand(3, 4),), fullgraph=True).regions
    assert region.library_calls == ["suture_tests.increment", *["suture_tests.sum_and_double"] * 2]
    assert region.side_exits == 0


@cases("""
    x + x[:, :5]
    x.view(5, -1)
    x.T.view(-1)
    x[4]
    x[torch.tensor([1, 9])]
    x.long().add_(0.5)
    x.half().masked_fill(x > 0, -1e9)
    x[1:].add_(x[:-1])
    x[0].expand(3, 6).mul_(2)
    x @ x.double().T
    F.cross_entropy(x, torch.tensor([0, 1, 2, 6]))
    F.one_hot(x.long(), 2)
    torch.linalg.cholesky(-x[:, :4])
    bool(x)
    x.max(2)
    torch.zeros(-1)
    F.pad(x, (-1, -2)), F.pad(x[None], (1, 1), mode="reflect")
""")
def test_errors_are_pytorchs_own(source):
    compare(function_of(source, "x"), (matrix(torch.float32),))


def test_a_warning_is_given_once_in_each_call():
    f = suture.compile(lambda x: (x + 1).var(0))
    for _ in range(2):
        with pytest.warns(UserWarning, match="degrees of freedom") as caught:
            assert f(torch.ones(1, 3)).isnan().all()
        assert len(caught) == 1


def test_a_loop_over_tensors_stays_a_loop():
    def f(x, steps):
        for i in range(steps):
            x = x + 0.1 * (x.sin() - x[i % 3])
        return x

    assert len(assert_native(f, torch.rand(3), 500).graph.nodes) < 100


@pytest.mark.parametrize("mode", ["trunc", "floor"])
def test_an_overload_that_its_rule_passes_on_keeps_its_arguments(mode):
    x = torch.tensor([4.8, -2.5], dtype=torch.bfloat16)
    [region] = compare(lambda x: x.div(2, rounding_mode=mode), (x,), fullgraph=True).regions
    assert region.library_calls == ["aten.div"]


def test_sizes_too_intricate_to_stay_symbolic_are_fixed():
    x, w = torch.rand(1, 1, 10, 11, 12), torch.rand(1, 1, 4, 4, 4)
    assert_native(lambda x, w: F.conv3d(x, w, padding=4, dilation=3), x, w, dynamic=True)


@pytest.mark.parametrize("rows", [33, 48, 69, 75])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_a_linear_layer_with_rows_that_do_not_fill_their_vectors(rows, dtype):
    assert_native(F.linear, torch.rand(rows, 401, dtype=dtype), torch.rand(203, 401, dtype=dtype))


@pytest.mark.parametrize(
    "expression",
    [
        "x.unique() * 2",
        "x.unique(return_inverse=True, return_counts=True)",
        "x.unique(dim=1, return_counts=True)",
        "x.unique_consecutive(return_counts=True)",
        "x[0].bincount() + 1",
        "x.repeat_interleave(x[0], 1)",
    ],
)
def test_the_data_may_give_the_size_of_a_library_call(expression):
    function = eval(f"lambda x: {expression}")
    [region] = compare(function, (torch.tensor([[1, 3, 1], [1, 2, 1]]),), fullgraph=True).regions
    assert (len(region.library_calls), region.side_exits) == (1, 0)


def test_ndarrays_convert_and_index():
    def convert(x, values, positions):
        return torch.tensor(values) + x, torch.as_tensor(values.T, dtype=torch.float32), x[positions]

    assert_native(convert, torch.randn(3), np.arange(6.0).reshape(2, 3), np.array([2, 0]))


def test_a_view_as_complex_compiles_unless_its_sharing_could_be_seen():
    def rotate(x, turns):
        return torch.view_as_real(torch.view_as_complex(x.unflatten(-1, (-1, 2))) * turns).flatten(-2) * 2

    def write(x):
        z = torch.view_as_complex(x)
        x.mul_(2)
        return z * 2

    compare(rotate, (torch.randn(2, 3, 8), torch.randn(3, 4, dtype=torch.cfloat)), fullgraph=True)
    assert compare(write, (torch.randn(3, 2),)).breaks
    assert compare(lambda x: torch.view_as_complex(x.add_(1)), (torch.randn(3, 2),)).breaks
