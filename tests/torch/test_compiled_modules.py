"""A compiled module runs compiled code however it is entered, and otherwise passes for the module."""

import abc
import copy
import gc
import inspect
import pickle
import types
import warnings
import weakref
from unittest import mock

import pytest
import torch
from torch import nn

import suture
from tests.support.compiling import compile_always, runs
from tests.support.processes import run_python
from tests.support.sameness import assert_same


class Encoder(nn.Module):
    made = 0

    def __init__(self, width=3):
        super().__init__()
        self.body, self.scale = nn.Linear(width, 2).requires_grad_(False), 2.0

    def forward(self, x, shift=0.0):
        """Projects and scales."""
        return self.project(x) * self.scale + shift

    def project(self, x):
        return self.body(x)

    def encode(self, batches):
        return [self(x) for x in batches]

    def encode_without_hooks(self, x):
        return self.forward(x, shift=1.0)

    def sibling(self):
        type(self).made += 1
        return type(self)()


ENTRIES = {
    "call": lambda model, x: model(x, shift=1.0),
    "__call__": lambda model, x: model.__call__(x),
    "forward": lambda model, x: model.forward(x),
    "a method that calls self": lambda model, x: model.encode([x]),
    "a method that calls forward": lambda model, x: model.encode_without_hooks(x),
    "a step of forward": lambda model, x: model.project(x),
    "a parent": lambda model, x: nn.Sequential(model)(x),
    "a pipeline": lambda model, x: list(suture.pipeline(model).map([x])),
}


@pytest.mark.parametrize("entry", ENTRIES)
def test_each_entry_runs_compiled_code_and_the_original_does_not(entry):
    model, x, enter = Encoder(), torch.rand(4, 3), ENTRIES[entry]
    compiled = suture.compile(model, fullgraph=True)
    assert_same(enter(compiled, x), enter(model, x))
    assert runs(compiled) == runs(compiled.encode) == runs() == [1]


@pytest.mark.parametrize("entry", list(ENTRIES)[:6])
def test_each_entry_is_inlined_into_another_region(entry):
    model, x, enter = Encoder(), torch.rand(4, 3), ENTRIES[entry]
    compiled = suture.compile(model)
    outer = suture.compile(lambda x: (enter(compiled, x), compiled.body.bias * compiled.scale), fullgraph=True)
    for model.scale in 2.0, 3.0:
        assert_same(outer(x), (enter(model, x), model.body.bias * model.scale))
    assert runs() == [2]


def test_each_entry_has_its_own_limit_on_recompilations():
    compiled, x = suture.compile(Encoder(), fullgraph=True, options={"recompile_limit": 1}), torch.rand(4, 3)
    compiled(x), compiled.forward(x), compiled.project(x)
    assert (runs(compiled), runs(compiled.project)) == ([1, 1, 1], [1])


