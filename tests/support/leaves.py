"""This takes a nested value apart, so that copying and comparing agree about what it holds."""

import collections
import sys
import types


def is_tensor(value):
    """PyTorch is optional, so it is never imported here."""
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def _parts(value):
    """This gives the name and value of each part of a container, and None for anything else."""
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return [(f".{name}", item) for name, item in zip(value._fields, value)]
    if isinstance(value, tuple | list | collections.deque):
        return [(f"[{index}]", item) for index, item in enumerate(value)]
    if isinstance(value, dict):
        return [(f"[{key!r}]", item) for key, item in value.items()]
    if isinstance(value, slice):
        return [(f".{name}", getattr(value, name)) for name in ("start", "stop", "step")]
    # Such an object has neither a text nor an equality that says what it holds.
    is_plain = type(value).__repr__ is object.__repr__ and type(value).__eq__ is object.__eq__
    if isinstance(value, types.SimpleNamespace) or (is_plain and hasattr(value, "__dict__")):
        return [(f".{name}", item) for name, item in vars(value).items()]
    return None


Container = collections.namedtuple("Container", "type parts")


def leaves(value, path=""):
    """This yields each path and what lies there. A `Container` with the names of its parts comes before them."""
    parts = _parts(value)
    if parts is None:
        yield path, value
        return
    yield path, Container(type(value), [name for name, _ in parts])
    for name, item in parts:
        yield from leaves(item, path + name)
