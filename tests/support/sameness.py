"""This decides whether two nested values of arrays, tensors and Python objects are the same."""

import sys

import numpy as np

from tests.support.leaves import Container, is_tensor, leaves
from tests.support.tolerances import EXACT, TENSORS


def _strides(shape, strides):
    """A stride means nothing along an axis of extent 1, or in an empty array."""
    return [stride for extent, stride in zip(shape, strides) if extent > 1 and 0 not in shape]


def _facts(leaf, strides):
    """This gives all that is compared besides the elements."""
    facts = {"type": type(leaf)}
    if isinstance(leaf, np.ndarray):
        facts |= {"dtype": leaf.dtype, "shape": leaf.shape, "writeable": leaf.flags.writeable}
        facts["strides"] = strides and _strides(leaf.shape, leaf.strides)
    elif is_tensor(leaf):
        facts |= {"dtype": leaf.dtype, "shape": leaf.shape, "layout": leaf.layout}
        facts |= {"requires_grad": leaf.requires_grad, "is_inference": leaf.is_inference()}
        is_dense = leaf.layout == sys.modules["torch"].strided
        facts["strides"] = strides and is_dense and _strides(leaf.shape, leaf.stride())
    return facts


def _parts_agree(got, want, magnitude, tolerance, minds_sign):
    same = got == want
    if tolerance.ulps:
        magnitude = np.clip(magnitude, tolerance.scale, np.nextafter(np.finfo(want.dtype).max, 0)).astype(want.dtype)
        same |= np.abs(got - want) <= tolerance.ulps * np.spacing(magnitude)
    elif minds_sign:
        same &= np.signbit(got) == np.signbit(want)
    return same | ((got != got) & (want != want) & tolerance.equal_nan)


def _elements_agree(got, want, tolerance, dtype):
    if want.dtype.kind not in "fc":
        return (got == want) | ((got != got) & (want != want))
    relative, absolute = tolerance.terms(dtype)
    minds_sign = not (relative or absolute)
    if want.dtype.kind == "f":
        same = _parts_agree(got, want, np.abs(want), tolerance, minds_sign)
    else:
        magnitude = np.fmax(*(np.where(np.isfinite(part), np.abs(part), 0) for part in (want.real, want.imag)))
        same = _parts_agree(got.real, want.real, magnitude, tolerance, minds_sign)
        same &= _parts_agree(got.imag, want.imag, magnitude, tolerance, minds_sign)
    return same if minds_sign else same | np.isclose(got, want, relative, absolute)


def _assert_same_elements(got, want, tolerance, path):
    if is_tensor(want):
        is_inexact = want.is_floating_point() or want.is_complex()
        relative, absolute = tolerance.terms(str(want.dtype)) if is_inexact else (0, 0)
        sys.modules["torch"].testing.assert_close(
            got, want, rtol=relative, atol=absolute, equal_nan=tolerance.equal_nan, msg=lambda text: f"{path}: {text}"
        )
    elif isinstance(want, np.ndarray | np.generic | float | complex):
        dtype = want.dtype.name if hasattr(want, "dtype") else type(want).__name__
        got, want = np.asarray(got), np.asarray(want)
        with np.errstate(all="ignore"):
            wrong = ~np.asarray(_elements_agree(got, want, tolerance, dtype))
        assert not wrong.any(), (
            f"{path}: got {got[wrong][:6]} for {want[wrong][:6]} at {np.argwhere(wrong)[:6].tolist()}"
        )
    else:
        # Copies of an object that has no equality of its own, such as a module of PyTorch, can only look alike.
        same = repr(got) == repr(want) if type(want).__eq__ is object.__eq__ else got == want
        assert same, f"{path}: got {got!r} for {want!r}"


def assert_same(got, want, tolerance=None, *, strides=True, elements=True):
    """The values must have the same structure, types, dtypes, shapes, strides and elements.

    tolerance: The default is `TENSORS` if the expected value holds a tensor, and otherwise `EXACT`.
    strides: False lets the order of elements in memory differ.
    elements: False skips those of arrays and tensors, for memory that nothing has written.
    """
    wanted = list(leaves(want, "value"))
    tolerance = tolerance or (TENSORS if any(is_tensor(leaf) for _, leaf in wanted) else EXACT)
    # A container is compared before its parts, so the two walks stay in step until the first difference.
    for (_, got_leaf), (path, want_leaf) in zip(leaves(got, "value"), wanted, strict=True):
        if Container in (type(got_leaf), type(want_leaf)):
            same = type(got_leaf) is type(want_leaf) and got_leaf == want_leaf
            assert same, f"{path}: got {got_leaf!r} for {want_leaf!r}\nin {got!r:.2000}\nfor {want!r:.2000}"
            continue
        got_facts, want_facts = _facts(got_leaf, strides), _facts(want_leaf, strides)
        assert got_facts == want_facts, f"{path}: got {got_facts} for {want_facts}"
        if elements or "shape" not in want_facts:
            _assert_same_elements(got_leaf, want_leaf, tolerance, path)
