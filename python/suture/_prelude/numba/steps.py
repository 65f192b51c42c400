"""Performs the operators and calls inside a helper as Numba does.

Numba is asked for the types of each step, and a rule then picks a routine for those types. A routine covers the usual
operands. Where it raises, or there is none, Numba performs the one step itself, with its own result or error.
"""

import cmath
import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.registry import cpu_target

from ..arrays.modelling import require
from .values import SCALARS, bound, convert, has_rank_0, holder_of, strong

Routine = Callable[..., Any]
_HIGHEST_MULTIPLIED_POWER = 0x10000  # Beyond this, Numba takes even the power of an int in floats.


class Step:
    """Knows which routine performs one kind of step, for each combination of types."""

    def __init__(self, choose: Callable[[tuple[Any, ...], dict[str, Any]], Routine]) -> None:
        self._choose = choose
        self._routines: dict[Any, Routine] = {}

    def routine_for(self, *args: Any, **kwargs: Any) -> Routine:
        kinds, named = tuple(map(numba.typeof, args)), {name: numba.typeof(x) for name, x in kwargs.items()}
        key = (kinds, *named.items())
        if key not in self._routines:
            self._routines[key] = self._choose(kinds, named)
        return self._routines[key]


def perform(step: Step, /, *args: Any, **kwargs: Any) -> Any:
    """The tracer chooses the routine once, from examples of the arguments."""
    return step.routine_for(*args, **kwargs)(*args, **kwargs)


def wrapping(function: Any, a: int, b: int) -> int:
    """Applies `+`, `-`, `*`, `<<` or `**` to signed integers of 64 bits. The tracer does so without a check."""
    exact: int = pow(a, b, 2**64) if function is operator.pow and b > 64 else function(a, b)
    return exact if -(2**63) <= exact < 2**63 else (exact + 2**63) % 2**64 - 2**63


def resolve(function: Any, kinds: tuple[Any, ...], named: dict[str, Any]) -> Any:
    """Returns the signature that Numba picks for a call, or None. A str names a method of the first argument."""
    context = cpu_target.typing_context
    context.refresh()
    if isinstance(function, str):
        return context.resolve_function_type(context.resolve_getattr(kinds[0], function), kinds[1:], named)
    return context.resolve_function_type(context.resolve_value_type(function), kinds, named)


def _in_numba(function: Any, count: int, names: list[str], error_model: str) -> Any:
    given = [f"x{i}" for i in range(count)]
    callee, passed = (f"x0.{function}", given[1:]) if isinstance(function, str) else ("function", given)
    call = f"{callee}({', '.join(passed + [f'{name}={name}' for name in names])})"
    source = f"lambda {', '.join(given + names)}: {call}"
    return numba.njit(error_model=error_model)(eval(source, {"function": function}))


def _attempt(*args: Any, _routine: Any, _result: Any, _numba: Any, **kwargs: Any) -> Any:
    try:
        return convert(_routine(*args, **kwargs), _result)
    except Exception:
        pass  # Numba is called outside this clause, or its exception would get this one as its context.
    return convert(_numba(*args, **kwargs), _result)


def _left_to_numba(*args: Any, _result: Any, _numba: Any, **kwargs: Any) -> Any:
    return convert(_numba(*args, **kwargs), _result)


def _with_rank(*args: Any, _routine: Any, _rank: int | None, **kwargs: Any) -> Any:
    """NumPy and Numba differ in where they give a scalar for an array of rank 0. `_rank` is None for a scalar."""
    result = _routine(*args, **kwargs)
    require(np.ndim(result) == (_rank or 0))
    return np.asarray(result)[()] if _rank is None else np.asarray(result)


def _unary(x: Any, *, _function: Any, _holder: Any) -> Any:
    return _function(convert(x, _holder))


def _binary(a: Any, b: Any, *, _function: Any, _holder: Any) -> Any:
    return _function(convert(a, _holder), convert(b, _holder))


def _folded(first: Any, *rest: Any, _function: Any, _holder: Any) -> Any:
    result = convert(first, _holder)
    for x in rest:
        result = _function(convert(x, _holder), result)
    require(_holder is int or result == result)  # Whether a NaN wins depends on the release of Numba.
    return result


def _wrapping(a: int, b: int, *, _function: Any) -> int:
    return wrapping(_function, a, b)


def _divided(a: Any, b: Any, *, _function: Any) -> Any:
    require(b != 0)
    return _function(a, b)


def _integer_power(a: Any, b: Any) -> Any:
    require(b >= 0)
    require(b <= _HIGHEST_MULTIPLIED_POWER)
    return wrapping(operator.pow, a, b) if type(a) is int else a**b


def _float_power(a: Any, b: Any, *, _holder: Any) -> Any:
    """An int exponent stays an int. With a negative one Numba divides, which may raise."""
    result = convert(a, _holder) ** int(b)
    require(b >= 0 or (b >= -_HIGHEST_MULTIPLIED_POWER and np.isfinite(result)))
    return result


