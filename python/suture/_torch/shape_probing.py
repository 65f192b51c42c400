"""Finds the shapes and layouts of a library call's results, by making the call on dummy tensors.

Meta kernels give the sizes where they can. Where they would be wrong, the CPU's kernel is run on zeros.
"""

import contextlib
import dataclasses
import itertools
from typing import Any

import torch

from .fitting import fit, typical
from .operators import Operator
from .probes import UnsupportedError, fixed, is_symbolic, leaves, replace, tensors_in, without_data
from .symbols import is_dense

_aten = torch.ops.aten
_META, _CPU = torch.device("meta"), torch.device("cpu")
# PyTorch guesses a memory format from the strides at these ranks, even along axes of extent 1.
RANKS_WITH_FORMATS = 4, 5
# The meta kernels of these give a GPU's layouts, or are missing. It is safe to run the CPU's kernels on zeros.
_WITHOUT_GOOD_META = {
    "_linalg_svd",
    "_embedding_bag_forward_only",
    "_native_multi_head_attention",
    "mkldnn_rnn_layer",
    "geqrf",
    "histogram",
    "linalg_eig",
    "nonzero_static",
    "_native_batch_norm_legit",
    "_fft_r2c",
    "_fft_c2c",
    "_fft_c2r",
    "fft_hfft",
    "fft_hfft2",
    "fft_hfftn",
}
# These refuse sizes that do not match, and so are safe to run on any sizes.
_CHECKING_SIZES = {"_embedding_bag_forward_only", "_native_multi_head_attention", "histogram"}
# The meta kernels of these give other layouts than the CPU's, unless their operands are contiguous.
_FOLLOWING_STRIDES = (
    "max_pool",
    "max_unpool",
    "upsample_",
    "_upsample_",
    "convolution",
    "normal",
    "reflection_pad",
    "replication_pad",
    "channel_shuffle",
    "pixel_",
    "ldexp",
    "heaviside",
    "rrelu",
    "soft_margin_loss",
    "_batch_norm_with_update",
)
# The meta kernels of the keys take no symbols. Those of the values do, and their results have the same layouts.
_META_SUBSTITUTES = {
    _aten.upsample_linear1d.default: _aten.upsample_nearest1d.default,
    _aten.upsample_bilinear2d.default: _aten.upsample_nearest2d.default,
    _aten.upsample_trilinear3d.default: _aten.upsample_nearest3d.default,
}
# A trial moves a size by at most this much. A trial on the CPU costs memory and time.
_REACH = {_META: 257, _CPU: 17}

# For the results at these positions, the data decides the size along `dim`, or else along the first axis.
_COUNTED = {
    "_unique2": (0, 2),
    "unique_dim": (0, 2),
    "unique_consecutive": (0, 2),
    "bincount": (0,),
    "repeat_interleave": (0,),
}


@dataclasses.dataclass
class ProbedResults:
    returned: Any
    results: list[Any]
    extents: list[Any]  # This lists the extents of all results in turn. They may be symbolic where the results are not.


def copied(value: Any) -> Any:
    return replace(value, lambda leaf: leaf if leaf is None else leaf.clone())


def results_of(operator: Operator, arguments: dict[str, Any], returned: Any) -> list[Any]:
    """Returns the tensors that the operator has written to, and then its other results."""
    written = tensors_in([arguments.get(name) for name in operator.written])
    return written + [x for x in tensors_in(returned) if all(x is not other for other in written)]


def shares_memory(operator: Operator, arguments: dict[str, Any], results: list[Any]) -> bool:
    read = tensors_in({name: value for name, value in arguments.items() if name not in operator.written})
    return any(torch._C._is_alias_of(result, x) for result in results for x in read)


