"""Routines for Python's object protocols, which call special methods and check their results."""

import operator
import sys
from collections.abc import Callable
from types import CodeType, FunctionType, GenericAlias, MethodDescriptorType, WrapperDescriptorType
from typing import Any, NoReturn

from .intrinsics import NOTHING, advance, cannot_trace, emulating, fail, is_subtype, lookup, same_item
from .registry import stands_for

_IMMUTABLE_TYPE = 1 << 8
_HAS_DOCSTRING = 1 << 26
_FLAGS_DOCSTRINGS = sys.version_info >= (3, 14)


def type_name(value: Any) -> str:
    """Returns the name of the value's type, as CPython's error messages give it."""
    cls = type(value)
    is_qualified = cls.__flags__ & _IMMUTABLE_TYPE and cls.__module__ != "builtins"
    return f"{cls.__module__}.{cls.__name__}" if is_qualified else cls.__name__


def has_special(value: Any, name: str) -> bool:
    return lookup(type(value), name) is not NOTHING


def call_descriptor(method: Any, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    kind = type(method)
    if kind is FunctionType or kind is WrapperDescriptorType or kind is MethodDescriptorType:
        return method(self, *args, **kwargs)
    bind = lookup(kind, "__get__")
    return (method if bind is NOTHING else bind(method, self, type(self)))(*args, **kwargs)


def call_special(self: Any, name: str, *args: Any) -> Any:
    return call_descriptor(lookup(type(self), name), self, *args)


def reject_result(self: Any, name: str, result: Any, ask: Callable[[Any], object]) -> NoReturn:
    """Raises CPython's own error for a special method's invalid result, by repeating `ask` on a test double."""
    fail(TypeError, lambda: ask(double_of(type(self), name, result)))


def double_of(cls: type, name: str, result: Any) -> Any:
    """Returns an object whose class is named like `cls` and has one special method, which returns `result`."""
    attributes = {"__module__": cls.__module__, "__qualname__": cls.__qualname__, name: lambda *_: result}
    return type(cls.__name__, (), attributes)()


@stands_for(type.__dict__["__call__"])
def construct(cls: Any, /, *args: Any, **kwargs: Any) -> Any:
    instance = cls.__new__(cls, *args, **kwargs)
    if is_subtype(type(instance), cls):
        result = call_descriptor(lookup(type(instance), "__init__"), instance, *args, **kwargs)
        if result is not None:
            raise TypeError(f"__init__() should return None, not '{type_name(result)}'")
    return instance


def get_or_ask_hook(self: Any, name: str) -> Any:
    hook = lookup(type(self), "__getattr__")
    try:
        return call_special(self, "__getattribute__", name)
    except AttributeError:
        pass
    return call_descriptor(hook, self, name)


def get_by_name(self: Any, name: str) -> Any:
    """Calls `getattr`. The interpreter knows this routine by name, and fills in an AttributeError from it."""
    return getattr(self, name)


def subscript_class(cls: Any, key: Any) -> Any:
    if cls is type:
        return GenericAlias(cls, key)
    method = getattr(cls, "__class_getitem__", None)
    if method is None:
        fail(TypeError, lambda: cls[key])
    return method(key)


def module_of(enclosing: FunctionType) -> Any:
    return enclosing.__globals__.get("__name__")


def docstring_of(code: CodeType) -> str | None:
    if _FLAGS_DOCSTRINGS and not code.co_flags & _HAS_DOCSTRING:
        return None
    return code.co_consts[0] if code.co_consts and type(code.co_consts[0]) is str else None


def length(self: Any) -> int:
    count = operator.index(call_special(self, "__len__"))
    if count < 0:
        raise ValueError("__len__() should return >= 0")
    # This tests `count >= 2**63`, a constant that a symbolic size cannot be compared with.
    if count // (1 << 32) >= 1 << 31:
        raise OverflowError("cannot fit 'int' into an index-sized integer")
    return count


def truth(self: Any) -> bool:
    if not has_special(self, "__bool__"):
        return len(self) > 0
    result = call_special(self, "__bool__")
    if type(result) is not bool:
        reject_result(self, "__bool__", result, bool)
    return result


def is_iterable(value: Any) -> bool:
    return has_special(value, "__iter__") or has_special(value, "__getitem__")


def contains(container: Any, item: Any) -> bool:
    method = lookup(type(container), "__contains__")
    if method is None or (method is NOTHING and not is_iterable(container)):
        fail(TypeError, lambda: item in container)
    if method is not NOTHING:
        return bool(call_descriptor(method, container, item))
    for candidate in container:  # noqa: SIM110
        if same_item(candidate, item):
            return True
    return False


def format_of(value: Any, spec: str) -> str:
    text = call_special(value, "__format__", spec)
    if not isinstance(text, str):
        reject_result(value, "__format__", text, format)
    return text


@stands_for(object.__format__)
def _format_object(self: Any, spec: str, /) -> str:
    if spec != "":
        fail(TypeError, lambda: object.__format__(self, spec))
    return str(self)


@stands_for(object.__str__)
def _str_object(self: Any, /) -> str:
    return repr(self)


@stands_for(object.__ne__)
def _not_equal(self: Any, other: Any, /) -> Any:
    equal = call_special(self, "__eq__", other)
    return equal if equal is NotImplemented else not equal


def _by_index(sequence: Any) -> Any:
    index = 0
    while True:
        try:
            item = sequence[index]
        except (IndexError, StopIteration):
            return
        yield item
        index += 1


class _Indexable:
    def __getitem__(self, index: int) -> None: ...


_SEQUENCE_ITERATOR = type(iter(_Indexable()))


def _iterate_by_index(sequence: Any) -> Any:
    if type(lookup(type(sequence), "__getitem__")) is not FunctionType:
        cannot_trace("iteration", sequence)
    return emulating(_SEQUENCE_ITERATOR, _by_index(sequence))


def iterate(iterable: Any) -> Any:
    method = lookup(type(iterable), "__iter__")
    if method is None or not is_iterable(iterable):
        fail(TypeError, lambda: iter(iterable))
    if method is NOTHING:
        return _iterate_by_index(iterable)
    iterator = call_descriptor(method, iterable)
    if not has_special(iterator, "__next__"):
        reject_result(iterable, "__iter__", iterator, iter)
    return iterator


def call_next(iterator: Any) -> Any:
    try:
        return call_special(iterator, "__next__")
    except StopIteration:
        return NOTHING


def send(receiver: Any, value: Any) -> tuple[bool, Any]:
    if value is None and type(lookup(type(receiver), "__next__")) is WrapperDescriptorType:
        item = advance(receiver)
        return (True, None) if item is NOTHING else (False, item)
    try:
        return False, call_special(receiver, "__next__") if value is None else receiver.send(value)
    except StopIteration as stop:
        return True, stop.value
