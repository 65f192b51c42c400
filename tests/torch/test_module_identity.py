"""A method of a compiled module finds, stores and returns the same submodules as one of the original."""

import functools
import inspect
import operator
import pickle
import weakref

import pytest
import torch
from torch import nn

from tests.support.compiling import compile_always, runs
from tests.support.sameness import assert_same
from tests.torch.transformer_models import MODELS, SEQ2SEQ, build, tokens


def is_linear(module):
    return type(module) is nn.Linear


class Head(nn.Linear):
    def itself(self):
        return self

    def enrol(self, table):
        table.append(self)

    def train(self, mode=True):
        return super().train(mode)


class Stack(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers, self.head = nn.Sequential(nn.Linear(3, 3), nn.Tanh()), Head(3, 3)
        self.kept = [self.head]
        self.requires_grad_(False)

    def forward(self, x):
        return self.layers(x)

    def __len__(self):
        return sum(type(layer) is nn.Linear for layer in self.layers)

    def __contains__(self, module):
        return module is self.head

    def get_head(self):
        return self.head

    @functools.cached_property
    def cached_head(self):
        return self.head

    @functools.lru_cache  # noqa: B019
    def remembered_head(self):
        return self.head

    def by_type(self, x):
        return self.head(x) if type(self.head) is Head else x

    def by_name(self, x, name="head"):
        return self.head(x) * (type(getattr(self, name)) is Head)

    def by_id(self, x):
        return {id(module): name for name, module in self.named_modules()}[id(self.head)], self.head(x)

    def by_getter(self, x):
        return self.get_head() is self.kept[0], self.get_head()(x)

    def by_special_methods(self, x):
        return len(self), self.head in self, self.head(x)

    @torch.no_grad()
    def by_function(self, x):
        return [layer(x) for layer in self.layers if is_linear(layer)], self.head(x)

    def by_pickle(self, x):
        return b"suture" in pickle.dumps(self.head), self.head(x)

    def generator(self, x):
        yield self.head(x) if type(self.head) is Head else x

    async def coroutine(self, x):
        return self.head(x) if type(self.head) is Head else x

    def keep_in_a_container(self, x):
        self.layers = nn.Sequential(*self.layers, self.head)
        self.kept += [self.head, self.layers[0], *self.layers[:1]]

    def keep_a_variable(self, x):
        for index, layer in enumerate(self.layers):
            if index < 2:
                layer(x)
            self.kept.append(layer)

    def keep_while_calling(self, x):
        (head := self.head)(x)
        self.kept.append(head)

    def keep_a_pair(self, x):
        self.kept += [pair[1] for pair in enumerate(self.layers)]

    def keep_what_a_method_returns(self, x):
        self.kept += [self.head.eval(), self.head.train(), self.head.itself(), *self.head.modules()]

    def keep_from_inside(self, x):
        self.head.enrol(self.kept)
        self.head.apply(self.kept.append)

    def keep_a_method(self, x):
        self.kept += [self.head.forward, self.head.__call__]

    def keep_a_closure(self, x):
        head = self.head
        self.kept.append(lambda x: head(x))

    def keep_in_a_cache(self, x):
        self.cached_head(x), self.remembered_head()(x)
        self.kept += [self.cached_head, self.remembered_head()]

    def keep_through_native_code(self, x):
        operator.attrgetter("head")(self)(x)
        self.kept += map(getattr, [self], ["head"])


@pytest.mark.parametrize("method", [name for name in vars(Stack) if name.startswith("by_")])
def test_a_method_that_asks_for_identity_is_exact_and_its_call_is_compiled(method):
    model, x = Stack(), torch.rand(2, 3)
    compiled = compile_always(model, fullgraph=True)
    assert_same(getattr(compiled, method)(x), getattr(model, method)(x))
    assert runs(compiled) == runs() == [1]


@pytest.mark.parametrize("method", [name for name in vars(Stack) if name.startswith("keep_")])
def test_what_a_method_keeps_leaves_the_original_uncompiled(method):
    model, plain, x = Stack(), Stack(), torch.rand(2, 3)
    getattr(compile_always(model), method)(x), getattr(plain, method)(x)
    assert all(map(operator.is_, map(type, model.kept), map(type, plain.kept))) and len(model.kept) == len(plain.kept)
    before = runs()
    for each in model, *model.kept:
        each(x)
    assert runs() == before


class Base(nn.Linear):
    def overridden(self):
        return type(self) is Singular

    def inherited(self):
        return "base"


class Singular(Base):
    def of_type(self):
        return type(self) is Singular

    def of_object(self):
        return [self is each for each in KNOWN], id(self) == id(KNOWN[0])

    def of_helper(self):
        return self.of_type(), self.is_singular

    def overridden(self):
        return super().overridden()

    def inherited(self):
        return super(type(self), self).inherited()

    @property
    def is_singular(self):
        return type(self) is Singular

    def itself(self):
        return self if type(self) is Singular else None

    def of_variables(self):
        me, cls = self, type(self)
        return me is KNOWN[0], cls is Singular

    def __contains__(self, other):
        return other is self

    def of_argument(self):
        return self in self

    @functools.cached_property
    def was_singular(self):
        return type(self) is Singular

    def __repr__(self):
        return f"{type(self) is Singular}"

    async def is_awaited(self):
        return type(self) is Singular

    def drive(self, x):
        return self(x) if self.is_singular else f"{type(self)} is no {type(self).__name__}"


KNOWN = []


@pytest.mark.parametrize(
    "method", ["of_type", "of_object", "of_helper", "of_variables", "of_argument", "overridden", "inherited"]
)
def test_a_method_that_asks_which_object_self_is_gets_the_original(method):
    KNOWN[:] = [model := Singular(3, 3)]
    compiled, x = compile_always(model, fullgraph=True), torch.rand(2, 3)
    assert getattr(compiled, method)() == getattr(model, method)()
    assert_same(compiled.itself().drive(x), model(x))
    assert runs(compiled) == [1]


def test_such_a_method_passes_for_one_of_the_compiled_module():
    compiled = compile_always(Singular(3, 3))
    assert (compiled in compiled, compiled.was_singular, repr(compiled)) == (True, True, "True")
    assert compiled.itself == compiled.itself and compiled.itself.__self__ is compiled
    assert inspect.iscoroutinefunction(compiled.is_awaited)
    assert weakref.WeakMethod(compiled.itself)()() is compiled


def test_such_a_method_can_be_traced():
    compiled, x = compile_always(Singular(3, 3)), torch.rand(2, 3)
    f = compile_always(lambda x: compiled.itself()(x), fullgraph=True)
    assert_same(f(x), compiled.__wrapped__(x))
    assert runs(f) == [1]


def test_a_getter_gives_its_outside_caller_the_submodule():
    model = Stack()
    compiled = compile_always(model)
    assert compiled.get_head() is compiled.cached_head is compiled.remembered_head() is model.head


def test_methods_keep_their_kind():
    compiled = compile_always(Stack())
    assert inspect.isgeneratorfunction(compiled.generator) and inspect.iscoroutinefunction(compiled.coroutine)
    assert len(list(compiled.generator(torch.rand(2, 3)))) == 1 and runs(compiled) == [1]


def test_a_method_that_asks_for_identity_is_inlined_into_another_region():
    compiled, x = compile_always(Stack()), torch.rand(2, 3)
    outer = compile_always(lambda x: compiled.by_type(x), fullgraph=True)
    assert_same(outer(x), compiled.head(x))
    assert runs() == [1]


@pytest.mark.parametrize("name", ["T5ForConditionalGeneration", "BartForConditionalGeneration"])
def test_generate_compiles_the_encoder_and_getters_give_the_submodules(name):
    model, prompt = build(name, MODELS[name][0] if name in MODELS else SEQ2SEQ), tokens()
    compiled = compile_always(model, backend="reference")
    options = {"max_new_tokens": 1, "decoder_start_token_id": 1}
    assert torch.equal(compiled.generate(prompt, **options), model.generate(prompt, **options))
    assert runs(compiled) == [1, 1]
    assert compiled.get_encoder() is model.get_encoder()
    assert compiled.get_input_embeddings() is model.get_input_embeddings()
    assert compiled.base_model is (compiled if model.base_model is model else model.base_model)
