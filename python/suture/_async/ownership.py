"""Finds the parts of a frame that other code could write to, and copies them, without importing PyTorch.

Ownership is read from reference counts. So a value is passed in a *holder*, a list of one item, since passing the value
itself would add references to it.
"""

import copy
import dataclasses
import enum
import functools
import gc
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from .arrays import addresses_of, copy_of, is_array, is_strided, is_tensor, overlap

_DEEPEST_NESTING = 4
_HAS_REFERENTS = 1 << 14


def _references(holder: list[Any]) -> int:
    return sys.getrefcount(holder[0])


_OF_A_SOLE_OWNER = _references([object()])


def _is_held_only_by(holder: list[Any], others: int) -> bool:
    return _references(holder) <= _OF_A_SOLE_OWNER + others


def _has_own_memory(array: Any) -> bool:
    if is_tensor(array):
        base, storage = [array._base], array.untyped_storage()
        owners = 2 + array._is_view()  # The expected owners are the tensor, `storage`, and the base of a view.
        return (
            storage.resizable()  # A storage that is not resizable borrows its memory, as from NumPy.
            and (base[0] is None or _is_held_only_by(base, 1))
            and bool(sys.modules["torch"]._C._storage_Use_Count(storage._cdata) <= owners)
        )
    base = [array.base]
    if base[0] is None:
        return bool(array.flags.owndata)
    return type(base[0]) is np.ndarray and base[0].flags.owndata and _is_held_only_by(base, 1)


def _may_be_a_buffer(array: Any) -> bool:
    if not is_tensor(array):
        return True
    return is_strided(array) and not array.requires_grad and not isinstance(array, sys.modules["torch"].nn.Parameter)


def _is_record(value: Any) -> bool:
    return type(value) is SimpleNamespace or dataclasses.is_dataclass(type(value))


def _parts_of(value: Any) -> dict[Any, Any]:
    if type(value) in (tuple, list) or (isinstance(value, tuple) and hasattr(value, "_make")):
        return dict(enumerate(value))
    if _is_record(value):
        return {field: getattr(value, field) for field in getattr(value, "__dict__", getattr(value, "__slots__", ()))}
    return dict(value) if isinstance(value, dict) else {}


def _with_parts(container: Any, parts: dict[Any, Any]) -> Any:
    if isinstance(container, tuple | list):
        return getattr(container, "_make", type(container))(parts.get(*item) for item in enumerate(container))
    container = copy.copy(container)
    for key, part in parts.items():
        if _is_record(container):
            object.__setattr__(container, key, part)
        else:
            container[key] = part
    return container


def memory_of(value: Any, depth: int = _DEEPEST_NESTING) -> Iterator[range]:
    """Yields the address range of an array, or of each array in a container."""
    if is_array(value):
        yield addresses_of(value)
    elif depth:
        for part in _parts_of(value).values():
            yield from memory_of(part, depth - 1)


def _is_read_only(array: Any) -> bool:
    owner = array.base if isinstance(array, np.ndarray) and array.base is not None else array
    return type(owner) is bytes or (isinstance(owner, np.ndarray) and owner.flags.owndata and not owner.flags.writeable)


def _can_change(value: Any) -> bool:
    """Returns whether the object may be mutable. One that hashes by its value is assumed not to be."""
    if isinstance(value, list | dict | set | deque | bytearray | memoryview):
        return True
    kind: Any = type(value)
    return bool(kind.__flags__ & _HAS_REFERENTS) and kind.__hash__ in (None, object.__hash__)


def _shared_parts(holder: list[Any], is_sole_owner: bool, depth: int) -> Iterator[Any]:
    if is_array(holder[0]):
        is_private = is_sole_owner and is_strided(holder[0]) and _has_own_memory(holder[0])
        if not is_private and _may_be_a_buffer(holder[0]) and not _is_read_only(holder[0]):
            yield holder[0]
        return
    if callable(holder[0]) or isinstance(holder[0], ModuleType | enum.Enum):
        return
    if not is_sole_owner and _can_change(holder[0]):
        yield holder[0]
    elif not (is_sole_owner or isinstance(holder[0], tuple) or _is_record(holder[0])):
        return
    parts = [part for part in gc.get_referents(holder[0]) if type(part) not in (int, float, str)] if depth else []
    while parts:
        part = [parts.pop()]
        yield from _shared_parts(part, is_sole_owner and _is_held_only_by(part, 1), depth - 1)


def shared_parts(holder: list[Any]) -> list[Any]:
    """Returns the arrays and other mutable objects in `holder` that can also be reached in another way."""
    # The depth is doubled, since an instance and its `__dict__` count as two levels.
    return list(_shared_parts(holder, _is_held_only_by(holder, 0), 2 * _DEEPEST_NESTING))


def shared_memory(holder: list[Any], known: Sequence[range] = ()) -> list[range]:
    """Returns the address ranges of the `shared_parts`, except for those that lie within a `known` range."""
    spans = [addresses_of(part) if is_array(part) else range(id(part), id(part) + 1) for part in shared_parts(holder)]
    return [span for span in spans if span and not any(span[0] in other and span[-1] in other for other in known)]


def _make_private(holder: list[Any], lent: Sequence[range], is_sole_owner: bool, depth: int) -> bool:
    """Returns whether the item in `holder` has been replaced."""
    if is_array(holder[0]):
        if not _may_be_a_buffer(holder[0]) or (is_sole_owner and _has_own_memory(holder[0])):
            return False
        holder[0] = copy_of(holder[0])
        return True
    parts, copies = _parts_of(holder[0]) if lent and depth else {}, {}
    for key in list(parts):
        part = [parts.pop(key)]
        is_lent = not is_array(part[0]) or any(map(functools.partial(overlap, addresses_of(part[0])), lent))
        if is_lent and _make_private(part, lent, is_sole_owner and _is_held_only_by(part, 1), depth - 1):
            copies[key] = part[0]
    if copies:
        holder[0] = _with_parts(holder[0], copies)
    return bool(copies)


def make_private(holder: list[Any], lent: Sequence[range] = ()) -> None:
    """Copies the array in `holder` if other code could still write to it, as a stage that reuses a buffer would.

    The arrays inside a container may be weights, so they are copied only if their memory is known to be `lent`.
    """
    _make_private(holder, lent, _is_held_only_by(holder, 0), _DEEPEST_NESTING)
