"""Functions that the tracer implements itself. Their bodies give their meaning when they are not traced."""

import collections
import gc
from collections.abc import Callable
from typing import Any, NoReturn

# This sentinel marks an absent attribute or argument, or the end of an iteration.
NOTHING: Any = object()


def is_compiling() -> bool:
    """Return whether this call is part of a compiled region."""
    return False


def graph_break() -> None:
    """End the compiled region here. Outside compiled code, do nothing."""


def mark_while_tracing(array: Any, marks: tuple[tuple[int, int, int, int], ...]) -> None:
    """Applies marks to an input that the region has not yet used."""


def lookup(cls: type, name: str) -> Any:
    """Returns the unbound attribute from the first class in the MRO that has it, or `NOTHING`."""
    for base in type.__dict__["__mro__"].__get__(cls):
        if name in (attributes := type.__dict__["__dict__"].__get__(base)):
            return attributes[name]
    return NOTHING


def is_subtype(cls: type, base: type) -> bool:
    return type.__subclasscheck__(base, cls)


def same_item(a: Any, b: Any) -> bool:
    """Tests equality as containers do, with identity first."""
    return a is b or bool(a == b)


def set_slot(instance: Any, descriptor: Any, value: Any) -> None:
    descriptor.__set__(instance, value)


def emulating(cls: type, implementation: Any) -> Any:
    """Makes the traced program see a generator or function as an instance of the builtin class `cls`."""
    return implementation


def confined_to_region(instance: Any) -> Any:
    """Marks an instance that must not outlive its region. If it would, the call that made it is left to CPython."""
    return instance


def limit_deque(self: collections.deque[Any], maxlen: int | None) -> None:
    """Empties the deque, and sets its `maxlen`."""
    collections.deque.__init__(self, (), maxlen)


def proxied(proxy: Any) -> Any:
    """Returns the mapping behind a `mappingproxy`, or behind a view of a dict."""
    return gc.get_referents(proxy)[0]


def advance(iterator: Any) -> Any:
    return next(iterator, NOTHING)


def reverse_range(numbers: range) -> range:
    return numbers[::-1]


def resume(generator: Any, value: Any) -> tuple[bool, Any]:
    """Resumes a generator. Returns whether it has returned, and what it returned or yielded."""
    try:
        return False, generator.send(value) if hasattr(generator, "send") else next(generator)
    except StopIteration as stop:
        return True, stop.value


def throw_into(generator: Any, error: BaseException) -> tuple[bool, Any]:
    try:
        return False, generator.throw(error)
    except StopIteration as stop:
        return True, stop.value


def folded(builtin: Callable[..., Any], items: Any, rest: tuple[Any, ...]) -> Any:
    """Returns `builtin(items, *rest)` if all are plain values that guards can compute with.

    It may always decline, by returning `NOTHING`.
    """
    return NOTHING


def keys_of(container: Any) -> list[Any]:
    """Returns the keys of a dict in their order, or those of a set in any order."""
    return list(dict.keys(container) if isinstance(container, dict) else container)


def sorted_order(keys: list[Any], reverse: bool) -> list[int]:
    return sorted(range(len(keys)), key=keys.__getitem__, reverse=reverse)


def fail(error: type[Exception], action: Callable[[], object]) -> NoReturn:
    """Raises `error` by running an action that is known to raise it, so that the message is CPython's own."""
    action()
    raise error


def cannot_trace(what: str, subject: Any) -> NoReturn:
    """Leaves the routine's whole call to CPython, so it must come before any of the user's code is called."""
    raise AssertionError(f"{what} was not left to CPython")


def keys_of_getter(getter: Any) -> Any:
    """Returns the arguments that an `itemgetter` or `attrgetter` was made with."""
    return getter.__reduce__()[1]
