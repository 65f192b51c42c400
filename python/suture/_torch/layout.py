"""Finds where a tensor keeps its dispatch keys and its sizes.

The keys are one word that tells a plain dense CPU tensor from all that DLPack would pass off as one: negated,
conjugated, batched, functional and zero tensors. Asking for each through Python would cost more than the rest of a
guard. DLPack gives the sizes only on some devices.
"""

import ctypes
import sys
from typing import Any

_WORD = 8
_MOST_WORDS = 32


def _offset(addresses: list[int], values: list[int], words: int) -> int:
    for offset in range(0, words * _WORD, _WORD):
        if [ctypes.c_uint64.from_address(address + offset).value for address in addresses] == values:
            return offset
    raise LookupError("a field of a tensor was not found in its memory")


def find() -> tuple[Any, int, int, int, int, int]:
    """Returns DLPack's interface, three offsets, and the keys of a plain and of an inference tensor.

    The first offset is that of the `TensorImpl` pointer in the Python object, and the others are those of the keys
    and of `TensorFields` (see `torch_api.cc`) in the `TensorImpl`.
    """
    torch = sys.modules["torch"]
    core = torch._C
    with core.DisableTorchFunction(), core._DisableTorchDispatch(), core._DisableFuncTorch():
        with core._InferenceMode(False):
            samples = [torch.empty(0, device="cpu"), torch.empty(0, device="cpu")._neg_view()]
            sized = torch.empty(2, 101, 103, device="meta")[1]
        with core._InferenceMode(True):
            samples.append(torch.empty(0, device="cpu"))
        keys = [core._dispatch_keys(sample).raw_repr() for sample in samples]
        implementations = [sample._cdata for sample in samples]
    outer = _offset([id(sample) for sample in samples], implementations, core.TensorBase.__basicsize__ // _WORD)
    inner = _offset(implementations, keys, _MOST_WORDS)
    sizes = _offset([sized._cdata], [101], _MOST_WORDS) - _WORD
    words = (ctypes.c_int64 * 13).from_address(sized._cdata + sizes)
    if [words[i] for i in (0, 2, 6, 7, 11, 12)] != [2, 103, 103, 1, 101 * 103, 101 * 103]:
        raise LookupError("a tensor's sizes are not laid out as expected")
    return torch.Tensor.__dlpack_c_exchange_api__, outer, inner, sizes, keys[0], keys[2]
