"""Decomposes one layer and direction of an LSTM. PyTorch itself decomposes the other recurrent layers."""

from typing import Any

import torch

from ..probes import UnsupportedError
from .table import decomposes, have_one_dtype, is_tracked, require

_LSTM = 2  # This is its number among oneDNN's modes.
_MOST_STEPS = 64  # The steps are unrolled.


@decomposes("lstm.input")
def _refuse_changing_length(input: Any, params: list[Any], batch_first: bool, **others: Any) -> Any:
    """Breaks the graph, which costs less than unrolling the steps for each length."""
    require(input.dim() == 3 and input.dtype is torch.float32 and is_tracked(input, *params))
    require(isinstance(input.shape[int(batch_first)], torch.SymInt))
    raise UnsupportedError(" with gradients, on sequences whose length changes")


@decomposes("mkldnn_rnn_layer")
def _lstm_layer(input: Any, hx_: Any, cx_: Any, reverse: bool, has_biases: bool, mode: int, **others: Any) -> Any:
    weights = [others[f"weight{i}"] for i in range(4 if has_biases else 2)]
    require(is_tracked(input, hx_, cx_, *weights) and mode == _LSTM and not others["batch_sizes"])
    require(have_one_dtype(input, hx_, cx_, *weights) and input.dtype is torch.float32)
    require(input.dim() == 3 and 0 < input.shape[0] <= _MOST_STEPS)
    require(hx_.shape == cx_.shape == (input.shape[1], others["hidden_size"]))
    from_input, from_hidden, *biases = weights
    drives = torch.nn.functional.linear(input, from_input, biases[0] + biases[1] if biases else None).unbind()
    direction = -1 if reverse else 1
    hidden, cell, outputs = hx_, cx_, []
    for drive in drives[::direction]:
        admit, keep, candidate, emit = (drive + hidden @ from_hidden.T).chunk(4, 1)
        cell = keep.sigmoid() * cell + admit.sigmoid() * candidate.tanh()
        hidden = emit.sigmoid() * cell.tanh()
        outputs.append(hidden)
    workspace = input.new_empty(0, dtype=torch.uint8)  # Only oneDNN's backward pass would read it.
    return torch.stack(outputs[::direction]), hidden, cell, workspace
