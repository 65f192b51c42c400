"""Modes, modules, NumPy's arrays, and what is left to PyTorch."""

import copy
import re
import subprocess
import sys
import types
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

import suture
from tests.support.compare import assert_native, compare
from tests.support.compiling import compile_always, runs
from tests.support.sameness import assert_same


def break_codes():
    return sorted({item.code for item in suture.report().breaks})


def modes():
    return torch.is_grad_enabled(), torch.is_inference_mode_enabled(), torch.is_autocast_enabled("cpu")


def test_importing_suture_imports_neither_library():
    program = """if True:
        import sys, suture, numpy
        suture.compile(lambda x: x + 1)(numpy.ones(2))
        print({"torch", "transformers"} & {*sys.modules})
    """
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_pytorch_may_be_imported_after_the_first_compilation():
    program = """if True:
        import sys, suture, numpy
        f = suture.compile(lambda x: x + 1, fullgraph=True)
        f(numpy.ones(2))
        import torch
        print(f(torch.ones(2)).tolist(), len(suture.report().regions), "torch._dynamo" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[2.0, 2.0] 2 False\n"


@pytest.mark.parametrize("scope", [torch.no_grad, torch.inference_mode], ids=lambda scope: scope.__name__)
def test_a_mode_set_inside_the_function(scope):
    layer = nn.Linear(3, 2)

    @scope()
    def decorated(x):
        return layer(x), layer.weight.T, modes()

    def f(x):
        with scope():
            y = layer(x)
        return y, y * 2, decorated(x), modes()

    assert_native(f, torch.rand(4, 3))
    assert modes() == (True, False, False)


@pytest.mark.parametrize("scope", [torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu")])
def test_a_break_or_an_error_inside_a_mode(scope):
    seen = []

    def f(x, index):
        with scope():
            y = x @ x
            suture.graph_break()
            seen.append(modes())
            return (y @ x)[index]

    for index in (0, 9):
        compare(f, (torch.rand(3, 3), torch.tensor([index])))
        assert modes() == (True, False, False)
    assert len(set(seen)) == 1


def test_autocast_inside_and_outside():
    def f(x, w):
        plain = x @ w
        with torch.autocast("cpu", dtype=torch.bfloat16):
            lowered = torch.einsum("ij,jk->ik", x, w), nn.functional.linear(x, w).softmax(0), x.prod()
            with torch.autocast("cpu", enabled=False):
                exact = x @ w
        return plain, lowered, exact

    assert_native(f, torch.rand(3, 3), torch.rand(3, 3))
    suture.reset()
    with torch.autocast("cpu", dtype=torch.float16):
        assert_native(f, torch.rand(3, 3), torch.rand(3, 3))


def test_a_mode_that_the_function_leaves_changed():
    def f(x):
        torch.set_grad_enabled(False)
        return x + 1

    with torch.enable_grad():
        suture.compile(f, fullgraph=True)(torch.ones(2))
        assert not torch.is_grad_enabled()


def test_inference_tensors():
    with torch.inference_mode():
        frozen = torch.rand(3)
        assert_native(lambda x: (x.mul_(2) + 1, x[1:]), frozen)
    compare(lambda: frozen.add_(1), ())


def test_a_new_tensor_that_requires_a_gradient():
    compare(lambda: (torch.ones(2, requires_grad=True) * 2, torch.ones(2).requires_grad_()), ())


def test_a_write_to_a_saved_tensor_is_noticed():
    x = torch.rand(3)
    loss = (torch.ones(3, requires_grad=True) * x).sum()
    suture.compile(lambda x: x[1:].mul_(2), fullgraph=True)(x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_detached_tensors_need_no_gradient():
    weight = nn.Parameter(torch.rand(3))
    assert_native(lambda w: (w.detach() * 2, w.data.add_(1), w.detach()[1:], w.requires_grad, w.shape), weight)


def test_changing_weights_in_any_way_recompiles_nothing():
    model, x = nn.Linear(3, 3), torch.rand(2, 3)
    compiled = suture.compile(model, fullgraph=True)
    changes = [
        lambda: model.weight.data.add_(1),
        lambda: model.bias.detach().numpy().fill(5),
        lambda: setattr(model.weight, "data", torch.rand(3, 3)),
        lambda: setattr(model, "bias", nn.Parameter(torch.rand(3))),
        lambda: compiled.load_state_dict(nn.Linear(3, 3).state_dict()),
    ]
    with torch.no_grad():
        for change in changes:
            change()
            assert_same(compiled(x), model(x))
    assert [region.runs for region in suture.report().regions] == [len(changes)]


def test_a_compiled_module_stays_a_module():
    model = nn.Sequential(nn.Linear(3, 3), nn.Dropout())
    compiled = suture.compile(model, fullgraph=True).eval().to(torch.float64)
    assert isinstance(compiled, nn.Module) and compiled is not model and not model.training
    assert list(compiled.state_dict()) == list(model.state_dict())
    parent = nn.Sequential(compiled, nn.ReLU())
    assert list(parent.state_dict()) == ["0.0.weight", "0.0.bias"]
    with torch.no_grad():
        x = torch.rand(2, 3, dtype=torch.float64)
        assert_same(parent(x), model(x).relu())
    assert [region.runs for region in suture.report().regions] == [1]


def test_hooks_are_traced():
    model, seen = nn.Sequential(nn.Linear(3, 3), nn.ReLU()).requires_grad_(False), []
    model[0].register_forward_pre_hook(lambda module, args: (args[0] * 2,))
    model[1].register_forward_hook(lambda module, args, output: seen.append(output.shape))
    assert_native(lambda x: model(x) + model[:1](x), torch.rand(2, 3))
    assert seen == [(2, 3)] * 2


def test_many_layers_are_one_region_with_few_kernels_of_its_own():
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True, norm_first=True, activation=nn.SiLU())
    model = nn.Sequential(*(copy.deepcopy(layer) for _ in range(24))).eval().requires_grad_(False)
    report = compare(lambda x: model(x), (torch.rand(2, 5, 8),))
    assert (report.breaks, len(report.regions)) == ([], 1)
    assert report.regions[0].llvm_ir().count("define ") < 20


def test_an_autograd_function_without_gradients():
    class Double(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x * 2

        @staticmethod
        def backward(ctx, gradient):
            return gradient * 3

    assert_native(lambda x: Double.apply(x) + 1, torch.rand(3))
    x = torch.ones(2, requires_grad=True)
    suture.compile(lambda x: Double.apply(x) + 1)(x).sum().backward()
    assert x.grad.tolist() == [3, 3]


def test_numpy_and_torch_share_a_region_and_their_memory():
    def f(array, tensor):
        seen = torch.from_numpy(array)
        seen.mul_(2)
        tensor.numpy()[1] = np.sin(array).sum()
        return seen[1:], tensor.numpy()[:2], torch.from_numpy(array + 1) * np.sqrt(2), (tensor * 2).numpy()

    array, tensor = np.arange(3.0), torch.zeros(3)
    results = suture.compile(f, fullgraph=True)(array, tensor)
    expected = f(np.arange(3.0), torch.zeros(3))
    assert [(type(x), x.tolist()) for x in results] == [(type(x), pytest.approx(x.tolist())) for x in expected]
    results[0][0], results[1][0] = 50, 60
    assert (array[1], tensor[0]) == (50, 60)
    assert len(suture.report().regions) == 1


def test_results_are_ordinary_tensors():
    result = suture.compile(lambda x: x + 1, fullgraph=True)(torch.ones(3))
    assert result.resize_(100).requires_grad_().shape == (100,)


class Loud(torch.Tensor):
    pass


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("make", "why"),
    [
        (lambda: torch.ones(2).to_sparse(), "sparse"),
        (lambda: torch.quantize_per_tensor(torch.ones(2), 0.1, 0, torch.qint8), "quantized"),
        (lambda: torch.ones(2).as_subclass(Loud), "subclass `Loud`"),
        (lambda: torch.ones(2)._neg_view(), "negated"),
        (lambda: torch.ones(2).to(torch.float8_e5m2), "float8"),
    ],
)
def test_other_tensors_are_left_to_pytorch(make, why):
    x = make()
    result = suture.compile(lambda x: x.clone().t())(x)
    assert (type(result), result.device, result.layout, result.dtype) == (type(x), x.device, x.layout, x.dtype)
    assert break_codes() == ["B018"] and why in suture.report().breaks[0].reason


def test_a_copy_to_another_device_is_no_break():
    assert suture.compile(lambda x: (x + 1).to("meta", non_blocking=True))(torch.ones(2)).is_meta
    assert break_codes() == [] and [region.runs for region in suture.report().regions] == [1]


def test_modes_and_transforms_see_every_operation():
    class Listing(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            seen.append(str(operator))
            return operator(*args, **(kwargs or {}))

    f, x, seen = suture.compile(lambda x: (x * x).sum() + torch.ones(())), torch.arange(3.0), []
    f(x)
    with Listing():
        f(x)
    assert seen == ["aten.mul.Tensor", "aten.sum.default", "aten.ones.default", "aten.add.Tensor"]
    assert torch.func.grad(f)(x).tolist() == [0, 2, 4]
    with torch.autograd.forward_ad.dual_level():
        assert torch.autograd.forward_ad.unpack_dual(f(torch.autograd.forward_ad.make_dual(x, x))).tangent == 10
    with torch.device("meta"):
        assert suture.compile(lambda: torch.ones(2) + 1)().is_meta
    assert "B020" in break_codes()


def test_the_markers_of_torch_compile():
    @torch.compiler.disable
    def outside(x):
        return x * 2, torch.compiler.is_compiling()

    def f(x):
        y, was_compiling = outside(x + 1)
        torch._dynamo.graph_break()
        return y + 1, was_compiling, torch.compiler.is_compiling()

    assert_same(suture.compile(f)(torch.ones(2)), (torch.full((2,), 5.0), False, True))
    assert break_codes() == ["B001", "B002"]


def test_torch_check_lets_a_size_come_from_data():
    def f(x, length):
        count = length.item()
        torch._check(count >= 2, lambda: "too short")
        torch._check(count <= x.shape[0])
        return x[:count].sum() if count > 0 else x

    assert_native(f, torch.rand(5), torch.tensor(3))
    compare(f, (torch.rand(5), torch.tensor(1)))


def test_a_branch_on_a_tensor_is_a_break_only_if_a_gradient_passes():
    x = torch.rand(3)
    compare(lambda x: x + 1 if x.sum() > 0 else x * 2, (torch.rand(3, requires_grad=True),))
    assert break_codes() == ["B006"]
    suture.reset()
    assert_native(lambda x: x + 1 if x.sum() > 0 else x * 2, x)
    assert_native(lambda x: suture.cond(x.sum() > 0, lambda: x + 1, lambda: x * 2), x)


def test_a_marked_size():
    f, x = suture.compile(lambda x: x.softmax(0).T.reshape(-1), fullgraph=True), torch.rand(4, 3)
    suture.mark_dynamic(x, 0)
    for each in x, torch.rand(7, 3):
        assert_same(f(each), f.__wrapped__(each))
    assert len(suture.report().regions) == 1


def test_a_custom_backend_gets_ndarrays():
    def backend(graph, inputs):
        assert [type(each) for each in inputs] == [np.ndarray]
        return graph

    assert_native(lambda x: (x.T * 2).bfloat16(), torch.rand(2, 3), backend=backend)


def test_as_a_backend_of_torch_compile():
    """In a process of its own, since Dynamo patches optimizers and distributions for good."""
    program = """if True:
        import torch, suture
        model, x = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.GELU()), torch.rand(2, 3)
        with torch.no_grad():
            torch.testing.assert_close(torch.compile(model, backend="suture", fullgraph=True)(x), model(x))
        print([region.runs for region in suture.report().regions], suture.report().breaks)
    """
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[1] []\n"


def test_the_manuals_example_is_one_region():
    page = (Path(__file__).parents[2] / "docs/pytorch.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert [(region.runs, region.library_calls) for region in suture.report().regions] == [(1, [])]


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_a_recurrent_module_is_one_region_and_sees_new_weights(kind):
    model, x = kind(4, 3, batch_first=True).eval(), torch.rand(2, 5, 4)
    compiled = suture.compile(model, fullgraph=True)
    with torch.no_grad():
        assert_same(compiled(x), model(x))
        assert [(region.runs, region.side_exits) for region in suture.report().regions] == [(1, 0)]
        model.weight_ih_l0 = nn.Parameter(model.weight_ih_l0 * 2)
        expected = copy.deepcopy(model)(x)
        assert_same(suture.compile(model)(x), expected)


@pytest.mark.parametrize("backend", ["llvm", "reference"])
def test_weights_may_start_at_any_byte(backend):
    weight = torch.frombuffer(bytearray(4 * 70 * 70 + 1), dtype=torch.float32, offset=1).view(70, 70).uniform_()
    assert weight.data_ptr() % 4

    def f(x):
        return (x @ weight + weight[0]).softmax(-1), x[0] @ weight.T, weight[[3, 1]].sum(), weight.sort().values

    compiled, x = suture.compile(f, fullgraph=True, backend=backend), torch.rand(40, 70)
    assert_same(compiled(x), f(x))
    assert [(region.runs, region.side_exits) for region in suture.report().regions] == [(1, 0)]


def test_a_module_may_assign_its_buffers_and_attributes():
    class Counting(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("calls", torch.zeros(()))
            self.register_buffer("last", torch.zeros(3))

        def forward(self, x):
            self.calls += 1
            self.last, self.previous = x * self.calls, self.last
            return self.last + self.previous

    plain, traced = Counting(), Counting()
    compiled = suture.compile(traced, fullgraph=True)
    for x in torch.rand(3, 3):
        assert_same(compiled(x), plain(x))
    assert_same([*traced.buffers(), traced.previous], [*plain.buffers(), plain.previous])
    assert sum(region.runs - region.side_exits for region in suture.report().regions) == 3


@pytest.mark.parametrize("step", ["x", "x / 255", "x.relu()", "(x - x[..., :1, :1]).flip(1)", "x.double().float()"])
@pytest.mark.parametrize(
    "batch",
    ["i.permute(2, 0, 1)[None]", "i[None].permute(0, 3, 1, 2)", "i.view(1, 20, 3).transpose(1, 2).reshape(1, 3, 4, 5)"],
)
def test_the_batch_stride_of_one_image_decides_its_memory_format(batch, step):
    image, weight = torch.rand(4, 5, 3), torch.rand(2, 3, 2, 2)
    make, convolve = eval(f"lambda i: {batch}"), eval(f"lambda x, w: torch.conv2d({step}, w)")
    assert_native(lambda i, w: convolve(make(i), w), image, weight)
    compiled = suture.compile(convolve, fullgraph=True)
    for x in make(image), make(image).contiguous(memory_format=torch.channels_last).clone(), image[None].movedim(3, 1):
        assert_same(compiled(x, weight), convolve(x, weight))


def test_a_size_with_a_negative_term_stays_symbolic():
    compiled = suture.compile(lambda x: torch.arange(x.shape[0] // 4 - 1)[None, :] * 2, fullgraph=True, dynamic=True)
    assert [compiled(torch.empty(n)).shape[1] for n in (40, 57)] == [9, 13]
    assert len(suture.report().regions) == 1


@pytest.mark.filterwarnings("ignore:.*torch.jit.*deprecated")
def test_a_scripted_module_is_left_to_pytorch():
    module, x = torch.jit.script(nn.Linear(8, 3)), torch.rand(2, 8)
    assert_same(suture.compile(module)(x), module(x))
    assert suture.report().breaks


def test_a_shallow_copy_of_a_compiled_module_is_another_compiled_module():
    compiled = suture.compile(nn.LeakyReLU(0.5), fullgraph=True)
    other = copy.copy(compiled)
    other.negative_slope = 0.25
    assert [each(-torch.ones(1)).item() for each in (compiled, other)] == [-0.5, -0.25]
    assert sum(region.runs for region in suture.report().regions) == 2


def test_threads_lose_no_update_around_views_and_writes_in_place():
    shared = types.SimpleNamespace(count=0)

    @compile_always
    def step(a, x):
        a.add_(x)
        shared.count += 1
        return a[1:]

    for _ in range(3):
        step(torch.zeros(4), torch.ones(4))
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: step(torch.zeros(4), torch.ones(4)), range(3000)))
    assert shared.count == sum(runs(step)) == 3003
