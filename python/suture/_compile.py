"""Implements `compile`, `disable` and `reset`, and decides which callables share compiled code.

A *wrapper* is the callable that `compile` returns. Its `CompiledFunction` holds the code and counts recompilations,
and several wrappers may share one.
"""

import copy
import dataclasses
import functools
import gc
import inspect
import sys
import warnings
import weakref
from collections.abc import Callable, Mapping
from types import CodeType, FrameType, FunctionType, MethodType
from typing import Any, TypeVar, overload

from . import _core
from ._compiled_module.monitored_methods import unmonitored
from ._compiled_module.proxies import can_have_proxy, proxy_of, wrapper_of
from ._compiled_module.torch_queries import is_module, structure_of
from ._fx_backend import FxBackend
from ._settings import Settings, is_switched_on, refuse_arguments, refuse_signature, require_bool
from ._shared_functions import SharedFunctions
from ._special_methods import wrapper_type_for
from .errors import CompileWarning
from .graph import Backend

Function = TypeVar("Function", bound=Callable[..., Any])

JOURNAL = _core.Journal()
OVERRIDES: dict[str, Any] = {}  # The command line sets these, and they override both the arguments and the environment.
BEFORE_RESET: list[Callable[[], None]] = []
_DEEPEST_DECORATION = 4
_shared_functions = SharedFunctions()


@dataclasses.dataclass(frozen=True)
class Compilation:
    """What a wrapper keeps in `__suture__`.

    `requested` has the arguments of `compile`, which a pickle stores. `settings` are those in force, after the
    environment and `OVERRIDES` have been applied.
    """

    requested: Settings
    settings: Settings
    compiled: _core.CompiledFunction


def compilation_of(fn: Any) -> Compilation | None:
    """Returns the `Compilation` of a compiled callable or of a method bound to one, and None for anything else."""
    fn = fn.__func__ if type(fn) in (MethodType, staticmethod, classmethod) else wrapper_of(fn)
    return vars(fn).get("__suture__") if issubclass(type(fn), (_core.FunctionWrapper, _core.ObjectWrapper)) else None


def uncompiled(fn: Any) -> Any:
    if compilation_of(fn) is None:
        return unmonitored(fn)
    return MethodType(uncompiled(fn.__func__), fn.__self__) if type(fn) is MethodType else _core.unwrap(wrapper_of(fn))


def _decorated(fn: Any) -> list[Any]:
    """Returns the values in `fn` that may be functions which it decorates."""
    if type(fn) is functools.partial:
        return [*fn.args, *fn.keywords.values()]
    if type(fn) is not FunctionType:
        return list(getattr(fn, "__dict__", {}).values())
    if "__wrapped__" in vars(fn):
        return [vars(fn)["__wrapped__"]]
    return [value for cell in fn.__closure__ or () for value in gc.get_referents(cell) if value is not fn]


def _codes(fn: Any, depth: int = _DEEPEST_DECORATION) -> list[CodeType]:
    """Returns the code that a call of `fn` runs, followed by the code of the functions that it decorates."""
    if type(fn) is FunctionType:
        codes = [fn.__code__]
    elif type(fn) in (MethodType, functools.partial) and depth:
        codes = _codes(fn.__func__ if type(fn) is MethodType else fn.func, depth - 1)
    elif is_module(fn) and depth and type(forward := inspect.getattr_static(type(fn), "forward")) is FunctionType:
        return _codes(forward, depth - 1)
    else:
        codes = [call.__code__] if type(call := type(fn).__call__) is FunctionType else []
    inner = [value for value in _decorated(fn) if type(value) is FunctionType] if codes and depth else []
    return codes + [code for function in inner[:_DEEPEST_DECORATION] for code in _codes(function, depth - 1)]


def home_of(fn: Any) -> tuple[str, int, str, CodeType | None]:
    """Returns the file, line, name and code of the definition of `fn`."""
    codes = _codes(fn)
    if not codes:
        return "<native>", 0, str(getattr(fn, "__name__", type(fn).__name__)), None
    code = next((code for code in codes if code.co_name == getattr(fn, "__name__", None)), codes[0])
    return code.co_filename, code.co_firstlineno, code.co_name, code


