"""Runs the samples of PyTorch's `op_db` compiled and eagerly. As a script it takes all of them, for one dtype."""

import argparse
import functools
import itertools
import traceback
import warnings

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_flatten, tree_map, tree_unflatten

import suture
from tests.support.compiling import assert_no_internal_failure, compile_always
from tests.support.outcomes import observe
from tests.support.sameness import assert_same
from tests.support.tolerances import TENSORS

NATIVE, LIBRARY, SIDE_EXIT, BREAK = KINDS = "native", "library", "side exit", "break"  # From the best to the worst.
# What these give is arbitrary.
UNINITIALIZED = {
    "empty",
    "empty_like",
    "empty_strided",
    "empty_permuted",
    "new_empty",
    "new_empty_strided",
    "resize_",
    "resize_as_",
}


def name_of(op):
    return f"{op.name}.{op.variant_test_name}" if op.variant_test_name else op.name


def _call(function, input, args, kwargs):
    return function(input, *args, **kwargs)


def _unseeded(function, *args, **kwargs):
    return function(*args, **kwargs)


def _differentiated(function, order):
    """A function that gives the gradients of a weighted sum of the results, and so on for a higher order."""

    def run(*arguments):
        leaves, structure = tree_flatten(arguments)
        leaves = [x.detach().requires_grad_() if _may_need_gradient(x) else x for x in leaves]
        inputs = [x for x in leaves if isinstance(x, torch.Tensor) and x.requires_grad]
        results = function(*tree_unflatten(leaves, structure))
        seen = [results]
        for left in reversed(range(order)):
            outputs = [x for x in tree_flatten(results)[0] if isinstance(x, torch.Tensor) and x.requires_grad]
            weights = [torch.arange(1, x.numel() + 1).cos().view(x.shape).to(x) for x in outputs]
            results = (
                torch.autograd.grad(
                    outputs, inputs, weights, create_graph=left > 0, allow_unused=True, materialize_grads=order > 1
                )
                if outputs
                else [torch.zeros_like(x) for x in inputs]
            )
            seen.append(
                [
                    x if x is None else torch.zeros(x.shape, dtype=x.dtype) + x.detach().to_dense().contiguous().cpu()
                    for x in results
                ]
            )
        return seen

    return run


def _may_need_gradient(value):
    return isinstance(value, torch.Tensor) and value.requires_grad


def run_sample(op, sample, order=0, **settings):
    """The kind of its compilation and the reason for a break, or None if PyTorch refuses it. Raises if it is wrong."""
    arguments = (sample.input, sample.args, sample.kwargs)
    around = functools.partial(_differentiated, order=order) if order else lambda function: function
    if order:
        arguments = tree_map(lambda x: x.detach().requires_grad_() if _may_need_gradient(x) else x, arguments)
    expected = observe(functools.partial(around(_call), op.op), arguments)
    if order and expected.error:
        return None
    suture.reset()
    actual = observe(functools.partial(around(compile_always(_call, **settings)), op.op), arguments)
    assert_same(actual, expected, TENSORS, elements=op.name not in UNINITIALIZED)
    assert_no_internal_failure()
    report = suture.report()
    if expected.error:
        return None
    if report.breaks:
        return BREAK, report.breaks[0].reason
    if any(region.side_exits for region in report.regions):
        return SIDE_EXIT, str([region.library_calls for region in report.regions])
    return LIBRARY if any(region.library_calls for region in report.regions) else NATIVE, ""


def _transposed(value):
    if not isinstance(value, torch.Tensor) or value.layout != torch.strided or value.dim() < 2 or 1 in value.shape:
        return value
    order = [0, *range(2, value.dim()), 1] if value.dim() > 3 else [*reversed(range(value.dim()))]
    return value.permute(order).contiguous().permute([order.index(axis) for axis in range(value.dim())])


def run_operator(op, dtype, most_samples=None, transposed=False, order=0, device="cpu", **settings):
    """The result of each sample. With a limit, they are spread over all."""
    torch.manual_seed(0)
    # The samples of random operators set the seed, which `observe` does already.
    if "wrapper_set_seed" in getattr(op.op, "__globals__", ()):
        op.op.__globals__["wrapper_set_seed"] = _unseeded
    with warnings.catch_warnings(action="ignore"):
        samples = list(op.sample_inputs(device, dtype, requires_grad=order > 0))
        step = max(len(samples) // most_samples, 1) if most_samples else 1
        for sample in itertools.islice(samples, 0, None, step):
            try:
                sample = sample.transform(_transposed) if transposed else sample
                if result := run_sample(op, sample, order, **settings):
                    yield result
            except Exception as error:
                error.add_note(f"{name_of(op)}: {sample.summary()}")
                raise


def operators(dtype, device="cpu"):
    return [op for op in op_db if dtype in op.supported_dtypes(device) and not op.name.startswith("sparse.")]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dtype", type=lambda name: getattr(torch, name))
    parser.add_argument("names", nargs="*")
    parser.add_argument("--samples", type=int)
    parser.add_argument("--transposed", action="store_true")
    parser.add_argument("--in-place", action="store_true", help="call the in-place forms")
    parser.add_argument("--order", type=int, default=0, help="compare gradients too, up to this order")
    parser.add_argument("--backend", default="llvm")
    parser.add_argument("--fx", type=suture.fx_backend, dest="backend", help="a backend of torch.compile")
    parser.add_argument("--dynamic", action="store_true", default=None)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--part", default="0/1", help="I/N takes every Nth operator, from the one at index I")
    options = parser.parse_intermixed_args()
    part, parts = map(int, options.part.split("/"))
    kinds = []
    for op in operators(options.dtype, options.device)[part::parts]:
        if (options.names and op.name not in options.names) or (options.order and not op.supports_autograd):
            continue
        if options.in_place:
            if op.inplace_variant is None:
                continue
            op.op = op.inplace_variant
        print(name_of(op), end=": ", flush=True)
        try:
            results = list(
                run_operator(
                    op,
                    options.dtype,
                    options.samples,
                    options.transposed,
                    options.order,
                    options.device,
                    backend=options.backend,
                    dynamic=options.dynamic,
                )
            )
            kind, reason = max(results, key=lambda result: KINDS.index(result[0]), default=("untried", ""))
        except Exception as error:
            kind, reason = "WRONG", " ".join("".join(traceback.format_exception_only(error)).split())
        print(kind, reason)
        kinds.append(kind)
    print({kind: kinds.count(kind) for kind in (*KINDS, "WRONG")})


if __name__ == "__main__":
    main()
