"""When compiled code is reused, and what is said when it is not."""

import collections
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import suture
from tests.support.arrays import vec
from tests.support.compiling import compile_always, line_of, runs

GAIN = 2


def scaled(x, mode="plain"):
    return x * GAIN if mode == "plain" else -x


@pytest.mark.parametrize(
    ("arguments", "guard"),
    [
        ((vec(5), "plain"), "x.shape[0] == 4 (now 5)"),
        ((vec().astype(np.float32), "plain"), "x.dtype == float64 (now float32)"),
        ((np.ones((2, 2)), "plain"), "x.ndim == 1 (now 2)"),
        ((vec(8)[::2], "plain"), "x.strides[0] == 8 (now 16)"),
        ((vec(), "other"), "mode == 'plain' (now 'other')"),
    ],
)
def test_a_miss_names_the_guard_with_both_values(arguments, guard):
    f = compile_always(scaled)
    f(vec(), "plain")
    assert_array_equal(f(*arguments), scaled(*arguments))
    [recompile] = suture.report(f).recompiles
    assert (recompile.guard, recompile.filename, recompile.lineno) == (guard, __file__, line_of(scaled, 0))
    assert guard.partition(" (now")[0] in suture.report(f).regions[0].guards


def test_a_miss_of_a_condition_has_both_values_too():
    f = compile_always(lambda x: x + 1 if len(x) > 4 else x - 1, dynamic=True)
    f(vec(8)), f(vec(3))
    assert suture.report(f).recompiles[0].guard.endswith(" (now x.shape[0] = 3, was 8)")


def test_a_value_without_a_name_is_known_by_its_line():
    hidden = suture.disable(np.copy)
    f = compile_always(lambda x: hidden(x) + 1)
    f(vec()), f(vec(5))
    assert suture.report(f).recompiles[0].guard == f"<value 1 on line {line_of(f, 0)}>.shape[0] == 4 (now 5)"


def test_a_changed_global_recompiles_once(monkeypatch):
    f = compile_always(scaled)
    for gain in range(2, 9):
        monkeypatch.setitem(globals(), "GAIN", gain)
        assert_array_equal(f(vec()), vec() * gain)
    assert runs(f) == [1, 6]
    assert [item.guard for item in suture.report(f).recompiles] == ["GAIN == 2 (now 3)"]


def test_floats_never_recompile():
    f = compile_always(lambda x, k: x * (k / 2))
    for k in (1.0, 2.5, -0.0, float("inf")):
        assert_array_equal(f(vec(), k), vec() * (k / 2))
    assert runs(f) == [4]


@pytest.mark.parametrize(("dynamic", "expected"), [(None, [1, 4]), (True, [5]), (False, [1] * 5)])
def test_sizes_turn_symbolic_as_asked(dynamic, expected):
    f = compile_always(lambda x: x[1:] / x.shape[0] + x[:-1].sum(), dynamic=dynamic)
    for n in range(5, 10):
        assert_array_equal(f(vec(n)), f.__wrapped__(vec(n)))
    assert runs(f) == expected


def test_what_is_not_read_is_not_guarded():
    f = compile_always(lambda x, other, log: (x + 1, other, log.append(1)))
    log = []
    for other in (1, "text", vec(), None, [2]):
        assert f(vec(), other, log)[1] is other
    assert (runs(f), log) == ([5], [1] * 5)


def test_past_the_limit_calls_run_uncompiled_after_one_warning():
    f = compile_always(lambda x: x + 1, dynamic=False, options={"recompile_limit": 2})
    with pytest.warns(suture.RecompileLimitWarning, match=r"x.shape\[0\] == 3 \(now 4\)") as warned:
        for n in (2, 3, 4, 5, 2):
            assert_array_equal(f(vec(n)), vec(n) + 1)
    assert (len(warned), runs(f)) == (1, [2, 1])
    assert "recompile_limit" in suture.report(f).fallbacks[0].reason


def test_past_the_limit_fullgraph_raises_every_time():
    f = compile_always(lambda x: x + 1, fullgraph=True, dynamic=False, options={"recompile_limit": 1})
    f(vec(2))
    for _ in range(2):
        with pytest.raises(suture.RecompileLimitError, match="recompile_limit") as caught:
            f(vec(3))
    assert caught.value.code == "E001"
    assert_array_equal(f(vec(2)), vec(2) + 1)


def test_a_failed_check_is_a_side_exit_and_no_break():
    f = compile_always(lambda x, p: x**p, fullgraph=True)
    base = np.array([2, 3])
    assert_array_equal(f(base, np.array([2, 2])), [4, 9])
    with pytest.raises(ValueError, match="negative integer powers"):
        f(base, np.array([2, -2]))
    [region] = suture.report(f).regions
    assert (region.runs, region.side_exits, suture.report(f).breaks) == (2, 1, [])


@pytest.mark.parametrize(
    "update",
    [
        lambda c, x, i: c["list"].__setitem__(i, x * 2),
        lambda c, x, i: c["deque"].append(x + i),
        lambda c, x, i: x * c["list"].pop(),
        lambda c, x, i: x * sum(c["list"][i : i + 1][:1]),
        lambda c, x, i: c["dict"].setdefault(i, x * 2) + 1,
    ],
)
def test_a_change_to_a_container_guards_neither_its_length_nor_the_position(update):
    ours, theirs = ({"list": list(range(500)), "deque": collections.deque(maxlen=9), "dict": {}} for _ in range(2))
    f = compile_always(update, fullgraph=True)
    for i in range(20):
        assert_array_equal(f(ours, vec(), i), update(theirs, vec(), i))
    assert (repr(ours), sum(runs(f))) == (repr(theirs), 20)
    assert len(runs(f)) <= 3


