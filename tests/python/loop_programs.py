"""Compares random loops over arrays under suture and under CPython.

To try many: python -m tests.python.loop_programs COUNT

All numbers are small and whole, so that no result depends on the order of a sum. Every other pair of seeds gives a
*tame* program, which has only steps that can be compiled, and must run as one region without a side exit.
"""

import random
import sys

import numpy as np

import suture
from tests.support.compare import assert_like_plain
from tests.support.compiling import assert_no_internal_failure, assert_stays_native, compile_always
from tests.support.seeds import noting, try_seeds
from tests.support.tolerances import UP_TO_ZEROS_SIGN

FILENAME = "<random loops>"
PRELUDE = """
import heapq
import math
import numpy as np
import suture

class State:
    def __init__(self):
        self.count, self.array = 0, np.zeros(3)

def clamp(value, high):
    if value > high:
        return high
    if value < -high:
        return -high
    return value

def both(x, y):
    return y, (x + y) % 7
"""

# `{i}` is an int, `{f}` any number, `{v}` a vector, `{c}` a condition; capitals are variables to assign.
EXPRESSIONS = {
    "i": [
        *["{I}", "{L}", "{L}", "{L}", "{n}", "n"] * 2,
        *("({i} + {i})", "({i} - {n})", "({L} * {n})", "({i} % 3)", "({i} // 2)", "({i} & 3)", "len({v})", "-{L}"),
        *("ints[{L}]", "int({f})", "min({i}, {i})", "max({i}, {i})", "abs({i})", "state.count", "({i} % len(a))"),
    ],
    "f": [
        *["{F}", "{V}[{L}]", "{V}[{L} % 3]", "{n}.0", "{i}"] * 2,
        *("{V}[{i}]", "m[{L} % 3, {L}]", "({f} + {f})", "({f} * {n} % 11)", "{v}.sum()", "{v}.max()", "float({f})"),
        *("max({f}, {f})", "clamp({f}, 4)", "({f} if {c} else {f})", "({f} // {f})", "{V}[:{L}].sum()", "abs({f})"),
        *("(a[:{L}] @ b[:{L}])", "{V}[{L}:{i}].sum()", "{V}[0].item()", "np.float32({n})", "sum(x for x in {V})"),
    ],
    "v": [
        *["{V}"] * 3,
        *("({v} + {f}) % 13", "({v} - {v})", "{v}[::-1]", "{v}.copy()", "m[{L} % 3]", "np.where({v} > {f}, {v}, 1.0)"),
        *("np.full(len(a), {f})", "suture.cond({c}, lambda x: x + 1, lambda x: x, ({v},))", "np.roll({v}, 1)"),
    ],
    "c": [
        *["{f} > {f}", "{L} == {n}", "{L} < {i}", "{i} % 2", "flag"] * 2,
        *("({c} and {c})", "({c} or {c})", "not {c}", "({v} > {f}).any()", "0 < {i} < 4", "found is None"),
    ],
}
STATEMENTS = [
    *["{F} = {f}", "{F} += {f}", "{I} = {i}", "{I} += 1", "{V}[{L}] = {f}", "{V}[{L} % 3] += {f}", "{V} = {v}"] * 2,
    *("{V}[{i}] = {f}", "{V} += {v}", "{V}[:{L}] -= {f}", "{V}[1:] = {v}[:-1]", "u, w = w, u", "a, b = b, a"),
    *("u, w = both(u, w)", "s, t = both(s, t)", "flag = {c}", "found = {L}", "found = {v}", "ints[{L} % 3] = {i}"),
    *("m[{L} % 3] = {v}", "m[:, {L}] += {f}", "state.count += 1", "state.array = (state.array + {f}) % 5"),
    *("pair = ({f}, {V})", "s, u = pair", "suture.check({f} != 3)", "{V}[{L}:{i}] = {f}", "items[0] = {f}"),
    *("items.append({f})", "{F} = items.pop()", "items = items[{L}:]", "heapq.heappush(items, {f})", "{V} = {V}[{L}:]"),
    *("table[{i}] = {f}", "{F} = table[{i}]", "table.pop({i}, None)", "seen.add({i})", "flag = {i} in seen"),
]
RARE_STATEMENTS = ["print({i})", "del t"]
JUMPS = ["break", "continue", "raise ValueError({f})", "return {f}, {v}", "print({i})"]
LOOPS = [
    *["for {new} in range(len(a)):", "for {new} in range(n):"] * 2,
    *("for {new} in range({L}):", "for {new} in range({L}, len(a)):", "for {new} in range({n}):"),
    *("for {new} in range(n - 1, -1, -2):", "for {new} in reversed(range(1, len(b))):", "for {new} in ints:"),
    *("for {new}, t in enumerate({V}):", "for {new}, s in zip(range(n), b):", "for {new} in (0, 2):"),
]
VARIABLES = {"I": "kq", "F": "st", "V": "abuw", "n": "0123"}


