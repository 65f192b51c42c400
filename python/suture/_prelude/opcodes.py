"""Routines for the CPython instructions that do not map to a single one of suture's."""

from __future__ import annotations

import builtins
import importlib.util
import inspect
import sys
from types import CoroutineType, FunctionType, GeneratorType, ModuleType
from typing import Any, NoReturn

from .intrinsics import NOTHING, advance, fail, is_subtype
from .protocols import call_special, has_special, is_iterable, reject_result, type_name

_IMPORT = builtins.__import__
_SEQUENCE_FLAG = 1 << 5
_MAPPING_FLAG = 1 << 6
_MATCHES_SELF_FLAG = 1 << 22
_COUNTS_EXCESS = sys.version_info >= (3, 14)


def dict_of_keys(*values: Any) -> dict[Any, Any]:
    """Builds a dict from values that are followed by the tuple of their keys."""
    result: dict[Any, Any] = {}
    for position in range(len(values) - 1):
        result[values[-1][position]] = values[position]
    return result


def extend_list(items: Any, target: list[Any]) -> None:
    if not is_iterable(items):
        fail(TypeError, lambda: [*items])
    target.extend(items)


def update_dict(mapping: Any, target: dict[Any, Any]) -> None:
    if type(mapping) is not dict and not hasattr(mapping, "keys"):
        fail(TypeError, lambda: {**mapping})
    target.update(mapping)


def merge_keywords(mapping: Any, target: dict[Any, Any], callee: Any) -> None:
    if type(mapping) is not dict and not hasattr(mapping, "keys"):
        fail(TypeError, lambda: callee(**mapping))
    for key in mapping.keys():  # noqa: SIM118
        if key in target:
            _reject_keyword(callee, key)
        target[key] = mapping[key]


def _reject_keyword(callee: Any, key: Any) -> NoReturn:
    fail(TypeError, lambda: callee(**{key: None}, **{key: None}))


def reject_star_argument(callee: Any, argument: Any) -> NoReturn:
    fail(TypeError, lambda: callee(*argument))


def call_unpacked(callee: Any, iterable: Any, keywords: dict[str, Any]) -> Any:
    if not is_iterable(iterable):
        reject_star_argument(callee, iterable)
    return callee(*tuple(iterable), **keywords)


def _enter(manager: Any) -> None:
    with manager:
        pass


async def _enter_async(manager: Any) -> None:
    async with manager:
        pass


def reject_context_manager(manager: Any, missing: str) -> NoReturn:
    """Raises CPython's own error. That runs no user code, since it looks for both methods before it calls either."""
    fail(TypeError, lambda: _enter_async(manager).send(None) if missing.startswith("__a") else _enter(manager))


def _iterator_to_unpack(value: Any) -> Any:
    """Returns an iterator. It must try `iter`, since a NumPy scalar has `__getitem__` but is not iterable."""
    try:
        return iter(value)
    except TypeError:
        if has_special(value, "__iter__"):
            raise
    raise TypeError(f"cannot unpack non-iterable {type_name(value)} object")


def unpack(value: Any, before: int, after: int) -> tuple[Any, ...]:
    """Unpacks for an assignment. `after` counts the targets after a starred one, or is negative if there is none."""
    iterator = _iterator_to_unpack(value)
    items: list[Any] = []
    while len(items) < before and (item := advance(iterator)) is not NOTHING:
        items.append(item)
    if after < 0:
        if len(items) < before:
            raise ValueError(f"not enough values to unpack (expected {before}, got {len(items)})")
        if advance(iterator) is not NOTHING:
            is_counted = _COUNTS_EXCESS and any(type(value) is cls for cls in (list, tuple, dict))
            count = f", got {len(value)}" if is_counted else ""
            raise ValueError(f"too many values to unpack (expected {before}{count})")
        return tuple(items)
    rest = list(iterator) if len(items) == before else []
    if len(items) + len(rest) < before + after:
        raise ValueError(
            f"not enough values to unpack (expected at least {before + after}, got {len(items) + len(rest)})"
        )
    return (*items, rest[: len(rest) - after], *rest[len(rest) - after :])


