"""These watch a program as it runs, which keeps compiled code from running."""

import contextlib
import sys

import torch
from torch.utils.flop_counter import FlopCounterMode


@contextlib.contextmanager
def watched():
    earlier = sys.gettrace()
    sys.settrace(lambda *event: None)
    try:
        yield
    finally:
        sys.settrace(earlier)


OBSERVERS = {
    "debugger": watched,
    "dispatch mode": lambda: FlopCounterMode(display=False),
    "function mode": lambda: torch.device("cpu"),
    "tangents": torch.autograd.forward_ad.dual_level,
}