def new_function(fn: Any, requested: Settings, settings: Settings, journal: _core.Journal) -> _core.CompiledFunction:
    """Makes a compiled function that records into `journal`.

    Only `explain` passes a journal other than `JOURNAL`. It allows breaks, but keeps the tracing limits of `fullgraph`
    if that was requested.
    """
    backend: Any = settings.backend
    make_segment = None
    if settings.fx_backend:
        make_segment = functools.partial(settings.fx_backend.make_segment, settings.fullgraph)
        backend = "llvm"  # It compiles whatever is not PyTorch's.
    elif not isinstance(backend, str):
        from ._custom_backend import compile_with  # Few programs need it, so `import suture` does not load it.

        backend = functools.partial(compile_with, backend)
    limits = settings.recompile_limit, settings.back_off, requested.fullgraph or is_switched_on("SUTURE_FULLGRAPH")
    code = settings.tiling, settings.block, settings.mode == "max-autotune"
    return _core.CompiledFunction(
        journal,
        *home_of(fn),
        settings.fullgraph,
        settings.dynamic,
        backend,
        make_segment,
        *limits,
        journal is not JOURNAL,
        *code,
    )


def _shared_function(fn: Any, requested: Settings, settings: Settings) -> _core.CompiledFunction:
    codes = _codes(fn)
    is_named = settings.fx_backend.is_named if settings.fx_backend else isinstance(settings.backend, str)
    if not codes or not is_named:
        return new_function(fn, requested, settings, JOURNAL)
    # Code objects compare by content, but equal ones from two files are two functions.
    owner = fn.__self__ if type(fn) is MethodType else fn
    key = (
        tuple((code, id(code)) for code in codes),
        weakref.ref(type(owner)),
        structure_of(owner),
        is_module(fn),  # The recompilations of a module's call are counted apart from those of its `forward`.
        requested,
        settings,
    )
    return _shared_functions.find(key, owner, lambda: new_function(fn, requested, settings, JOURNAL))


def _new_wrapper(fn: Any, compilation: Compilation | None) -> Any:
    binds = type(fn) in (FunctionType, _core.FunctionWrapper)
    kind = _core.FunctionWrapper if binds else wrapper_type_for(fn)
    wrapper = _core.wrap(fn, compilation.compiled if compilation else None, kind)
    names = [name for name in functools.WRAPPER_ASSIGNMENTS if hasattr(fn, name)]
    vars(wrapper).update({name: getattr(fn, name) for name in names}, __wrapped__=fn, __suture__=compilation)
    if type(fn) is MethodType and type(fn.__func__) is FunctionType:
        # PyTorch's schedulers take an optimizer's `step` apart and bind its function again.
        vars(wrapper)["__func__"] = _new_wrapper(fn.__func__, compilation)
    return wrapper


def _wrap_apart(like: Compilation | None, fn: Any, may_break: bool = False) -> Any:
    """Wraps the call or one method of a module, with code of its own and so its own limit on recompilations."""
    if like and may_break:
        requested, settings = (dataclasses.replace(each, fullgraph=False) for each in (like.requested, like.settings))
        like = Compilation(requested, settings, like.compiled)
    return _new_wrapper(
        fn, like and dataclasses.replace(like, compiled=_shared_function(fn, like.requested, like.settings))
    )


def _wrap(fn: Any, compilation: Compilation | None) -> Any:
    if is_module(fn) and can_have_proxy(fn):
        return proxy_of(fn, functools.partial(_wrap_apart, compilation))
    return _new_wrapper(fn, compilation)


def _decorate(fn: Any, name: str, wrap: Callable[[Any], Any]) -> Any:
    if isinstance(fn, staticmethod | classmethod):
        return type(fn)(_decorate(fn.__func__, name, wrap))
    if not callable(fn):
        raise TypeError(f"suture.{name} needs a callable, not {type(fn).__name__}")
    return wrap(fn)


def why_unsupported() -> str | None:
    """Returns why functions cannot be compiled on this build of Python, or None if they can."""
    if _core.has_decoder():
        return None
    build = "free-threaded " if "t" in sys.abiflags else ""
    return f"suture has no decoder for {build}Python {sys.version_info.major}.{sys.version_info.minor}"


@functools.cache
def _warn_once(reason: str) -> None:
    frame, level = sys._getframe(), 1
    while frame.f_globals is globals() and frame.f_back:
        frame, level = frame.f_back, level + 1
    warnings.warn(f"{reason}, so functions run uncompiled", CompileWarning, stacklevel=level)


def _compile(fn: Any, requested: Settings) -> Any:
    if is_switched_on("SUTURE_DISABLE"):
        return fn
    fullgraph = is_switched_on("SUTURE_FULLGRAPH") or requested.fullgraph
    settings = dataclasses.replace(dataclasses.replace(requested, fullgraph=fullgraph), **OVERRIDES)
    if reason := why_unsupported():
        _warn_once(reason)
        return fn
    if settings.backend == "llvm" or settings.fx_backend:
        _core.target_cpu()  # This raises if SUTURE_CPU is invalid.
    fn = uncompiled(fn)
    return _wrap(fn, Compilation(requested, settings, _shared_function(fn, requested, settings)))


