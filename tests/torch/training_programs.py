"""Random training programs, whose gradients must be eager's.

A program has a block, which is compiled, and a driver. The driver calls the block at several sizes, with or without
`checkpoint`. It then hooks and overwrites tensors, disturbs the compiler, and differentiates in several ways.
To try many: python -m tests.torch.training_programs COUNT
"""

import contextlib
import random
import sys
import warnings

import torch
import torch.nn.functional as F
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

import suture
from tests.support.sameness import assert_same
from tests.support.seeds import noting, try_seeds
from tests.support.tolerances import Tolerance

# `{a}` and `{b}` are tensors of n x 6, and `{c}` and `{d}` are of n x 3.
WIDE = """
    {a}.tanh(); {a}.sin(); {a}.relu(); {a}.sigmoid(); F.gelu({a}); F.mish({a}); {a}.softmax(1); ({a} * 0.1).exp()
    {a} + {b}; {a} - {b} * 0.5; {a} * {b}; {a} * 2; {a} + shift; {a} * shift; {a} / (2 + {b}.cos()); {a}.clone()
    F.linear({a}, weight, bias); {a} @ weight; {a} + bias; F.layer_norm({a}, (6,), bias); F.dropout({a}, 0.3)
    {a} * ({b} > 0); torch.where({a} > 0, {a}, {b} * 0.1); {a}.detach() * {b}; {a} - {a}.mean(0); {a}.cumsum(1)
    {a}.view_as({a}); {a}.T.T; {a}[:]; F.linear({a}[None], weight)[0]; {a} + {b}[0]; {a} * table(state)
    torch.cat([{c}, {d}], 1); torch.cat([{c}.sin(), {c} * {d}], 1); ({a} + 1).mul_({b}); ({a} * 2).relu_()
"""
NARROW = "{a}[:, :3]; {a}[:, 3:]; {a}[:, ::2]; {a}.chunk(2, 1)[1]; {c}[:]; {c} * {d}; {c}.tanh(); {c} + {d}"
STATEMENTS = "suture.graph_break(); suture.graph_break(); state['calls'] += 1; {a} is x or hook({a})"
LOSSES = "{a}.sum(); ({a} * {b}).mean(); {a}.pow(2).sum() + {c}.sin().sum(); ({c} * {d}).sum(); {a}.std(1).sum()"
DISTURBANCES = "suture.reset(); call(7); call(9), call(11); state.pop('table', None); state['calls'] += 1"


def pick(rng, table):
    return rng.choice([each.strip() for line in table.splitlines() for each in line.split(";") if each.strip()])


def write_block(rng):
    wide, narrow, lines = ["x"], ["x[:, 1:4]"], []

    def fill(table):
        recent = [rng.choice(names[-4:]) for names in (wide, wide, narrow, narrow)]
        return pick(rng, table).format(**dict(zip("abcd", recent)))

    for number in range(rng.randint(2, 9)):
        if rng.random() < 0.15:
            lines.append(fill(STATEMENTS))
        table, names = (NARROW, narrow) if rng.random() < 0.3 else (WIDE, wide)
        lines.append(f"h{number} = {fill(table)}")
        names.append(f"h{number}")
    others = [*wide[1:], *narrow[1:]]
    results = [wide[-1], *rng.sample(others, rng.randint(0, min(3, len(others))))]
    results += [fill(LOSSES) for _ in range(rng.randint(1, 2))]
    return ["def block(x, shift):", *(f"    {line}" for line in lines), f"    return {', '.join(results)},"]


def write_driver(rng):
    lines = []
    for _ in range(rng.randint(1, 3)):
        how = rng.choice(["directly", "directly", "checkpointed", "checkpointed", "in_segment", "under_hooks"])
        lines.append(f"inputs, results = call({rng.choice([2, 3, 4, 5])}, {how}); made += results")
        # A checkpoint saves its arguments, so these may be overwritten only after another kind of call.
        if how == "directly" and rng.random() < 0.4:
            lines.append(f"overwrite(inputs[{rng.randrange(2)}])")
    for _ in range(rng.randint(0, 3)):
        tensor = f"choose(made, {rng.randrange(100)})"
        lines.append(rng.choice([f"overwrite({tensor})", f"hook({tensor})", pick(rng, DISTURBANCES)]))
    for _ in range(rng.randint(0, 2)):
        loss = f"total(made, {rng.randrange(1000)})"
        mode = rng.choice(["", "", "", "Passing()", "torch.autograd.set_detect_anomaly(True)"])
        step = rng.choice(["slopes", "slopes", "curvatures"])
        lines.append(f"with {mode or 'contextlib.nullcontext()'}: yield {step}({loss}, made + leaves)")
    if rng.random() < 0.3:
        lines.append("yield slopes(made.pop(), leaves, retain_graph=False)")
    lines += ["yield slopes(total(made, None), leaves, retain_graph=False)", "yield made"]
    return ["def driver():", "    made = []", *(f"    {line}" for line in lines)]


