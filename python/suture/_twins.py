"""What `compile` returns for a `torch.nn.Module`: its twin.

A twin is an instance of a subclass of the module's class, and shares the module's `__dict__`. So it is a real module
with the same state, and its methods run with the twin as `self`. Only the call, `forward`, the methods that
`forward` is made of and those that stand alone are its own: they run compiled code on the original, which never learns
of the twin. The other methods are given twins of the submodules, called its parts, so that what they call is compiled
too.

A part must not be stored, returned to the program, or shown to `type` and `is`. So it is given only to code that goes
on to call it, or to read from it. Every other use gets the submodule itself. For the same reason, a method that asks
which object `self` is runs on the original.
"""

import copy
import functools
import inspect
import sys
import weakref
from collections.abc import Callable, Iterator
from types import CodeType, FrameType, FunctionType, MethodType
from typing import Any, SupportsIndex

from . import _core
from ._drivers import Driver
from ._escapes import Fate, fate_of_attribute, fate_of_call, fate_of_items, fate_of_self
from ._module_methods import methods_of_identity, public_methods, standalone_methods, steps_of_forward
from ._modules import is_dynamo_tracing, is_module, is_traced

_IS_IMMUTABLE = 1 << 8  # The flag of a class that is written in C.
_ABSENT = object()
_twin_classes: weakref.WeakValueDictionary[tuple[type, type, frozenset[str]], type] = weakref.WeakValueDictionary()


def _function_and_self(method: Any) -> tuple[Any, Any]:
    return getattr(method, "__func__", method), getattr(method, "__self__", None)


class _CompiledMethod:
    """The module's method as it is now, compiled. An entry in the shared `__dict__` must not hide it."""

    def __init__(self, name: str, may_break: bool) -> None:
        self.name, self.may_break = name, may_break

    def __get__(self, twin: Any, owner: Any) -> Any:
        if twin is None:
            return getattr(owner.__bases__[1], self.name)
        plain, wrappers = getattr(twin.__wrapped__, self.name), twin._suture_methods
        if is_dynamo_tracing() or not callable(plain):
            return plain
        now, known = _function_and_self(plain), _function_and_self(wrappers[self.name].__wrapped__)
        if now[0] is not known[0] or now[1] is not known[1]:
            wrappers[self.name] = twin._suture_wrap(plain, self.may_break)
        return wrappers[self.name]

    def __set__(self, twin: Any, value: Any) -> None:
        setattr(twin.__wrapped__, self.name, value)


def _on_original(cls: type, name: str) -> Any:
    """Gives a method or property that sees the original wherever its caller sees the twin."""
    found = inspect.getattr_static(cls, name)
    # A wrapper would hide from `inspect` that a method is one of these.
    kinds = inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction
    if type(found) is not FunctionType or any(is_of_kind(found) for is_of_kind in kinds):
        return property(lambda twin: _swapped(getattr(twin.__wrapped__, name), twin.__wrapped__, twin))

    @functools.wraps(found)
    def method(twin: Any, /, *args: Any, **kwargs: Any) -> Any:
        original = twin.__wrapped__ if issubclass(type(twin), Twin) else twin
        positional = [_swapped(value, twin, original) for value in args]
        named = {key: _swapped(value, twin, original) for key, value in kwargs.items()}
        return _swapped(getattr(cls, name)(original, *positional, **named), original, twin)

    return method


def _swapped(value: Any, old: Any, new: Any) -> Any:
    return new if value is old else value


class Twin:
    """The first base of a twin's class. The second is the module's class."""

    # A twin's class keeps these in slots, since its `__dict__` is the module's.
    __slots__ = ()
    __wrapped__: Any
    _suture_wrap: Callable[..., Any]  # It wraps a callable with this twin's settings.
    _suture_wrapper: Any  # It wraps the module.
    _suture_methods: dict[str, Any]  # The wrapper of what each compiled method has last found.
    _suture_is_idle: dict[str, bool]  # It says of the drivers that have run whether they reach no compiled code.
    _suture_parts: dict[Any, Any]  # The twins of submodules, by their names or indices.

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
        if not (is_method or is_module(found)) or is_traced():
            return found
        frame = sys._getframe(1)
        # A wrapper such as PEFT's passes on the methods of the model inside it, which the program may call too.
        if not _is_method_of(self, frame):
            return _method_of_part(self, name, found) if is_method else found
        if not _stays(frame, fate_of_attribute(frame, name)):
            return found
        return _method_of_part(self, name, found) if is_method else _part(self, name, found)

    def __setattr__(self, name: str, value: Any) -> None:
        """Putting back a method that was read from the twin leaves the original uncompiled."""
        is_own = name in self._suture_methods and value is self._suture_methods[name]
        setattr(self.__wrapped__, name, value.__wrapped__ if is_own else value)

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
        # A module that refers to its twin has had that copied by now.
        return memo[id(self)] if id(self) in memo else twin_of(module, self._suture_wrap)

    def __reduce__(self) -> Any:
        return self._suture_wrapper.__reduce__()

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return self.__reduce__()


