"""Corners of Python that a region must keep, or leave to CPython."""

import itertools
import operator
import pickle
import queue
import sys
import threading
import traceback
import types
import warnings

import numpy as np
import pytest

import suture
from tests.support.arrays import vec
from tests.support.compare import assert_like_plain
from tests.support.compiling import break_codes, compile_always, runs
from tests.support.sameness import assert_same


def agree(fn, make_arguments=tuple, **settings):
    compiled = compile_always(fn, **settings)
    for _ in range(2):
        assert_same(compiled(vec(20), *make_arguments()), fn(vec(20), *make_arguments()))
    return compiled


def peek(name):
    return sys._getframe(1).f_locals.get(name, "unbound")


@suture.disable
def peek_unseen(name):
    frame = sys._getframe(1)
    return (frame if frame.f_code.co_name == "f" else frame.f_back).f_locals.get(name, "unbound")


def test_a_callee_reads_the_temporaries_of_a_native_loop():
    def f(x):
        total = 0.0
        for i in range(len(x)):
            square = x[i] ** 2
            total += square
        return peek("i"), peek("square")

    assert runs(agree(f)) == [2]


def test_a_callee_reads_a_local_from_before_a_loop_after_another_break():
    def f(x):
        limit, total = x.mean(), 0.0  # noqa: F841
        for i in range(len(x)):
            total += x[i]
        suture.graph_break()
        return peek_unseen("limit")

    assert runs(agree(f)) == [2]


def test_a_break_does_not_cost_a_loop_whose_temporary_changes_shape():
    def f(x):
        total = 0.0
        for i in range(len(x)):
            head = x[:i] * 2
            total += head.sum()
        suture.graph_break()
        return total

    assert runs(agree(f)) == [2]


def test_a_write_to_the_dict_of_locals_lasts_as_it_does_in_cpython():
    def f(x):
        locals()["extra"] = 2
        return x * locals().get("extra", 1)

    def only_reads(x):
        return x * len("{x.ndim}".format(**locals())) * len(locals())

    def updates(x):
        locals().update(extra=2)
        return x * locals().get("extra", 1)

    agree(f)
    agree(updates)
    assert runs(agree(only_reads))


def test_the_text_of_a_scalar_follows_the_print_options():
    compiled = compile_always(lambda x: (x + 1, f"{(np.float64(0.5),)!r}"), fullgraph=True)
    assert compiled(vec())[1] == "(np.float64(0.5),)"
    with np.printoptions(legacy="1.25"):
        assert compiled(vec())[1] == "(0.5,)"
    assert runs(compiled) == [2]


def test_an_operation_on_plain_values_warns_on_each_call():
    number = np.complex128(1 + 2j)
    compiled = compile_always(lambda x: x * float(number))
    for _ in range(2):
        with pytest.warns(np.exceptions.ComplexWarning) as caught:
            compiled(vec())
        assert [warning.filename for warning in caught] == [__file__]
    with warnings.catch_warnings(action="error"), pytest.raises(np.exceptions.ComplexWarning):
        compiled(vec())
    assert runs(compiled) == [2]


@pytest.mark.parametrize("compute", [lambda a: sum([a, a]), lambda a: pow(a, 2), lambda a: divmod(a, 1e-9)[0]])
def test_an_operation_on_plain_values_warns_from_its_own_line_in_a_later_call(compute):
    def warnings_of(function):
        with warnings.catch_warnings(record=True, action="always") as caught:
            function(vec(), np.float64(1e308))
        return [(str(warning.message), warning.lineno) for warning in caught]

    def f(x, a):
        return x + compute(a)

    compiled = compile_always(f, fullgraph=True)
    compiled(vec(), np.float64(1))
    assert warnings_of(compiled) == warnings_of(f) != []
    assert runs(compiled) == [2]


@pytest.mark.parametrize("action", ["always", "error"])
def test_an_operation_on_plain_values_warns_once_and_in_its_turn(action):
    def f(x, a, seen):
        y = 1 / x
        seen.append("divided")
        return y + pow(a, 2) * len(seen[0])

    compiled = compile_always(f, fullgraph=True)
    for first in ("", "other"):
        compiled(vec(3), np.float64(1), [first])
    assert_like_plain(compiled, f, (np.arange(3.0) + (action == "error"), np.float64(1e308), [""]), warnings=action)
    assert suture.report(compiled).breaks == [] and sum(runs(compiled)) == 3


class Inbox:
    """An iterator that has items again after it has stopped."""

    def __init__(self):
        self.items = []

    def __iter__(self):
        return self

    def __next__(self):
        if not self.items:
            raise StopIteration
        return self.items.pop(0)


@pytest.mark.parametrize(
    "wrap",
    [
        enumerate,
        lambda source: zip(range(9), source, strict=False),
        lambda source: map(abs, source),
        lambda source: filter(None, source),
        lambda source: itertools.accumulate(source, initial=5),
        lambda source: itertools.compress(source, itertools.cycle((1, 0))),
        lambda source: itertools.takewhile(lambda item: item < 4, source),
        lambda source: itertools.dropwhile(lambda item: item != 2, source),
    ],
)
def test_a_builtin_iterator_asks_a_stopped_source_again(wrap):
    def f(x):
        inbox, batches = Inbox(), []
        items = wrap(inbox)
        for batch in [1, 2], [3, 4], [1]:
            inbox.items += batch
            batches.append(list(items))
        return x + 1, batches

    agree(f, fullgraph=True)


