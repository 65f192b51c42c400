"""Defines a recorded call, and writes the Python function that makes a series of them."""

import contextlib
import dataclasses
import itertools
import keyword
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch

from ..._prelude.tensors.modes import INFERENCE, Mode, in_modes
from .operands import Traits

Modes = dict[Mode, Any]
_SIZE_FUNCTIONS = {"min": torch.sym_min, "max": torch.sym_max}


class Expression(str):
    """This text is Python code over the names of handles and numbers."""


class Layout(NamedTuple):
    """What a backend must know of a tensor. The sizes are expressions of tuples."""

    traits: Traits
    shape: str
    strides: str
    is_certain: bool  # The region's guards vouch for the strides and the need of a gradient.


@dataclasses.dataclass(eq=False)
class Step:
    """One call. Its arguments are constants, `Expression`s, and containers of those."""

    callee: Any
    args: list[Any]
    kwargs: dict[str, Any]
    modes: Modes  # These differ from the modes at the region's start.
    operands: list[str]
    relay: Callable[..., Any]  # It takes the callee and its arguments, and makes the call.
    target: str = "_"  # The results are assigned to this.
    results: list[str] = dataclasses.field(default_factory=list)
    numbers: list[str] = dataclasses.field(default_factory=list)  # The graph gets the values of these expressions.
    # Each claim is an expression and its expected value. `checks` may fail on other data, so every run tests them.
    # `forecasts` depend only on what is guarded, so they are tested until they have held once.
    checks: list[tuple[str, Any]] = dataclasses.field(default_factory=list)
    forecasts: list[tuple[str, Any]] = dataclasses.field(default_factory=list)
    is_past_exit: bool = False  # Once it has run, the interpreter cannot take over, so its forecasts are trusted.
    note: str = ""  # The region's report has this sentence.
    # Only a step that goes into an FX graph has the rest.
    layouts: dict[str, Layout] = dataclasses.field(default_factory=dict)
    written: list[str] = dataclasses.field(default_factory=list)
    stack_trace: str = ""


class WrongForecastError(Exception):
    """A result is not what the trace took it to be, so the interpreter must take over."""


@contextlib.contextmanager
def under(modes: Modes) -> Iterator[None]:
    scope = torch._C._InferenceMode(modes[INFERENCE]) if INFERENCE in modes else contextlib.nullcontext()
    with scope, in_modes(modes):
        yield


def evaluate_sizes(text: str, symbols: dict[str, Any]) -> tuple[Any, ...]:
    return eval(text, dict(_SIZE_FUNCTIONS), symbols)  # type: ignore[no-any-return]


class _Writer:
    def __init__(self) -> None:
        self.names: dict[str, Any] = _SIZE_FUNCTIONS | {"Wrong": WrongForecastError}

    def text(self, value: Any) -> str:
        if type(value) is Expression:
            return value
        if type(value) is slice:
            return f"slice{self.text((value.start, value.stop, value.step))}"
        if type(value) in (list, tuple):
            items = "".join(f"{self.text(item)}, " for item in value)
            return f"[{items}]" if type(value) is list else f"({items})"
        if value is None or type(value) is bool:
            return repr(value)
        self.names[name := f"k{len(self.names)}"] = value
        return name

    def lines_of(self, step: Step, tests_forecasts: bool) -> Iterator[str]:
        keywords = [
            f"**{{{name!r}: {self.text(value)}}}" if keyword.iskeyword(name) else f"{name}={self.text(value)}"
            for name, value in step.kwargs.items()
        ]
        arguments = ", ".join([*map(self.text, [step.callee, *step.args]), *keywords])
        yield f"{step.target} = {self.text(step.relay)}({arguments})"
        for found, expected in step.checks + step.forecasts * (tests_forecasts and not step.is_past_exit):
            yield f"if {found} != {self.text(expected)}: raise Wrong"


def write_function(
    steps: Sequence[Step],
    parameters: Sequence[str],
    results: Sequence[str],
    *,
    tests_forecasts: bool = False,
    enter: Callable[[Modes], Any] = under,
    before_step: Callable[[Step], None] | None = None,
) -> Callable[..., tuple[Any, ...]]:
    """Returns a function that makes the calls, and returns `results` and then the numbers of the last step.

    It frees each tensor after its last use. `enter(modes)` gives the context in which a step runs.
    """
    writer = _Writer()
    last_users = {name: step for step in steps for name in (*step.operands, *step.results)}
    lines = [f"def operators({', '.join(parameters)}):"]
    for modes, run in itertools.groupby(steps, lambda step: step.modes):
        indent = "  " if modes else " "
        lines += [f" with {writer.text(enter)}({writer.text(modes)}):"] if modes else []
        for step in run:
            body = [f"{writer.text(before_step)}({writer.text(step)})"] if before_step else []
            body += writer.lines_of(step, tests_forecasts)
            dead = [
                name for name in (*step.operands, *step.results) if last_users[name] is step and name not in results
            ]
            body += [f"del {', '.join(dead)}"] if dead and not step.numbers else []
            lines += [indent + line for line in body]
    lines.append(f" return {writer.text(tuple(map(Expression, [*results, *steps[-1].numbers])))}")
    exec(compile("\n".join(lines), "<suture's recorded operators>", "exec"), writer.names)
    return writer.names.pop("operators")  # type: ignore[no-any-return]
