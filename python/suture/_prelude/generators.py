"""Routines for the methods of generators, and real generators that wrap frames which are suspended in suture."""

import inspect
import sys
import types
from collections.abc import Generator
from types import CoroutineType, FunctionType, GeneratorType
from typing import Any

from .functions import yielded
from .intrinsics import cannot_trace, is_subtype, resume, throw_into
from .registry import stands_for

_CLOSE_GIVES_RESULT = sys.version_info >= (3, 13)
_THROW_ENDS_DELEGATION = sys.version_info >= (3, 12)


@stands_for(GeneratorType.send, CoroutineType.send)
def _send(self: Any, value: Any, /) -> Any:
    return yielded(*resume(self, value))


@stands_for(GeneratorType.__next__)
def _next(self: Any, /) -> Any:
    return next(self)


@stands_for(GeneratorType.throw, CoroutineType.throw)
def _throw(self: Any, error: Any, value: Any = None, traceback: Any = None, /) -> Any:
    if type(value) is error and traceback is value.__traceback__:
        error = value
    elif value is not None or traceback is not None or not is_subtype(type(error), BaseException):
        cannot_trace("`throw` with these arguments", self)
    return yielded(*throw_into(self, error))


@stands_for(GeneratorType.close)
def _close(self: Any, /) -> Any:
    try:
        returned, result = throw_into(self, GeneratorExit())
    except GeneratorExit:
        return None
    if not returned:
        raise RuntimeError("generator ignored GeneratorExit")
    return result if _CLOSE_GIVES_RESULT else None


def forward_throw(receiver: Any, error: BaseException) -> tuple[bool, Any] | None:
    """Passes an exception to the receiver of `yield from`.

    It returns whether the receiver has returned, and what it returned or yielded. None means that the exception is to
    be raised in the delegating generator.
    """
    if not isinstance(error, GeneratorExit):
        if hasattr(receiver, "throw"):
            return throw_into(receiver, error)
        return (True, error.value) if _THROW_ENDS_DELEGATION and isinstance(error, StopIteration) else None
    if hasattr(receiver, "close"):
        receiver.close()
    return None


def _drive(frame: Any, has_started: bool) -> Generator[Any, Any, Any]:
    """Runs a suspended frame as a generator.

    The frame is resumed outside the `except` clause, so that it sees no exception being handled but its own.
    """
    try:
        returned = not has_started and frame.send(None)
        while not returned:
            try:
                step = [frame.send, (yield frame.take())]
            except BaseException as error:
                step = [frame.throw, error]
            returned = step[0](step.pop())
        return frame.take()
    except BaseException as error:
        error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
        raise


@types.coroutine
def _suspend(value: Any) -> Generator[Any, Any, Any]:
    return (yield value)


async def _drive_coroutine(frame: Any, has_started: bool) -> Any:
    try:
        returned = not has_started and frame.send(None)
        while not returned:
            try:
                step = [frame.send, await _suspend(frame.take())]
            except BaseException as error:
                step = [frame.throw, error]
            returned = step[0](step.pop())
        return frame.take()
    except BaseException as error:
        error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
        raise


_drive_awaitable = types.coroutine(FunctionType(_drive.__code__, globals()))


def make(frame: Any, function: FunctionType, has_started: bool) -> Any:
    flags = function.__code__.co_flags
    drive: Any = (
        _drive_coroutine
        if flags & inspect.CO_COROUTINE
        else _drive_awaitable
        if flags & inspect.CO_ITERABLE_COROUTINE
        else _drive
    )
    driver = drive(frame, has_started)
    driver.__name__, driver.__qualname__ = function.__name__, function.__qualname__
    if has_started:
        driver.send(None)
    return driver