class Passing(TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        return operator(*args, **(kwargs or {}))


def double(gradient):
    return None if gradient is None else gradient * 2


def table(state):
    if "table" not in state:
        state["table"] = torch.arange(6, dtype=torch.float64).cos()
    return state["table"]


def choose(tensors, number):
    return tensors[number % len(tensors)]


def hook(tensor):
    # Reading `grad_fn` renews that of a view whose base has been overwritten. Without that, PyTorch would crash.
    if tensor.grad_fn is not None:
        tensor.register_hook(double)


def overwrite(tensor):
    tensor.mul_(0.5).add_(1)


def total(tensors, seed):
    """Sums all of the tensors, or those that the seed picks."""
    chosen = tensors if seed is None else random.Random(seed).sample(tensors, 2)
    return sum((x * torch.linspace(1, 2, x.numel()).view(x.shape)).sum() for x in chosen)


def slopes(loss, tensors, retain_graph=True, **options):
    tensors = [x for x in tensors if x.requires_grad]
    if not loss.requires_grad:
        return []
    return torch.autograd.grad(loss, tensors, retain_graph=retain_graph, materialize_grads=True, **options)


def curvatures(loss, tensors):
    first = slopes(loss, tensors, create_graph=True)
    return [*first, *slopes(loss + sum(x.sin().sum() for x in first), tensors)]


def run(source, wrap, checkpoint):
    """Gives what the driver yields, and the error that ends it, if any."""
    torch.manual_seed(0)
    weight, bias = (torch.randn(shape, dtype=torch.float64).div(2).requires_grad_() for shape in ((6, 6), 6))
    scope = {**globals(), "contextlib": contextlib, "F": F}
    scope |= {"weight": weight, "bias": bias, "leaves": [weight, bias], "state": {"calls": 0}}
    exec(source, scope)
    block = wrap(scope["block"])

    def segment(x, shift):
        h = x.sin() + 1
        first, *others = block(h, shift)
        return *block(first * h, shift), *others

    def under_hooks(x, shift):
        with torch.autograd.graph.saved_tensors_hooks(lambda x: x.detach().clone(), lambda x: x):
            return block(x, shift)

    def call(size, how=block):
        scope["leaves"].append(leaf := torch.randn(size, 6, dtype=torch.float64, requires_grad=True))
        inputs = leaf + 0, torch.randn(6, dtype=torch.float64)
        return inputs, how(*inputs)

    scope |= {"call": call, "directly": block, "under_hooks": under_hooks}
    scope["checkpointed"] = lambda *inputs: checkpoint(block, *inputs, use_reentrant=False)
    scope["in_segment"] = lambda *inputs: checkpoint(segment, *inputs, use_reentrant=False)
    seen = []
    try:
        for tensors in scope["driver"]():
            seen.append([x.detach().clone() for x in tensors])
    except RuntimeError as error:
        return seen, error
    return seen, None


def without_checkpoint(function, *inputs, use_reentrant):
    return function(*inputs)


def write_program(seed):
    rng = random.Random(seed)
    return "\n".join([*write_block(rng), "", *write_driver(rng)])


def check_seed(seed, backend="llvm"):
    """This says whether a compiled backward pass ran."""
    source = write_program(seed)
    suture.reset()
    settings = {"backend": backend, "options": {"recompile_limit": random.Random(seed).choice([1, 2, 8, 8])}}
    # Where eager raises, the comparison ends. Under a checkpoint it may miss that a saved tensor has been overwritten.
    with warnings.catch_warnings(action="ignore"):
        runs = [run(source, lambda block: block, each)[0] for each in (checkpoint, without_checkpoint)]
    expected = runs[0][: len(runs[1])]
    with noting(f"seed {seed}:\n{source}"), warnings.catch_warnings(action="ignore"):
        warnings.simplefilter("error", suture.CompileWarning)
        actual, error = run(source, lambda block: suture.compile(block, **settings), checkpoint)
        assert len(actual) >= len(expected), f"step {len(actual)} raised {error!r}"
        for step, (found, wanted) in enumerate(zip(actual, expected)):
            for position, (x, y) in enumerate(zip(found, wanted, strict=True)):
                with noting(f"in tensor {position} of step {step}"):
                    assert_same(x, y, Tolerance(absolute=1e-7 * (1 + y.nan_to_num().abs().max().item())), strides=False)
    return any(region.backward_runs for region in suture.report().regions)


if __name__ == "__main__":
    sys.exit(try_seeds(check_seed, __doc__, ["llvm", "reference"]))
