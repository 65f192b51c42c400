"""When the objects that a region drops are finalized and freed."""

import collections
import contextlib
import contextvars
import gc
import tracemalloc
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

import suture
from tests.support.arrays import vec
from tests.support.compiling import break_codes, compile_always, runs

LARGE = 1 << 20  # Elements, which take 8 MiB.


class Lease:
    def __init__(self, state):
        self.state = state

    def __del__(self):
        self.state.scale += 1


class Slotted:
    __slots__ = ("item",)

    def __init__(self, item):
        self.item = item


def watched(state):
    array = np.ones(2)
    state.watch = weakref.ref(array, lambda _: setattr(state, "scale", state.scale + 1))
    return array


def suspended(state):
    def generate():
        try:
            yield
        finally:
            state.scale += 1

    next(generator := generate())
    return generator


def setter_of(item):
    def assign(value):
        nonlocal item
        item = value

    return assign


# Each has a way to make a holder of an item, and a way to drop the item from it.
PLACES = {
    "attribute": (lambda item: SimpleNamespace(item=item), lambda holder: setattr(holder, "item", None)),
    "slot": (Slotted, lambda holder: delattr(holder, "item")),
    "class": (lambda item: type("Holder", (), {"item": item}), lambda holder: setattr(holder, "item", 0)),
    "cell": (setter_of, lambda assign: assign(None)),
    "value": (lambda item: {"a": item}, lambda holder: holder.pop("a") is None),
    "cleared dict": (lambda item: {"a": item}, dict.clear),
    "item": (lambda item: [0, item], lambda holder: holder.__setitem__(-1, 0)),
    "item after append": (lambda item: [item], lambda holder: (holder.append(0), holder.__setitem__(-2, 0))),
    "item after pop": (lambda item: [0, item], lambda holder: (holder.pop(0), holder.__setitem__(0, 0))),
    "popped": (lambda item: [item], lambda holder: holder.pop() is None),
    "slice": (lambda item: [0, item, 2], lambda holder: holder.__delitem__(slice(1, 3))),
    "evicted": (lambda item: collections.deque([0, item], 2), lambda holder: holder.extend((1, 2))),
    "held twice": (lambda item: [item, item], list.clear),
}
ITEMS = {
    "finalizer": Lease,
    "callback": watched,
    "view": lambda state: watched(state)[1:],
    "generator": suspended,
    "nested": lambda state: {"deep": [(Slotted(Lease(state)),)]},
}


@pytest.mark.parametrize(("place", "item"), [(place, "finalizer") for place in PLACES] + [("item", i) for i in ITEMS])
def test_what_is_dropped_is_finalized_before_the_next_statement(place, item):
    (hold, drop), state = PLACES[place], SimpleNamespace(scale=1.0)

    @compile_always
    def f(x, holder):
        before = x * state.scale
        drop(holder)
        return before, x * state.scale

    # The first call leaves a variant that drops a harmless item in one region.
    assert [part[0] for part in f(vec(), hold(SimpleNamespace()))] == [1, 1]
    assert runs(f) == [1]
    for scale in 1, 2:
        assert [part[0] for part in f(vec(), hold(ITEMS[item](state)))] == [scale, scale + 1]
    assert (sum(runs(f)), break_codes(f)) == (5, [])


@pytest.mark.parametrize("hold", [lambda key: {key}, lambda key: {key: 0}])
def test_a_key_is_finalized_when_it_is_removed(hold):
    state = SimpleNamespace(scale=1.0)

    @compile_always
    def f(x, holder):
        holder.clear()
        return x * state.scale

    assert f(vec(), hold(Lease(state)))[0] == 2
    assert runs(f) == [1]


def from_iterated_set(holder):
    for item in list(holder):
        holder.discard(item)


def from_sliced_list(holder):
    len(holder[100:])
    holder.pop()


def variable_with(item):
    (variable := contextvars.ContextVar("lease")).set(item)
    return variable


@pytest.mark.parametrize(
    ("hold", "drop"),
    [
        (lambda item: {item}, from_iterated_set),
        (lambda item: [0] * 200 + [item], from_sliced_list),
        (variable_with, lambda variable: variable.set(None) is None),
    ],
)
def test_neither_a_copy_nor_a_token_delays_a_finalizer(hold, drop):
    state = SimpleNamespace(scale=1.0)

    @compile_always
    def f(x, holder):
        before = x * state.scale
        drop(holder)
        return before, x * state.scale

    for scale in 1, 2:
        assert [part[0] for part in f(vec(), hold(Lease(state)))] == [scale, scale + 1]
    assert (sum(runs(f)), break_codes(f)) == (4, [])