def probe_shapes(operator: Operator, arguments: dict[str, Any]) -> ProbedResults:
    if operator.has_unknown_shape and not _is_counted(operator):
        raise UnsupportedError(", whose result has a size or value that only the data can give")
    device = _CPU if _needs_real_tensors(operator, arguments) else _META
    if is_symbolic(arguments):
        sketch = _attempt(operator, arguments, _META) if _may_take_symbols(operator, arguments) else None
        if found := sketch if sketch and device is _META else _generalize(operator, arguments, device, sketch):
            return found
    try:
        return _run(operator, fixed(arguments), device)
    except NotImplementedError:
        raise UnsupportedError(
            f", since `{operator.name}` has no meta kernel to give the shape of its result"
        ) from None
    except RuntimeError as error:
        if "data is not allocated" not in str(error):
            raise
        raise UnsupportedError(f", since `{operator.name}` needs data to give the shape of its result") from None


def probe_composite_shapes(operator: Operator, arguments: dict[str, Any]) -> ProbedResults | None:
    """Returns None if the operator's sizes would have to be specialised."""
    if not operator.is_recurrent:
        return _generalize(operator, arguments, _CPU, None)
    # A recurrent layer's kernels trust the sizes of the states, so no trial may move them.
    if (sample := _attempt(operator, _at_typical_sizes(arguments), _CPU)) is None:
        return None
    states = [extent for state in tensors_in(arguments["hx"]) for extent in state.shape]
    return dataclasses.replace(sample, extents=[*arguments["input"].shape[:2], sample.extents[2], *states])


def _is_counted(operator: Operator) -> bool:
    return operator.has_unknown_shape and not operator.outs and operator.name in _COUNTED


def _needs_real_tensors(operator: Operator, arguments: dict[str, Any]) -> bool:
    if operator.casts_parts():
        return True
    if operator.is_builtin and operator.name.startswith(_FOLLOWING_STRIDES):
        return not all(map(_is_plainly_contiguous, tensors_in(arguments)))
    if operator.is_builtin and torch.Tag.pointwise in operator.overload.tags:
        tensors = tensors_in(arguments)  # Zeros could be divisors, if they were integers.
        if any(map(_has_two_formats, tensors)) and all(x.is_floating_point() for x in tensors):
            return True
    return operator.name in _WITHOUT_GOOD_META or _is_counted(operator)


def _has_two_formats(tensor: Any) -> bool:
    """Whether the tensor may be both row-major and channels-last, so that a meta kernel may choose the wrong one."""
    return tensor.dim() in RANKS_WITH_FORMATS and 1 in typical(tensor.shape[1:]) and not _is_plainly_contiguous(tensor)


def _is_plainly_contiguous(tensor: Any) -> bool:
    """Whether the strides are row-major even along axes of extent 1, from which PyTorch may guess channels-last."""
    return bool(typical(tensor.stride()) == torch.empty(typical(tensor.shape), device=_META).stride())


def _may_take_symbols(operator: Operator, arguments: dict[str, Any]) -> bool:
    """Whether the meta kernel can be tried on symbols. One in C++ would specialise those among its arguments."""
    fixes = operator.has_plain_meta and any(isinstance(leaf, torch.SymInt) for leaf in leaves(arguments))
    return operator.overload in _META_SUBSTITUTES or not (fixes or _is_counted(operator))


def _at_typical_sizes(arguments: dict[str, Any]) -> Any:
    def settle(leaf: Any) -> Any:
        if not isinstance(leaf, torch.Tensor):
            return typical(leaf)
        return torch.empty_strided(typical(leaf.shape), typical(leaf.stride()), dtype=leaf.dtype, device=_META)

    return replace(arguments, settle)


def _generalize(
    operator: Operator, arguments: dict[str, Any], device: Any, sketch: ProbedResults | None
) -> ProbedResults | None:
    """Returns the results at typical sizes, with the symbolic extents of `sketch` or else of a fit, or None."""
    if (sample := _attempt(operator, _at_typical_sizes(arguments), device)) is None:
        return None
    if sketch is not None and typical(sketch.extents) == sample.extents:
        return dataclasses.replace(sample, extents=sketch.extents)
    if operator.draws:  # A random draw cannot be undone if the fit proves wrong.
        return None

    def fit_on(device: Any) -> Any:
        def measure(plain: dict[str, Any]) -> Any:
            trial = _attempt(operator, plain, device)
            return trial and trial.extents

        return fit(arguments, measure, sample.extents, _REACH[device])

    extents = None if _is_counted(operator) else fit_on(_META)
    if extents is None and (operator.name in _CHECKING_SIZES or _is_counted(operator)):
        extents = fit_on(_CPU)
    return None if extents is None else dataclasses.replace(sample, extents=extents)


