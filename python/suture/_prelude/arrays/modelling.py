"""Provides the helpers with which a routine is traced in place of a NumPy function, or gives up.

A routine covers the calls that succeed without a warning. If it raises anything, NumPy makes the call instead, and
raises or warns in its own words. So a routine must write to its arguments last, and call none of the user's code.
"""

import operator
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from ..registry import ROUTINES, Routine


def require(condition: Any) -> None:
    """Leaves the call to NumPy, to raise or warn, unless `condition` holds. One on data is checked at run time."""
    if not condition:
        raise ValueError


def decline(what: str) -> NoReturn:
    """Gives up with a graph break that reads "suture does not compile <what>"."""
    raise NotImplementedError(what)


def leave_to_library(name: str, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return function(*args, **kwargs)


def standing_in(function: Callable[..., Any], routine: Callable[..., Any], library: str) -> Callable[..., Any]:
    name = f"`{library}.{function.__name__}`".replace("builtins.", "")

    # To the tracer these defaults are constants, where the cells of a closure would need guards.
    def stand_in(
        *args: Any, _function: Any = function, _routine: Any = routine, _name: str = name, **kwargs: Any
    ) -> Any:
        try:
            return _routine(*args, **kwargs)
        except Exception:
            pass  # NumPy is called outside this clause, or its exception would get this one as its context.
        return leave_to_library(_name, _function, args, kwargs)

    return stand_in


def models(*functions: Any) -> Callable[[Routine], Routine]:
    """Registers a routine to be traced in place of these functions, if they have no C++ model or that declines."""

    def register(routine: Routine) -> Routine:
        ROUTINES.extend((function, standing_in(function, routine, "np")) for function in functions)
        return routine

    return register


def one_or_many(items: Any) -> tuple[Any, ...]:
    return tuple(items) if type(items) in (tuple, list, range) else (items,)


def to_int(number: Any) -> int:
    if type(number) is not int and not issubclass(type(number), np.integer):
        decline("an axis or count that is not an integer")
    return operator.index(number)


def to_axis(axis: Any, rank: int) -> int:
    number = to_int(axis)
    require(-rank <= number < rank)
    return number + rank if number < 0 else number


def to_axes(axes: Any, rank: int) -> tuple[int, ...]:
    """Returns distinct, non-negative axes in the order given. None means all axes."""
    distinct: list[int] = []
    for each in range(rank) if axes is None else one_or_many(axes):
        axis = to_axis(each, rank)
        require(axis not in distinct)
        distinct.append(axis)
    return tuple(distinct)


def along(axis: int, index: Any) -> tuple[Any, ...]:
    return (slice(None),) * axis + (index,)


def laid_along(vector: Any, axis: int, rank: int) -> Any:
    return vector[(None,) * axis + (slice(None),) + (None,) * (rank - axis - 1)]


def with_units(shape: tuple[int, ...], axes: tuple[int, ...]) -> list[int]:
    return [1 if axis in axes else shape[axis] for axis in range(len(shape))]


def is_inexact(dtype: Any) -> bool:
    return dtype.kind in "fc"