def test_a_context_variable_that_is_reset_keeps_one_region():
    state = SimpleNamespace(scale=1.0)

    @suture.compile(fullgraph=True)
    def f(x, variable):
        y, token = x + 1, variable.set(None)
        variable.reset(token)
        return y * state.scale

    assert (f(vec(), variable_with(Lease(state)))[0], runs(f)) == (2, [1])


def test_code_and_its_constants_are_freed_with_the_compiled_code():
    scope = {"suture": suture}
    exec("def f(x):\n  for _ in range(20): x = x + 1\n  suture.graph_break()\n  yield x, 'marker'", scope)
    function, marker = scope.pop("f"), Lease(SimpleNamespace(scale=0))
    constants = tuple(marker if item == "marker" else item for item in function.__code__.co_consts)
    function.__code__ = function.__code__.replace(co_consts=constants)
    watched = [weakref.ref(function.__code__), weakref.ref(marker)]
    generator = compile_always(function)(vec())
    del function, marker, constants
    suture.reset()
    assert next(generator)[0][0] == 21 and runs() == [1]
    del generator
    suture.reset()
    gc.collect()
    assert [reference() for reference in watched] == [None, None]


def test_an_object_that_is_also_held_elsewhere_does_not_end_the_region():
    state = SimpleNamespace(scale=1.0)
    leases = [Lease(state), Lease(state)]
    owner = SimpleNamespace(current=[leases[0]])

    @compile_always
    def f(x, index):
        owner.current = [leases[index]]
        return x * state.scale

    assert [f(vec(), 1)[0] for _ in range(3)] == [1, 1, 1]
    assert sum(runs(f)) == 3


def test_a_local_that_holds_an_object_delays_its_finalizer():
    state = SimpleNamespace(scale=1.0)

    @suture.compile(fullgraph=True)
    def f(x, owner):
        box, owner.box = owner.box, None
        x = x * state.scale
        del box
        return x * state.scale

    assert f(vec(), SimpleNamespace(box=[Lease(state)]))[0] == 2
    assert runs(f) == [1, 1]


def test_fullgraph_allows_the_break_that_follows_from_a_finalizer():
    state = SimpleNamespace(scale=1.0)

    @contextlib.contextmanager
    def block():
        yield

    @compile_always(fullgraph=True)
    def f(x, owner):
        with block():
            x = x * state.scale
            owner.lease = None
            return x * state.scale

    assert f(vec(), SimpleNamespace(lease=Lease(state)))[0] == 2
    assert runs(f) == [1, 1]


def test_fullgraph_refuses_a_later_break_before_it_runs_a_finalizer():
    @compile_always(fullgraph=True)
    def f(owner):
        owner.lease = None
        suture.graph_break()

    owner = SimpleNamespace(lease=Lease(SimpleNamespace(scale=1.0)))
    with pytest.raises(suture.GraphBreakError):
        f(owner)
    assert owner.lease is not None


def by_index(fields):
    for k in range(len(fields)):
        fields[k] = fields[k] * 0.5


def by_item(fields):
    for key, field in fields.items():
        fields[key] = field * 0.5


def by_attribute(fields):
    fields.a = fields.a * 0.5
    fields.b = fields.b * 0.5
    fields.c = fields.c * 0.5
    fields.d = fields.d * 0.5


def by_variable(fields):
    a, b, c, d = fields.pop(), fields.pop(), fields.pop(), fields.pop()
    a = a * 0.5
    b = b * 0.5
    c = c * 0.5
    d = d * 0.5
    fields += a, b, c, d


DECAYS = [
    (by_index, list),
    (by_item, lambda arrays: dict(zip("abcd", arrays, strict=True))),
    (by_attribute, lambda arrays: SimpleNamespace(**dict(zip("abcd", arrays, strict=True)))),
    (by_variable, list),
]


@pytest.mark.parametrize("fullgraph", [False, True])
@pytest.mark.parametrize(("decay", "hold"), DECAYS)
def test_large_arrays_are_freed_as_they_are_replaced(decay, hold, fullgraph):
    compiled, size = compile_always(decay, fullgraph=fullgraph), 3 * LARGE
    tracemalloc.start()
    try:
        fields = hold([np.ones(size) for _ in range(4)])
        before = tracemalloc.get_traced_memory()[0]
        compiled(fields)
        assert tracemalloc.get_traced_memory()[1] - before < 3.5 * 8 * size
    finally:
        tracemalloc.stop()
    arrays = fields if isinstance(fields, list) else getattr(fields, "__dict__", fields).values()
    assert [array[-1] for array in arrays] == [0.5] * 4
    assert sum(runs(compiled)) > 1 and break_codes(compiled) == []


