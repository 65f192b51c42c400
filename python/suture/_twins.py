"""What `compile` returns for a `torch.nn.Module`: its twin.

A twin is an instance of a subclass of the module's class, and shares the module's `__dict__`. So it is a real module
with the same state, and its methods run with the twin as `self`. Only the call, `forward` and the methods that
`forward` is made of are its own: they run compiled code on the original, which never learns of the twin. The
other methods are given twins of the submodules, called its parts, so that what they call is compiled too.

`type`, `id` and `is` would tell a part from its submodule. So a method that uses them is given no parts: it is compiled
as a whole, and runs on the original.
"""

import copy
import functools
import inspect
import sys
import weakref
from collections.abc import Callable, Iterator
from types import FrameType, FunctionType, MethodType
from typing import Any, SupportsIndex

from . import _core
from ._module_methods import methods_that_ask_for_identity, steps_of_forward
from ._modules import is_dynamo_tracing, is_module
from ._prelude.intrinsics import is_compiling

_IS_IMMUTABLE = 1 << 8  # The flag of a class that is written in C.
_twin_classes: weakref.WeakValueDictionary[type, type] = weakref.WeakValueDictionary()
# A submodule has one part however it is reached, so that `is` tells the same of parts as of submodules.
_live_parts: weakref.WeakValueDictionary[tuple[int, int], Any] = weakref.WeakValueDictionary()


def _function_and_self(method: Any) -> tuple[Any, Any]:
    return getattr(method, "__func__", method), getattr(method, "__self__", None)


class _CompiledMethod:
    """The module's method as it is now, compiled. An entry in the shared `__dict__` must not hide it."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, twin: Any, owner: Any) -> Any:
        if twin is None:
            return getattr(owner.__bases__[1], self.name)
        plain, wrappers = getattr(twin.__wrapped__, self.name), twin._suture_methods
        if is_dynamo_tracing() or not callable(plain):
            return plain
        now, known = _function_and_self(plain), _function_and_self(wrappers[self.name].__wrapped__)
        if now[0] is not known[0] or now[1] is not known[1]:
            wrappers[self.name] = twin._suture_wrap(plain)
        return wrappers[self.name]

    def __set__(self, twin: Any, value: Any) -> None:
        setattr(twin.__wrapped__, self.name, value)


def _without_parts(name: str, definition: Any, names: set[str]) -> Any:
    """Gives what a twin's class has in place of a method or property that asks for identity and uses these names."""

    def is_given_parts(twin: Any) -> bool:
        is_container = hasattr(type(twin), "__getitem__") or hasattr(type(twin), "__iter__")
        return (is_container or not names.isdisjoint(twin._modules)) and not _is_traced()

    def method(twin: Any, /, *args: Any, **kwargs: Any) -> Any:
        plain = getattr(type(twin).__bases__[1], name)
        function: Any = plain.fget if type(plain) is property else plain
        if not is_given_parts(twin):
            return function(twin, *args, **kwargs)
        wrapper = twin._suture_methods.get(name)
        if wrapper is None or wrapper.__wrapped__ is not function:
            wrapper = twin._suture_methods[name] = twin._suture_wrap(function, allows_breaks=True)
        result = wrapper(twin.__wrapped__, *map(_without_part, args), **kwargs)
        return twin if result is twin.__wrapped__ else result

    return property(method) if type(definition) is property else functools.wraps(definition)(method)


class Twin:
    """The first base of a twin's class. The second is the module's class."""

    # A twin's class keeps these in slots, since its `__dict__` is the module's.
    __slots__ = ()
    __wrapped__: Any
    _suture_wrap: Callable[..., Any]  # It wraps a callable with this twin's settings.
    _suture_wrapper: Any  # It wraps the module.
    _suture_methods: dict[str, Any]  # The wrapper of what each compiled method has last found.
    _suture_parts: dict[Any, Any]  # The twins of submodules, by their names or indices.
    _suture_is_part: bool

    def __init_subclass__(cls) -> None:
        """The hook of the module's class might register the twin's class in its place."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        """Only `twin_of` makes twins. A method that builds another of `type(self)` gets a plain module."""
        original: Any = cls.__bases__[1]
        return original.__new__(original, *args, **kwargs)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Tracers follow this. A real call skips it, and goes straight to the wrapper."""
        return (self.__wrapped__ if is_dynamo_tracing() else self._suture_wrapper)(*args, **kwargs)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return self.__wrapped__.__class__

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.__wrapped__, name)
        is_method = type(found) is MethodType and is_module(found.__self__)
        if not (is_method or is_module(found)) or _is_traced():
            return found
        if is_method:  # A wrapper such as PEFT's passes on the methods of the model inside it.
            is_passed_on = found.__self__ is not self.__wrapped__ and getattr(found.__self__, name, None) == found
            return getattr(_part(self, name, found.__self__), name) if is_passed_on else found
        return _part(self, name, found) if self._suture_is_part or _is_method_of(self, sys._getframe(1)) else found

    def __setattr__(self, name: str, value: Any) -> None:
        """Putting back a method or a part that was read from the twin leaves the original uncompiled."""
        is_own = name in self._suture_methods and value is self._suture_methods[name]
        setattr(self.__wrapped__, name, value.__wrapped__ if is_own else _without_part(value))

    def add_module(self, name: str, module: Any) -> None:
        self.__wrapped__.add_module(name, _without_part(module))

    def __delattr__(self, name: str) -> None:
        delattr(self.__wrapped__, name)

    def __eq__(self, other: object) -> Any:
        """Hooks are given the original, and may look it up in a table that was filled from the twin."""
        return self.__wrapped__ == (other.__wrapped__ if isinstance(other, Twin) else other)

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __del__(self) -> None:
        """A finalizer of the module's class is for the original, which outlives the twin."""

    def __copy__(self) -> Any:
        return twin_of(copy.copy(self.__wrapped__), self._suture_wrap)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        module = copy.deepcopy(self.__wrapped__, memo)
        if self._suture_is_part:
            return module
        # A module that refers to its twin has had that copied by now.
        return memo[id(self)] if id(self) in memo else twin_of(module, self._suture_wrap)

    def __reduce__(self) -> Any:
        return self._suture_wrapper.__reduce__()

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return self.__reduce__()


