"""Lets a recursion continue when the C stack is nearly used up and suture cannot switch to another.

Each call of a wrapper takes C stack, but a call between Python functions takes none. So for the deeper levels, every
reference to the wrapper is replaced by one to the function that it wraps.
"""

import contextlib
import gc
from collections.abc import Callable
from functools import partial
from types import CellType, MethodType
from typing import Any, NamedTuple

from . import _core


class _Place(NamedTuple):
    """A variable or attribute that refers to a wrapper."""

    load: Callable[[], Any]
    store: Callable[[Any], Any]


# This has the bypassed wrappers, by id. All are restored together, since each search for references is slow.
_bypassed: dict[int, tuple[Any, list[_Place]]] = {}


def _places_in(holder: Any, wrapper: Any) -> list[_Place] | None:
    """Returns the places in `holder` that refer to the wrapper, or None if it cannot be replaced there."""
    if type(holder) is CellType:
        return [_Place(partial(getattr, holder, "cell_contents"), partial(setattr, holder, "cell_contents"))]
    if type(holder) in (staticmethod, classmethod):
        return [_Place(partial(getattr, holder, "__func__"), holder.__init__)]
    if type(holder) is not dict or id(wrapper) in map(id, holder):
        return [] if type(holder) is MethodType else None
    # A class's dict must be changed through the class, which caches its attributes.
    owner = next((each for each in gc.get_referrers(holder) if issubclass(type(each), type)), None)
    store = holder.__setitem__ if owner is None else partial(type.__setattr__, owner)
    names = list(holder)
    return [_Place(partial(holder.get, name), partial(store, name)) for name in names if holder.get(name) is wrapper]


def _places_of(wrapper: Any) -> list[_Place]:
    """Returns all places that refer to the wrapper, or none if any of them cannot be changed.

    If only some were changed, the program could tell the function from its wrapper.
    """
    places = []
    for holder in gc.get_referrers(wrapper):
        if (more := _places_in(holder, wrapper)) is None:
            return []
        places += more
    return places


def _restore_all() -> None:
    while _bypassed:
        _, (wrapper, places) = _bypassed.popitem()
        for load, store in places:
            with contextlib.suppress(ValueError):  # The cell has been emptied.
                if load() is _core.unwrap(wrapper):
                    store(wrapper)


def bypass(wrapper: Any) -> Callable[[], None]:
    """Replaces the wrapper by its function, and returns a callback to run when that function returns.

    The callback puts the wrapper back, except where the program has stored something else meanwhile.
    """
    is_outermost = not _bypassed
    if id(wrapper) not in _bypassed:
        places = _places_of(wrapper)
        _bypassed[id(wrapper)] = wrapper, places
        for place in places:
            place.store(_core.unwrap(wrapper))
    return _restore_all if is_outermost else lambda: None
