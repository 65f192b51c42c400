"""The methods of a twin that run in CPython, since they may call its submodules, as `generate` does.

Such a *driver* is watched. If it works on tensors and reaches no compiled code after all, it is compiled itself from
its next call on.
"""

import functools
import sys
from collections.abc import Callable
from types import FrameType, FunctionType, MethodType
from typing import Any

from . import _core
from ._modules import is_traced

_OF_A_FUNCTION = (*functools.WRAPPER_ASSIGNMENTS, "__code__", "__defaults__", "__kwdefaults__", "__globals__")


def _has_tensor(value: Any) -> bool:
    """It runs none of the program's code, so it asks only for types."""
    kind = type(value)
    containers = (base for base in (tuple, list) if issubclass(kind, base))
    items = (
        dict.values(value) if issubclass(kind, dict) else next((each.__iter__(value) for each in containers), [value])
    )
    return any(issubclass(type(item), sys.modules["torch"].Tensor) for item in items)


class Driver:
    """An entry in the module's `__dict__` hides it, as it would hide the method."""

    def __init__(self, name: str, is_own_call: Callable[[Any, FrameType], bool]) -> None:
        self.name, self.is_own_call = name, is_own_call
        self.watched: Any = None

    def __get__(self, twin: Any, owner: Any) -> Any:
        found = getattr(owner.__bases__[1] if twin is None else super(owner, twin), self.name)
        if twin is None or is_traced():
            return found
        function = found.__func__ if type(found) is MethodType and found.__self__ is twin else None
        if type(function) is not FunctionType or self.is_own_call(twin, sys._getframe(1)):
            return found
        if self.watched is None or self.watched.__wrapped__ is not function:
            watched = functools.partial(_core.call_chosen, functools.partial(self._choose, function), self._learn)
            self.watched = functools.update_wrapper(watched, function, _OF_A_FUNCTION)
        return MethodType(self.watched, twin)

    def _choose(self, function: FunctionType, twin: Any) -> Any:
        if not getattr(twin, "_suture_is_idle", {}).get(self.name):
            return MethodType(function, twin)
        method, wrappers = MethodType(function, twin.__wrapped__), twin._suture_methods
        if self.name not in wrappers or wrappers[self.name].__wrapped__ != method:
            wrappers[self.name] = twin._suture_wrap(method, True)
        return wrappers[self.name]

    def _learn(self, twin: Any, has_compiled: bool, result: Any, *arguments: Any) -> Any:
        """One call that reaches compiled code shows a true driver, which may return early in other calls."""
        is_idle = getattr(twin, "_suture_is_idle", None)
        if is_idle is None:  # The program has called `__func__` on something else.
            return result
        if self.name not in is_idle and (has_compiled or _has_tensor(result) or _has_tensor(arguments)):
            is_idle[self.name] = not has_compiled
        return twin if is_idle.get(self.name) and result is twin.__wrapped__ else result
