"""Our `infer` beside transformers' `generate` on the same GPU: Llama 3 8B's shape, a prompt of 512 tokens, greedy.

Usage: python3 test/gpu/infer_peer.py
It needs PyTorch and transformers.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import torch
from transformers import LlamaConfig, LlamaForCausalLM

PROMPT, NEW_TOKENS, VOCABULARY = 512, 24, 128256


def ours() -> None:
    output = subprocess.check_output([sys.executable, "-m", "workloads", "infer"], cwd=Path(__file__).parents[2] / "native", text=True)
    for line in map(json.loads, output.splitlines()):
        if line["event"] == "result":
            show("ours", line["batch"], line["first_token_seconds"]["median"], line["tokens_per_second"])


def theirs() -> None:
    config = LlamaConfig(
        hidden_size=4096, intermediate_size=14336, num_attention_heads=32, num_key_value_heads=8, num_hidden_layers=32, vocab_size=VOCABULARY
    )
    with torch.device("cuda"):
        model = LlamaForCausalLM(config).to(torch.bfloat16).eval()

    def seconds(batch: int, tokens: int) -> float:
        prompts = torch.randint(VOCABULARY, (batch, PROMPT), device="cuda")
        torch.cuda.synchronize()
        started = time.perf_counter()
        model.generate(prompts, attention_mask=torch.ones_like(prompts), min_new_tokens=tokens, max_new_tokens=tokens, pad_token_id=0)
        torch.cuda.synchronize()
        return time.perf_counter() - started

    for batch in 1, 32:
        seconds(batch, NEW_TOKENS)  # Every length is seen once before it is timed.
        first = seconds(batch, 1)
        show("generate", batch, first, batch * (NEW_TOKENS - 1) / (seconds(batch, NEW_TOKENS) - first))


def show(who: str, batch: int, first_token: float, rate: float) -> None:
    print(f"{who}, batch {batch}: first token after {1000 * first_token:.1f} ms, then {rate:.1f} tokens/s", flush=True)


if __name__ == "__main__":
    ours()
    theirs()
