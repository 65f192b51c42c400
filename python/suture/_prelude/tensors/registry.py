"""Tells the tracer how to treat each of PyTorch's builtins."""

import types
from typing import Any

import torch

from .. import registry

_core = torch._C
_TENSOR = vars(_core.TensorBase)
_OPERATORS = {name[6:].partition(".")[0] for name in _core._dispatch_get_all_op_names() if name.startswith("aten::")}

# These have no operator of their name, but only call others.
_WRAPPERS = """
    __add__ __radd__ __iadd__ __mul__ __rmul__ __imul__ __sub__ __isub__ __truediv__ __idiv__ __floordiv__ __ifloordiv__
    __mod__ __imod__ __eq__ __ne__ __lt__ __le__ __gt__ __ge__ __rand__ __ror__ __rxor__ __invert__ __matmul__
    __getitem__ __setitem__ bfloat16 bool byte cdouble cfloat char cpu double float half int long short type
    element_size dim ndimension numel nelement new_tensor as_tensor tensor size is_contiguous get_device cuda xpu
"""
# A probe would answer these differently from the real tensor, or they do more than the dispatcher sees.
_UNSUITED = """
    backward _backward data detach_ is_coalesced is_inference is_leaf is_pinned is_set_to output_nr
    record_stream requires_grad_ retain_grad retains_grad set_ set_data storage_offset _version allclose equal
    is_nonzero manual_seed seed _nnpack_available _use_cudnn_ctc_loss _use_cudnn_rnn_flatten_weight cudnn_is_acceptable
    _has_compatible_shallow_copy_type
"""
_NAMES = (_OPERATORS | set(_WRAPPERS.split())) - set(_UNSUITED.split())

# These are called on probes.
OPERATIONS: list[Any] = [
    *(_TENSOR[name] for name in _NAMES if callable(_TENSOR.get(name))),
    *(
        getattr(module, name)
        for module in (_core._VariableFunctions, _core._nn, _core._fft, _core._linalg, _core._special)
        for name in _NAMES.intersection(dir(module))
    ),
]
OPERATOR_CALLS: list[Any] = [torch._ops.OpOverload.__call__, torch._ops.OpOverloadPacket.__call__]
NAMESPACES: list[type] = [type(torch.ops), torch._ops._OpNamespace, torch._ops.OpOverloadPacket]
_PLAIN_ATTRIBUTES = """
    shape dtype device layout ndim nbytes itemsize T mT H mH real imag is_cpu is_cuda is_xpu is_mps is_mtia is_xla
    is_meta is_sparse is_sparse_csr is_mkldnn is_quantized is_nested
"""
GETTERS: dict[str, Any] = {name: _TENSOR[name].__get__ for name in _PLAIN_ATTRIBUTES.split()}
RECORDED_GETTERS = {name: _TENSOR[name].__get__ for name in ("data", "requires_grad", "is_leaf", "retains_grad")}
CONVERSIONS: list[Any] = [torch.from_numpy, torch.as_tensor, torch.tensor]  # These make tensors of ndarrays.
# The guards call these on a real tensor.
QUESTIONS: list[Any] = [_TENSOR[name] for name in ("data_ptr", "storage_offset", "is_pinned", "_is_view")]

_VALUES = [
    torch.dtype,
    torch.device,
    torch.layout,
    torch.memory_format,
    torch.finfo,
    torch.iinfo,
    type(torch.FloatTensor),
]
registry.PURE_TYPES += _VALUES
registry.PLAIN_GETTERS += _VALUES
registry.PURE += [
    torch.device,
    torch.finfo,
    torch.iinfo,
    torch.promote_types,
    torch.can_cast,
    torch.dtype.to_real,
    torch.dtype.to_complex,
]
OPERATIONS = [callee for callee in OPERATIONS if callee not in (torch.promote_types, torch.can_cast)]

# These are the getters of global settings, except for the switches that traced code can change.
_SWITCHES = [f"_get_{name}_sdp_enabled" for name in ("flash", "math", "mem_efficient", "cudnn", "overrideable")]
registry.READ_ONLY += [
    function
    for name, function in vars(_core).items()
    if type(function) is types.BuiltinFunctionType
    and name not in _SWITCHES
    and (
        (name.startswith("_get_") and name.endswith(("_enabled", "_algorithms", "_warn_only", "_precision")))
        or name in ("_get_tracing_state", "_is_tracing", "_is_autocast_available", "_get_privateuse1_backend_name")
        or name in ("_is_torch_function_mode_enabled", "_len_torch_dispatch_stack", "_are_functorch_transforms_active")
        or name in ("_get_default_device", "get_num_threads", "_get_cudnn_deterministic", "_get_cudnn_benchmark")
    )
]
_DEVICE_QUERIES = "is_available is_initialized device_count is_bf16_supported get_device_capability get_device_name"
registry.READ_ONLY += [
    vars(module)[name]
    for module in (torch.cuda, torch.xpu, torch.accelerator)
    for name in (*_DEVICE_QUERIES.split(), "is_current_stream_capturing")
    if name in vars(module)
]
