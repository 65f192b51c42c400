"""A model of 6.7 billion parameters is checked for graph breaks, with no GPU and no memory for its weights.

Run it as `suture check examples/check_on_meta.py`, or by itself to see the numbers.
"""

import resource

import torch
from transformers import LlamaConfig, LlamaForCausalLM

import suture


def main() -> None:
    with torch.device("meta"):
        model = LlamaForCausalLM(LlamaConfig())  # The default configuration has the sizes of Llama 2 7B.
        tokens = torch.zeros(1, 2048, dtype=torch.int64)
    compiled = suture.compile(model)
    logits = compiled(tokens).logits

    report = suture.report(compiled)
    print(f"{model.num_parameters():,} parameters give logits of shape {tuple(logits.shape)}")
    seconds = sum(region.compile_seconds for region in report.regions)
    print(f"{len(report.regions)} region, {len(report.breaks)} breaks, traced in {seconds:.1f} s")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MiB")


if __name__ == "__main__":
    main()