@overload
def compile(
    fn: Function,
    *,
    fullgraph: bool = ...,
    dynamic: bool | None = ...,
    backend: str | Backend | FxBackend = ...,
    mode: str | None = ...,
    options: Mapping[str, Any] | None = ...,
    disable: bool = ...,
) -> Function: ...
@overload
def compile(
    fn: None = ...,
    *,
    fullgraph: bool = ...,
    dynamic: bool | None = ...,
    backend: str | Backend | FxBackend = ...,
    mode: str | None = ...,
    options: Mapping[str, Any] | None = ...,
    disable: bool = ...,
) -> Callable[[Function], Function]: ...
def compile(
    fn: Any = None,
    *,
    fullgraph: bool = False,
    dynamic: bool | None = None,
    backend: str | Backend | FxBackend = "llvm",
    mode: str | None = None,
    options: Mapping[str, Any] | None = None,
    disable: bool = False,
    **unknown: Any,
) -> Any:
    """Compile a function, method or other callable when it is called. A decorator, with or without arguments.

    Args:
        fullgraph: Raise `GraphBreakError`, before any of the function has run, unless it is one region.
        dynamic: Whether sizes are symbolic: always (True), never (False), or once they change (None).
        backend: "llvm", "reference" (the slow evaluator), "inductor", a `suture.fx_backend`, or
            `backend(graph, example_inputs) -> callable`.
        mode: None, "default", or "max-autotune", which times cache blocks and keeps the best.
        options: `recompile_limit` (8); `back_off` (True), which lets unprofitable code go back to CPython; `block`, the
            cache block of kernels as (rows, columns); and `tiling`, the register tile that it must be a multiple of.
        disable: Leave the function as it is.
    """
    refuse_signature(fn)
    refuse_arguments(unknown)
    settings = Settings.of(options, fullgraph=fullgraph, dynamic=dynamic, backend=backend, mode=mode)
    require_bool("disable", disable)

    def decorator(fn: Any) -> Any:
        return _decorate(fn, "compile", lambda fn: fn if disable else _compile(fn, settings))

    return decorator if fn is None else decorator(fn)


def disable(fn: Function) -> Function:
    """Keep a function out of graphs: a call to it from compiled code is a break, and runs in CPython."""
    return _decorate(fn, "disable", lambda fn: _wrap(uncompiled(fn), None))  # type: ignore[no-any-return]


def reset() -> None:
    """Drop all compiled code and all records."""
    for listener in BEFORE_RESET:
        listener()
    _core.drop_all_code()
    _shared_functions.clear()
    JOURNAL.clear()


def name_wrapper(wrapper: Any, owner: type, name: str) -> None:
    """Implements a wrapper's `__set_name__`.

    `type` turns these special methods into static or class methods, but only if they are plain functions.
    """
    if name in ("__new__", "__init_subclass__", "__class_getitem__"):
        setattr(owner, name, staticmethod(wrapper) if name == "__new__" else classmethod(wrapper))


def _restore(fn: Any, settings: dict[str, Any] | None) -> Any:
    """Rebuilds a wrapper from a pickle. Pickles name this function, so its name and arguments must not change."""
    return disable(fn) if settings is None else _compile(fn, Settings(**settings))


def _goes_by_value(module: str, pickler: FrameType | None) -> bool:
    """Returns whether the pickler is cloudpickle, and is sending this module's code rather than its name.

    It does so for modules that the reader may lack. It has no hook that tells us, so we inspect its frame.
    """
    registry = pickler.f_globals.get("list_registry_pickle_by_value") if pickler else None
    sent = ["__main__", *registry()] if registry else []
    return any(f"{module}.".startswith(f"{name}.") for name in sent)


def reduce_wrapper(wrapper: Any) -> str | tuple[Any, ...]:
    """Implements `__reduce__`: by name if the wrapper has taken its function's name, and else by what it wraps."""
    name: str = vars(wrapper).get("__qualname__", "")
    module = vars(wrapper).get("__module__", "")
    found: Any = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    if found is wrapper and not _goes_by_value(module, sys._getframe().f_back):
        return name
    compilation = compilation_of(wrapper)
    return _restore, (_core.unwrap(wrapper), compilation and dict(vars(compilation.requested)))


def copy_wrapper(wrapper: Any) -> Any:
    """Implements a wrapper's `__copy__`."""
    copied = copy.copy(fn := _core.unwrap(wrapper))
    return wrapper if copied is fn else _wrap(copied, compilation_of(wrapper))
