"""Chooses the routine that is traced for a call of a function under `numba.njit` or `numba.vectorize`."""

import functools
import inspect
import weakref
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.errors import NumbaError
from numba.core.registry import CPUDispatcher, cpu_target
from numba.np.numpy_support import as_dtype
from numba.np.ufunc.dufunc import DUFunc

from .calls import routine_applying, routine_calling
from .inference import Untranslatable, result_of, uses_only_integers
from .steps import Routine, Step, resolve
from .translation import translate
from .values import SCALARS, bound, box, convert, has_names, holder_of, layout_of

CALL_OF_DISPATCHER = inspect.getattr_static(CPUDispatcher, "__call__")
CALL_OF_VECTORIZED = inspect.getattr_static(DUFunc, "__call__")

# This has the routines of each helper by the form of the call, and the compilation that each was made from.
_routines: weakref.WeakKeyDictionary[Any, dict[Any, tuple[Any, Routine]]] = weakref.WeakKeyDictionary()


def _entering(*args: Any, _helper: Any, _layout: Any, **kwargs: Any) -> Any:
    with np.errstate(all="ignore"):
        return box(_helper(*args, **kwargs), _layout)


def _nested(*args: Any, _routine: Any, _result: Any, **kwargs: Any) -> Any:
    return convert(_routine(*args, **kwargs), _result)


def _indirect(function: Any, /, *args: Any, _routine: Any, **kwargs: Any) -> Any:
    return _routine(*args, **kwargs)


def _element(*args: Any, _kernel: Any, _result: Any, _ufunc: Any) -> Any:
    try:
        with np.errstate(all="ignore"):
            return convert(_kernel(*args), _result)
    except Exception:
        pass
    return _ufunc(*args)


def _is_jitable(function: Any) -> bool:
    """Returns whether a function is under `register_jitable`. One under `overload` has other code in Numba."""
    cpu_target.typing_context.refresh()
    try:
        templates = cpu_target.typing_context.resolve_value_type(function).templates
    except (ValueError, AttributeError, NumbaError):
        return False
    return all("register_jitable" in getattr(each, "_overload_func", each).__qualname__ for each in templates)


def _choose_for_first(kinds: tuple[Any, ...], named: dict[str, Any]) -> Routine:
    """The type of a jitted function says which one it is."""
    return bound(_indirect, _routine=_choose(kinds[0].dispatcher, kinds[1:], named, is_nested=True))


def _step_of_helper(caller: Any, function: Any) -> Step | None:
    if function is CPUDispatcher:
        return Step(_choose_for_first)
    if inspect.isfunction(function) and _is_jitable(function):
        function = numba.njit(function)
    if type(function) is not CPUDispatcher or function.py_func is caller.py_func:
        return None
    return Step(functools.partial(_choose, function, is_nested=True))


def _translation(dispatcher: Any, compiled: Any) -> Routine | None:
    if dispatcher.targetoptions.get("parallel"):  # Inlined, its loops would lose their threads.
        return None
    try:
        return translate(dispatcher, compiled, functools.partial(_step_of_helper, dispatcher))
    except (Untranslatable, AttributeError, KeyError):  # Numba's records may differ in another release.
        return None


def _choose(dispatcher: Any, kinds: tuple[Any, ...], named: dict[str, Any], is_nested: bool = False) -> Routine:
    signature = resolve(dispatcher, kinds, named)
    if signature is None:
        raise NotImplementedError("arguments that fit none of its native signatures")
    compiled = dispatcher.overloads[signature.args]
    known, key = _routines.setdefault(dispatcher, {}), (signature.args, len(kinds), *named, is_nested)
    if key not in known or known[key][0] is not compiled:
        helper = _translation(dispatcher, compiled)
        routine = helper or routine_calling(dispatcher, signature, len(kinds), [*named])
        if helper and not is_nested:
            routine = bound(_entering, _helper=helper, _layout=layout_of(result_of(dispatcher, compiled)))
        elif is_nested and (not helper or has_names(signature.return_type)):
            routine = bound(_nested, _routine=routine, _result=holder_of(signature.return_type))
        known[key] = compiled, routine
    return known[key][1]


def _choose_for_vectorized(ufunc: Any, args: tuple[Any, ...]) -> Routine:
    kinds = tuple(map(numba.typeof, args))
    if len(args) != ufunc.nin or not all(isinstance(kind, (*SCALARS, types.Array)) for kind in kinds):
        raise NotImplementedError("`out` or operands that are not arrays")
    # Empty arrays make it compile and choose its loop, and run nothing.
    is_weak = [type(x) in (int, float, complex) for x in args]
    probes = [
        x if weak and not all(is_weak) else np.empty(0, np.asarray(x).dtype)
        for x, weak in zip(args, is_weak, strict=True)
    ]
    result = ufunc(*probes).dtype
    known, key = _routines.setdefault(ufunc._dispatcher, {}), (kinds, tuple(is_weak), *ufunc.types)
    if key not in known:
        rank = max(map(np.ndim, args))
        routine = routine_applying(ufunc, np.zeros((2,) * rank, result)[()], len(args))
        loop = ufunc.ufunc.resolve_dtypes((*[getattr(x, "dtype", type(x)) for x in probes], None))[:-1]
        for compiled in (
            ufunc._dispatcher.overloads.values() if all(isinstance(kind, SCALARS) for kind in kinds) else ()
        ):
            is_chosen = tuple(map(as_dtype, compiled.signature.args)) == loop
            # A ufunc warns of each floating-point error that its machine code meets, whatever the result.
            is_silent = is_chosen and uses_only_integers(ufunc._dispatcher, compiled)
            if kernel := is_silent and _translation(ufunc._dispatcher, compiled):
                routine = bound(_element, _kernel=kernel, _result=result.type, _ufunc=routine)
        known[key] = None, routine
    return known[key][1]


def routine_for(helper: Any, /, *args: Any, **kwargs: Any) -> Routine | str:
    """Returns the routine for a call with arguments like these, or else what it is about them that has none.

    `helper` may also be a step inside one. Numba compiles here what it would compile at the call.
    """
    try:
        if type(helper) is Step:
            return helper.routine_for(*args, **kwargs)
        if type(helper) is CPUDispatcher:
            return _choose(helper, tuple(map(numba.typeof, args)), {k: numba.typeof(x) for k, x in kwargs.items()})
        if type(helper) is DUFunc and not kwargs:
            return _choose_for_vectorized(helper, args)
    except NotImplementedError as error:
        return str(error)
    except Exception:  # The call itself will raise Numba's error.
        return "arguments for which Numba cannot compile it"
    return "this target or these options"
