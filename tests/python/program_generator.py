"""Random Python programs with control flow, exceptions, mutation and breaks. Arrays hold integers, so are exact."""

import random
import re
import textwrap

PRELUDE = """\
import collections, contextlib, functools, itertools, sys
import numpy as np
import suture

LOG, G, SCALE = [], 3, np.array([1, 2, 3])
Pair = collections.namedtuple("Pair", "first second")

class Oops(Exception):
    def __init__(self, code):
        super().__init__(f"oops {code}")
        self.code = code

@suture.disable
def note(value):
    LOG.append(repr(value))
    return value

@suture.disable
def meddle(xs, d, o):
    global G
    G += 1
    xs.append(G)
    d["k"] = len(xs)
    o.n += 1
    return G

class Box:
    def __init__(self, v, n=0):
        self.v = v
        self.n = n
        if n % 3 == 2:
            note(n)
    def __repr__(self):
        return f"Box({vars(self)})"
    @property
    def twice(self):
        self.n += 1
        return self.v * 2
    def __add__(self, other):
        return Box(self.v + other.v, self.n + 1) if isinstance(other, Box) else NotImplemented
    def __getitem__(self, index):
        return (self.n, 5, 7)[index]
    def __bool__(self):
        return self.n % 2 == 0
    def __enter__(self):
        LOG.append("enter")
        return self.n
    def __exit__(self, kind, error, traceback):
        LOG.append(kind and kind.__name__)
        return kind is KeyError

@contextlib.contextmanager
def scope(d, key):
    d[key] = 1
    try:
        yield len(d)
    finally:
        d.pop(key, None)
"""

