"""How a routine stands for a NumPy function, and how it gives up.

A routine covers the calls that succeed quietly. If it raises anything, NumPy makes the call instead, and raises or
warns in its own words. So a routine writes to its arguments last, and calls none of the user's code.
"""

import operator
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from ..registry import ROUTINES, Routine


def require(condition: Any) -> None:
    """NumPy raises or warns unless this holds. A condition on data is checked while the region runs."""
    if not condition:
        raise ValueError


def decline(what: str) -> NoReturn:
    """A graph break: "suture does not compile <what>"."""
    raise NotImplementedError(what)


def leave_to_library(name: str, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return function(*args, **kwargs)


def standing_in(function: Callable[..., Any], routine: Callable[..., Any], library: str) -> Callable[..., Any]:
    name = f"`{library}.{function.__name__}`"

    # To the tracer these defaults are constants, where the cells of a closure would need guards.
    def stand_in(
        *args: Any, _function: Any = function, _routine: Any = routine, _name: str = name, **kwargs: Any
    ) -> Any:
        try:
            return _routine(*args, **kwargs)
        except Exception:
            pass  # Not in here, where NumPy's exception would get this one as its context.
        return leave_to_library(_name, _function, args, kwargs)

    return stand_in


def models(*functions: Any) -> Callable[[Routine], Routine]:
    """The routine is traced in place of these, where they have no model in C++ or it passes."""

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
    """Distinct axes, in the order given. None stands for all."""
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
