"""Lets a recursion go on when the C stack is nearly used up, and suture can have no other.

Each call of a wrapper takes C stack, but a call between Python functions takes none. So for the deeper levels the
wrapper gives up its places to the function that it wraps.
"""

import contextlib
import gc
from collections.abc import Callable
from functools import partial
from types import CellType
from typing import Any

from . import _core

_Place = tuple[Callable[[], Any], Callable[[Any], Any]]
_bypassed: set[int] = set()


def _places_of(wrapper: Any) -> list[_Place]:
    """Gives a getter and a setter for each variable, item and class attribute that holds it."""
    holders = gc.get_referrers(wrapper)
    dicts = [each for each in holders if type(each) is dict]
    places: list[_Place] = []
    for holder in dicts:
        # A class must learn of a change to its dict.
        classes = [each for each in gc.get_referrers(holder) if issubclass(type(each), type)]
        store = partial(type.__setattr__, classes[0]) if classes else holder.__setitem__
        names = [name for name, value in list(holder.items()) if value is wrapper]
        places += [(partial(holder.get, name), partial(store, name)) for name in names]
    for cell in (each for each in holders if type(each) is CellType):
        places.append((partial(getattr, cell, "cell_contents"), partial(setattr, cell, "cell_contents")))
    return places


def _restore(wrapper: Any, places: list[_Place]) -> None:
    _bypassed.remove(id(wrapper))
    for load, store in places:
        with contextlib.suppress(ValueError):  # The cell has been emptied.
            if load() is _core.unwrap(wrapper):
                store(wrapper)


def bypass(wrapper: Any) -> Callable[[], None]:
    """Calling the result puts the wrapper back, wherever the program has not stored something else meanwhile."""
    if id(wrapper) in _bypassed:  # The program has reached it in another way, and a second search would not help.
        return lambda: None
    plain, places = _core.unwrap(wrapper), _places_of(wrapper)
    _bypassed.add(id(wrapper))
    for _, store in places:
        store(plain)
    return partial(_restore, wrapper, places)