class _Part(Twin):
    """The twin of a submodule. Each attribute comes from the submodule, so that no method gets the part unchecked."""

    __slots__ = ()

    def __getattribute__(self, name: str) -> Any:
        if name in _SLOTS:
            return object.__getattribute__(self, name)
        raise AttributeError(name)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.__wrapped__, name)
        is_compiled = name == "__call__" or (name in vars(type(self)) and not name.startswith("_"))
        if not (is_compiled or type(found) is MethodType or is_module(found)) or is_traced():
            return found
        frame = sys._getframe(1)
        if not _stays(frame, fate_of_attribute(frame, name)):
            return found
        if is_compiled:
            return object.__getattribute__(self, name)
        return _method_of_part(self, name, found) if type(found) is MethodType else _part(self, name, found)


_SLOTS = tuple(Twin.__annotations__)


def _is_method_of(twin: Twin, frame: FrameType) -> bool:
    """Anyone else, and the bookkeeping of `torch.nn`, gets the submodules themselves."""
    own = [base for base in type(twin.__wrapped__).__mro__ if not base.__module__.startswith("torch.nn.")]
    return frame.f_code.co_qualname.startswith(tuple(f"{base.__qualname__}." for base in own))


def _may_ask(twin: Twin, frame: FrameType) -> bool:
    """Only the methods of a twin, and what they call, can be holding a part."""
    return issubclass(type(twin), _Part) or _is_method_of(twin, frame)


def _stays(frame: FrameType, fate: Fate) -> bool:
    """What a getter returns is up to its caller, unless a decorator such as a cache stands between the two."""
    while fate is Fate.IS_RETURNED:
        code = frame.f_code
        twin: Any = frame.f_locals.get(code.co_varnames[0]) if code.co_argcount else None
        if not (issubclass(type(twin), Twin) and frame.f_back and _may_ask(twin, frame.f_back)):
            return False
        getter = inspect.getattr_static(twin.__wrapped__, code.co_name, None)
        if getattr(getter.fget if type(getter) is property else getter, "__code__", None) is not code:
            return False
        frame = frame.f_back
        fate = (fate_of_attribute if type(getter) is property else fate_of_call)(frame, code.co_name)
    return fate is Fate.STAYS


def _generates(code: CodeType) -> bool:
    """The `generate` of transformers passes its model and its encoder to other functions, but keeps neither."""
    return "GenerationMixin." in code.co_qualname


def _part(twin: Twin, key: Any, found: Any) -> Any:
    if found is twin.__wrapped__:
        return twin
    if not is_module(found) or issubclass(type(found), Twin) or not can_have_twin(found):
        return found
    part = twin._suture_parts.get(key)
    if part is None or part.__wrapped__ is not found:
        part = twin._suture_parts[key] = twin_of(found, twin._suture_wrap, _Part)
    return part


def _method_of_part(twin: Twin, name: str, method: Any) -> Any:
    """Binds a submodule's method to its part, unless the part would escape from it as `self`."""
    function, owner = method.__func__, method.__self__
    if type(function) is not FunctionType or (function.__module__ or "").startswith("torch.nn."):
        return method
    if (part := _part(twin, name, owner)) is owner:
        return method
    if name in part._suture_methods and getattr(owner, name) == method:
        return object.__getattribute__(part, name)
    code = getattr(inspect.unwrap(function), "__code__", None)
    return MethodType(function, part) if code and (_generates(code) or fate_of_self(code) is Fate.STAYS) else method


def _gives_parts(twin: Twin) -> bool:
    """Whoever was given a part has been checked for what it does with the items too."""
    if is_traced():
        return False
    frame = sys._getframe(2)
    return issubclass(type(twin), _Part) or (_is_method_of(twin, frame) and _stays(frame, fate_of_items(frame)))


def _get_item(twin: Any, key: Any) -> Any:
    found = twin.__wrapped__[key]
    return _part(twin, repr(key), found) if _gives_parts(twin) else found


def _iterate(twin: Any) -> Iterator[Any]:
    if not _gives_parts(twin):
        plain: Iterator[Any] = iter(twin.__wrapped__)
        return plain
    return (_part(twin, repr(index), found) for index, found in enumerate(twin.__wrapped__))