def test_a_class_attribute_is_written_at_the_exit():
    class Counter:
        count = 0

    @compile_always(fullgraph=True)
    def f(x):
        Counter.count += 1
        return x * Counter.count + Counter().count

    assert [f(vec())[0] for _ in range(4)] == [2, 4, 6, 8]
    assert (Counter.count, runs(f)) == (4, [1, 3])


def test_a_key_with_slots_is_not_kept_alive():
    died = []

    class Key:
        __slots__ = ()

        def __del__(self):
            died.append(True)

    f = compile_always(lambda x, key: x * {key: 2}[key], fullgraph=True)
    f(vec(), Key())
    assert (died, runs(f)) == ([True], [1])


def test_many_guards_see_each_change_to_a_dict():
    class Layer:
        def __init__(self):
            self.scale, self.hooks = 2, {}

    def apply(x, layers):
        for layer in layers:
            x = x + layer.scale + len(layer.hooks) + getattr(layer, "shift", 0)
        return x

    layers = [Layer() for _ in range(20)]
    compiled = compile_always(apply, options={"recompile_limit": 20}, dynamic=False)
    changes = [
        lambda: None,
        lambda: setattr(layers[3], "scale", 5),
        lambda: setattr(layers[7], "shift", 1),
        lambda: layers[9].hooks.update(a=1),
        lambda: setattr(layers[9], "hooks", {}),
        lambda: setattr(layers[11], "__dict__", {"scale": 7, "hooks": {}}),
        lambda: layers.__setitem__(3, Layer()),
        lambda: delattr(layers[7], "shift"),
    ]
    for change in changes:
        change()
        for _ in range(3):
            assert compiled(vec(), layers).tolist() == apply(vec(), layers).tolist()
    assert sum(runs(compiled)) == 3 * len(changes)


def chain_of(length):
    class Base:
        gain = 1

    class Link(Base):
        def __init__(self, rest):
            self.rest, self.table, self.seen = rest, {"shift": 1}, []

    head = None
    for _ in range(length):
        head = Link(head)
    return head


def links_of(link):
    return [] if link is None else [link, *links_of(link.rest)]


def walk(x, link):
    while link is not None:
        x = x * link.gain + link.table["shift"] + len(link.seen)
        link = link.rest
    return x


@pytest.mark.parametrize("depth", [0, 7, 39])
@pytest.mark.parametrize(
    "change",
    [
        lambda link: link.table.update(shift=3),
        lambda link: setattr(link, "gain", 2),
        lambda link: setattr(type(link), "gain", 2),
        lambda link: setattr(type(link).__base__, "gain", 2),
        lambda link: setattr(type(link), "gain", property(lambda _: 2)),
        lambda link: setattr(link, "__class__", type("Other", (type(link),), {"gain": 2})),
        lambda link: setattr(link, "__dict__", vars(link) | {"table": {"shift": 3}}),
        lambda link: setattr(link, "rest", chain_of(1)),
        lambda link: link.seen.append(1),
    ],
)
def test_many_guards_see_a_change_at_any_depth(change, depth):
    head, compiled = chain_of(40), compile_always(walk, fullgraph=True, dynamic=False)
    for step in range(6):
        if step == 3:
            change(links_of(head)[depth])
        assert compiled(vec(), head).tolist() == walk(vec(), head).tolist()
    assert runs(compiled) == [3, 3]


def test_many_guards_follow_objects_that_are_replaced_by_equal_ones():
    head, compiled = chain_of(40), compile_always(walk, fullgraph=True, dynamic=False)
    expected = walk(vec(), head).tolist()
    for link in links_of(head)[::-1]:
        link.table, link.__dict__ = dict(link.table), dict(vars(link))
        assert compiled(vec(), head).tolist() == compiled(vec(), head).tolist() == expected
    assert runs(compiled) == [80]


def test_many_guards_see_a_written_dict_become_one_that_is_read():
    def write_and_walk(x, table, link):
        table["shift"] = 5
        return walk(x, link)

    head, compiled = chain_of(20), compile_always(write_and_walk, fullgraph=True, dynamic=False)
    for _ in range(3):
        before = compiled(vec(), {"shift": 1}, head)
    assert compiled(vec(), links_of(head)[9].table, head).tolist() == (before + 4).tolist()
    assert runs(compiled) == [3, 1]


def test_many_guards_see_an_attribute_whose_old_value_is_being_freed():
    class Settings:
        pass

    def weigh(x, settings):
        return x * settings.weights + sum([getattr(settings, name) for name in names])

    settings, names, compiled, seen = (
        Settings(),
        [f"a{i}" for i in range(40)],
        compile_always(weigh, fullgraph=True),
        [],
    )
    for name in names:
        setattr(settings, name, 0)
    for step in range(100):
        weights = np.full(1, step)
        weakref.finalize(weights, lambda: seen.append(compiled(np.ones(1), settings)[0])).atexit = False
        settings.weights = weights
        del weights
        assert compiled(np.ones(1), settings)[0] == compiled(np.ones(1), settings)[0] == step
    assert seen == list(range(1, 100))
