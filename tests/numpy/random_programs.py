"""Random NumPy programs whose results do not depend on the order of additions, so that they must match to the bit.

To try many: python -m tests.numpy.random_programs COUNT
"""

import random
import re
import sys
import warnings

import numpy as np

from tests.numpy.samples import ALL_DTYPES, COMPLEXES, FLOATS, LAYOUTS, awkward, small
from tests.numpy.snippets import compare_snippet
from tests.support.memory import clone
from tests.support.seeds import try_seeds

# A field stands for a random choice: see `Generator.field`. The first array is the one that axes and indices fit.
EXPRESSIONS = [
    *3 * ["{array} {operator} {operand}", "{operand} {operator} {array}", "{array}[{index}]"],
    *2 * ["np.{unary}({array})", "np.{binary}({array}, {operand})", "{array}.astype({dtype})"],
    *2 * ["np.{reduction}({array}, axis={axes}, keepdims={flag}) + False", "{array}.transpose({permutation})"],
    "{array}.{summation}({axes}, keepdims={flag})",
    "{array}.arg{extreme}({axis})",
    "({array} @ {array}) + False",
    "np.dot({array}, {array}.T) + False",
    "{number} {operator} {number}",
    "np.where({array} > {operand}, {operand}, {operand})",
    "np.clip({array}, {operand}, {operand}) + False",
    "{array}.T",
    "{array}.{part}",
    "{array}.reshape({shape})",
    "{array}.reshape({shape}, order={order})",
    "{array}.ravel({order})",
    "{array}.copy({order})",
    "np.asarray({operand}, order={order})",
    "np.array([{operand}, {operand}])",
    "np.expand_dims({array}, {axis})",
    "np.squeeze({array})",
    "np.flip({array}, {axes})",
    "np.broadcast_to({operand}, {array}.shape)",
    "np.diagonal({array}, {integer})",
    "np.concatenate([{array}, {array}], {axis})",
    "np.concatenate([{array}, {array}, {array}], {axis})",
    "np.stack([{array}, {array}], {axis})",
    "np.roll({array}, {integer}, {axis})",
    "np.repeat({array}, 2, {axis})",
    "np.tile({array}, (2, 1))",
    "np.pad({array}, ({size}, 1))",
    "np.diff({array}, axis={axis})",
    "np.triu({array}, {integer})",
    "np.zeros({array}.shape, {dtype}, {order})",
    "np.ones(({size}, {size}), {dtype})",
    "np.full_like({array}, {number})",
    "np.arange({size})",
    "np.arange({number}, {size}, {number})",
    "np.arange({integer}, {size}, dtype={dtype})",
]
WRITES = [
    *2 * ["{array}[{index}] = {operand}", "{array}[{index}] {arithmetic}= {operand}"],
    "{array} {arithmetic}= {operand}",
    "{array}.{part} = {operand}",
    "{array}.{part}[{index}] {arithmetic}= {operand}",
    "{array}[{index}] = {same}[{index}]",
    "{array}[1:] = {same}[:-1] {arithmetic} {operand}",
    "{array}[{array} > {number}] = {number}",
    "np.{binary}({operand}, {operand}, out={array})",
    "np.{binary}({array}, {operand}, out={same}, where={array} > 0)",
]
SIZES = [0, 1, *3 * [2, 3, 4, 5, 6], 8, 17, 35]
MOST_ELEMENTS = 20_000
WORDS = {
    "operator": "+ - * / // % & | ^ << >> == != < <= > >= + - * /",
    "arithmetic": "+ - * / // |",
    "unary": "negative abs square sign sqrt floor rint isnan isfinite logical_not invert",
    "binary": "add subtract multiply maximum minimum fmod less logical_and",
    "reduction": "max min any all count_nonzero",
    "summation": "sum sum mean",
    "extreme": "max min",
    "part": "real imag",
    "flag": "False True",
    "order": "'C' 'F' 'A' 'K'",
    "dtype": " ".join(f"np.{dtype.__name__}" for dtype in ALL_DTYPES + FLOATS),
    "integer": "0 1 2 3 -1 -2 5 n n -n n-1 k",
    "number": "0 1 2 -3 200 0.5 -1.25 0.1 True n r s k",
}
# What may round complex numbers in another way than NumPy, or choose another NaN.
ROUNDS_COMPLEX = re.compile(r"[*/@]|sum|mean|dot|abs|square|sign|sqrt|multiply|np.max\(|np.min\(")
# What these programs can do that is left to NumPy.
DECLINED = re.compile(
    "after a write|different strides|may share memory|boolean mask|read-only|order='A'|`np.arange`|`np.pad`"
)


def _is_round(value):
    """Whether sums of products of such values are exact."""
    value = np.asarray(value)
    return bool(np.all((value >= -64.0) & (value <= 64.0)) and np.all(value * 4.0 == np.rint(value * 4.0)))


