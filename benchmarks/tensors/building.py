"""Builds a PyTorch program so that every process gets the same weights, inputs and gradient mode."""

import functools
from collections.abc import Callable

import torch

from benchmarks.tensors import training
from benchmarks.tensors.programs import Built
from benchmarks.workloads import Program


def build_program(builder: Callable[[], Built], trains: bool = False) -> Program:
    mode = torch.enable_grad if trains else torch.no_grad
    torch.manual_seed(0)
    with mode():
        function, arguments = builder()
    if trains:
        return Program(function, lambda: arguments, lambda f: functools.partial(training.step, function, f), mode)
    return Program(function, lambda: arguments, mode=mode)
