"""Unchanged models of `transformers` are one region, and match eager."""

import contextlib
import threading

import pytest
import torch
import transformers
from torch._subclasses import FakeTensor, FakeTensorMode

import suture
from tests.support.sameness import assert_same
from tests.torch.devices import on_cuda, on_fake_cuda
from tests.torch.transformer_models import MODELS, build, tokens


@pytest.fixture(autouse=True)
def without_gradients():
    with torch.no_grad():
        yield


def tensors_of(output):
    """Strides may differ, since `is_compiling()` sends attention another way."""
    return {name: value.contiguous() for name, value in output.items() if isinstance(value, torch.Tensor)}


@pytest.mark.parametrize("name", MODELS)
def test_model_is_one_native_region(name):
    configuration, make_arguments = MODELS[name]
    model, arguments = build(name, configuration), make_arguments()
    compiled = suture.compile(model, fullgraph=True)
    actual, expected = compiled(**arguments), model(**arguments)
    assert type(actual) is type(expected) and list(actual) == list(expected)
    assert_same(tensors_of(actual), tensors_of(expected))
    compiled(**make_arguments())
    assert [(region.runs, region.side_exits, region.library_calls) for region in suture.report().regions] == [
        (2, 0, [])
    ]


@pytest.mark.parametrize("is_busy", [False, True])
def test_hooks_that_a_first_call_installs_under_a_lock(is_busy):
    model, ids = build("BertForMaskedLM", MODELS["BertForMaskedLM"][0]), torch.randint(99, (2, 7))
    compiled, lock = suture.compile(model, fullgraph=True), transformers.utils.output_capturing._hook_installation_lock
    if is_busy:
        lock.acquire()
        threading.Timer(2, lock.release).start()
    states = [each(ids, output_hidden_states=True).hidden_states for each in (compiled, compiled, model)]
    assert_same(states[:2], [states[2]] * 2)
    assert not lock.locked() and not suture.report().breaks
    assert is_busy or [region.runs for region in suture.report().regions] == [1, 1]


def test_any_batch_and_length_take_two_compilations():
    model = build("BertForMaskedLM", MODELS["BertForMaskedLM"][0])
    compiled = suture.compile(model, fullgraph=True)
    for shape in (2, 7), (3, 9), (5, 4), (8, 30):
        ids = torch.randint(99, shape)
        assert_same(compiled(ids).logits, model(ids).logits)
    assert len(suture.report().regions) == 2


@pytest.mark.parametrize("name", ["GPT2LMHeadModel", "LlamaForCausalLM"])
@pytest.mark.parametrize("cache", ["dynamic", "static"])
def test_greedy_decoding(name, cache):
    model, prompt = build(name, MODELS[name][0]), tokens(5)
    options = {"max_new_tokens": 12, "min_new_tokens": 12, "do_sample": False, "pad_token_id": 0}
    options |= {"cache_implementation": cache, "attention_mask": torch.ones_like(prompt), "disable_compile": True}
    transformers.logging.set_verbosity_error()
    expected = model.generate(prompt, **options)
    model.forward = suture.compile(model.forward, fullgraph=True)
    assert torch.equal(model.generate(prompt, **options), expected)
    regions = suture.report().regions
    assert len(regions) <= 4 and sum(region.runs - region.side_exits for region in regions) == 12


def without_data(model, arguments, device):
    """Moves the model and its arguments to `meta`, or makes fake tensors of them. Gives the context for its calls."""
    mode = FakeTensorMode()

    def moved(tensor):
        meta = tensor.detach().to("meta")
        return meta if device == "meta" else FakeTensor(mode, meta, torch.device(device))

    for module in model.modules():
        module._parameters = {
            name: x if x is None else torch.nn.Parameter(moved(x)) for name, x in module._parameters.items()
        }
        module._buffers = {name: x if x is None else moved(x) for name, x in module._buffers.items()}
    arguments.update({name: moved(x) for name, x in arguments.items()})
    return contextlib.nullcontext() if device == "meta" else mode


@pytest.mark.parametrize("where", ["meta", pytest.param("cuda:0", marks=on_fake_cuda)])
@pytest.mark.parametrize("name", MODELS)
def test_model_without_data_is_one_region(name, where):
    configuration, make_arguments = MODELS[name]
    model, arguments = build(name, configuration), make_arguments()
    expected = model(**arguments).logits
    compiled = suture.compile(model, fullgraph=True)
    with without_data(model, arguments, where):
        for context in torch.no_grad, torch.no_grad, torch.enable_grad:
            with context():
                logits = compiled(**arguments).logits
    assert (logits.shape, logits.device, logits.requires_grad) == (expected.shape, torch.device(where), True)
    assert [(region.runs, region.side_exits) for region in suture.report().regions] == [(2, 0), (1, 0)]


@on_cuda
@pytest.mark.parametrize("autocasts", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_model_on_cuda_is_one_region(name, autocasts):
    configuration, make_arguments = MODELS[name]
    model = build(name, configuration).cuda()
    compiled = suture.compile(model, fullgraph=True)
    for _ in range(3):
        arguments = {key: value.cuda() for key, value in make_arguments().items()}
        with torch.autocast("cuda", enabled=autocasts):
            torch.testing.assert_close(compiled(**arguments).logits, model(**arguments).logits)
    assert [(region.runs, region.side_exits) for region in suture.report().regions] == [(3, 0)]
