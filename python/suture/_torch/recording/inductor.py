"""Sets Inductor up to draw eager's random numbers, and to raise where its kernels would end the process."""

from typing import Any

import torch
from torch._inductor import config
from torch._inductor.custom_graph_pass import CustomGraphPass, get_hash_for_files

from ..probes import leaves

# Each has the position of the argument that may hold a bad index, or a zero to divide by.
_CHECKED_ARGUMENTS = {
    **dict.fromkeys(["embedding", "index", "index_put", "div", "floor_divide", "remainder", "fmod"], 1),
    **dict.fromkeys(["gather", "scatter", "scatter_add", "scatter_reduce"], 2),
}


def _is_integer_on_host(node: Any) -> bool:
    value = node.meta.get("val")
    return isinstance(value, torch.Tensor) and value.is_cpu and not (value.is_floating_point() or value.is_complex())


class _LeaveChecksToPyTorch(CustomGraphPass):  # type: ignore[misc]
    """Inductor's loops on the CPU abort at a bad index or divisor, so it must call PyTorch for those that are data."""

    def __init__(self) -> None:
        self._replaced = [each for each in leaves(config.post_grad_custom_post_pass) if each]

    def __call__(self, graph: Any) -> None:
        for each in self._replaced:
            each(graph)
        from_data: set[Any] = set()
        for node in graph.nodes:
            is_input = node.op in ("placeholder", "get_attr") and isinstance(node.meta.get("val"), torch.Tensor)
            if is_input or not from_data.isdisjoint(node.all_input_nodes):
                from_data.add(node)
            if isinstance(node.target, torch._ops.OpOverload):
                position = _CHECKED_ARGUMENTS.get(node.target.overloadpacket.__name__.rstrip("_"))
                if position and any(x in from_data and _is_integer_on_host(x) for x in leaves(node.args[position])):
                    node.meta["should_fallback"] = True

    def uuid(self) -> Any:
        return None if self._replaced else get_hash_for_files((__file__,))  # None switches the cache off.


def config_patches() -> dict[str, Any]:
    return {"fallback_random": True, "post_grad_custom_post_pass": _LeaveChecksToPyTorch()}
