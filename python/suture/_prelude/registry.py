"""Holds the tables that tell the tracer which builtins are pure, and which routines are traced in their place."""

import cmath
import collections
import functools
import math
import operator
import sys
import types
import typing
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

Routine = TypeVar("Routine", bound=Callable[..., Any])


def _methods(*classes: type) -> list[Any]:
    return [method for cls in classes for method in vars(cls).values() if type(method) is types.MethodDescriptorType]


def _functions(*modules: types.ModuleType) -> list[Any]:
    return [
        function
        for module in modules
        for function in vars(module).values()
        if type(function) is types.BuiltinFunctionType
    ]


# On plain values these have no effect, and read nothing but their arguments.
PURE: list[Any] = [
    *(ascii, bin, bool, chr, complex, divmod, float, format, hash, hex, int, oct, ord, pow, range, repr, round, str),
    operator.index,
    *_functions(math, cmath),
    *_methods(str, bytes, int, float, complex, range, slice),
]

_GENERIC_CLASSES = (list, tuple, dict, set, frozenset, collections.deque, np.ndarray, np.dtype)
_GENERIC_SUBSCRIPT = vars(typing.Generic)["__class_getitem__"]  # This is written in C from Python 3.12 on.
_TYPING_SAMPLES = (typing.Optional, typing.Sequence, typing.Sequence[int], typing.Literal, int | None, list[int], int)

# These have no effect, whatever their arguments, so guards call them again. Most make and inspect annotations.
READ_ONLY: list[Any] = [
    sys.getrecursionlimit,
    type.__repr__,
    *(
        vars(cls)["__getattribute__"]
        for cls in (types.GenericAlias, types.UnionType)
        if "__getattribute__" in vars(cls)
    ),
    types.GenericAlias,
    getattr(_GENERIC_SUBSCRIPT, "__func__", _GENERIC_SUBSCRIPT),
    *(vars(cls)["__class_getitem__"] for cls in _GENERIC_CLASSES),
    *(
        vars(base)[name]
        for sample in _TYPING_SAMPLES
        for base in type(sample).__mro__
        for name in ("__getitem__", "__or__", "__ror__")
        if name in vars(base)
    ),
]

# The attributes of these types are read without running any Python code.
PLAIN_GETTERS: list[type] = [
    *(type, int, float, complex, BaseException, types.FunctionType, types.BuiltinFunctionType, types.CodeType),
    *(types.GeneratorType, types.MethodDescriptorType, types.TracebackType, types.UnionType),
    *(collections.deque, functools.partial, np.dtype, np.ufunc),
]

# Other libraries' types of plain, immutable values are added here.
PURE_TYPES: list[type] = []

# This has the code of the wrappers that other compilers' `disable` returns. A call of one is a break.
DISABLING: list[types.CodeType] = []

ROUTINES: list[tuple[Any, Callable[..., Any]]] = []


# This has the code of the routines in which a branch on data is compiled, and is not a break.
BRANCHING: list[types.CodeType] = []


def branches(routine: Routine) -> Routine:
    BRANCHING.append(routine.__code__)
    return routine


# This has the code of the generators that restart, with their locals unchanged, if they are resumed after their end.
RESTARTING: list[types.CodeType] = []


def restarts(routine: Routine) -> Routine:
    """Marks a generator that emulates a builtin iterator which asks its source again after that has stopped."""
    RESTARTING.append(routine.__code__)
    return routine


def stands_for(*builtins: Any) -> Callable[[Routine], Routine]:
    """Registers a routine to be traced in place of these builtins, unless they have a model or can be folded."""

    def register(routine: Routine) -> Routine:
        ROUTINES.extend((builtin, routine) for builtin in builtins)
        return routine

    return register
