"""Control flow on the contents of arrays. The tracer follows every path through these functions."""

from collections.abc import Callable
from typing import Any, TypeVar

from ..errors import CheckError
from .registry import branches

Result = TypeVar("Result")


def check(condition: Any, message: str | Callable[[], str] = "") -> None:
    """Raise `CheckError` unless `condition` is true. Compiled code may rely on it from then on.

    A message that shows an array's contents should be a function, so that it is formatted only on failure.
    """
    if type(condition) is not bool:  # The tracer models only the call with a bool.
        check(bool(condition), message)
    elif not condition:
        message = message() if callable(message) else message
        raise CheckError(message or "a condition given to `suture.check` does not hold")


@branches
def cond(predicate: Any, if_true: Callable[..., Result], if_false: Callable[..., Result], operands: Any = ()) -> Result:
    """Return `if_true(*operands) if predicate else if_false(*operands)`, with no break if that depends on data."""
    operands = _unpacked(operands)
    return if_true(*operands) if predicate else if_false(*operands)


@branches
def while_loop(condition: Callable[..., Any], body: Callable[..., Any], carried: Any) -> Any:
    """Repeat `carried = body(*carried)` while `condition(*carried)`, as one native loop, and return `carried`.

    If `carried` is not a tuple or list, it is passed and returned by itself.
    """
    is_single = not isinstance(carried, (tuple, list))
    values = _unpacked(carried)
    count = len(values)
    while condition(*values):
        values = _unpacked(body(*values))
        if len(values) != count:
            raise ValueError(f"the body of `suture.while_loop` returned {len(values)} values for the {count} carried")
    return values[0] if is_single else values


def _unpacked(values: Any) -> tuple[Any, ...]:
    return tuple(values) if isinstance(values, (tuple, list)) else (values,)
