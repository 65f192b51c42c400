"""What a program registers with PyTorch's dispatcher, and kernels that read the data of their operands."""

import pytest
import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.utils import rnn

import suture
from tests.support.compare import compare
from tests.support.compiling import break_codes, compile_always, runs
from tests.support.sameness import assert_same


@pytest.fixture
def define():
    """Makes an operator of a Python kernel."""
    library = torch.library.Library("suture_tests_dispatcher", "FRAGMENT")

    def define(kernel, key):
        library.define("op(Tensor x) -> Tensor")
        library.impl("op", kernel, key)
        if key == "CPU":
            library.impl("op", torch.empty_like, "Meta")
        return torch.ops.suture_tests_dispatcher.op

    yield define
    library._destroy()


def test_a_composite_kernel_in_python_is_called_each_time(define):
    settings = {}
    op = define(lambda x: x * settings["scale"], "CompositeImplicitAutograd")
    f = suture.compile(lambda x: op(x) + 1, fullgraph=True)
    assert [f(torch.ones(1)).item() for settings["scale"] in (2, 5)] == [3, 6]
    assert runs() == [2]


def test_a_composite_kernel_keeps_the_gradient_of_its_own_parameter(define):
    gain = torch.tensor(2.0, requires_grad=True)
    op = define(lambda x: x * gain, "CompositeImplicitAutograd")
    compile_always(lambda x: op(x + 1).sum())(torch.ones(3)).backward()
    assert gain.grad == 6


def test_a_kernel_sees_the_modes_that_the_region_has_entered(define):
    op = define(lambda x: x + torch.backends.cuda.flash_sdp_enabled(), "CPU")

    def f(x):
        with sdpa_kernel(SDPBackend.MATH):
            inside = op(x)
        return inside, op(x + 0)

    compare(f, (torch.zeros(2),), fullgraph=True)
    assert runs() == [1]


@pytest.mark.filterwarnings("ignore:Warning only once for all operators")
def test_a_replaced_kernel_is_obeyed_for_as_long_as_it_is_there():
    f, x = compile_always(lambda x: x.tanh() + 1), torch.ones(2)
    before = f(x)
    library = torch.library.Library("aten", "IMPL")
    try:
        library.impl("tanh", lambda x: x * 5, "CPU")
        assert (f(x).tolist(), set(break_codes())) == ([6, 6], {"B020"})
    finally:
        library._destroy()
    assert_same(f(x), before)
    assert runs()[0] == 2


@pytest.mark.filterwarnings("ignore:Warning only once for all operators")
def test_a_replaced_kernel_is_noticed_when_another_registration_has_just_gone():
    f, x = compile_always(lambda x: x.tanh() + 1), torch.ones(2)
    for key, expected in [("CPU", x * 6), ("XLA", x.tanh() + 1)] * 3:
        library = torch.library.Library("aten", "IMPL")
        try:
            library.impl("tanh", lambda x: x * 5, key)
            assert_same(f(x), expected)
        finally:
            library._destroy()
    assert runs() == [3]


def test_hooks_that_must_always_run_do_so_after_an_error():
    layer, seen = nn.Linear(3, 2), []
    layer.register_forward_hook(lambda module, args, output: seen.append(output), always_call=True)
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        compile_always(layer)(torch.ones(4))
    assert seen == [None]


READERS = {
    "GRU": nn.GRU(3, 2).requires_grad_(False),
    "LSTM": nn.LSTM(3, 2, bidirectional=True),
    "RNN": nn.RNN(3, 2),
    "padding": rnn.pad_packed_sequence,
    "splitting": lambda packed: packed.data.tensor_split(packed.batch_sizes),
    "packing": lambda packed: rnn.pack_padded_sequence(
        packed.data.expand(len(packed[1]), -1, -1).transpose(0, 1), packed[1]
    ),
}


@pytest.mark.parametrize("reader", READERS)
def test_a_kernel_that_reads_data_of_a_symbolic_size_is_left_to_pytorch(reader):
    read = READERS[reader]
    for length in 4, 6:
        packed = rnn.pack_padded_sequence(torch.randn(length, 3, 3), [length, length - 1, 1])
        assert_same(compile_always(lambda packed: read(packed), dynamic=True)(packed), read(packed))
    assert break_codes()