def loaded_module(name: str, from_list: tuple[str, ...] | None, level: int, function: Any) -> ModuleType | None:
    """Returns what an import would give, or None if the import would run any code. Guards call this."""
    if function.__builtins__.get("__import__") is not _IMPORT:
        return None
    if level:
        try:
            name = importlib.util.resolve_name("." * level + name, function.__globals__.get("__package__"))
        except ImportError:
            return None
    module = sys.modules.get(name)
    if not isinstance(module, ModuleType) or getattr(vars(module).get("__spec__"), "_initializing", False):
        return None
    if not from_list:
        return sys.modules.get(name.partition(".")[0])
    return module if "__path__" not in vars(module) or all(part in vars(module) for part in from_list) else None


def load_lazy_global(function: FunctionType, name: str) -> Any:
    return eval(f"lambda: {name}", function.__globals__)()


def import_from(module: Any, name: str) -> Any:
    value = getattr(module, name, NOTHING)
    return _import_missing(module, name) if value is NOTHING else value


def _import_missing(module: Any, name: str) -> Any:
    scope = {"__builtins__": {"__import__": lambda *_: module}}
    exec(f"from _ import {name} as value", scope)
    return scope["value"]


def _instantiate(exception: Any, role: str) -> BaseException:
    if is_subtype(type(exception), BaseException):
        return exception  # type: ignore[no-any-return]
    if not (is_subtype(type(exception), type) and is_subtype(exception, BaseException)):
        raise TypeError(f"{role} must derive from BaseException")
    instance = exception()
    if not is_subtype(type(instance), BaseException):
        raise TypeError(
            f"calling {exception!r} should have returned an instance of BaseException, not {type(instance)!r}"
        )
    return instance  # type: ignore[no-any-return]


def instantiate_and_raise(exception: Any, cause: Any) -> NoReturn:
    instance = _instantiate(exception, "exceptions")
    if cause is NOTHING:
        raise instance
    raise instance from (None if cause is None else _instantiate(cause, "exception causes"))


def _reject_classes(classes: Any) -> None:
    try:
        try:
            raise KeyError
        except* classes:
            pass
    except TypeError as complaint:
        message = str(complaint)
    raise TypeError(message)  # This is outside the handler, so that its context is the program's own exception.


def split_group(error: Any, classes: Any) -> tuple[Any, Any]:
    """Returns what `except*` catches, and what is left."""
    for cls in classes if isinstance(classes, tuple) else (classes,):
        if not (isinstance(cls, type) and issubclass(cls, BaseException)) or issubclass(cls, BaseExceptionGroup):
            fail(TypeError, lambda: _reject_classes(classes))
    is_group = isinstance(error, BaseExceptionGroup)
    if isinstance(error, classes):
        return error if is_group else BaseExceptionGroup("", (error,)), None
    caught, rest = error.split(classes) if is_group else (None, None)
    return caught, error if caught is None else rest


def _leaves(error: BaseException) -> list[BaseException]:
    return (
        [leaf for part in error.exceptions for leaf in _leaves(part)]
        if isinstance(error, BaseExceptionGroup)
        else [error]
    )


def regroup(original: Any, outcomes: list[Any]) -> Any:
    """Returns what a `try` with `except*` raises at its end, given what its clauses have raised or left."""
    if not isinstance(original, BaseExceptionGroup):
        return outcomes[0] if outcomes else None
    raised, kept = [], set[int]()
    for error in outcomes:
        if error is None:
            continue
        if all(
            getattr(error, link) is getattr(original, link) for link in ("__traceback__", "__cause__", "__context__")
        ):
            kept.update(map(id, _leaves(error)))
        else:
            raised.append(error)
    if (rest := original.subgroup(lambda error: id(error) in kept)) is not None:
        raised.append(rest)
    return BaseExceptionGroup("", raised) if len(raised) > 1 else raised[0] if raised else None


def _yield_from(iterable: Any) -> Any:
    yield from iterable


def delegate_of(iterable: Any, function: FunctionType) -> Any:
    if type(iterable) is not CoroutineType:
        return iter(iterable)
    if not function.__code__.co_flags & (inspect.CO_COROUTINE | inspect.CO_ITERABLE_COROUTINE):
        fail(TypeError, lambda: next(_yield_from(iterable)))
    return iterable


def refuse_if_indexed(iterable: Any) -> None:
    """Raises as Python 3.15 does, whose `yield from` makes no iterator for these types and sends to the iterable."""
    if any(type(iterable) is cls for cls in (list, tuple, str, bytes)):
        fail(AttributeError, lambda: iterable.send)


