"""A stream of frames through the classifier of examples/pipeline.py. The function is a `Sequential` of the stages."""

import functools

from benchmarks.workloads import Kind, Program, Workload

FRAMES = 300


def build(one_stage: bool) -> Program:
    import torch

    from benchmarks.tensors.building import build_program
    from examples.pipeline import camera, classifier

    return build_program(
        lambda: (torch.nn.Sequential(classifier()) if one_stage else classifier(), (list(camera(FRAMES)),))
    )


WORKLOADS = [
    Workload(
        name,
        f"{FRAMES} frames, {stages}",
        Kind.PIPELINE,
        functools.partial(build, one_stage),
        ("torch",),
        tolerance=1e-5,
    )
    for name, stages, one_stage in [
        ("pipeline_of_layers", "a stage for each layer", False),
        ("pipeline_cut", "stages cut by suture", True),
    ]
]
