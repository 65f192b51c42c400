"""Autocast keeps its cast of a weight until the outermost block ends, so a change of the weight is seen only then."""

import contextlib

import pytest
import torch
from torch import nn

import suture
from tests.support.compiling import compile_always
from tests.support.sameness import assert_same

SCOPES = [contextlib.nullcontext, torch.no_grad, torch.inference_mode]


def autocast(**settings):
    return torch.autocast("cpu", **settings)


def overwrite(layer):
    for parameter in layer.parameters():
        parameter.data.add_(1)


def check(program):
    """`program` is given a decorator, a layer and an input. This gives the report of its compiled run."""
    outcomes = []
    for compile in lambda fn, **_: fn, compile_always:
        torch.manual_seed(0)
        layer = nn.Linear(4, 4)
        outcomes.append([program(compile, layer, torch.ones(2, 4)), [p.grad for p in layer.parameters()]])
    assert_same(outcomes[1], outcomes[0])
    report = suture.report()
    assert report.regions
    assert all(region.side_exits == 0 for region in report.regions)
    return report


@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize("settings", [{}, {"dtype": torch.float16}, {"cache_enabled": False}])
def test_a_block_around_several_calls(scope, settings):
    def program(compile, layer, x):
        forward = compile(lambda x: layer(x) * 2, fullgraph=True)
        results = []
        for _ in range(2):
            with autocast(**settings), scope():
                results.append(forward(x))
                overwrite(layer)
                results += [forward(x), layer(x)]
        return results

    assert [region.runs for region in check(program).regions] == [4]


def test_a_training_loop_inside_one_block():
    def program(compile, layer, x):
        forward = compile(lambda x: layer(layer(x)).float().square().mean(), fullgraph=True)
        optimizer = torch.optim.SGD(layer.parameters(), lr=0.25)
        losses = []
        with autocast():
            for _ in range(3):
                optimizer.zero_grad()
                losses.append(forward(x))
                losses[-1].backward()
                optimizer.step()
        assert losses[0] == losses[-1]
        return [loss.bfloat16() for loss in losses]

    check(program)


def test_a_region_uses_the_cast_that_eager_has_made():
    def program(compile, layer, x):
        with autocast():
            first = layer(x)
            overwrite(layer)
            return first, compile(lambda x: layer(x), fullgraph=True)(x)

    check(program)


@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize("is_used_first", [False, True])
@pytest.mark.parametrize("inner", [contextlib.nullcontext, autocast])
@pytest.mark.parametrize("outer", [contextlib.nullcontext, autocast])
def test_a_change_inside_the_function(scope, is_used_first, inner, outer):
    def program(compile, layer, x):
        @compile
        def step(x):
            with inner(), scope():
                first = layer(x) if is_used_first else x + 1
                overwrite(layer)
                return first, layer(x)

        with outer():
            return step(x), step(x), layer(x)

    check(program)


def test_a_region_that_ends_inside_its_block_leaves_its_casts_to_eager():
    def program(compile, layer, x):
        @compile
        def step(x):
            with autocast():
                first = layer(x)
                suture.disable(overwrite)(layer)
                return first, layer(x)

        return step(x), step(x)

    check(program)


def test_a_change_between_two_blocks_is_no_break():
    def program(compile, layer, x):
        def step(x):
            with torch.no_grad():
                with autocast():
                    first = layer(x)
                overwrite(layer)
                with autocast():
                    return first, layer(x)

        return compile(step, fullgraph=True)(x)

    assert len(check(program).regions) == 1


@pytest.mark.parametrize("outer", [contextlib.nullcontext, autocast])
def test_a_cast_without_gradients_is_used_again_with_them(outer):
    def program(compile, layer, x):
        @compile
        def step(x):
            with autocast():
                with torch.no_grad():
                    target = layer(x * 2)
                return (layer(x) - target).square().sum()

        with outer():
            loss = step(x.requires_grad_())
        loss.backward()
        return loss, x.grad.bfloat16()

    check(program)


def test_only_the_casts_that_autocast_makes_of_leaves_are_kept():
    def program(compile, layer, x):
        def forward(x, view):
            return x @ view, x @ layer.weight.to(torch.bfloat16), x @ layer.weight.detach()

        forward = compile(forward, fullgraph=True)
        with autocast():
            first = forward(x, layer.weight.T)
            overwrite(layer)
            return first, forward(x, layer.weight.T)

    check(program)