# In a template, <kind> stands for a random expression of that kind.
LEAVES = {
    "array": ["a", "b", "a", "b", "SCALE", "o.v"],
    "int": ["i", "j", "n", "G", "o.n", "0", "1", "2", "3", "-1", "len(xs)"],
    "list": ["xs", "ys"],
    "key": ["'k'", "'m'", "'z'", "1"],
    "test": ["i < j", "n % 2", "xs", "o"],
    "items": ["range(2)", "(1, 2)", "ys[:3]"],
    "error": [
        "KeyError",
        "IndexError",
        "Oops",
        "ZeroDivisionError",
        "(ValueError, LookupError)",
        "Exception",
        "NameError",
    ],
    "A": ["a", "b"],
    "I": ["i", "j", "n"],
}
EXPRESSIONS = {
    "array": [
        "(<array> + <array>)",
        "(<array> * <int>)",
        "(<array> - <int>)",
        "(-<array>)",
        "<array>[::-1]",
        "o.twice",
        "np.where(<array> > <int>, <array>, <int>)",
        "(<array> - <array>.sum())",
        "note(<array>)",
        "(<array> + <array>[<int>])",
        "(<array> if <test> else <array>)",
        "(Box(<array>, <int>) + o).v",
        "sum(<array> * k for k in <items>) + a",
        "Pair(<array>, <int>).first",
        "(lambda v, w=<int>: v + w)(<array>)",
        "np.maximum(<array>, <array>)",
        "functools.reduce(lambda p, q: p * 2 + q, <items>, <array>)",
        "(<array> + <array>[:<int>])",
    ],
    "int": [
        "(<int> + <int>)",
        "(<int> - <int>)",
        "(<int> * <int> % 7)",
        "(<int> // <int>)",
        "<list>[<int>]",
        "d[<key>]",
        "d.get(<key>, <int>)",
        "note(<int>)",
        "int(<array>[0] % 5)",
        "len(d)",
        "len(s)",
        "sum(<items>)",
        "max(<int>, <int>)",
        "(<int> if <test> else <int>)",
        "o[<int>]",
        "<list>.pop()",
        "d.pop(<key>)",
        "meddle(xs, d, o)",
        "next(it, 9)",
        "min(<items>, key=lambda k: -k)",
        "(<int> or <int>)",
        "d.setdefault(<key>, <int>)",
        "abs(<int>)",
        "next(it)",
        "len(f'{<I>}|{<I>!r:>3}')",
        "getattr(o, 'extra', <int>)",
        "<list>.count(<int>)",
        "<list>.index(<int>)",
    ],
    "list": [
        "[<int>, <int>]",
        "[k + <int> for k in <items>]",
        "[k for k in <items> if <test>]",
        "sorted(<items>)",
        "<list>[1:]",
        "(<list> + <list>)[:6]",
        "[*<items>, <int>]",
        "list(map(lambda k: k * <int>, <items>))",
        "note(<list>)",
    ],
    "key": ["<int>"],
    "test": [
        "<int> < <int>",
        "<int> == <int>",
        "not (<test>)",
        "(<test> and <test>)",
        "(<test> or <test>)",
        "<key> in d",
        "<int> in <list>",
        "<int> in s",
        "<array>.sum() > <int>",
        "<A> is <A>",
        "xs is ys",
        "xs == <list>",
        "any(k > <int> for k in <items>)",
        "<int> < <int> <= <int>",
        "hasattr(o, 'extra')",
    ],
    "items": [
        "range(<int> % 4)",
        "<list>[:3]",
        "(<int>, <int>)",
        "list(d.values())[:3]",
        "reversed(<list>[:3])",
        "sorted(s)[:3]",
        "(k + <int> for k in <items>)",
        "itertools.chain(<items>, <items>)",
        "filter(None, <items>)",
        "itertools.islice(it, 2)",
        "(p * q for p, q in enumerate(<items>))",
        "[p - q for p, q in zip(<items>, <items>)]",
        "itertools.islice(xs, 4)",
    ],
}
SIMPLE_STATEMENTS = [
    *["<A> = <array>", "<I> = <int>"] * 4,
    "<A> += <array>",
    "<A>[<int>] = <int>",
    "<A>[1:] = <array>[:-1]",
    "a, b = <array>, <array>",
    "<I> += <int>",
    "i, j = <items>",
    "i, *ys = <items>",
    "ys = <list>",
    "<list>.append(<int>)",
    "<list>[<int>] = <int>",
    "xs += <list>[:2]",
    "del <list>[<int>]",
    "<list>.insert(<int>, <int>)",
    "<list>.reverse()",
    "<list>.sort()",
    "d[<key>] = <int>",
    "del d[<key>]",
    "d.update(m=<int>)",
    "s.add(<int>)",
    "s.discard(<int>)",
    "s = {<int>, <int>} | s",
    "o.v = <array>",
    "o.n = <int>",
    "o.extra = <int>",
    "del o.extra",
    "o = Box(<array>, <int>)",
    "G = <int>",
    "it = iter(<items>)",
    "d = {**d, <key>: <int>}",
    "LOG.append(<array>)",
    "LOG.append((<int>, <list>))",
    "print(<array>, <int>)",
    "suture.graph_break()",
    "note((a, i, xs))",
    "assert <test>, <int>",
    "note(sys.exception())",
    "LOG.append(type(sys.exception()).__name__)",
    "o = o + o",
]
EXITS = ["raise Oops(<int>)", "raise KeyError(<int>)", "raise ValueError from Oops(1)", "raise", "del j"]
# <body> is a block, and <loop> one that may break or continue.
COMPOUND_STATEMENTS = [
    "if <test>:\n<body>",
    "if <test>:\n<body>\nelse:\n<body>",
    "for <I> in <items>:\n<loop>",
    "for <I> in <items>:\n<loop>\nelse:\n<body>",
    "for turn, key in zip(range(3), d):\n    LOG.append(key)\n<loop>",
    "FUEL = 3\nwhile (FUEL := FUEL - 1) > 0 and <test>:\n<loop>",
    "try:\n<body>\nexcept <error>:\n<body>",
    "try:\n<body>\nexcept Exception:\n<body>",
    "try:\n<body>\nexcept Exception as e:\n    LOG.append(type(e).__name__)\n<body>\nelse:\n<body>",
    "try:\n<body>\nexcept <error> as e:\n    LOG.append(e)\n<body>\nfinally:\n<body>",
    "try:\n<body>\nfinally:\n<body>",
    "with o as <I>:\n<body>",
    "with scope(d, <key>) as <I>, contextlib.suppress(<error>):\n<body>",
    "match (<int>, <list>):\n  case (0 | 1, [i, *_]):\n<body>\n"
    "  case (int(j), [_, _, _]) if <test>:\n<body>\n  case _:\n<body>",
]
CALLS = ["<A> = {}(<array>, <int>)", "LOG.append({}(j=<int>, b=<array>))", "<A> = <array> + {}(*(<array>, <int>))"]
GENERATOR_USES = [
    "for <I> in {}(<array>, <int>):\n<loop>",
    "ys = list({}(<array>, <int>))",
    "it = {}(<array>, <int>)",
    "g = {}(<array>, <int>)\nLOG.append((next(g, 0), g.send(<int>)))\ng.close()",
    "g = {}(<array>, <int>)\nLOG.append((next(g, 0), g.throw(KeyError(4))))\ng.close()",
]


