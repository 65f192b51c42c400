"""A method of a compiled module finds the same types and identities as one of the original."""

import pytest
import torch
from support import eager, runs
from tensor_checks import assert_same
from torch import nn

import suture


def is_linear(module):
    return type(module) is nn.Linear


class Stack(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers, self.head = nn.ModuleList([nn.Linear(3, 3), nn.Tanh()]), nn.Linear(3, 3)
        self.requires_grad_(False)

    def by_type(self, x):
        return self.head(x) if type(self.head) is nn.Linear else x

    @torch.no_grad()
    def by_function(self, x):
        return [layer(x) for layer in self.layers if is_linear(layer)]

    def _is_head(self, module):
        return module is self.head

    def by_method(self, x):
        return [module(x) for module in self.children() if self._is_head(module)]

    def by_id(self, x):
        names = {id(module): name for name, module in self.named_modules()}
        suture.graph_break()
        return names[id(self.head)], self.head(x)

    @property
    def has_linear_head(self):
        return is_linear(self.head)

    def by_property(self, x):
        return self.head(x) * self.has_linear_head

    def by_generator(self, x):
        yield from (layer(x) for layer in self.layers if is_linear(layer))

    def freeze(self):
        self.head.frozen = is_linear(self.head)
        return self


@pytest.mark.parametrize("method", [name for name in vars(Stack) if name.startswith("by_")])
def test_a_method_that_asks_for_identity_is_exact_and_compiled(method):
    model, x = Stack(), torch.rand(2, 3)
    compiled = eager(model, fullgraph=True)
    assert_same(list(getattr(compiled, method)(x)), list(getattr(model, method)(x)))
    assert sum(runs(compiled)) == sum(runs()) == 1


def test_such_a_method_returns_the_compiled_module_for_self():
    compiled = eager(Stack())
    assert compiled.freeze() is compiled and compiled.head.frozen and compiled.has_linear_head


def test_such_a_method_is_inlined_into_another_region():
    compiled, x = eager(Stack()), torch.rand(2, 3)
    outer = eager(lambda x: compiled.by_type(x), fullgraph=True)
    assert_same(outer(x), compiled.head(x))
    assert runs() == [1]