def test_small_arrays_keep_one_region():
    decay, hold = DECAYS[2]
    compiled = compile_always(decay, dynamic=True)
    compiled(hold([np.ones(3 * LARGE) for _ in range(4)]))
    before = sum(runs(compiled))
    compiled(hold([np.ones(1000) for _ in range(4)]))
    assert sum(runs(compiled)) - before == 1


@pytest.mark.parametrize("fullgraph", [False, True])
def test_a_loop_that_is_divided_to_free_arrays_stays_within_the_recompile_limit(fullgraph):
    compiled, fields = compile_always(by_index, fullgraph=fullgraph), [np.ones((LARGE,) + (1,) * k) for k in range(14)]
    compiled(fields)
    assert [array.max() for array in fields] == [0.5] * 14
    assert (sum(runs(compiled)), break_codes(compiled), suture.report(compiled).fallbacks) == (14, [], [])


def test_a_divided_loop_has_the_recompile_limit_for_each_turn():
    @compile_always(fullgraph=True)
    def f(state, names, halves):
        for name in names:
            setattr(state, name, getattr(state, name) * 0.5 if halves else getattr(state, name) + 1)

    state = SimpleNamespace(**{name: np.ones(LARGE) for name in "abcdefghijklmnop"})
    for halves in True, False:
        f(state, list(vars(state)), halves)
    assert (state.p[0], sum(runs(f)), suture.report(f).fallbacks) == (1.5, 32, [])


def test_a_map_that_goes_on_uncompiled_after_a_division_is_reported():
    def halve(field):
        field.value = field.value * 0.5

    @compile_always(fullgraph=True)
    def f(fields):
        for _ in map(halve, fields):
            pass

    fields = [SimpleNamespace(value=np.ones(3 * LARGE)) for _ in range(4)]
    f(fields)
    assert ([field.value[0] for field in fields], break_codes(f)) == ([0.5] * 4, ["B008"])


@pytest.mark.parametrize(("size", "is_native"), [(LARGE, True), (4 * LARGE, False)])
def test_a_loop_that_replaces_very_large_arrays_is_no_native_one(size, is_native):
    @compile_always
    def f(fields):
        for _ in range(9):
            by_item(fields)

    tracemalloc.start()
    try:
        fields = {key: np.ones(size) for key in "abcdef"}
        before = tracemalloc.get_traced_memory()[0]
        f(fields)
        assert is_native or tracemalloc.get_traced_memory()[1] - before < 3.5 * 8 * size
    finally:
        tracemalloc.stop()
    assert [field[-1] for field in fields.values()] == [0.5**9] * 6
    assert (runs(f) == [1], break_codes(f)) == (is_native, [])


def test_one_large_array_that_is_replaced_keeps_one_region():
    @compile_always
    def step(state):
        state.u = state.u * 0.5
        return state.u.sum()

    assert step(SimpleNamespace(u=np.ones(5 * LARGE))) == 2.5 * LARGE
    assert runs(step) == [1]


def test_a_handler_frees_what_it_drops_while_the_traceback_lives():
    @compile_always
    def f(x, make):
        resource = make()
        alive = weakref.ref(resource)
        try:
            int("x")
        except ValueError as error:
            resource = None
            return x + 1, alive(), error.__traceback__.tb_frame.f_locals["x"]

    x = vec()
    _, resource, shown = f(x, suture.disable(lambda: np.ones(3)))
    assert resource is None and shown is x
    assert runs(f) == [1]


def test_kept_exceptions_hold_no_old_values_of_a_variable():
    @compile_always
    def f(rows):
        errors, buffers = [], []
        for row in rows:
            buffer = np.ones(100) * 2
            buffers.append(weakref.ref(buffer))
            try:
                buffer[0] = float(row)
            except ValueError as error:
                errors.append(error)
        return errors, buffers

    errors, buffers = f(["bad"] * 40)
    assert len(errors) == 40
    assert [buffer() is not None for buffer in buffers] == [False] * 39 + [True]
    assert sum(runs(f)) > 0