class Generator:
    """Runs each statement as it is chosen, on every call's arguments, and keeps those that NumPy defines well."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.calls = self.choose_calls()
        self.scopes = [clone(call) for call in self.calls]
        self.lines = []
        self.subject = None

    def choose_calls(self):
        choice = self.random.choice
        forms = ["a", "b", "ab", "ab", "ba", "bb", "a1", "1b", "cab", "cab", "c1b", ""]
        arrays = [(choice(forms), choice(ALL_DTYPES + COMPLEXES + 4 * FLOATS), choice(list(LAYOUTS))) for _ in range(3)]
        alias = choice([None, None, None, lambda x: x.T, lambda x: x[..., None], np.flip])
        scalar_type, calls = choice(ALL_DTYPES), []
        for _ in range(3):
            sizes = {axis: choice(SIZES) for axis in "ab"}
            sizes |= {"c": choice([1, 2, 3, 4]), "1": 1}
            call = {
                f"x{i}": self.array([sizes[axis] for axis in form], *rest) for i, (form, *rest) in enumerate(arrays)
            }
            call |= {"x3": alias(call["x0"])} if alias else {}
            call |= {
                "n": choice([0, 1, 2, 2, 3, 3, 4]),
                "r": choice([0.5, -2.0, 0.3]),
                "k": np.int64(choice([1, 2, 3])),
            }
            calls.append(call | {"s": scalar_type(choice([0, 1, 3]))})
        return calls

    def array(self, shape, dtype, layout):
        seed = self.random.getrandbits(32)
        if self.random.random() < 0.15:
            return LAYOUTS[layout](np.asarray(np.random.default_rng(seed).choice(awkward(dtype), shape)))
        return LAYOUTS[layout](small(shape, dtype, seed))

    def field(self, match):
        name, choice, scope = match[1], self.random.choice, self.scopes[0]
        if name in WORDS:
            return choice(WORDS[name].split())
        if name == "operand":
            return self.fill(choice(["{array}", "{array}", "{number}"]))
        if name in ["array", "size"]:
            arrays = [key for key in scope if key[0] in "xt" and isinstance(scope[key], np.ndarray | np.generic)]
            array = choice(arrays + arrays[-2:])
            if name == "size":
                return choice(["n", "3", f"{array}.shape[-1]", f"len({array}) // 2", f"{array}.shape[0] - 1"])
            self.subject = self.subject or array
            return array
        return self.subject if name == "same" else self.fitting(name, scope[self.subject].ndim)

    def fitting(self, name, rank):
        choice, sample, x = self.random.choice, self.random.sample, self.subject
        if name == "axis":
            return str(self.random.randint(-rank, max(rank - 1, 0)))
        if name == "axes":
            return choice(["None", self.fitting("axis", rank), str(tuple(sample(range(rank), rank)[: choice([1, 2])]))])
        if name == "permutation":
            return str(sample(range(rank), rank))
        if name == "shape":
            return choice(
                [
                    "-1",
                    "(2, -1)",
                    "(-1, 3)",
                    "(-1, 1, 2)",
                    f"(len({x}), -1)",
                    f"(-1, {x}.shape[-1])",
                    f"{x}.shape[::-1]",
                ]
            )
        items = [
            ":",
            "{integer}",
            "{integer}:",
            ":{integer}",
            "1:-1",
            "::-1",
            "::2",
            "::{integer}",
            "{integer}:{size}",
            "{integer}::-2",
        ]
        index = [self.fill(choice(items)) for _ in range(self.random.randint(min(rank, 1), rank))]
        if not index or self.random.random() < 0.3:
            index.insert(self.random.randint(0, len(index)), choice(["None", "..."]))
        return ", ".join(index)

    def fill(self, template):
        return re.sub(r"\{(\w+)\}", self.field, template)

    def run(self, line, scope):
        """The variables after the line, or None if it raises. An ArithmeticError if its result is not well defined."""
        used = [scope[name] for name in re.findall(r"\b[xt]\d+", line) if name in scope]
        is_of_floats = "mean" in line or (used and np.result_type(*used).kind == "f")
        if re.search(r"sum|mean|@|dot", line) and is_of_floats and not all(map(_is_round, used)):
            raise ArithmeticError
        if re.search(r"sum|mean", line) and any(value.dtype == np.float16 for value in used):
            raise ArithmeticError
        is_complex = any(np.iscomplexobj(scope[name]) for name in re.findall(r"\w+", line) if name in scope)
        if is_complex and ROUNDS_COMPLEX.search(line):
            raise ArithmeticError
        scope = clone(scope)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                exec(line, {"np": np}, scope)
            except Exception:
                return None
        if any("encountered in" not in str(each.message) or "in cast" in str(each.message) for each in caught):
            raise ArithmeticError
        if any(np.size(value) > MOST_ELEMENTS or np.asarray(value).dtype not in ALL_DTYPES for value in scope.values()):
            raise ArithmeticError
        return scope

    def add_line(self):
        """Returns whether the first call still gets to the end."""
        self.subject = None
        if self.random.random() < 0.25:
            line = self.fill(self.random.choice(WRITES))
        else:
            line = f"t{len(self.lines)} = {self.fill(self.random.choice(EXPRESSIONS))}"
        try:
            scopes = [self.run(line, scope) for scope in self.scopes]
        except ArithmeticError:
            return True
        if None in scopes and self.random.random() < (0.995 if scopes[0] is None else 0.8):
            return True
        self.lines.append(line)
        self.scopes = [scope for scope in scopes if scope is not None]
        return scopes[0] is not None

    def program(self):
        length = self.random.randint(2, 12)
        while len(self.lines) < length and self.add_line():
            pass
        made = [line.split()[0] for i, line in enumerate(self.lines) if line.startswith(f"t{i} = ")]
        results = [name for name in made if name == made[-1] or self.random.random() < 0.4]
        return "\n".join(["t = x0[...] == 0", *self.lines, f"[{', '.join(results)}]"])


def check_seed(seed, backend):
    """Returns whether the program compiled without a break."""
    generator = Generator(seed)
    source = generator.program()
    report, returned = compare_snippet(source, generator.calls, backend=backend, dynamic=[None, True][seed % 2])
    reasons = [each.reason for each in report.breaks + report.fallbacks]
    assert all(DECLINED.search(reason) for reason in reasons), f"{source}\n{reasons}"
    assert sum(region.runs for region in report.regions) >= returned, source
    return not reasons


if __name__ == "__main__":
    sys.exit(try_seeds(check_seed, __doc__, ["reference", "llvm"]))
