"""Builds the proxy that `compile` returns for a `torch.nn.Module`.

A proxy is an instance of a subclass of the module's class, and shares the module's `__dict__`. So it is a real module
with the same state, and its methods run with the proxy as `self`. It overrides the call, the forward methods and the
standalone methods, which run compiled code on the original module. The original never sees the proxy. The other methods
are given submodule proxies in place of submodules, so that what they call is compiled too.

A submodule proxy must not be stored, returned to the program, or passed to `type` or `is`. So it is given only to code
that goes on to call it or to read from it, and every other use gets the submodule itself. For the same reason, a method
that asks which object `self` is runs on the original.
"""

import copy
import functools
import inspect
import sys
import weakref
from collections.abc import Callable, Iterator
from types import CodeType, FrameType, FunctionType, MethodType
from typing import Any, SupportsIndex

from .. import _core
from .escape_analysis import Fate, fate_of_attribute, fate_of_call, fate_of_items, fate_of_self
from .method_kinds import forward_methods, identity_methods, public_methods, standalone_methods
from .monitored_methods import MonitoredMethod
from .torch_queries import is_dynamo_tracing, is_module, is_traced

_IS_IMMUTABLE = 1 << 8  # This is Py_TPFLAGS_IMMUTABLETYPE, which classes written in C have.
_ABSENT = object()
_proxy_classes: weakref.WeakValueDictionary[tuple[type, type, frozenset[str]], type] = weakref.WeakValueDictionary()


def _function_and_self(method: Any) -> tuple[Any, Any]:
    return getattr(method, "__func__", method), getattr(method, "__self__", None)


class _CompiledMethod:
    """A descriptor that gives the original module's current method, compiled.

    It defines `__set__`, so that an entry in the shared `__dict__` cannot hide it.
    """

    def __init__(self, name: str, may_break: bool) -> None:
        self.name, self.may_break = name, may_break

    def __get__(self, proxy: Any, owner: Any) -> Any:
        if proxy is None:
            return getattr(owner.__bases__[1], self.name)
        plain, wrappers = getattr(proxy.__wrapped__, self.name), proxy._suture_methods
        if is_dynamo_tracing() or not callable(plain):
            return plain
        wrapper = wrappers[self.name]
        # Deep in a recursion, the wrapper may be impersonating what it wraps.
        wrapped = wrapper if type(wrapper) in (MethodType, FunctionType) else wrapper.__wrapped__
        now, known = _function_and_self(plain), _function_and_self(wrapped)
        if now[0] is not known[0] or now[1] is not known[1]:
            wrappers[self.name] = proxy._suture_wrap(plain, self.may_break)
        return wrappers[self.name]

    def __set__(self, proxy: Any, value: Any) -> None:
        setattr(proxy.__wrapped__, self.name, value)


def _on_original(cls: type, name: str) -> Any:
    """Returns a method or property that runs on the original, swapping it for the proxy in arguments and results."""
    found = inspect.getattr_static(cls, name)
    # A wrapper function would hide from `inspect` that the method is a generator or a coroutine function.
    kinds = inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction
    if type(found) is not FunctionType or any(is_of_kind(found) for is_of_kind in kinds):
        return property(lambda proxy: _swapped(getattr(proxy.__wrapped__, name), proxy.__wrapped__, proxy))

    @functools.wraps(found)
    def method(proxy: Any, /, *args: Any, **kwargs: Any) -> Any:
        original = proxy.__wrapped__ if issubclass(type(proxy), ModuleProxy) else proxy
        positional = [_swapped(value, proxy, original) for value in args]
        named = {key: _swapped(value, proxy, original) for key, value in kwargs.items()}
        return _swapped(getattr(cls, name)(original, *positional, **named), original, proxy)

    return method


def _swapped(value: Any, old: Any, new: Any) -> Any:
    return new if value is old else value


