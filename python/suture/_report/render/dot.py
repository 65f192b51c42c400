"""Renders a graph in Graphviz's language."""

import os
from collections.abc import Sequence
from typing import Any, Protocol

from ..terminal import printable

_HEAD = """\
digraph region {
  node [shape=box, style="rounded,filled", fillcolor="#f3f4f6", color="#9ca3af", fontname=monospace, fontsize=11];
  edge [color="#6b7280", arrowsize=0.7];"""
_INPUT, _EFFECT, _RETURN = "#dbeafe", "#fef3c7", "#dcfce7"


class Node(Protocol):
    """The fields of `suture.Node`, which cannot be imported here because its module imports this one."""

    @property
    def name(self) -> str: ...
    @property
    def op(self) -> str: ...
    @property
    def args(self) -> Sequence["Node"]: ...
    @property
    def shape(self) -> Sequence[int | str]: ...
    @property
    def dtype(self) -> Any: ...
    @property
    def value(self) -> Any: ...
    @property
    def filename(self) -> str: ...
    @property
    def lineno(self) -> int: ...


def _quoted(*lines: str) -> str:
    """Quotes the lines of a label. Graphviz reads both backslash escapes and HTML entities in a string."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(printable(line).translate(escapes) for line in lines) + '"'


def _is_literal(node: Node) -> bool:
    """Returns whether the node is an unnamed constant, which is written inline as in the graph's text form."""
    return node.value is not None and not node.name


def _call(op: str, args: Sequence[Node]) -> str:
    operands = [str(arg.value) if _is_literal(arg) else f"%{arg.name}" if arg.name else arg.op for arg in args]
    return f"{op} {', '.join(operands)}".rstrip()


def _attributes(node: Node) -> str:
    call = _call(node.op, node.args) + ("" if node.value is None else f" {node.value}")
    lines = [f"%{node.name} = {call}", f"{node.dtype}[{', '.join(map(str, node.shape))}]"] if node.name else [call]
    lines += [f"{os.path.basename(node.filename)}:{node.lineno}"] if node.filename and node.op != "input" else []
    color = _INPUT if node.op == "input" else None if node.name else _EFFECT
    return f"label={_quoted(*lines)}" + (f', fillcolor="{color}"' if color else "")


def to_dot(nodes: Sequence[Node], outputs: Sequence[Node]) -> str:
    ids = {node: f"n{position}" for position, node in enumerate(nodes) if not _is_literal(node)}
    lines = [f"{name} [{_attributes(node)}];" for node, name in ids.items()]
    lines.append(f'return [label={_quoted(_call("return", outputs))}, fillcolor="{_RETURN}"];')
    for name, args in [*((name, node.args) for node, name in ids.items()), ("return", outputs)]:
        lines += [f"{ids[arg]} -> {name};" for arg in dict.fromkeys(args) if arg in ids]
    return "\n  ".join([_HEAD, *lines]) + "\n}\n"
