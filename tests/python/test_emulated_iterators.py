"""A builtin iterator that the program can get hold of is the real one, whatever has ended the region."""

import numpy as np
import pytest

import suture
from tests.support.arrays import vec
from tests.support.compiling import break_codes, compile_always, runs
from tests.support.sameness import assert_same


class Inbox:
    """This iterator has items again after it has stopped."""

    def __init__(self):
        self.items, self.starts = [], 0

    def __iter__(self):
        suture.graph_break()
        self.starts += 1
        return self

    def __next__(self):
        if not self.items:
            raise StopIteration
        return self.items.pop(0)


@pytest.mark.parametrize("wrap", [enumerate, lambda x: map(abs, x), lambda x: zip(range(9), x, strict=False)])
def test_a_break_in_the_iter_of_a_source(wrap):
    def f(x, inbox):
        y, items = x + 1, wrap(inbox)
        first = list(items)
        inbox.items += [1, 2]
        return y, type(items), first, list(items), inbox.starts

    compiled = compile_always(f)
    for _ in range(2):
        assert_same(compiled(vec(), Inbox()), f(vec(), Inbox()))
    assert runs(compiled) == [2] and break_codes(compiled)


def held_in_list(x, counts):
    held = [map(abs, (1, -2))]
    x[0] = 0
    big = int(counts[0]) * int(counts[1])
    return type(held[0]).__name__, list(held[0]), big


def held_in_cell(x, counts):
    items = zip((1, 2), (3, 4), strict=True)
    x[0] = 0
    big = int(counts[0]) * int(counts[1])
    return (lambda: (type(items).__name__, list(items)))(), big


def as_operand(x, counts):
    x[0] = 0
    return (lambda items, big: (type(items).__name__, big))(map(abs, (1, -2)), int(counts[0]) * int(counts[1]))


@pytest.mark.parametrize("f", [held_in_list, held_in_cell, as_operand])
def test_a_side_exit_does_not_hand_out_a_generator(f):
    compiled = compile_always(f)
    for count in 3, 1 << 40:
        assert compiled(vec(), np.full(2, count)) == f(vec(), np.full(2, count))
    assert runs(compiled)


def test_a_for_goes_on_after_a_side_exit():
    def f(x, counts):
        total = 1
        for i, (a, count) in enumerate(zip(x, counts, strict=True)):
            x[i] = a + 1
            total *= int(count)
        return x, total

    compiled = compile_always(f, fullgraph=True)
    assert_same(compiled(vec(20), np.full(20, 99)), f(vec(20), np.full(20, 99)))
    assert suture.report(compiled).regions[0].side_exits == 1


@pytest.mark.parametrize("key", ["c", "new"])
@pytest.mark.parametrize("view", [dict.items, lambda table: reversed(table.items())])
def test_a_for_over_a_dict_sees_its_changes_after_a_side_exit(key, view):
    def f(x, counts, table):
        x[0], seen = 0, []
        table["b"] = 5
        try:
            for item in view(table):
                seen.append((item, int(counts[0]) * int(counts[len(seen) % 2])))
                table[key if len(seen) == 2 else "c"] = len(seen)
        except RuntimeError as error:
            seen.append(str(error))
        return seen

    def call(function):
        return function(vec(), np.array([1 << 30, 1 << 40]), dict.fromkeys("abcde", 0))

    compiled = compile_always(f)
    assert call(compiled) == call(f)
    assert key == "new" or suture.report(compiled).regions[0].side_exits == 1


def swap_key(table, key):
    if key == "c":
        table.pop("a", None)
        table["z"] = 9


def move_key(table, key):
    if key == "c":
        table["a"] = table.pop("a")


def shrink_at_end(table, key):
    if key == "a":
        del table["b"]


@pytest.mark.parametrize("change", [swap_key, move_key, shrink_at_end])
@pytest.mark.parametrize("keys", ["abc", "abcde", "eadbc"])
def test_a_dict_that_changes_while_it_is_iterated_in_reverse(change, keys):
    def f(x, table):
        y, seen = x + 1, []
        try:
            for key in reversed(table):
                seen.append(key)
                change(table, key)
        except RuntimeError as error:
            seen.append(str(error))
        return y, seen

    compiled = compile_always(f)
    assert_same(compiled(vec(), dict.fromkeys(keys, 1)), f(vec(), dict.fromkeys(keys, 1)))
    assert runs(compiled) == [1]