class ModuleProxy:
    """The first base of every proxy's class. The second base is the class of the original module."""

    # Each proxy's class has slots for these attributes, since the proxy's `__dict__` is the original's.
    __slots__ = ()
    __wrapped__: Any
    _suture_wrap: Callable[..., Any]  # This compiles a callable with the proxy's settings.
    _suture_wrapper: Any  # This is the compiled call of the original module.
    _suture_methods: dict[str, Any]  # This has the latest wrapper of each compiled method, by name.
    _suture_needs_compiling: dict[str, bool]  # This is true of the monitored methods that call no compiled code.
    _suture_submodule_proxies: dict[Any, Any]  # The keys are the submodules' names or indices.

    def __init_subclass__(cls) -> None:
        """Skips the hook of the module's class, which might register the proxy's class in place of the original's."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        """Makes a plain module, for a method that builds another `type(self)`. Only `proxy_of` makes proxies."""
        original: Any = cls.__bases__[1]
        return original.__new__(original, *args, **kwargs)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Shows tracers what a call does. A real call skips this method and goes straight to the wrapper."""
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
        # A module such as PEFT's forwards the methods of the model inside it, which the program may call too.
        if not _is_method_of(self, frame):
            return _bind_to_submodule_proxy(self, name, found) if is_method else found
        if not _stays(frame, fate_of_attribute(frame, name)):
            return found
        return _bind_to_submodule_proxy(self, name, found) if is_method else _submodule_proxy(self, name, found)

    def __setattr__(self, name: str, value: Any) -> None:
        """Unwraps a compiled method that was read from this proxy, so that the original stays uncompiled."""
        is_own = name in self._suture_methods and value is self._suture_methods[name]
        setattr(self.__wrapped__, name, value.__wrapped__ if is_own else value)

    def __delattr__(self, name: str) -> None:
        delattr(self.__wrapped__, name)

    def __eq__(self, other: object) -> Any:
        """Compares as the original, since hooks get that and may look it up in a table whose key is the proxy."""
        return self.__wrapped__ == (other.__wrapped__ if isinstance(other, ModuleProxy) else other)

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __del__(self) -> None:
        """Skips the finalizer of the module's class, which is for the original. That outlives the proxy."""

    def __copy__(self) -> Any:
        return proxy_of(copy.copy(self.__wrapped__), self._suture_wrap)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        module = copy.deepcopy(self.__wrapped__, memo)
        # If the module refers to its own proxy, copying the module has already copied the proxy.
        return memo[id(self)] if id(self) in memo else proxy_of(module, self._suture_wrap)

    def __reduce__(self) -> Any:
        return self._suture_wrapper.__reduce__()

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return self.__reduce__()


class _SubmoduleProxy(ModuleProxy):
    """The proxy of a submodule.

    Every attribute is read from the submodule, so that no method gets this proxy as `self` without an escape check.
    """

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
        if type(found) is MethodType:
            return _bind_to_submodule_proxy(self, name, found)
        return _submodule_proxy(self, name, found)


_SLOTS = tuple(ModuleProxy.__annotations__)


def _is_method_of(proxy: ModuleProxy, frame: FrameType) -> bool:
    """Returns whether the frame runs a method of the module's class, other than one inherited from `torch.nn`.

    All other code, including the bookkeeping of `torch.nn`, gets the submodules themselves.
    """
    own = [base for base in type(proxy.__wrapped__).__mro__ if not base.__module__.startswith("torch.nn.")]
    return frame.f_code.co_qualname.startswith(tuple(f"{base.__qualname__}." for base in own))


def _may_hold_submodule_proxy(proxy: ModuleProxy, frame: FrameType) -> bool:
    """Only a proxy's own methods, and the methods of submodules that they call, can hold a submodule proxy."""
    return issubclass(type(proxy), _SubmoduleProxy) or _is_method_of(proxy, frame)


def _stays(frame: FrameType, fate: Fate) -> bool:
    """Returns whether a value with this fate in `frame` cannot escape.

    A value that a getter of the proxy returns is followed into the getter's caller. It escapes if a decorator, such as
    a cache, stands between the two.
    """
    while fate is Fate.IS_RETURNED:
        code = frame.f_code
        proxy: Any = frame.f_locals.get(code.co_varnames[0]) if code.co_argcount else None
        is_proxy = issubclass(type(proxy), ModuleProxy)
        if not (is_proxy and frame.f_back and _may_hold_submodule_proxy(proxy, frame.f_back)):
            return False
        getter = inspect.getattr_static(proxy.__wrapped__, code.co_name, None)
        if getattr(getter.fget if type(getter) is property else getter, "__code__", None) is not code:
            return False
        frame = frame.f_back
        fate = (fate_of_attribute if type(getter) is property else fate_of_call)(frame, code.co_name)
    return fate is Fate.STAYS