class Scorer(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Parameter(torch.rand(3, 3), requires_grad=False)

    def forward(self, x):
        return x.sum()

    def score(self, x):
        return self._pairs(x).amax(-1)

    def _pairs(self, x):
        return x[..., None] + self.table


class HalfScorer(Scorer):
    def score(self, *args):
        return super().score(*args) / 2


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.scorer = Scorer()

    def score(self, x):
        return self.scorer.score(x)


@pytest.mark.parametrize("cls", [Scorer, HalfScorer, Tagger])
def test_a_method_that_needs_no_submodule_is_compiled(cls):
    model, x = cls(), torch.rand(4, 3)
    compiled = suture.compile(model)
    assert_same(compiled.score(x), model.score(x))
    assert runs(compiled) == [1]


def apply_twice(module, x):
    return module(module(x))


class Flow(nn.Module):
    def __init__(self):
        super().__init__()
        self.act, self.layers = nn.LeakyReLU(0.2), nn.ModuleList([nn.Linear(3, 3), nn.Linear(3, 3)])
        self.requires_grad_(False)

    def reads_a_setting(self, x):
        return x * self.act.negative_slope if self.act is not None and isinstance(self.act, nn.LeakyReLU) else x

    def reads_weights(self, x):
        for layer in self.layers:
            x = x @ layer.weight.abs()
        return x + self.layers[0].bias

    def passes_a_submodule_on(self, x):
        return apply_twice(self.act, x)

    def lists_its_children(self, x):
        return next(self.children())(x)

    def reads_in_a_comprehension(self, x):
        self.eval()
        first = self.layers[0]
        return [first.weight @ row for row in x], [layer.bias + 1 for layer in self.layers]

    def penalty(self):
        return sum(weight.square().sum() for weight in self.parameters())


@pytest.mark.parametrize("name", [name for name in vars(Flow) if not name.startswith("_")])
def test_a_method_that_would_reach_no_compiled_submodule_is_compiled_itself(name):
    model, arguments = Flow(), [] if name == "penalty" else [torch.randn(4, 3)]
    compiled = compile_always(model)
    assert_same(getattr(compiled, name)(*arguments), getattr(model, name)(*arguments))
    assert runs(compiled) == [1]


def test_a_method_that_needs_no_submodule_may_break_under_fullgraph(capsys):
    class Printing(Scorer):
        def show(self, x):
            print(self._pairs(x).sum().item() > 0)

    compiled = suture.compile(Printing(), fullgraph=True)
    compiled.show(torch.rand(4, 3))
    assert capsys.readouterr().out == "True\n" and runs(compiled) and suture.report(compiled).breaks


def test_writes_through_either_are_seen_by_both():
    model, x = Encoder(), torch.rand(4, 3)
    compiled = compile_always(model)
    compiled.scale, model.note = 5.0, "seen"
    compiled.body = nn.Linear(3, 2).requires_grad_(False)
    compiled.register_buffer("offset", torch.ones(2))
    assert (model.scale, compiled.note) == (5.0, "seen")
    assert compiled.body is model.body and compiled.offset is model.offset
    assert_same(compiled(x), model(x))
    del compiled.note
    assert not hasattr(model, "note")


def test_forward_can_be_wrapped_and_put_back():
    model, x = Encoder(), torch.rand(4, 3)
    compiled, expected = compile_always(model), model(x)
    inner = compiled.forward
    compiled.forward = types.MethodType(lambda self, x: inner.__func__(self, x) + 1, compiled)
    assert_same([compiled(x), compiled.forward(x)], [expected + 1] * 2)
    del compiled.forward
    compiled.forward = compiled.forward
    count = sum(runs())
    assert_same(model(x), expected)
    assert sum(runs()) == count == 2


def test_it_looks_like_the_module():
    model = Encoder()
    compiled = suture.compile(model)
    assert issubclass(type(compiled), Encoder) and compiled.__class__ is Encoder and compiled.__wrapped__ is model
    assert (repr(compiled), compiled.forward.__doc__) == (repr(model), "Projects and scales.")
    assert inspect.signature(compiled.forward) == inspect.signature(model.forward)
    assert type(compiled).forward is Encoder.forward
    assert type(compiled.sibling()) is Encoder and Encoder.made == 1
    assert suture.compile(compiled).__wrapped__ is model


def test_a_hook_finds_its_module_in_a_table_of_the_compiled_one():
    compiled, seen = compile_always(Encoder()), []
    names = {module: name for name, module in compiled.named_modules()}
    for module in names:
        module.register_forward_hook(lambda module, args, output: seen.append(names[module]))
    compiled(torch.rand(4, 3))
    assert seen == ["body", ""] and runs(compiled)


def test_containers_keep_their_items():
    layers = nn.Sequential(nn.ReLU(), nn.Tanh())
    compiled = suture.compile(layers)
    compiled[1] = nn.Sigmoid()
    assert (len(compiled), list(compiled), compiled[1]) == (2, list(layers), layers[1])
    assert layers[0] in compiled and type(compiled[:1]) is nn.Sequential
    assert "a" in suture.compile(nn.ModuleDict({"a": layers}))
    with pytest.raises(TypeError, match="'Encoder' has no len"):
        len(suture.compile(Encoder()))


def test_the_hooks_of_its_class_see_no_subclass_and_one_finalization():
    events = []

    class Registered(nn.Module, abc.ABC):
        __slots__ = ("gain",)

        def __init_subclass__(cls):
            events.append("subclass")

        def __del__(self):
            events.append("finalized")

        def forward(self, x):
            return x * self.gain

    model = Registered()
    compiled = compile_always(model)
    compiled.gain = 3
    assert (compiled(torch.ones(1)).item(), compiled.gain, runs()) == (3, 3, [1])
    held = weakref.ref(model)
    del model, compiled
    suture.reset()
    gc.collect()
    assert (events, held()) == (["finalized"], None)


def test_it_follows_a_module_that_changes_its_class():
    x, compiled = torch.rand(2, 3), compile_always(nn.LazyLinear(3))
    assert isinstance(compiled, nn.LazyLinear) and compiled.has_uninitialized_params()
    assert list(compiled.state_dict()) == ["weight", "bias"]
    compiled(x)
    assert compiled.__class__ is nn.Linear and not isinstance(compiled, nn.modules.lazy.LazyModuleMixin)
    assert not hasattr(compiled, "has_uninitialized_params")
    nn.utils.parametrize.register_parametrization(compiled, "weight", nn.Tanh())
    with torch.no_grad():
        assert_same(compiled(x), nn.functional.linear(x, compiled.weight, compiled.bias))


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_module_that_refers_to_its_compiled_self_is_cloned(clone):
    compiled, x = suture.compile(Encoder(), fullgraph=True), torch.rand(4, 3)
    compiled.owners = [compiled]
    cloned = clone(compiled)
    assert cloned.owners[0] is cloned and cloned.body is not compiled.body
    assert_same(cloned.encode([x]), [compiled.__wrapped__(x)])
    assert runs(cloned) == [1]


def test_a_pickle_of_the_first_release_loads():
    model = pickle.dumps(nn.LeakyReLU(0.5), 0).removesuffix(b".")
    compiled = pickle.loads(b"csuture._compile\n_restore\n(" + model + b"(Vfullgraph\nI01\ndtR.")
    assert (compiled.forward(-torch.ones(1)).item(), runs(compiled)) == (-0.5, [1])


def test_a_disabled_module_is_a_break_at_each_entry():
    disabled, x = suture.disable(Encoder()), torch.rand(4, 3)
    compile_always(lambda x: disabled(x) + disabled.forward(x))(x)
    assert [item.code for item in suture.report().breaks for _ in range(item.count)] == ["B002"] * 2


@pytest.mark.filterwarnings("ignore:.*torch.jit.*deprecated")
@pytest.mark.parametrize("tool", ["fx", "export", "jit.trace", "functional_call"])
def test_other_tracers_see_the_module(tool):
    model, x = nn.Sequential(nn.Linear(3, 2), nn.Tanh()), torch.rand(4, 3)
    compiled = suture.compile(model)
    traced = {
        "fx": lambda: torch.fx.symbolic_trace(compiled),
        "export": lambda: torch.export.export(compiled, (x,)).module(),
        "jit.trace": lambda: torch.jit.trace(compiled, x),
        "functional_call": lambda: lambda x: torch.func.functional_call(compiled, model.state_dict(keep_vars=True), x),
    }[tool]()
    assert_same(traced(x + 1), model(x + 1))


def test_a_graph_module_can_be_edited():
    compiled = suture.compile(torch.fx.symbolic_trace(lambda x: torch.neg(x)))
    [node] = compiled.graph.find_nodes(op="call_function", target=torch.neg)
    node.target = torch.square
    compiled.recompile()
    assert [each(torch.tensor(3.0)).item() for each in (compiled, compiled.forward, compiled.__wrapped__)] == [9] * 3


class Towers(nn.Module):
    def __init__(self):
        super().__init__()
        self.text = Encoder()
        self.layers = nn.ModuleList([nn.Linear(3, 3), nn.Tanh()]).requires_grad_(False)

    def forward(self, x):
        return self.get_body()(x)

    def child(self, x):
        return self.text(x)

    def grandchild(self, x):
        return self.text.body(x)

    def method_of_child(self, x):
        return self.text.encode([x])

    def item(self, x):
        return self.layers[0](x)

    def each(self, x):
        return [layer(x) for layer in self.layers]

    def variable(self, x):
        text = self.text
        text.eval()
        return [text(each, **{"shift": 1.0 if x.ndim else 0.0}) for each in [x]]

    def loop(self, x):
        for index, layer in enumerate(reversed(self.layers)):
            x = layer(x) + index
        return x

    def pairs(self, x):
        return sum(layer(x) * gain for gain, layer in zip((1, 2), self.layers[:2], strict=True))

    def choice(self, x):
        return (self.text if x.ndim == 2 else self.layers[0])(x)

    def by_name(self, x, name="text"):
        return getattr(self, name).forward(x)

    def get_body(self):
        return self.text.body

    @property
    def body(self):
        return self.get_body()

    def getter(self, x):
        return self.body(x)

    def tie(self):
        self.other = self.text


class Delegator(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = Encoder()

    def __getattr__(self, name):
        return super().__getattr__(name) if name == "inner" else getattr(self.inner, name)


CALLS = dict.fromkeys(["child", "grandchild", "method_of_child", "item", "variable", "choice", "by_name", "getter"], 1)
CALLS |= {"each": 2, "loop": 2, "pairs": 2}


@pytest.mark.parametrize("method", CALLS)
def test_a_method_that_only_calls_submodules_runs_them_compiled(method):
    model, x = Towers(), torch.randn(4, 3)
    compiled = compile_always(model, fullgraph=True)
    assert_same(getattr(compiled, method)(x), getattr(model, method)(x))
    assert sum(runs(compiled)) == sum(runs()) == CALLS[method]


def test_a_method_that_is_passed_on_from_an_inner_module_is_compiled():
    model, x = Delegator(), torch.randn(4, 3)
    compiled = compile_always(model, fullgraph=True)
    assert_same(compiled.encode([x]), model.encode([x]))
    assert runs(compiled) == [1]


def test_submodules_stay_plain_for_everyone_else():
    model = Towers()
    compiled = compile_always(model)
    compiled.tie()
    assert compiled.text is compiled.get_submodule("text") is model.text is model.other
    f = compile_always(lambda x: compiled.child(x), fullgraph=True)
    f(torch.randn(4, 3))
    assert runs(f) == [1]


def test_methods_can_compare_and_store_their_submodules():
    class Tied(Towers):
        def inspect(self):
            self.other = self.text
            self.layers.append(self.text)
            self.copy = copy.deepcopy(self.text)
            last = [layer is self.layers[-1] for layer in self.layers]
            return self.other is self.text, last, type(self.layers[0]) in {nn.Linear}

    model = Tied()
    assert compile_always(model).inspect() == Tied().inspect()
    assert type(model.layers[-1]) is type(model.copy) is Encoder


class Quantizer(nn.Module):
    def __init__(self):
        super().__init__()
        self.codes, self.head = nn.Parameter(torch.randn(5, 3)), nn.Linear(3, 2)
        self.scale = nn.Identity()

    def look_up(self, indices, projects=False):
        if indices is None:
            warnings.warn("no indices", stacklevel=2)
            return None
        return self.head(self.codes[indices]) if projects else self.scale(self.codes[indices] * 2)

    def shrink(self, factor):
        copy.copy(self)
        self.codes.data.mul_(factor)
        return [self]


def test_a_method_that_might_call_a_submodule_but_does_not_is_compiled_from_its_second_call():
    model, indices = Quantizer(), torch.tensor([0, 3])
    compiled = compile_always(model)
    look_up = compiled.look_up
    for projects in (False, False, True):
        assert_same(look_up(indices, projects=projects), model.look_up(indices, projects))
    assert runs(compiled) == [1, 1] and look_up == compiled.look_up


def test_such_a_method_keeps_its_self():
    compiled = compile_always(Quantizer())
    assert all(compiled.shrink(torch.tensor(0.5))[0] is compiled for _ in range(3))
    assert sum(runs(compiled)) == 2


def test_a_method_that_has_called_a_submodule_stays_in_cpython():
    model, indices = Quantizer(), torch.tensor([0, 3])
    compiled = compile_always(model)
    for projects in (True, False, False):
        compiled.look_up(indices, projects)
    assert runs(compiled) == [1]


def test_a_method_in_cpython_can_be_compiled_or_inlined_after_it_has_been_read():
    model, indices = Quantizer(), torch.tensor([0, 3])
    look_up = compile_always(model).look_up
    for f in compile_always(look_up, fullgraph=True), compile_always(lambda x: look_up(x), fullgraph=True):
        assert_same(f(indices), model.look_up(indices))
        assert runs(f) == [1] and suture.report(f).regions[0].filename == __file__


@pytest.mark.parametrize("name", ["look_up", "forward"])
def test_patching_the_class_of_a_compiled_module_is_undone(name):
    compiled, before = compile_always(Quantizer()), dict(vars(Quantizer))
    with mock.patch.object(type(compiled), name, lambda self: "patched"):
        assert getattr(compiled, name)() == getattr(Quantizer(), name)() == "patched"
    assert vars(Quantizer) == before


def test_a_method_in_cpython_has_its_own_signature_and_caller():
    model = Quantizer()
    compiled = compile_always(model)
    with pytest.warns(UserWarning, match="no indices") as caught:
        compiled.look_up(None)
    assert caught[0].filename == __file__
    assert inspect.signature(compiled.look_up) == inspect.signature(model.look_up)
    assert compiled.look_up.__code__ is Quantizer.look_up.__code__ and type(compiled).look_up is Quantizer.look_up


def test_forward_recurses_past_the_c_stack_beside_greenlet():
    process = run_python("""
        import sys, torch
        sys.modules["greenlet"] = type(sys)("greenlet")
        sys.setrecursionlimit(60_000)

        class Counter(torch.nn.Module):
            def forward(self, x, n):
                return compiled.forward(x + 1, n - 1) if n else x

        compiled = suture.compile(Counter())
        print(int(compiled(torch.zeros(1), 20_000)), any(region.runs for region in suture.report().regions))
    """)
    assert (process.returncode, process.stdout) == (0, "20000 True\n")