class ProgramWriter:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.function_count = 0

    def expression(self, kind, depth):
        is_leaf = kind not in EXPRESSIONS or depth == 0 or self.random.random() < 0.4
        return self.fill(self.random.choice((LEAVES if is_leaf else EXPRESSIONS)[kind]), depth - 1)

    def fill(self, template, depth=2):
        return re.sub(f"<({'|'.join(LEAVES)})>", lambda hole: self.expression(hole[1], depth), template)

    def block(self, depth, in_loop, in_generator, length=None):
        statements = [self.statement(depth, in_loop, in_generator) for _ in range(length or self.random.randint(1, 3))]
        return textwrap.indent("\n".join(statements), "    ")

    def statement(self, depth, in_loop, in_generator):
        chance = self.random.random()
        if in_generator and chance > 0.7:
            return self.fill(self.random.choice(["yield <int>", "j = (yield <int>) or 0", "yield from <items>"]))
        if chance < 0.06:
            exits = [*EXITS, "return <array>", *(["break", "continue"] * 3 if in_loop else [])]
            return self.fill(f"if <test>:\n    {self.random.choice(exits)}")
        if depth == 0 or chance > 0.45:
            return self.fill(self.random.choice(SIMPLE_STATEMENTS))
        definition, template = (
            self.inner_function(depth) if chance < 0.15 else ("", self.random.choice(COMPOUND_STATEMENTS))
        )

        def block(hole):
            return self.block(depth - 1, in_loop or hole[1] == "loop", in_generator)

        return definition + re.sub("<(body|loop)>", block, self.fill(template).replace("FUEL", f"fuel{depth}"))

    def inner_function(self, depth):
        """Its definition, and a template that uses it."""
        self.function_count += 1
        name, is_generator = f"inner{self.function_count}", self.random.random() < 0.5
        body = self.block(depth - 1, False, is_generator)
        last = self.fill("yield <int>" if is_generator else "return <array>")
        header = f"def {name}(b, j):\n    global G\n    nonlocal a, i, n, xs, ys, d, s, o, it"
        return f"{header}\n{body}\n    {last}\n", self.random.choice(GENERATOR_USES if is_generator else CALLS).format(
            name
        )

    def program(self):
        start = "    global G\n    i, j, ys, s, it = 1, 2, [4, 5, 6], {1, 2}, iter([7, 8, 9])"
        body = self.block(3, False, False, self.random.randint(2, 6))
        return f"def main(a, b, n, xs, d, o):\n{start}\n{body}\n    return a + 1, b, i, n, xs, ys, d, sorted(s), o\n"


def program(seed):
    """The source of a function `main(a, b, n, xs, d, o)`, which needs PRELUDE."""
    return ProgramWriter(seed).program()