def _generates(code: CodeType) -> bool:
    """Recognises `generate` of transformers, which passes its model and encoder to functions but keeps neither."""
    return "GenerationMixin." in code.co_qualname


def _submodule_proxy(proxy: ModuleProxy, key: Any, found: Any) -> Any:
    """Returns the proxy of `found`, cached under `key`, or `found` itself if it needs none or can have none."""
    if found is proxy.__wrapped__:
        return proxy
    if not is_module(found) or issubclass(type(found), ModuleProxy) or not can_have_proxy(found):
        return found
    child = proxy._suture_submodule_proxies.get(key)
    if child is None or child.__wrapped__ is not found:
        child = proxy._suture_submodule_proxies[key] = proxy_of(found, proxy._suture_wrap, _SubmoduleProxy)
    return child


def _bind_to_submodule_proxy(proxy: ModuleProxy, name: str, method: Any) -> Any:
    """Binds a submodule's method to the submodule's proxy, unless the method would let `self` escape."""
    function, owner = method.__func__, method.__self__
    if type(function) is not FunctionType or (function.__module__ or "").startswith("torch.nn."):
        return method
    if (child := _submodule_proxy(proxy, name, owner)) is owner:
        return method
    if name in child._suture_methods and getattr(owner, name) == method:
        return object.__getattribute__(child, name)
    code = getattr(inspect.unwrap(function), "__code__", None)
    return MethodType(function, child) if code and (_generates(code) or fate_of_self(code) is Fate.STAYS) else method


def _may_proxy_items(proxy: ModuleProxy) -> bool:
    """Returns whether the code that indexes or iterates over this container may be given submodule proxies.

    If the container is itself a submodule proxy, the escape check that handed it out has covered its items too.
    """
    if is_traced():
        return False
    frame = sys._getframe(2)
    is_checked = issubclass(type(proxy), _SubmoduleProxy)
    return is_checked or (_is_method_of(proxy, frame) and _stays(frame, fate_of_items(frame)))


def _get_item(proxy: Any, key: Any) -> Any:
    found = proxy.__wrapped__[key]
    return _submodule_proxy(proxy, repr(key), found) if _may_proxy_items(proxy) else found


def _iterate(proxy: Any) -> Iterator[Any]:
    if not _may_proxy_items(proxy):
        plain: Iterator[Any] = iter(proxy.__wrapped__)
        return plain
    return (_submodule_proxy(proxy, repr(index), found) for index, found in enumerate(proxy.__wrapped__))