def _complex_power(a: Any, b: Any) -> Any:
    require(np.isfinite(result := a**b))
    return result


def is_orderless(target: Any, source: Any) -> bool:
    """Returns true only if no element of `source` is an element of `target` at another index."""
    return not np.may_share_memory(target, source)


def _in_place(array: Any, value: Any, *, _step: Step) -> Any:
    """In `a[1:] += a[:-1]`, Numba reads what it has just written, where NumPy takes a copy first."""
    require(type(value) is not np.ndarray or is_orderless(array, value))
    array[...] = perform(_step, array, value)
    return array


def _reduced(x: Any, *args: Any, _function: Any, _holder: Any, **kwargs: Any) -> Any:
    return _function(convert(x, _holder), *args, **kwargs)


def _averaged(x: Any, *, _function: Any, _holder: Any) -> Any:
    require(x.size > 0)
    return _function(convert(x, _holder))


def _strongly(*args: Any, _function: Any, **kwargs: Any) -> Any:
    return _function(*[strong(x) for x in args], **kwargs)


def _method(x: Any, *args: Any, _name: str, **kwargs: Any) -> Any:
    return getattr(x, _name)(*args, **kwargs)


def _itself(x: Any) -> Any:
    return x


def _named(module: Any, names: str) -> list[Any]:
    return [getattr(module, name) for name in names.split() if hasattr(module, name)]


COMPARISONS = _named(operator, "lt le eq ne gt ge")
_WRAPPING = _named(operator, "add sub mul lshift")
_DIVISIONS = _named(operator, "truediv floordiv mod")
_OPERATORS = [*_WRAPPING, *_DIVISIONS, *_named(operator, "pow rshift and_ or_ xor neg pos invert"), abs]
IN_PLACE = {
    getattr(operator, "i" + each.__name__.rstrip("_")): each
    for each in [*_WRAPPING, *_DIVISIONS, *_named(operator, "pow rshift and_ or_ xor")]
}
_ON_INTS = {
    **{each: bound(_wrapping, _function=each) for each in _WRAPPING},
    operator.neg: lambda x: wrapping(operator.sub, 0, x),
    abs: lambda x: max(x, wrapping(operator.sub, 0, x)),
}

_SHARED_NAMES = "sqrt exp expm1 log log2 log10 log1p sin cos tan sinh cosh tanh hypot copysign fabs degrees radians "
_UFUNCS = _named(
    np,
    _SHARED_NAMES + "arcsin arccos arctan arctan2 arcsinh arccosh arctanh exp2 cbrt deg2rad rad2deg floor ceil trunc "
    "rint absolute sign square conjugate add subtract multiply divide negative minimum maximum fmin fmax logaddexp "
    "power isnan isinf isfinite signbit logical_and logical_or logical_xor logical_not",
)
# These keep the sign of a zero otherwise than NumPy's do.
_AMENDED_UFUNCS = {
    np.sign: lambda x: np.sign(x) if x.dtype.kind == "i" else np.copysign(np.sign(x), x),
    np.minimum: lambda a, b: np.minimum(b, a),
    np.maximum: lambda a, b: np.maximum(b, a),
}
# Numba's `math` gives a NaN or an infinity, as NumPy does, where Python's raises.
_MATH = {
    **{getattr(math, name): getattr(np, name) for name in (_SHARED_NAMES + "isnan isinf isfinite").split()},
    **{getattr(math, "a" + name): getattr(np, "arc" + name) for name in ("sin", "cos", "tan", "tan2")},
    **{getattr(math, "a" + name): getattr(np, "arc" + name) for name in ("sinh", "cosh", "tanh")},
    **{each: each for each in [*_named(math, "erf erfc gamma lgamma gcd"), *_named(cmath, "exp sqrt sin cos phase")]},
    **{math.floor: np.floor, math.ceil: np.ceil, math.trunc: np.trunc, math.pow: np.float_power, round: np.rint},
}
_CASTS = [
    *(int, float, bool),
    *_named(np, "bool_ int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64 complex64 complex128"),
]
# These accumulate in the dtype of their result.
_SUMS = ["sum", "prod", "cumsum", "cumprod", *_named(np, "sum prod cumsum cumprod")]
_AVERAGES = ["mean", "var", "std", *_named(np, "mean var std")]
_PROMOTING = _named(np, "where full full_like")
_ALIKE = [
    *("min", "max", "argmin", "argmax", "any", "all", "copy", "astype", "reshape", "flatten", "ravel", "transpose"),
    *("conjugate", "conj", "dot", "fill", complex, operator.matmul, np.linalg.norm),
    *_named(np, "zeros ones empty zeros_like ones_like empty_like eye identity arange linspace copy asarray real imag"),
    *_named(np, "ascontiguousarray min max amin amax argmin argmax any all dot outer cross transpose concatenate"),
    *_named(
        np, "hstack vstack column_stack append diff sort searchsorted count_nonzero nonzero flatnonzero trace clip"
    ),
    *_named(np.linalg, "solve inv det"),
]
_KNOWN = {*COMPARISONS, *_OPERATORS, *IN_PLACE, *_UFUNCS, *_MATH, *_CASTS, *_SUMS, *_AVERAGES, *_PROMOTING, *_ALIKE}
_KNOWN |= {min, max, divmod, pow}


