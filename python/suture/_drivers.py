"""The methods of a twin that run in CPython, since they may call its submodules, as `generate` does.

Such a *driver* is watched. If it works on tensors and reaches no compiled code after all, it is compiled itself from
its next call on.
"""

import functools
import gc
import sys
from collections.abc import Callable
from types import FrameType, FunctionType, MethodType
from typing import Any

from . import _core
from ._modules import is_traced


def _has_tensor(value: Any) -> bool:
    """It must run none of the program's code, so it goes by types and looks one level deep."""
    is_container = issubclass(type(value), (tuple, list, dict))
    items = gc.get_referents(value) if is_container else [value]
    return any(issubclass(type(item), sys.modules["torch"].Tensor) for item in items)


def _findings(twin: Any) -> dict[str, bool]:
    """The program may have called the method's `__func__` on something that is no twin."""
    return twin._suture_is_idle if hasattr(type(twin), "_suture_is_idle") else {}


def unwatched(fn: Any) -> Any:
    """Gives the plain method of a driver, and anything else as it is."""
    is_driver = type(fn) is MethodType and "_suture_driver" in getattr(fn.__func__, "__dict__", ())
    return MethodType(_core.unwrap(fn.__func__), fn.__self__) if is_driver else fn


class Driver:
    """An entry in the module's `__dict__` hides it, as it would hide the method."""

    def __init__(self, name: str, is_own_call: Callable[[Any, FrameType], bool]) -> None:
        self.name, self.is_own_call = name, is_own_call
        self.wrapper: Any = None

    def __get__(self, twin: Any, owner: Any) -> Any:
        found = getattr(owner.__bases__[1] if twin is None else super(owner, twin), self.name)
        if twin is None or is_traced():
            return found
        function = found.__func__ if type(found) is MethodType and found.__self__ is twin else None
        if type(function) is not FunctionType or self.is_own_call(twin, sys._getframe(1)):
            return found
        if self.wrapper is None or self.wrapper.__wrapped__ is not function:
            self.wrapper = _core.wrap_driver(function)
            own = {name: getattr(function, name) for name in functools.WRAPPER_ASSIGNMENTS}
            vars(self.wrapper).update(own, __wrapped__=function, _suture_driver=self)
        return MethodType(self.wrapper, twin)

    def compiled(self, function: FunctionType, twin: Any) -> Any:
        """The wrapper asks this before each call. It gives None if the method is to run in CPython."""
        if not _findings(twin).get(self.name):
            return None
        method, wrappers = MethodType(function, twin), twin._suture_methods
        if self.name not in wrappers or wrappers[self.name].__wrapped__ != method:
            wrappers[self.name] = twin._suture_wrap(method, True)
        return wrappers[self.name]

    def learn(self, has_run_compiled_code: bool, result: Any, twin: Any, *arguments: Any) -> None:
        """The wrapper tells this of each call. A true driver may return early, so the first finding stands."""
        is_idle = _findings(twin)
        if self.name not in is_idle and (has_run_compiled_code or _has_tensor(result) or _has_tensor(arguments)):
            is_idle[self.name] = not has_run_compiled_code