def _get_encoder(proxy: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Replaces `get_encoder` of transformers, which compares candidate modules and so must run on the original."""
    found = proxy.__wrapped__.get_encoder(*args, **kwargs)
    if found is proxy.__wrapped__ and not issubclass(type(proxy), _SubmoduleProxy):
        return proxy
    if is_traced() or not _may_hold_submodule_proxy(proxy, frame := sys._getframe(1)):
        return found
    # With a device map, `generate` would put a hook on the encoder, and the hook would keep the proxy.
    is_safe = _generates(frame.f_code) and not hasattr(proxy.__wrapped__, "hf_device_map")
    is_safe = is_safe or _stays(frame, fate_of_call(frame, "get_encoder"))
    return _submodule_proxy(proxy, "get_encoder", found) if is_safe else found


class _ProxyMetaclass(type):
    """The first base of the metaclass of a proxy's class. It makes `type(self)` act as the original's class."""

    __init__ = type.__init__
    __instancecheck__ = type.__instancecheck__
    __subclasscheck__ = type.__subclasscheck__

    def __call__(cls, /, *args: Any, **kwargs: Any) -> Any:
        return cls.__bases__[1](*args, **kwargs)

    def __setattr__(cls, name: str, value: Any) -> None:
        """Sets the attribute on the original's class.

        To undo a patch, `mock.patch` assigns the entry that it found in the proxy's class. That is taken as a request
        to restore what the original's class had before.
        """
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
    return property(lambda proxy: getattr(proxy.__wrapped__, name))


def _proxy_class(present: Any, kind: type[ModuleProxy], standalone: frozenset[str]) -> type:
    """Returns the class of proxies for modules whose class is now `present`."""
    if (known := _proxy_classes.get((present, kind, standalone))) is not None:
        return known
    # A lazy module changes its class in its first call, which the proxy's class could not follow.
    cls = getattr(present, "cls_to_become", None) or present
    passing = {name for base in present.__mro__ if base not in cls.__mro__ for name in vars(base)}
    metaclass: Any = type("ProxyMetaclass", (_ProxyMetaclass, type(cls)), {})
    namespace = {name: getattr(cls, name) for name in ("__module__", "__qualname__", "__doc__")}
    namespace |= {"__slots__": _SLOTS, "_suture_replaced": {}}
    namespace |= {name: _from_original(name) for name in passing if not name.startswith("__")}
    if kind is ModuleProxy:  # A submodule proxy needs neither of these, since it checks each method as it hands it out.
        namespace |= {name: MonitoredMethod(name, _is_method_of) for name in public_methods(cls) - passing}
        namespace |= {
            name: _on_original(cls, name)
            for name in identity_methods(cls) - vars(_SubmoduleProxy).keys() - vars(ModuleProxy).keys()
        }
    containers = {"__getitem__": _get_item, "__iter__": _iterate}
    namespace |= {name: method for name, method in containers.items() if hasattr(cls, name)}
    if getattr(getattr(cls, "get_encoder", None), "__module__", "") == "transformers.modeling_utils":
        namespace["get_encoder"] = _get_encoder
    namespace |= {name: _CompiledMethod(name, name in standalone) for name in (*forward_methods(cls), *standalone)}
    # `fx.GraphModule.recompile` rewrites `type(self)`, which must be the original's class.
    if hasattr(cls, "recompile"):
        namespace["recompile"] = _from_original("recompile")
    made: type = type.__new__(metaclass, cls.__name__, (kind, cls), namespace)
    return _proxy_classes.setdefault((present, kind, standalone), made)


def can_have_proxy(module: Any) -> bool:
    """Returns False if a base class is written in C, since a proxy could not share its state outside `__dict__`."""
    return not any(base.__flags__ & _IS_IMMUTABLE for base in type(module).__mro__[:-1])


def proxy_of(module: Any, wrap: Callable[..., Any], kind: type[ModuleProxy] = ModuleProxy) -> Any:
    """Makes a proxy of the module. `wrap(fn, may_break)` compiles the module's call and each of its methods."""
    proxy = _core.new_module_proxy(_proxy_class(module.__class__, kind, standalone_methods(module)))
    compiled = [value for value in vars(type(proxy)).values() if type(value) is _CompiledMethod]
    methods = {each.name: wrap(getattr(module, each.name), each.may_break) for each in compiled}
    slots = {"_suture_wrap": wrap, "_suture_wrapper": wrap(module), "_suture_methods": methods}
    slots |= {"_suture_needs_compiling": {}, "_suture_submodule_proxies": {}}
    for name, value in {"__wrapped__": module, "__dict__": vars(module), **slots}.items():
        object.__setattr__(proxy, name, value)
    return proxy


def wrapper_of(fn: Any) -> Any:
    """Returns the wrapper that a call of a proxy goes to. Anything but a proxy is returned as it is."""
    return fn._suture_wrapper if issubclass(type(fn), ModuleProxy) else fn


def wrappers_of(fn: Any) -> list[Any]:
    """Returns the wrappers of a proxy's call, methods and submodule proxies. For anything else it returns `[fn]`."""
    if not issubclass(type(fn), ModuleProxy):
        return [fn]
    proxies = [fn]
    for proxy in proxies:
        children = list(proxy._suture_submodule_proxies.values())
        proxies += [child for child in children if not any(child is seen for seen in proxies)]
    return [wrapper for proxy in proxies for wrapper in (proxy._suture_wrapper, *proxy._suture_methods.values())]