def _is_coroutine(value: Any) -> bool:
    return type(value) is CoroutineType or (
        type(value) is GeneratorType and bool(value.gi_code.co_flags & inspect.CO_ITERABLE_COROUTINE)
    )


def _await(value: Any) -> None:
    async def wait() -> None:
        await value

    wait().send(None)


def awaitable_of(value: Any, origin: int) -> Any:
    """Returns the iterator to await.

    `origin` is 0 for `await`, 1 for the result of `__aenter__` and 2 for that of `__aexit__`.
    """
    if _is_coroutine(value):
        return value
    if not has_special(value, "__await__"):
        if origin == 0:
            fail(TypeError, lambda: _await(value))
        method = "__aenter__" if origin == 1 else "__aexit__"
        raise TypeError(
            f"'async with' received an object from {method} that does not implement __await__: {type_name(value)}"
        )
    iterator = call_special(value, "__await__")
    if not has_special(iterator, "__next__"):
        reject_result(value, "__await__", iterator, _await)
    return iterator


def async_iterator_of(value: Any) -> Any:
    if not has_special(value, "__aiter__"):
        raise TypeError(f"'async for' requires an object with __aiter__ method, got {type_name(value)}")
    iterator = call_special(value, "__aiter__")
    if not has_special(iterator, "__anext__"):
        raise TypeError(
            f"'async for' received an object from __aiter__ that does not implement __anext__: {type_name(iterator)}"
        )
    return iterator


def async_next(iterator: Any) -> Any:
    step = call_special(iterator, "__anext__")
    try:
        return awaitable_of(step, 0)
    except Exception as error:
        raise TypeError(f"'async for' received an invalid object from __anext__: {type_name(step)}") from error


if sys.version_info >= (3, 14):
    from string.templatelib import Interpolation, Template

    def interpolation(value: Any, expression: str, spec: str, conversion: int) -> Any:
        return Interpolation(value, expression, (None, "s", "r", "a")[conversion], spec)

    def template(strings: tuple[str, ...], interpolations: tuple[Any, ...]) -> Any:
        pairs = zip(strings, interpolations, strict=False)
        return Template(*[part for pair in pairs for part in pair], strings[-1])


def is_sequence(subject: Any) -> bool:
    return bool(type(subject).__flags__ & _SEQUENCE_FLAG)


def is_mapping(subject: Any) -> bool:
    return bool(type(subject).__flags__ & _MAPPING_FLAG)


def match_keys(subject: Any, keys: tuple[Any, ...]) -> tuple[Any, ...] | None:
    values: list[Any] = []
    for key in keys:
        if key in keys[: len(values)]:
            raise ValueError(f"mapping pattern checks duplicate key ({key!r})")
        value = subject.get(key, NOTHING)
        if value is NOTHING:
            return None
        values.append(value)
    return tuple(values)


def _match(cls: Any) -> None:
    match None:
        case cls():
            pass


def match_class(subject: Any, cls: Any, names: tuple[str, ...], positional: int) -> tuple[Any, ...] | None:
    if not isinstance(cls, type):
        fail(TypeError, lambda: _match(cls))
    if not isinstance(subject, cls):
        return None
    values = []
    if positional:
        declared = getattr(cls, "__match_args__", NOTHING)
        if declared is not NOTHING and type(declared) is not tuple:
            raise TypeError(f"{cls.__name__}.__match_args__ must be a tuple (got {type_name(declared)})")
        allowed = len(declared) if declared is not NOTHING else 1 if cls.__flags__ & _MATCHES_SELF_FLAG else 0
        if positional > allowed:
            plural = "" if allowed == 1 else "s"
            raise TypeError(f"{cls.__name__}() accepts {allowed} positional sub-pattern{plural} ({positional} given)")
        if declared is NOTHING:
            values.append(subject)
        else:
            names = declared[:positional] + names
    for position, name in enumerate(names):
        if type(name) is not str:
            raise TypeError(f"__match_args__ elements must be strings (got {type_name(name)})")
        if name in names[:position]:
            raise TypeError(f"{cls.__name__}() got multiple sub-patterns for attribute {name!r}")
        value = getattr(subject, name, NOTHING)
        if value is NOTHING:
            return None
        values.append(value)
    return tuple(values)