@pytest.mark.parametrize(
    "method", ["update", "difference_update", "isdisjoint", "issuperset", "issubset", "intersection", "union"]
)
@pytest.mark.parametrize("texts", [("1", "2", "x"), ("3", "1", "4")])
def test_a_method_of_a_set_takes_as_many_items_as_in_cpython(method, texts):
    def f(x, seen):
        source = iter(texts)
        try:
            result = getattr(seen, method)(int(text) for text in source)
        except ValueError:
            result = "raised"
        return x + 1, result, list(source), seen

    agree(f, lambda: [{1}], fullgraph=True)


def test_an_update_keeps_the_items_before_an_unhashable_one():
    def f(x, seen):
        try:
            seen.update([1, [], 2])
        except TypeError:
            return x * len(seen)

    assert runs(agree(f, lambda: [set()])) == [2]


class Hooked:
    def __getattr__(self, name):
        raise AttributeError("no such setting")


class Described:
    @property
    def gain(self):
        raise AttributeError("not yet known")


def __getattr__(name):
    raise AttributeError("not in this module")


@pytest.mark.parametrize("owner", [Hooked(), Described(), sys.modules[__name__]], ids=["hook", "property", "module"])
@pytest.mark.parametrize(
    "get",
    [lambda x: x.gain, lambda x: getattr(x, "gain"), lambda x: operator.attrgetter("gain")(x)],  # noqa: B009
)
def test_an_attribute_error_says_what_was_sought(owner, get):
    compiled = compile_always(lambda x: (x + 1) * get(owner))
    with pytest.raises(AttributeError) as caught:
        compiled(vec())
    assert (caught.value.name, caught.value.obj, runs(compiled)) == ("gain", owner, [1])


def test_a_caught_attribute_error_says_what_was_sought():
    def f(x, owner, name):
        y = x + 1
        try:
            return getattr(owner, name)
        except AttributeError as error:
            return y, error.name, error.obj is owner

    assert runs(agree(f, lambda: [Described(), "gain"])) == [2]


def test_a_lock_of_a_library_is_not_held_during_a_native_loop():
    def f(x, inbox, state):
        x = x + inbox.qsize()
        while not state.stop and x[0] < 1e9:
            x = x + 1
        return x

    def produce():
        for _ in range(20):
            threading.Event().wait(0.01)
            inbox.put(0)
        state.stop = True

    inbox, state, compiled = queue.Queue(), types.SimpleNamespace(stop=False), compile_always(f)
    compiled(vec() + 1e9 - 100, inbox, state)
    (thread := threading.Thread(target=produce)).start()
    assert compiled(vec(), inbox, state)[0] < 1e9
    thread.join()
    assert "lock" in suture.report(compiled).breaks[0].reason and runs(compiled)


def test_a_coroutine_that_is_never_awaited_warns():
    async def fetch():
        pass

    compiled = compile_always(lambda x: (fetch() is None) + x)
    with pytest.warns(RuntimeWarning, match="never awaited"):
        compiled(vec())
    assert runs(compiled) == [1]


def test_a_list_asks_for_the_length_of_its_source():
    class Source:
        def __init__(self):
            self.log = []

        def __iter__(self):
            return iter((1, 2))

    class Sized(Source):
        def __len__(self):
            self.log.append("len")
            return 2

    class Hinting(Source):
        def __length_hint__(self):
            self.log.append("hint")
            return 2

    def f(x, source):
        return x * len([*source]), source.log

    agree(f, lambda: [Sized()], fullgraph=True)
    assert runs(agree(f, lambda: [Hinting()]))


def test_a_sort_key_finds_the_list_empty_and_may_not_change_it():
    def f(x, items):
        lengths = []
        items.sort(key=lambda item: lengths.append(len(items)) or -item)
        try:
            items.sort(key=lambda item: items.append(0) or item)
        except ValueError:
            return x + 1, lengths, items

    agree(f, lambda: [[1, 3, 2]], fullgraph=True)


def test_a_dict_in_reverse_gives_its_present_values():
    def f(x, table):
        for value in reversed(table.values()):
            table["a"] += value
            x = x + value
        return x

    agree(f, lambda: [{"a": 1, "b": 2}], fullgraph=True)


def test_an_import_sees_the_regions_write_to_the_table_of_modules(monkeypatch):
    monkeypatch.setitem(sys.modules, "plugin", types.ModuleType("old"))

    @compile_always
    def f(x, module):
        sys.modules["plugin"] = module
        import plugin

        return x + 1, plugin

    assert f(vec(), new := types.ModuleType("new"))[1] is new
    assert runs(f) == [1] and len(break_codes(f)) == 1


def test_a_numpy_scalar_is_not_unpacked():
    def split(x):
        low, high = (x + 1).sum()
        return low, high

    with pytest.raises(TypeError, match=r"^cannot unpack non-iterable numpy\.float64 object$"):
        compile_always(split)(vec())
    assert runs() == [1]


def test_the_traceback_of_a_failed_import_has_no_frames_of_importlib():
    def load(x):
        x += 1
        import a_module_that_is_missing

        return a_module_that_is_missing

    with pytest.raises(ModuleNotFoundError) as raised:
        compile_always(load)(vec())
    assert traceback.extract_tb(raised.tb)[-1].name == "load" and runs() == [1]


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: np.asarray(x, float),
        lambda x: np.ascontiguousarray(x, "f8"),
        lambda x: np.asarray(x, x.dtype),
        lambda x: np.asarray(x),
        lambda x: x.astype(float, copy=False),
    ],
)
def test_an_unpickled_array_is_converted_to_itself_only_where_numpy_does_so(convert):
    def f(x):
        y = convert(x)
        return y is x, y + 1

    compiled = compile_always(f, fullgraph=True)
    for x in (vec(), pickle.loads(pickle.dumps(vec()))):
        assert_same(compiled(x), f(x))
    assert sum(runs(compiled)) == 2
