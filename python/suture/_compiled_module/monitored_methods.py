"""Monitors the methods of a proxy that run in CPython because they may call submodules, as `generate` does.

If such a method works on tensors and yet reaches no compiled code, it is compiled itself from its next call on. The
extension calls `compiled` and `learn` around each call, so that no Python frame stands between method and caller.
"""

import functools
import gc
import sys
from collections.abc import Callable
from types import FrameType, FunctionType, MethodType
from typing import Any

from .. import _core
from .torch_queries import is_traced


def _has_tensor(value: Any) -> bool:
    """Returns whether the value is or holds a tensor.

    It must run none of the program's code, so it goes by types alone, and looks only one level deep.
    """
    is_container = issubclass(type(value), (tuple, list, dict))
    items = gc.get_referents(value) if is_container else [value]
    return any(issubclass(type(item), sys.modules["torch"].Tensor) for item in items)


def _findings(proxy: Any) -> dict[str, bool]:
    """Returns what is known of a proxy's methods. The program may call a method's `__func__` on another object."""
    return proxy._suture_needs_compiling if hasattr(type(proxy), "_suture_needs_compiling") else {}


def unmonitored(fn: Any) -> Any:
    """Returns a monitored method without its monitoring, and anything else as it is."""
    is_monitored = type(fn) is MethodType and "_suture_monitor" in getattr(fn.__func__, "__dict__", ())
    return MethodType(_core.unwrap(fn.__func__), fn.__self__) if is_monitored else fn


class MonitoredMethod:
    """The descriptor of a monitored method. An entry in the module's `__dict__` hides it, as it would the method."""

    def __init__(self, name: str, is_own_call: Callable[[Any, FrameType], bool]) -> None:
        self.name, self.is_own_call = name, is_own_call
        self.wrapper: Any = None
        self.wrapped: FunctionType | None = None

    def __get__(self, proxy: Any, owner: Any) -> Any:
        found = getattr(owner.__bases__[1] if proxy is None else super(owner, proxy), self.name)
        if proxy is None or is_traced():
            return found
        function = found.__func__ if type(found) is MethodType and found.__self__ is proxy else None
        if type(function) is not FunctionType or self.is_own_call(proxy, sys._getframe(1)):
            return found
        if self.wrapped is not function:
            self.wrapper, self.wrapped = _core.wrap_monitored(function), function
            own = {name: getattr(function, name) for name in functools.WRAPPER_ASSIGNMENTS}
            vars(self.wrapper).update(own, __wrapped__=function, _suture_monitor=self)
        return MethodType(self.wrapper, proxy)

    def compiled(self, function: FunctionType, proxy: Any) -> Any:
        """Returns the compiled method to use for this call, or None if the method is to run in CPython."""
        if not _findings(proxy).get(self.name):
            return None
        method, wrappers = MethodType(function, proxy), proxy._suture_methods
        if self.name not in wrappers or _core.unwrap(wrappers[self.name]) != method:
            wrappers[self.name] = proxy._suture_wrap(method, True)
        return wrappers[self.name]

    def learn(self, has_run_compiled_code: bool, result: Any, proxy: Any, *arguments: Any) -> None:
        """Records whether the method needs compiling, after a call.

        The first finding stands, since a method that does call compiled code may return early in a later call.
        """
        needs_compiling = _findings(proxy)
        if self.name not in needs_compiling and (
            has_run_compiled_code or _has_tensor(result) or _has_tensor(arguments)
        ):
            needs_compiling[self.name] = not has_run_compiled_code
