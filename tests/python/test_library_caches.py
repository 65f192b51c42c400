"""A library's `lru_cache` functions stay inside regions, and their caches end as they would without suture."""

import functools
import os
import urllib.parse

import numpy as np
import pytest

import suture
from tests.support.compiling import compile_always, runs
from tests.support.sameness import assert_same

LIBRARY = """
def length(text, scale=1):
    log.append(text)
    return len(text) * scale

def say(text):
    log.append(text)

def refuse(text):
    raise ValueError(text)
"""


def new_library(**options):
    """Its file name puts it in the standard library."""
    library = type(os)("library")
    library.log = []
    exec(compile(LIBRARY, os.path.join(os.path.dirname(os.__file__), "library.py"), "exec"), vars(library))
    for name in "length", "say", "refuse":
        setattr(library, name, functools.lru_cache(**options)(getattr(library, name)))
    return library


def asks_thrice(x, address):
    for _ in range(3):
        x = x + len(urllib.parse.urlsplit(address).path)
    return x * len(urllib.parse.urlsplit("b", scheme="a").scheme)


def asks_in_some_turns(x, address):
    for i in range(1000):
        x = x + 1
        if x[0] > 700 or i % 3 == 0:
            x = x + len(urllib.parse.urlsplit(address).path)
    return x


def asks_in_every_turn(x, address):
    for _ in range(1000):
        x = x + len(urllib.parse.urlsplit(address).path)
        if x[0] > 700:
            x = x / 2
    return x


@pytest.mark.parametrize("f", [asks_thrice, asks_in_some_turns, asks_in_every_turn])
def test_a_cache_counts_the_calls_that_the_program_makes(f):
    def counts(function):
        urllib.parse.urlsplit.cache_clear()
        results = [function(np.ones(size), address) for size in (3, 4, 5) for address in ("a/b", "a/bc")]
        return results, urllib.parse.urlsplit.cache_info()

    compiled = compile_always(f, fullgraph=True)
    assert_same(counts(compiled), counts(f))
    before = sum(runs(compiled))
    compiled(np.ones(5), "a/b")
    assert sum(runs(compiled)) == before + 1


@pytest.mark.parametrize("options", [{"maxsize": 2}, {"maxsize": 3, "typed": True}, {"maxsize": None}])
def test_entries_come_and_go_in_the_order_of_the_program(options):
    def f(x, library, text):
        length = library.length
        return x + length("a") + length(text, scale=2) + length("a") + length("bc", 3) + length(text, scale=2)

    def history(function):
        library, seen = new_library(**options), []
        for text in "a", "def", "def", "g", "a":
            seen += [function(np.ones(3), library, text), library.length(text), library.length.cache_info()]
        return seen, library.log

    compiled = compile_always(f, fullgraph=True)
    assert_same(history(compiled), history(f))
    assert sum(runs(compiled)) >= 5 and not suture.report(compiled).breaks


@pytest.mark.parametrize("index", [0, 3, 7])
def test_only_a_call_that_is_reached_changes_the_cache(index):
    def f(x, indices, library):
        picked = x[indices]
        for value in range(20):
            picked = picked + (int(indices[0]) * 2**62 + value) % 3  # This is a side exit for an index of 3.
        return picked * library.length("abc")

    def outcome(function):
        library = new_library(maxsize=4)
        try:
            return function(np.ones(4), np.array([index]), library), library.length.cache_info(), library.log
        except IndexError:
            return library.length.cache_info(), library.log

    compiled = compile_always(f, fullgraph=True)
    assert_same(outcome(compiled), outcome(f))
    assert sum(runs(compiled)) >= 1 and not suture.report(compiled).breaks


def test_a_function_for_its_effect_runs_only_on_a_path_that_is_taken():
    @compile_always(fullgraph=True)
    def f(x, library):
        total = 0.0
        for value in x:
            if value < 0:
                library.say("negative")
            total += value
        return total

    library = new_library()
    assert (f(np.ones(100), library), library.log) == (100, [])
    assert [f(-np.ones(100), library) for _ in range(2)] == [-100, -100]
    assert (library.log, library.say.cache_info()[:2], sum(runs(f))) == (["negative"], (199, 1), 4)


def test_a_function_for_its_effect_does_not_run_ahead_of_an_error():
    @compile_always(fullgraph=True)
    def f(x, indices, library):
        picked = x[indices]
        library.say("picked")
        return picked + 1

    library = new_library()
    with pytest.raises(IndexError):
        f(np.ones(2), np.array([5]), library)
    assert library.log == []
    assert [f(np.ones(2), np.array([0]), library)[0] for _ in range(2)] == [2, 2]
    assert (library.log, library.say.cache_info()[:2], runs(f)) == (["picked"], (1, 1), [2, 1, 1])


def test_a_call_that_is_never_reached_is_never_made():
    @compile_always(fullgraph=True)
    def f(x, library):
        total = 0.0
        for value in x:
            total += value
            if value < 0:
                total += library.length("abc")
        return total

    library = new_library()
    assert [f(np.ones(100), library) for _ in range(5)] == [100] * 5
    assert (library.log, library.length.cache_info().currsize) == ([], 0)
    assert [f(-np.ones(100), library) for _ in range(2)] == [200, 200]
    assert (library.length.cache_info()[:2], sum(runs(f))) == ((199, 1), 8)


def test_a_call_that_raises_counts_as_a_miss():
    @compile_always(fullgraph=True)
    def f(x, library):
        try:
            return x + library.refuse("a")
        except ValueError:
            return x + 1

    library = new_library()
    assert [f(np.ones(2), library)[0] for _ in range(3)] == [2, 2, 2]
    assert (library.refuse.cache_info()[:2], sum(runs(f))) == ((0, 3), 3)