def _attempt(operator: Operator, arguments: dict[str, Any], device: Any) -> ProbedResults | None:
    try:
        return _run(operator, arguments, device)
    except Exception:  # If the program's own sizes are at fault, probing with fixed ones raises it again.
        return None


def _run(operator: Operator, arguments: dict[str, Any], device: Any) -> ProbedResults:
    def make_up(value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return None if isinstance(value, torch.Generator) else value
        if device is _META:
            return without_data(torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device=_META))
        span = 1 + sum(max(size - 1, 0) * stride for size, stride in zip(value.shape, value.stride(), strict=True))
        return torch.zeros(span, dtype=value.dtype, device=_CPU).as_strided(value.shape, value.stride())

    stand_ins = replace(arguments, make_up)
    stand_ins |= {name: copied(stand_ins[name]) for name in operator.written if name in stand_ins}
    if "device" in operator.names:
        stand_ins["device"] = device
    if "generator" in operator.names and device is not _META:
        stand_ins["generator"] = torch.Generator()
    if device is _META and operator.overload in _META_SUBSTITUTES:
        returned = _META_SUBSTITUTES[operator.overload](stand_ins["self"], stand_ins["output_size"])
    else:
        with contextlib.nullcontext() if operator.casts_parts() else torch._C._DisableAutocast():
            returned = operator.overload(**stand_ins) if operator.result_count else None
    results = results_of(operator, stand_ins, returned)
    if shares_memory(operator, stand_ins, results):
        raise UnsupportedError(", which may give a view")
    return ProbedResults(returned, results, [extent for result in results for extent in result.shape])


def _order(tensor: Any) -> list[int]:
    """Returns the axes from the slowest in memory to the fastest."""
    axes = list(range(tensor.dim()))
    units = [type(size) is int and size == 1 for size in tensor.shape]
    if tensor.is_contiguous() and not (tensor.dim() in RANKS_WITH_FORMATS and any(units)):
        return axes
    # Of two equal strides, that of an axis of extent 1 is the faster.
    return sorted(axes, key=lambda axis: (tensor.stride(axis), not units[axis]), reverse=True)


def has_gaps(tensor: Any) -> bool:
    return not (tensor.numel() == 0 or is_dense(tensor.shape, tensor.stride(), _order(tensor)[::-1]))


def _layout(result: Any, size: list[Any]) -> dict[str, Any]:
    if result.is_conj() or result.layout != torch.strided or has_gaps(result):
        raise UnsupportedError(", whose result is not a plain dense tensor")
    return {"dtype": result.dtype, "size": size, "order": _order(result)}


def _mark_counted(layouts: list[dict[str, Any]], counted: tuple[int, ...], arguments: dict[str, Any]) -> None:
    values, *counts = (layouts[position] for position in counted)
    axis = (arguments.get("dim") or 0) % len(values["size"])
    values["size"][axis] = -1
    values["order"].sort(key=lambda each: each != axis)
    for layout in counts:
        if layout["size"] != [0]:  # Otherwise the call has not asked for this result.
            layout["size"][0] = -1


def layouts_of(probed: ProbedResults, operator: Operator, arguments: dict[str, Any]) -> list[dict[str, Any]]:
    """Returns the layouts of the results in the form that the tracer takes."""
    if any(not isinstance(x, torch.Tensor | None) for x in leaves(probed.returned)):
        raise UnsupportedError(", which gives a Python value")
    extents = iter(probed.extents)
    layouts = [_layout(x, list(itertools.islice(extents, x.dim()))) for x in probed.results]
    if _is_counted(operator):
        _mark_counted(layouts, _COUNTED[operator.name], arguments)
    return layouts
