"""Large tensors that a region replaces are freed as they die, unless that would gain little."""

import weakref
from types import SimpleNamespace

import torch

import suture
from tests.support.compiling import break_codes, compile_always, runs

LARGE = 4 << 20  # So many elements take 16 MiB.


def decay(fields):
    for key in fields:
        fields[key] = fields[key] * 0.5


def test_large_tensors_are_freed_one_by_one():
    fields = {key: torch.ones(LARGE) for key in "abcde"}
    old, alive = [weakref.ref(field) for field in fields.values()], []

    def backend(graph, examples):
        def run(*arrays):
            alive.append(sum(field() is not None for field in old))
            return [arrays[0] * 0.5]

        return run

    compiled = compile_always(decay, backend=backend)
    compiled(fields)
    assert [field[-1].item() for field in fields.values()] == [0.5] * 5
    assert (alive, break_codes(compiled)) == ([5, 4, 3, 2, 1], [])


def test_small_tensors_and_shared_ones_keep_one_region():
    compiled, shared = compile_always(decay), {key: torch.ones(LARGE) for key in "abcde"}
    compiled({key: torch.ones(100) for key in "abcde"})
    compiled(dict(shared))
    assert runs(compiled) == [1, 1]


def test_tensors_that_are_replaced_by_their_views_keep_one_region():
    @compile_always
    def f(fields):
        for key in fields:
            fields[key] = fields[key].view(2, -1)
        return fields["a"].sum()

    assert (f({key: torch.ones(LARGE) for key in "abcde"}).item(), runs(f)) == (LARGE, [1])


def test_tensors_that_autograd_saves_keep_one_region():
    @compile_always
    def f(fields, gain):
        for key in fields:
            fields[key] = fields[key] * gain

    f({key: torch.ones(LARGE) for key in "abcde"}, torch.ones((), requires_grad=True))
    assert runs(f) == [1]


def test_a_cache_that_is_small_beside_the_weights_keeps_one_region():
    model = SimpleNamespace(weights=torch.ones(8 * LARGE), cache=[torch.ones(LARGE) for _ in range(4)])

    @suture.compile
    def step(model):
        for i in range(len(model.cache)):
            model.cache[i] = model.cache[i] + model.weights[i]

    step(model)
    assert (model.cache[3][0].item(), runs(step)) == (2, [1])
