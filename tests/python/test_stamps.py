"""Long lists of guards skip what stamps say is unchanged, so the stamps must see every write to an attribute."""

import weakref

import numpy as np
import pytest

from tests.support.compiling import compile_always, runs

NAMES = [f"a{i}" for i in range(40)]


class Plain:
    pass


class Guarded:
    def __setattr__(self, name, value):
        object.__setattr__(self, name, value)


def weigh(x, table):
    return x * table["weights"] + sum([table[name] for name in NAMES])


def own_dict():
    settings = Plain()
    return settings, vars(settings), weigh


def adopted_dict():
    """The dict is stamped before any object has it."""
    return Plain(), {}, weigh


def shared_dict():
    """The function reaches the dict through an object whose own stores are never specialised."""
    reader = Guarded()
    return Plain(), vars(reader), lambda x, _: x * reader.weights + sum([getattr(reader, name) for name in NAMES])


@pytest.mark.parametrize("make", [own_dict, adopted_dict, shared_dict])
def test_a_finalizer_of_the_old_value_sees_the_new_one(make):
    settings, table, function = make()
    table.update(dict.fromkeys(NAMES, 0), weights=np.zeros(1))
    compiled, seen = compile_always(function, fullgraph=True), []
    for step in range(1, 100):
        assert compiled(np.ones(1), table)[0] == compiled(np.ones(1), table)[0] == step - 1
        weakref.finalize(table["weights"], lambda: seen.append(compiled(np.ones(1), table)[0])).atexit = False
        settings.__dict__ = table
        settings.weights = np.full(1, float(step))
    assert seen == list(range(1, 100))
    assert runs(compiled) == [3 * 99]


def test_a_store_to_an_object_that_holds_its_own_values_is_seen():
    """CPython 3.13.0 tells the watchers of such an object's dict nothing."""

    class Layer:
        def __init__(self):
            self.weights = np.zeros(1)

    layers = [Layer() for _ in NAMES]
    compiled = compile_always(lambda x: sum([x * layer.weights for layer in layers]), fullgraph=True)
    for step in range(5):
        layers[7].weights = np.full(1, float(step))
        assert compiled(np.ones(1))[0] == compiled(np.ones(1))[0] == step
    assert runs(compiled) == [10]