def _get_encoder(twin: Any, /, *args: Any, **kwargs: Any) -> Any:
    """This getter of transformers compares its candidates, so it runs on the original."""
    found = twin.__wrapped__.get_encoder(*args, **kwargs)
    if found is twin.__wrapped__ and not issubclass(type(twin), _Part):
        return twin
    if is_traced() or not _may_ask(twin, frame := sys._getframe(1)):
        return found
    # With a device map, `generate` would put a hook on the encoder that holds the part.
    is_safe = _generates(frame.f_code) and not hasattr(twin.__wrapped__, "hf_device_map")
    is_safe = is_safe or _stays(frame, fate_of_call(frame, "get_encoder"))
    return _part(twin, "get_encoder", found) if is_safe else found


class _TwinClass(type):
    """The first base of the metaclass of a twin's class. Through it `type(self)` acts as the module's own class."""

    __init__ = type.__init__
    __instancecheck__ = type.__instancecheck__
    __subclasscheck__ = type.__subclasscheck__

    def __call__(cls, /, *args: Any, **kwargs: Any) -> Any:
        return cls.__bases__[1](*args, **kwargs)

    def __setattr__(cls, name: str, value: Any) -> None:
        """`mock.patch` puts back the entry that it has found in the twin's class, which stands for the original's."""
        original, replaced = cls.__bases__[1], vars(cls)["_suture_replaced"].setdefault(name, [])
        if name not in vars(cls) or value is not vars(cls)[name]:
            replaced += [vars(original).get(name, _ABSENT)] if name in vars(cls) else []
        elif not replaced:
            return
        elif (value := replaced.pop()) is _ABSENT:
            delattr(original, name)
            return
        setattr(original, name, value)

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is cls.__bases__[1]

    def __hash__(cls) -> int:
        return hash(cls.__bases__[1])


def _from_original(name: str) -> property:
    return property(lambda twin: getattr(twin.__wrapped__, name))


def _twin_class(present: Any, kind: type[Twin], standalone: frozenset[str]) -> type:
    if (known := _twin_classes.get((present, kind, standalone))) is not None:
        return known
    # A lazy module changes its class in its first call, which the twin's class could not follow.
    cls = getattr(present, "cls_to_become", None) or present
    passing = {name for base in present.__mro__ if base not in cls.__mro__ for name in vars(base)}
    metaclass: Any = type("TwinClass", (_TwinClass, type(cls)), {})
    namespace = {name: getattr(cls, name) for name in ("__module__", "__qualname__", "__doc__")}
    namespace |= {"__slots__": _SLOTS, "_suture_replaced": {}}
    namespace |= {name: _from_original(name) for name in passing if not name.startswith("__")}
    if kind is Twin:  # A part checks each method as it hands that out.
        namespace |= {name: Driver(name, _is_method_of) for name in public_methods(cls) - passing}
        namespace |= {
            name: _on_original(cls, name) for name in methods_of_identity(cls) - vars(_Part).keys() - vars(Twin).keys()
        }
    containers = {"__getitem__": _get_item, "__iter__": _iterate}
    namespace |= {name: method for name, method in containers.items() if hasattr(cls, name)}
    if getattr(getattr(cls, "get_encoder", None), "__module__", "") == "transformers.modeling_utils":
        namespace["get_encoder"] = _get_encoder
    namespace |= {name: _CompiledMethod(name, name in standalone) for name in (*steps_of_forward(cls), *standalone)}
    if hasattr(cls, "recompile"):  # That of `fx.GraphModule` rewrites `type(self)`, which must be the original's class.
        namespace["recompile"] = _from_original("recompile")
    made: type = type.__new__(metaclass, cls.__name__, (kind, cls), namespace)
    return _twin_classes.setdefault((present, kind, standalone), made)


def can_have_twin(module: Any) -> bool:
    """A base that is written in C keeps state outside `__dict__`, which a twin could not share."""
    return not any(base.__flags__ & _IS_IMMUTABLE for base in type(module).__mro__[:-1])


def twin_of(module: Any, wrap: Callable[..., Any], kind: type[Twin] = Twin) -> Any:
    twin = _core.new_twin(_twin_class(module.__class__, kind, standalone_methods(module)))
    compiled = [value for value in vars(type(twin)).values() if type(value) is _CompiledMethod]
    methods = {each.name: wrap(getattr(module, each.name), each.may_break) for each in compiled}
    slots = {"_suture_wrap": wrap, "_suture_wrapper": wrap(module), "_suture_methods": methods}
    slots |= {"_suture_is_idle": {}, "_suture_parts": {}}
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
