"""These copy and describe the memory behind arrays and tensors, since a caller can see which of them share it."""

import copy
import sys

import numpy as np
from numpy.lib.array_utils import byte_bounds

from tests.support.leaves import is_tensor, leaves


def _owner(array):
    while getattr(array, "base", None) is not None:
        array = array.base
    return array


def _offset(array):
    return array.__array_interface__["data"][0] - _owner(array).__array_interface__["data"][0] if array.size else 0


def _bytes(owner):
    return owner.ravel(order="K").view(np.uint8)


def _arrays_with_owners(value):
    """This groups the plain arrays in a value by the array that owns their memory."""
    groups = {}
    for _, leaf in leaves(value):
        if type(leaf) is np.ndarray and not leaf.dtype.hasobject and type(owner := _owner(leaf)) is np.ndarray:
            groups.setdefault(id(owner), (owner, []))[1].append(leaf)
    return groups.values()


def clone(value):
    """This is a deep copy in which arrays keep their strides, and share memory with each other as the originals do."""
    # A copy of a dtype would not be the object that NumPy hands out.
    copies = {id(leaf): leaf for _, leaf in leaves(value) if isinstance(leaf, np.dtype)}
    for owner, arrays in _arrays_with_owners(value):
        memory = owner.copy(order="K")
        for array in arrays:
            if array is owner and memory.strides == owner.strides:
                copies[id(array)] = memory
            else:
                copies[id(array)] = np.ndarray(array.shape, array.dtype, _bytes(memory), _offset(array), array.strides)
        for array in arrays:
            copies[id(array)].flags.writeable = array.flags.writeable
    return copy.deepcopy(value, copies)


def memory_beside(value):
    """This gives the memory around the views in a value, with zeros in their place, to show a write that strays."""
    beside = []
    for owner, arrays in _arrays_with_owners(value):
        if not any(array is owner for array in arrays):
            beside.append(memory := _bytes(owner).copy())
            for array in arrays:
                shape, strides = (*array.shape, array.itemsize), (*array.strides, 1)
                np.ndarray(shape, np.uint8, memory, _offset(array), strides)[...] = 0
    return beside


def _place(leaf):
    """This gives what identifies the memory of an array or tensor, and where it starts. An empty one has neither."""
    if isinstance(leaf, np.ndarray):
        return (id(_owner(leaf)), byte_bounds(leaf)[0]) if leaf.size else None
    is_dense = leaf.layout == sys.modules["torch"].strided
    return (leaf.untyped_storage().data_ptr(), leaf.data_ptr()) if is_dense and leaf.numel() else None


def aliases(value):
    """This says of each array and tensor which earlier one is the same object, and which has the same memory."""
    objects, memories, facts = {}, {}, []
    for path, leaf in leaves(value):
        if isinstance(leaf, np.ndarray) or is_tensor(leaf):
            fact = f"{path} is {objects.setdefault(id(leaf), path)}"
            if place := _place(leaf):
                first, start = memories.setdefault(place[0], (path, place[1]))
                fact += f", at byte {place[1] - start} of {first}"
            facts.append(fact)
    return facts
