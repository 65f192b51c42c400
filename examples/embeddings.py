"""Ranks sentences by meaning with a pretrained encoder, compiled whole. It needs `torch` and `transformers`."""

import sys

import torch
from transformers import AutoModel, AutoTokenizer

import suture

NAME = sys.argv[1] if len(sys.argv) > 1 else "sentence-transformers/all-MiniLM-L6-v2"  # Or a folder.
QUESTION = "How do I make my Python code faster?"
ANSWERS = ["The soup needs more salt.", "A compiler can speed up a program.", "Pythons are large snakes."]

tokenizer, model = AutoTokenizer.from_pretrained(NAME), AutoModel.from_pretrained(NAME).eval()


@suture.compile(fullgraph=True, dynamic=True)
@torch.no_grad()
def embed(input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
    states = model(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
    weights = attention_mask[..., None]
    return torch.nn.functional.normalize((states * weights).sum(1) / weights.sum(1))


batch = tokenizer([QUESTION, *ANSWERS], padding=True, return_tensors="pt", return_token_type_ids=False)
vectors = embed(**batch)
torch.testing.assert_close(vectors, embed.__wrapped__(**batch))

print(QUESTION)
for score, answer in sorted(zip((vectors[1:] @ vectors[0]).tolist(), ANSWERS, strict=True), reverse=True):
    print(f"{score:6.2f}  {answer}")
report = suture.report()
print(f"{len(report.regions)} region, {len(report.breaks)} breaks")
