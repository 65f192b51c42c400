"""Decides how long a compiled function, with its machine code, lives once no wrapper refers to it."""

import collections
import contextlib
import weakref
from collections.abc import Callable, Hashable
from typing import Any

from ._core import CompiledFunction

MOST_RECENT = 64


class SharedFunctions:
    """A cache of compiled functions, by key.

    Each lives as long as any callable that it was looked up for, since that callable may be compiled again. The most
    recent ones live on even after that, for the sake of a closure that is made and compiled anew in each call.
    """

    def __init__(self) -> None:
        self._by_key: weakref.WeakValueDictionary[Hashable, CompiledFunction] = weakref.WeakValueDictionary()
        # The key is the owner's id, since an owner may define `==`.
        self._by_owner: dict[int, tuple[weakref.ref[Any], set[CompiledFunction]]] = {}
        self._recent: collections.OrderedDict[CompiledFunction, None] = collections.OrderedDict()

    def find(self, key: Hashable, owner: Any, make: Callable[[], CompiledFunction]) -> CompiledFunction:
        compiled = self._by_key.get(key) or self._by_key.setdefault(key, make())
        by_owner, identity = self._by_owner, id(owner)
        with contextlib.suppress(TypeError):  # Some owners do not support weak references.
            held = weakref.ref(owner, lambda _: by_owner.pop(identity, None))
            by_owner.setdefault(identity, (held, set()))[1].add(compiled)
        self._recent.pop(compiled, None)
        self._recent[compiled] = None
        if len(self._recent) > MOST_RECENT:
            self._recent.popitem(last=False)
        return compiled

    def clear(self) -> None:
        for table in self._by_key, self._by_owner, self._recent:
            table.clear()
