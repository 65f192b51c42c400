"""A compiled callable object passes on the special methods that it has, and no others."""

import collections.abc
import dataclasses
import pickle

import numpy as np
import pytest

import suture
from tests.support.arrays import vec
from tests.support.compiling import runs


class Chain:
    def __init__(self, *steps):
        self.steps = list(steps)

    def __call__(self, x):
        for step in self.steps:
            x = step(x)
        return x

    def __len__(self):
        return len(self.steps)

    def __getitem__(self, index):
        return self.steps[index]

    def __iadd__(self, step):
        self.steps.append(step)
        return self


def test_a_container_stays_one_and_stays_compiled():
    chain = suture.compile(Chain(), fullgraph=True)
    assert not chain
    chain += np.negative
    chain = pickle.loads(pickle.dumps(chain))
    assert (len(chain), chain[0], list(chain), np.negative in chain) == (1, np.negative, [np.negative], True)
    assert chain(vec(2)).tolist() == [-1, -2]
    assert runs(chain) == [1]


def test_special_methods_are_traced():
    chain = suture.compile(Chain(np.negative))
    outer = suture.compile(lambda x: chain(x) * len(chain) + chain[0](x), fullgraph=True)
    assert (outer(vec(2)).tolist(), runs()) == ([-2, -4], [1])


@dataclasses.dataclass(frozen=True)
class Scale:
    factor: float

    def __call__(self, x):
        return x * self.factor


def test_equality_and_hash_are_the_objects():
    double = suture.compile(Scale(2))
    assert double == Scale(2) == double == suture.compile(Scale(2)) != suture.compile(Scale(3))
    assert {Scale(2): "found"}[double] == "found"
    assert (double(vec(1)).tolist(), runs(double)) == ([2], [1])


def test_an_unhashable_object_is_a_key_by_its_wrapper():
    line = suture.compile(np.poly1d([2, 1]))
    assert line == suture.compile(np.poly1d([2, 1])) and line in {line}


def test_operators_are_passed_on():
    line = suture.compile(np.poly1d([2, 1]))
    assert (1 + line * line).coeffs.tolist() == [4, 4, 2]


@pytest.mark.parametrize("fn", [np.sin, len, Chain, Chain().__call__])
def test_other_callables_gain_none(fn):
    compiled = suture.compile(fn)
    assert compiled and not isinstance(compiled, collections.abc.Sized | collections.abc.Iterable)