def _element(kind: Any) -> Any:
    return holder_of(kind.dtype if isinstance(kind, types.Array) else kind)


def _applied(function: Any, count: int, holder: Any) -> Routine:
    return bound(_unary if count == 1 else _binary, _function=function, _holder=holder)


def _on_scalars(function: Any, signature: Any, kinds: tuple[Any, ...], error_model: str) -> Routine | None:
    result, count = holder_of(signature.return_type), len(kinds)
    if function in _CASTS:
        return _itself
    if function in (min, max):
        picks = function if result is int else np.minimum if function is min else np.maximum
        return bound(_folded, _function=picks, _holder=result)
    if function is divmod:
        return _applied(bound(_divided, _function=divmod), 2, result[0])
    if function in COMPARISONS:
        return _applied(function, 2, holder_of(cpu_target.typing_context.unify_types(*signature.args)))
    if function in _MATH:
        first = holder_of(signature.args[0])
        is_usual = count == getattr(_MATH[function], "nin", count) and (first is not int or result is not int)
        return _applied(_MATH[function], count, first) if is_usual or function is math.gcd else None
    if function is operator.pow and isinstance(signature.return_type, types.Integer):
        return _applied(_integer_power, 2, result)
    if function is operator.pow and isinstance(signature.args[1], types.Integer):
        return bound(_float_power, _holder=result)
    if function is operator.pow and isinstance(signature.return_type, types.Complex):
        return _applied(_complex_power, 2, result)
    if function in _DIVISIONS and not (error_model == "numpy" and function is operator.truediv):
        return _applied(bound(_divided, _function=function), 2, result)
    # A unary operator works in the type of its operand, and only then converts.
    holder = holder_of(kinds[0]) if count == 1 and not isinstance(kinds[0], types.Boolean) else result
    return _applied(_ON_INTS.get(function, function) if holder is int else function, count, holder)


def _rule(function: Any, signature: Any, kinds: tuple[Any, ...], error_model: str) -> Routine | None:
    """Returns the routine for a step, whose result the caller converts to the type in the signature."""
    plain = bound(_method, _name=function) if isinstance(function, str) else function
    are_scalars = all(isinstance(kind, SCALARS) for kind in kinds)
    are_numeric = all(isinstance(kind, (*SCALARS, types.Array)) for kind in kinds)
    result = _element(signature.return_type)
    dtype = np.int64 if result is int else result
    if function in _ALIKE or (function in (*COMPARISONS, operator.add) and not are_numeric):
        return plain
    if function in _SUMS or (function in _AVERAGES and len(kinds) == 1):
        return bound(_reduced if function in _SUMS else _averaged, _function=plain, _holder=dtype)
    if function in _PROMOTING:
        return bound(_strongly, _function=function)
    if function in _UFUNCS or (are_numeric and not are_scalars and function in (*COMPARISONS, *_OPERATORS)):
        if len(kinds) != getattr(function, "nin", len(kinds)):
            return None
        if result is np.bool_ or function in (abs, np.absolute):
            return bound(_strongly, _function=function)
        if function in (np.sign, np.floor, np.ceil, np.trunc) and np.dtype(dtype).kind in "uc":
            return None
        return _applied(_AMENDED_UFUNCS.get(function, function), len(kinds), dtype)
    is_for_scalars = function in (*COMPARISONS, *_OPERATORS, *_MATH, *_CASTS, min, max, divmod)
    return _on_scalars(function, signature, kinds, error_model) if are_scalars and is_for_scalars else None


def _choose(function: Any, error_model: str, kinds: tuple[Any, ...], named: dict[str, Any]) -> Routine:
    if function in IN_PLACE and isinstance(kinds[0], types.Array):
        update = bound(_in_place, _step=step_for(IN_PLACE[function], error_model))
        return bound(_attempt, _routine=update, _result=None, _numba=_in_numba(function, 2, [], error_model))
    function = operator.pow if function is pow else IN_PLACE.get(function, function)
    signature = resolve(function, kinds, named)
    routine = _rule(function, signature, kinds, error_model)
    if routine and any(map(has_rank_0, (*kinds, *named.values(), signature.return_type))):
        is_single = isinstance(signature.return_type, (*SCALARS, types.Array))
        rank = getattr(signature.return_type, "ndim", None)
        routine = bound(_with_rank, _routine=routine, _rank=rank) if is_single else None
    rest = {
        "_result": holder_of(signature.return_type),
        "_numba": _in_numba(function, len(kinds), [*named], error_model),
    }
    return bound(_attempt, _routine=routine, **rest) if routine else bound(_left_to_numba, **rest)


@functools.cache
def step_for(function: Any, error_model: str) -> Step | None:
    """Returns None for a function, or the name of a method, that has no rule."""
    return Step(functools.partial(_choose, function, error_model)) if function in _KNOWN else None
