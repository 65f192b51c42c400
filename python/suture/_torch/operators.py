"""Describes one of PyTorch's operators, from its schema and its registered kernels."""

import functools
from typing import Any

import torch

_KEYS = torch._C.DispatchKey
# These write to running statistics, although their schemas do not say so.
_SECRET_WRITERS = {
    "batch_norm",
    "native_batch_norm",
    "_batch_norm_impl_index",
    "batch_norm_update_stats",
    "instance_norm",
}
# These are not decomposed, since on a probe they would skip a check of their data, or try to read it.
_INDIVISIBLE = {"one_hot", "quantile", "nanquantile", "cov", "corrcoef", "ctc_loss", "linalg_cond"}
_RECURRENT = {"lstm.input", "gru.input", "rnn_tanh.input", "rnn_relu.input"}
# Autocast has no rule for these, but their CPU kernels call operators that have one. Zeros are safe to run them on.
_WITH_AUTOCAST_PARTS = {"_transformer_encoder_layer_fwd", "_trilinear", "affine_grid_generator", "linalg_pinv"}


class Operator:
    def __init__(self, overload: Any) -> None:
        schema, tags = overload._schema, overload.tags
        self.overload = overload
        self.is_builtin = overload.namespace == "aten"
        self.name: str = schema.name.removeprefix("aten::")
        self.reported_name: str = schema.name.replace("::", ".")
        self.keys = (f"{self.name}.{overload._overloadname}", self.name)
        self.parameters = schema.arguments
        self.names = [parameter.name for parameter in self.parameters]
        self.defaults = {each.name: each.default_value for each in self.parameters if each.has_default_value()}
        self.written = [each.name for each in self.parameters if each.alias_info and each.alias_info.is_write]
        self.outs = [each.name for each in self.parameters if each.is_out]
        is_counted = self.name.endswith("_") and not self.name.startswith("_fused_")  # Optimizers keep the version.
        self.counts_writes = not self.is_builtin or is_counted or bool(self.outs)
        self.returns_list = len(schema.returns) == 1 and isinstance(schema.returns[0].type, torch.ListType)
        self.result_count = len(schema.returns)
        self.gives_view = any(each.alias_info and not each.alias_info.is_write for each in schema.returns)
        self.draws = torch.Tag.nondeterministic_seeded in tags
        self.changes_layout = torch.Tag.inplace_view in tags
        self.has_unknown_shape = torch.Tag.dynamic_output_shape in tags or torch.Tag.data_dependent_output in tags
        self.imitates = self.is_builtin and (self.name.endswith("_like") or self.name.startswith("new_"))
        self.writes_secretly = self.name in _SECRET_WRITERS
        has_kernel = functools.partial(torch._C._dispatch_has_kernel_for_dispatch_key, overload.name())
        self.is_composite = (
            has_kernel(_KEYS.CompositeImplicitAutograd) and not has_kernel(_KEYS.CPU) and self.name not in _INDIVISIBLE
        )
        self.is_autocast = has_kernel(_KEYS.AutocastCPU)
        self.has_autocast_parts = self.is_builtin and self.name in _WITH_AUTOCAST_PARTS
        self.is_recurrent = self.keys[0] in _RECURRENT
        self.has_plain_meta = self.is_builtin and has_kernel(_KEYS.Meta) and _KEYS.Meta not in overload.py_kernels

    def has_python_kernel(self) -> bool:
        """Whether its composite kernel was registered through `torch.library`."""
        entry = self.overload.name().replace("::", "/")
        return any(f"{entry}/{key}" in torch.library._impls for key in ("", "CompositeImplicitAutograd"))

    def casts_parts(self) -> bool:
        """Whether autocast, as it is set now, would affect the operators that its kernel calls."""
        return self.has_autocast_parts and torch.is_autocast_enabled("cpu")

    def draws_with(self, arguments: dict[str, Any]) -> bool:
        return bool(arguments["train"] and arguments["dropout"]) if self.is_recurrent else self.draws

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """Returns the given arguments by name, without the defaults."""
        return dict(zip(self.names, args, strict=False), **kwargs)

    def pack(self, results: list[Any]) -> Any:
        """Returns the results in the form that the dispatcher expects."""
        if self.returns_list or self.result_count > 1:
            return results if self.returns_list else tuple(results)
        return results[0] if self.result_count else None

    def decompose(self, arguments: dict[str, Any]) -> Any:
        return self.overload._op_dk(_KEYS.CompositeImplicitAutograd, **arguments)

    @functools.cached_property
    def functional(self) -> "Operator | None":
        """Finds the overload that returns what this one writes in place or to `out=`, if there is one."""
        is_in_place = self.written == ["self"] and self.name.endswith("_") and not self.name.endswith("__")
        if (
            not self.is_builtin
            or self.draws
            or self.changes_layout
            or not (is_in_place or self.outs == self.written != [])
        ):
            return None
        packet = getattr(torch.ops.aten, self.name[:-1] if is_in_place else self.name, None)
        wanted = [(each.name, str(each.type)) for each in self.parameters if not each.is_out]
        for name in packet.overloads() if packet else ():
            other = getattr(packet, name)
            if [(each.name, str(each.type)) for each in other._schema.arguments] == wanted:
                return describe(other) if torch._C._dispatch_has_kernel(other.name()) else None
        return None


@functools.cache
def describe(overload: Any) -> Operator:
    return Operator(overload)
