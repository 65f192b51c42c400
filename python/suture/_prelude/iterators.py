"""Emulates the builtin iterators with generators.

As the builtins do, each routine checks its arguments and calls `iter` at once, before any item is asked for.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterator
from types import FunctionType
from typing import Any

import numpy as np

from .intrinsics import NOTHING, advance, cannot_trace, emulating, fail, lookup, reverse_range
from .protocols import call_special
from .registry import restarts, stands_for

_LIST_REVERSED = type(reversed([0]))


def _iterators(iterables: tuple[Any, ...]) -> list[Any]:
    return [iter(iterable) for iterable in iterables]


# The tracer converts `numbered` and `zipped` to and from the builtins, by their first two locals.
@restarts
def numbered(count: int, iterator: Any) -> Iterator[tuple[int, Any]]:
    while (item := advance(iterator)) is not NOTHING:
        count += 1
        yield count - 1, item


@stands_for(enumerate)
def _enumerate(iterable: Any, start: Any = 0) -> Any:
    return emulating(enumerate, numbered(operator.index(start), iter(iterable)))


@restarts
def zipped(iterators: list[Any], strict: bool) -> Iterator[tuple[Any, ...]]:
    while iterators:
        row: list[Any] = []
        for iterator in iterators:
            if (item := advance(iterator)) is NOTHING:
                if strict:
                    _check_ends_together(iterators, len(row))
                return
            row.append(item)
        yield tuple(row)


def _check_ends_together(iterators: list[Any], ended: int) -> None:
    for position in range(ended or 1, len(iterators)):
        if ended or advance(iterators[position]) is not NOTHING:
            others = "argument 1" if position == 1 else f"arguments 1-{position}"
            raise ValueError(f"zip() argument {position + 1} is {'shorter' if ended else 'longer'} than {others}")


@stands_for(zip)
def _zip(*iterables: Any, strict: bool = False) -> Any:
    return emulating(zip, zipped(_iterators(iterables), bool(strict)))


@restarts
def _applied(function: Any, rows: Any) -> Iterator[Any]:
    while (row := advance(rows)) is not NOTHING:
        yield function(*row)


@stands_for(map)
def _map(function: Any, first: Any, /, *others: Any, **options: Any) -> Any:
    if options:
        cannot_trace("`map` with options", first)
    return emulating(map, _applied(function, zipped(_iterators((first, *others)), False)))


@stands_for(itertools.starmap)
def _starmap(function: Any, iterable: Any, /) -> Any:
    return emulating(itertools.starmap, _applied(function, iter(iterable)))


@restarts
def _chosen(test: Any, iterator: Any, wanted: bool) -> Iterator[Any]:
    while (item := advance(iterator)) is not NOTHING:
        if bool(item if test is None else test(item)) == wanted:
            yield item


@stands_for(filter)
def _filter(test: Any, iterable: Any, /) -> Any:
    return emulating(filter, _chosen(test, iter(iterable), True))


@stands_for(itertools.filterfalse)
def _filter_false(test: Any, iterable: Any, /) -> Any:
    return emulating(itertools.filterfalse, _chosen(test, iter(iterable), False))


def _backwards(sequence: Any, count: int) -> Iterator[Any]:
    while 0 < count <= len(sequence):
        count -= 1
        yield sequence[count]


@stands_for(reversed)
def _reversed(sequence: Any, /) -> Any:
    cls = type(sequence)
    if cls is range:
        return iter(reverse_range(sequence))
    method = lookup(cls, "__reversed__")
    if cls is list:
        return emulating(_LIST_REVERSED, _backwards(sequence, len(sequence)))
    if method is not NOTHING and method is not None:
        return call_special(sequence, "__reversed__")
    getter = lookup(cls, "__getitem__")
    if method is None or getter is NOTHING:
        fail(TypeError, lambda: reversed(sequence))
    if type(getter) is not FunctionType and not isinstance(sequence, tuple | str | bytes | np.ndarray):
        cannot_trace("`reversed()`", sequence)
    return emulating(reversed, _backwards(sequence, len(sequence)))


def _chained(iterables: Any) -> Iterator[Any]:
    while (iterable := advance(iterables)) is not NOTHING:
        for item in iterable:  # noqa: UP028
            yield item


@stands_for(itertools.chain)
def _chain(*iterables: Any) -> Any:
    return emulating(itertools.chain, _chained(iter(iterables)))


@stands_for(vars(itertools.chain)["from_iterable"])
def _chain_from(cls: type, iterables: Any, /) -> Any:
    if cls is not itertools.chain:
        cannot_trace("`from_iterable`", cls)
    return emulating(itertools.chain, _chained(iter(iterables)))


def _natural(value: Any, what: str) -> int:
    if type(value) is not int or value < 0:
        cannot_trace(what, value)
    return value


def _products(pools: list[tuple[Any, ...]], start: tuple[Any, ...]) -> Iterator[tuple[Any, ...]]:
    if len(start) == len(pools):
        yield start
        return
    for item in pools[len(start)]:
        yield from _products(pools, (*start, item))


@stands_for(itertools.product)
def _product(*iterables: Any, repeat: int = 1) -> Any:
    _natural(repeat, "`repeat=`")
    return emulating(itertools.product, _products([tuple(iterable) for iterable in iterables] * repeat, ()))


def _selections(pool: tuple[Any, ...], count: int, ordered: bool, start: tuple[int, ...]) -> Iterator[tuple[Any, ...]]:
    if len(start) == count:
        yield tuple([pool[position] for position in start])
        return
    for position in range(0 if ordered or not start else start[-1] + 1, len(pool)):
        if position not in start:
            yield from _selections(pool, count, ordered, (*start, position))


@stands_for(itertools.combinations)
def _combinations(iterable: Any, r: int) -> Any:
    _natural(r, "`r=`")
    return emulating(itertools.combinations, _selections(tuple(iterable), r, False, ()))


@stands_for(itertools.permutations)
def _permutations(iterable: Any, r: int | None = None) -> Any:
    _natural(0 if r is None else r, "`r=`")
    pool = tuple(iterable)
    return emulating(itertools.permutations, _selections(pool, len(pool) if r is None else r, True, ()))


@stands_for(itertools.repeat)
def _repeat(object: Any, times: Any = NOTHING) -> Any:
    def items(left: int | None) -> Iterator[Any]:
        while left is None or (left := left - 1) >= 0:
            yield object

    return emulating(itertools.repeat, items(None if times is NOTHING else operator.index(times)))


@stands_for(itertools.count)
def _count(start: Any = 0, step: Any = 1) -> Any:
    def items(value: Any) -> Iterator[Any]:
        while True:
            yield value
            value = value + step

    for number in (start, step):
        if type(number) is not int and type(number) is not float:
            cannot_trace("`count()`", number)
    return emulating(itertools.count, items(start))


@stands_for(itertools.cycle)
def _cycle(iterable: Any, /) -> Any:
    def items(iterator: Any) -> Iterator[Any]:
        seen = []
        while (item := advance(iterator)) is not NOTHING:
            seen.append(item)
            yield item
        while seen:
            yield from seen

    return emulating(itertools.cycle, items(iter(iterable)))


@stands_for(itertools.islice)
def _islice(iterable: Any, /, *bounds: Any) -> Any:
    def items(iterator: Any, wanted: int, stop: int | None, step: int) -> Iterator[Any]:
        position = 0
        while (position < wanted or stop is None or position < stop) and (item := advance(iterator)) is not NOTHING:
            position += 1
            if position > wanted:
                wanted = wanted + step if stop is None else min(wanted + step, stop)
                yield item

    where = slice(*bounds)
    for bound in bounds:
        _natural(0 if bound is None else bound, "a bound of `islice`")
    if where.step == 0:
        fail(ValueError, lambda: itertools.islice((), *bounds))
    return emulating(itertools.islice, items(iter(iterable), where.start or 0, where.stop, where.step or 1))


@restarts
def _totals(iterator: Any, add: Any, total: Any, is_due: bool) -> Iterator[Any]:
    if is_due:
        is_due = False
        yield total
    while (item := advance(iterator)) is not NOTHING:
        total = item if total is NOTHING else total + item if add is None else add(total, item)
        yield total


@stands_for(itertools.accumulate)
def _accumulate(iterable: Any, func: Any = None, *, initial: Any = None) -> Any:
    totals = _totals(iter(iterable), func, NOTHING if initial is None else initial, initial is not None)
    return emulating(itertools.accumulate, totals)


@stands_for(itertools.pairwise)
def _pairwise(iterable: Any, /) -> Any:
    def items(iterator: Any) -> Iterator[Any]:
        previous = advance(iterator)
        while previous is not NOTHING and (item := advance(iterator)) is not NOTHING:
            yield previous, item
            previous = item

    return emulating(itertools.pairwise, items(iter(iterable)))


@restarts
def _taken(test: Any, iterator: Any, is_taking: bool) -> Iterator[Any]:
    while is_taking and (item := advance(iterator)) is not NOTHING:
        if test(item):
            yield item
        else:
            is_taking = False


@stands_for(itertools.takewhile)
def _take_while(test: Any, iterable: Any, /) -> Any:
    return emulating(itertools.takewhile, _taken(test, iter(iterable), True))


@restarts
def _not_dropped(test: Any, iterator: Any, is_dropping: bool) -> Iterator[Any]:
    while (item := advance(iterator)) is not NOTHING:
        is_dropping = is_dropping and bool(test(item))
        if not is_dropping:
            yield item


@stands_for(itertools.dropwhile)
def _drop_while(test: Any, iterable: Any, /) -> Any:
    return emulating(itertools.dropwhile, _not_dropped(test, iter(iterable), True))


@restarts
def _selected(rows: Any) -> Iterator[Any]:
    while (row := advance(rows)) is not NOTHING:
        if row[1]:
            yield row[0]


@stands_for(itertools.compress)
def _compress(data: Any, selectors: Any) -> Any:
    return emulating(itertools.compress, _selected(zipped(_iterators((data, selectors)), False)))


@stands_for(itertools.zip_longest)
def _zip_longest(*iterables: Any, fillvalue: Any = None) -> Any:
    def rows(iterators: list[Any]) -> Iterator[Any]:
        active = len(iterators)
        while active:
            row = []
            for position, iterator in enumerate(iterators):
                item = fillvalue if iterator is None else advance(iterator)
                if item is NOTHING:
                    item, iterators[position], active = fillvalue, None, active - 1
                    if not active:
                        return
                row.append(item)
            yield tuple(row)

    return emulating(itertools.zip_longest, rows(_iterators(iterables)))