def _without_part(value: Any) -> Any:
    return value.__wrapped__ if issubclass(type(value), Twin) and value._suture_is_part else value


def _is_traced() -> bool:
    """A tracer compiles the submodules that it meets as they are."""
    return is_compiling() or is_dynamo_tracing()


def _is_method_of(twin: Twin, frame: FrameType) -> bool:
    """Anyone else, and the bookkeeping of `torch.nn`, gets the submodules themselves."""
    own = [base for base in type(twin.__wrapped__).__mro__ if not base.__module__.startswith("torch.nn.")]
    return frame.f_code.co_qualname.startswith(tuple(f"{base.__qualname__}." for base in own))


def _part(twin: Twin, key: Any, found: Any) -> Any:
    if not is_module(found) or issubclass(type(found), Twin) or not can_have_twin(found):
        return found
    part = twin._suture_parts.get(key)
    if part is None or part.__wrapped__ is not found:
        identity = id(twin._suture_wrap), id(found)
        if (part := _live_parts.get(identity)) is None:
            part = _live_parts[identity] = twin_of(found, twin._suture_wrap, is_part=True)
        twin._suture_parts[key] = part
    return part


def _gives_parts(twin: Twin) -> bool:
    return not _is_traced() and (twin._suture_is_part or _is_method_of(twin, sys._getframe(2)))


def _get_item(twin: Any, key: Any) -> Any:
    found = twin.__wrapped__[key]
    return _part(twin, repr(key), found) if _gives_parts(twin) else found


def _iterate(twin: Any) -> Iterator[Any]:
    if not _gives_parts(twin):
        plain: Iterator[Any] = iter(twin.__wrapped__)
        return plain
    return (_part(twin, repr(index), found) for index, found in enumerate(twin.__wrapped__))


class _TwinClass(type):
    """The first base of the metaclass of a twin's class. Through it `type(self)` acts as the module's own class."""

    __init__ = type.__init__
    __instancecheck__ = type.__instancecheck__
    __subclasscheck__ = type.__subclasscheck__

    def __call__(cls, /, *args: Any, **kwargs: Any) -> Any:
        return cls.__bases__[1](*args, **kwargs)

    def __setattr__(cls, name: str, value: Any) -> None:
        setattr(cls.__bases__[1], name, value)

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is cls.__bases__[1]

    def __hash__(cls) -> int:
        return hash(cls.__bases__[1])


def _twin_class(cls: type) -> type:
    if (known := _twin_classes.get(cls)) is not None:
        return known
    metaclass: Any = type("TwinClass", (_TwinClass, type(cls)), {})
    namespace = {name: getattr(cls, name) for name in ("__module__", "__qualname__", "__doc__")}
    namespace["__slots__"] = tuple(Twin.__annotations__)
    containers = {"__getitem__": _get_item, "__iter__": _iterate}
    namespace |= {name: method for name, method in containers.items() if hasattr(cls, name)}
    namespace |= {name: _CompiledMethod(name) for name in steps_of_forward(cls)}
    for name, names in methods_that_ask_for_identity(cls).items():
        if type(definition := inspect.getattr_static(cls, name)) in (FunctionType, property):
            namespace[name] = _without_parts(name, definition, names)
    if hasattr(cls, "recompile"):  # That of `fx.GraphModule` rewrites `type(self)`, which must be the original's class.
        namespace["recompile"] = property(lambda twin: twin.__wrapped__.recompile)
    made: type = type.__new__(metaclass, cls.__name__, (Twin, cls), namespace)
    return _twin_classes.setdefault(cls, made)


def can_have_twin(module: Any) -> bool:
    """A base that is written in C keeps state outside `__dict__`, which a twin could not share."""
    return not any(base.__flags__ & _IS_IMMUTABLE for base in type(module).__mro__[:-1])


def twin_of(module: Any, wrap: Callable[..., Any], *, is_part: bool = False) -> Any:
    twin = _core.new_twin(_twin_class(module.__class__))
    names = [name for name, value in vars(type(twin)).items() if type(value) is _CompiledMethod]
    methods = {name: wrap(getattr(module, name)) for name in names}
    slots = {"_suture_wrap": wrap, "_suture_wrapper": wrap(module), "_suture_methods": methods}
    slots |= {"_suture_parts": {}, "_suture_is_part": is_part}
    for name, value in {"__wrapped__": module, "__dict__": vars(module), **slots}.items():
        object.__setattr__(twin, name, value)
    return twin


def wrapper_of(fn: Any) -> Any:
    """The wrapper that a twin calls. Anything else is returned as it is."""
    return fn._suture_wrapper if issubclass(type(fn), Twin) else fn


def wrappers_of(fn: Any) -> list[Any]:
    """As `wrapper_of`, with those of a twin's methods and parts."""
    if not issubclass(type(fn), Twin):
        return [fn]
    twins = [fn]
    for twin in twins:
        twins += [part for part in list(twin._suture_parts.values()) if not any(part is seen for seen in twins)]
    return [wrapper for twin in twins for wrapper in (twin._suture_wrapper, *twin._suture_methods.values())]