@pytest.mark.parametrize("alias", [torch.Tensor.detach, lambda weight: weight.detach().numpy()])
@pytest.mark.parametrize("is_used_first", [False, True])
@pytest.mark.parametrize("outer", [contextlib.nullcontext, autocast])
def test_a_change_through_shared_memory(alias, is_used_first, outer):
    def program(compile, layer, x):
        @compile
        def step(x, target):
            with autocast():
                first = layer(x) if is_used_first else x + 1
                target += 1
                return first, layer(x)

        results = []
        for target in alias(layer.weight), alias(layer.weight.clone()), alias(layer.weight):
            with outer():
                results.append(step(x, target))
        return results

    check(program)


def test_other_arguments_may_share_memory():
    def program(compile, layer, x):
        def step(x, same):
            with torch.no_grad(), autocast():
                first = layer(x)
                same += 1
                return first, layer(x)

        return compile(step, fullgraph=True)(x, x[0])

    assert len(check(program).regions) == 1


def test_autocast_that_is_turned_on_without_a_block():
    def program(compile, layer, x):
        def forward(x):
            torch.set_autocast_enabled("cpu", True)
            y = layer(x)
            torch.set_autocast_enabled("cpu", False)
            return y

        compiled = compile(forward, fullgraph=True)
        first = compiled(x)
        overwrite(layer)
        results = first, compiled(x), forward(x)
        torch.clear_autocast_cache()
        return results

    check(program)


@pytest.mark.parametrize(("outer", "inner"), [(autocast, contextlib.nullcontext), (contextlib.nullcontext, autocast)])
def test_a_loop_on_data_may_cast_weights(outer, inner):
    def program(compile, layer, x):
        def iterate(x):
            with torch.no_grad(), outer():
                while x.sum() < 40:
                    with inner():
                        x = x + layer(x).float().abs().ceil()
            overwrite(layer)
            return x

        return compile(iterate, fullgraph=True)(x)

    assert len(check(program).regions) == 1


def changes_before_use(layer, x):
    with autocast():
        while x.sum() < 40:
            layer.weight.abs_().add_(1)
            x = x + layer(torch.ones(4))
    return x


def leaves_its_block_early(layer, x):
    while x.sum() < 1000:
        with autocast():
            x = x + layer(torch.ones(4))
            if x.sum() > 500:
                break
            layer.weight.abs_().add_(1)
            x = x + layer(torch.ones(4))
    return x


def changes_between_blocks(layer, x):
    while x.sum() < 200:
        with autocast():
            x = x + layer(torch.ones(4))
        layer.weight.abs_().add_(1)
    return x


@pytest.mark.parametrize(
    ("loop", "breaks"), [(changes_before_use, True), (leaves_its_block_early, True), (changes_between_blocks, False)]
)
def test_a_loop_on_data_that_changes_its_weight(loop, breaks):
    def program(compile, layer, x):
        with torch.no_grad():
            return compile(loop)(layer, x), layer.weight.detach()

    assert bool(check(program).breaks) == breaks


@pytest.mark.parametrize("start", [0, 1000])
@pytest.mark.parametrize("is_outer", [False, True])
def test_only_a_loop_that_turns_caches_its_casts(is_outer, start):
    def program(compile, layer, x):
        def iterate(x):
            while x.sum() < 40:
                x = x + layer(torch.ones(4)).abs().ceil()
            return x

        def step(x):
            with autocast():
                x = inner(x)
                overwrite(layer)
                return x, layer(torch.ones(4))

        inner = compile(iterate, fullgraph=True) if is_outer else iterate
        with torch.no_grad():
            return (step if is_outer else compile(step))(x * start)

    assert check(program).breaks


def test_a_native_loop_inside_a_block():
    def program(compile, layer, x):
        def iterate(x, turns):
            with torch.no_grad(), autocast():
                for _ in range(turns):
                    x = layer(x).float().tanh()
            return x.bfloat16()

        return compile(iterate, fullgraph=True, dynamic=True)(x, 2000)

    assert len(check(program).regions) == 1
