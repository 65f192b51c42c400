"""Decides how long a root, which holds a function's compiled code, lives once no wrapper refers to it."""

import collections
import contextlib
import weakref
from collections.abc import Callable, Hashable
from typing import Any

from ._core import Root

MOST_RECENT = 64


class SharedRoots:
    """A cache of roots, by key.

    A root lives as long as any callable that it was looked up for, since that callable may be compiled again. The most
    recent roots live on even after that, for the sake of a closure that is made and compiled anew in each call.
    """

    def __init__(self) -> None:
        self._by_key: weakref.WeakValueDictionary[Hashable, Root] = weakref.WeakValueDictionary()
        # The key is the owner's id, since an owner may define `==`.
        self._by_owner: dict[int, tuple[weakref.ref[Any], set[Root]]] = {}
        self._recent: collections.OrderedDict[Root, None] = collections.OrderedDict()

    def find(self, key: Hashable, owner: Any, make: Callable[[], Root]) -> Root:
        root = self._by_key.get(key) or self._by_key.setdefault(key, make())
        by_owner, identity = self._by_owner, id(owner)
        with contextlib.suppress(TypeError):  # Some owners do not support weak references.
            held = weakref.ref(owner, lambda _: by_owner.pop(identity, None))
            by_owner.setdefault(identity, (held, set()))[1].add(root)
        self._recent.pop(root, None)
        self._recent[root] = None
        if len(self._recent) > MOST_RECENT:
            self._recent.popitem(last=False)
        return root

    def clear(self) -> None:
        for table in self._by_key, self._by_owner, self._recent:
            table.clear()