class Generator:
    expressions, statements, rare_statements, jumps, headers = EXPRESSIONS, STATEMENTS, RARE_STATEMENTS, JUMPS, LOOPS
    start = "k, q, s, t, flag, found = 0, 1, 0.0, 1, False, None"

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.indices = []
        self.depth = 0
        self.loops = 0

    def __getitem__(self, kind):
        if kind == "L":
            return self.random.choice(self.indices or ["1"])
        if kind == "new":
            return f"i{self.loops}"
        if kind in VARIABLES:
            return self.random.choice(VARIABLES[kind])
        self.depth += 1
        forms = self.expressions[kind]
        text = self.random.choice(forms[:3] if self.depth > 2 else forms).format_map(self)
        self.depth -= 1
        return f"({text})" if " " in text else text

    def block(self, room):
        return [f"    {line}" for _ in range(self.random.randint(1, 3)) for line in self.statement(room)]

    def loop(self, room):
        self.loops += 1
        index = self["new"]
        lines = [self.random.choice(self.headers).format_map(self)]
        if self.random.random() < 0.3:
            lines = [f"{index} = -1", f"while {index} < n - 1 and {self['c']}:", f"    {index} += 1"]
        self.indices.append(index)
        lines += self.block(room - 1)
        self.indices.pop()
        return lines + (["else:", *self.block(0)] if self.random.random() < 0.1 else [])

    def statement(self, room):
        chance = self.random.random()
        if room and chance < (0.2 if self.indices else 0.7):
            return self.loop(room)
        if room and chance < 0.45 and self.indices:
            lines = [f"if {self['c']}:", *self.block(room - 1)]
            if self.random.random() < 0.3:
                lines.append("    " + self.random.choice(self.jumps).format_map(self))
            return lines + (["else:", *self.block(room - 1)] if self.random.random() < 0.4 else [])
        if room and chance > 0.96:
            return ["try:", *self.block(room - 1), "except (IndexError, ZeroDivisionError):", *self.block(0)]
        forms = self.rare_statements if self.random.random() < 0.02 else self.statements
        return [self.random.choice(forms).format_map(self)]

    def program(self):
        start = [self.start, "u, w, items, table, seen = a + 1, b * 2, [0], {0: 1}, set()", "pair = (s, a)"]
        results = self.random.sample("k q s t flag found u w a b items pair table seen".split(), 5)
        body = [*start, *self.loop(3), *self.statement(3), f"return {', '.join(results)}"]
        return "def main(a, b, m, ints, n, state):\n" + "".join(f"    {line}\n" for line in body)


class TameGenerator(Generator):
    """No step of these programs can fail, and each variable keeps its type."""

    expressions = {
        "i": [
            "{I}",
            "{L}",
            "{n}",
            "({i} + {i}) % 9",
            "({L} * {n}) % 7",
            "min({i}, {i})",
            "len(items) % 5",
            "len(seen) % 5",
        ],
        "f": ["{F}", "{V}[{L}]", "{V}[{L} % 3]", "({f} + {f}) % 11", "{V}[:{L}].sum() % 11", "({f} if {c} else {f})"],
        "c": ["{f} > {f}", "{L} == {n}", "{V}[{L}] > 0", "({c} and {c})", "not {c}", "{i} in seen", "{i} in table"],
    }
    statements = rare_statements = (
        *("{F} = {f}", "{I} = {i}", "{V}[{L}] = {f}", "{V}[:{L}] = {f}", "u, w = w, u", "flag = bool({c})"),
        *("items.append({i})", "heapq.heappush(items, {i})", "{I} = items.pop() if items else 0"),
        *("table[{i}] = {i}", "{I} = table.get({i}, 2)", "table.pop({i}, 0)", "seen.add({i})", "seen.discard({i})"),
    )
    jumps = ("break", "continue", "continue")
    # The first turn of the loop around skips some of these.
    headers = (*LOOPS[:2], "for {new} in range({L}):", "for {new} in range({L} - 1, -1, -1):")
    start = "k, q, s, t, flag, found = 0, 1, a[0], b[0], False, None"

    def loop(self, room):
        if self.indices:
            return super().loop(room)
        # Short loops may be unrolled, so one long loop goes around all the others.
        self.indices.append("(turn % 3)")
        lines = ["for turn in range(80):", "    u[turn % 3] = turn", *self.block(room - 1)]
        self.indices.pop()
        return lines


def arguments(scope, call):
    length = (10, 10, 12, 11, 3)[call]
    rng = np.random.default_rng(call)
    a, b, *m = rng.integers(-4, 6, (5, length)).astype(float)
    n = (10, 9, 0, 12, 2)[call]
    a = a.copy()
    return (
        a,
        (b.copy(), b, b.copy(), a[::-1], b.copy())[call],
        np.array(m),
        rng.integers(-2, 3, length),
        n,
        scope["State"](),
    )


def with_comparable_errors(main, *args):
    try:
        return main(*args)
    except UnboundLocalError as error:
        # CPython 3.11 may blame the previous line for an unbound local.
        error.__traceback__ = None
        raise
    except ValueError as error:
        # Adding zero hides its sign, which depends on the order of a maximum.
        error.args = tuple(x + 0 if isinstance(x, float | np.floating) else x for x in error.args)
        raise


def check_seed(seed):
    """This says whether a native loop ran."""
    is_tame = seed % 4 >= 2
    source, scope = (TameGenerator if is_tame else Generator)(seed).program(), {"__name__": "random_loops"}
    exec(compile(PRELUDE + source, FILENAME, "exec"), scope)
    suture.reset()
    compiled = compile_always(scope["main"], backend="llvm" if seed % 2 else "reference")
    how = {"through": with_comparable_errors, "warnings": "ignore", "traceback_in": FILENAME}
    with noting(f"seed {seed}:\n{source}"):
        for call in range(5):
            assert_like_plain(compiled, scope["main"], arguments(scope, call), UP_TO_ZEROS_SIGN, **how)
            if is_tame and call == 0:
                assert_stays_native(suture.report())
        assert_no_internal_failure()
    return any(" loop @" in str(region.graph) for region in suture.report().regions)


if __name__ == "__main__":
    sys.exit(try_seeds(check_seed, __doc__))
