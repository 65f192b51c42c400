"""Greedy decoding with a growing cache, in a few compilations. It needs `torch` and `transformers`."""

import sys
import time

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import suture

NAME = sys.argv[1] if len(sys.argv) > 1 else "distilbert/distilgpt2"  # Or a folder.
NEW_TOKENS = 40

tokenizer, model = AutoTokenizer.from_pretrained(NAME), AutoModelForCausalLM.from_pretrained(NAME).eval()
prompt = tokenizer("The first compilers were written in", return_tensors="pt")


def generate(label: str) -> torch.Tensor:
    start = time.perf_counter()
    tokens = model.generate(**prompt, max_new_tokens=NEW_TOKENS, do_sample=False, pad_token_id=tokenizer.eos_token_id)
    print(f"{label}: {time.perf_counter() - start:.2f} s")
    return tokens[0]


expected = generate("eager")
model.forward = suture.compile(model.forward, fullgraph=True)  # `generate` calls it once for each token.
generate("compiling")
tokens = generate("compiled")
print(tokenizer.decode(tokens).strip())
print(f"same tokens as eager: {torch.equal(tokens, expected)}; compilations: {len(suture.report().regions)}")
