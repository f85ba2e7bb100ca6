"""Our `train` beside transformers on the same GPU: Llama 3 8B's shape, 8 layers, one sequence of 8192 tokens.

Usage: python3 test/gpu/train_peer.py [eager] [eager-cudnn] [compiled]
It needs PyTorch and transformers, and `compiled` needs a C compiler. Ours runs first and last, since a GPU slows as it warms.
"""

import gc
import json
import subprocess
import sys
import time
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import LlamaConfig, LlamaForCausalLM

LAYERS, SEQUENCE, VOCABULARY = 8, 8192, 128256
WARM_UP_STEPS, TIMED_STEPS = 4, 20
WAYS = {"eager": SDPBackend.FLASH_ATTENTION, "eager-cudnn": SDPBackend.CUDNN_ATTENTION, "compiled": SDPBackend.CUDNN_ATTENTION}


def ours() -> float:
    flags = f"train --phases alone --models llama3-8b --layers {LAYERS} --sequence {SEQUENCE} --seconds 5".split()
    output = subprocess.check_output([sys.executable, "-m", "workloads", *flags], cwd=Path(__file__).parents[2] / "native", text=True)
    return next(float(line["tokens_per_second"]) for line in map(json.loads, output.splitlines()) if line["event"] == "result")


def theirs(way: str) -> float:
    config = LlamaConfig(
        hidden_size=4096,
        intermediate_size=14336,
        num_attention_heads=32,
        num_key_value_heads=8,
        num_hidden_layers=LAYERS,
        vocab_size=VOCABULARY,
        max_position_embeddings=SEQUENCE,
        use_cache=False,
    )
    with torch.device("cuda"):
        model = LlamaForCausalLM(config).to(torch.bfloat16)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, (0.9, 0.95), weight_decay=0.1, fused=True)

    def loss(hidden: Tensor, targets: Tensor) -> Tensor:
        return F.cross_entropy(model.lm_head(hidden).float(), targets)

    if way == "compiled":
        for layer in model.model.layers:
            layer.compile()
    head = torch.compile(loss) if way == "compiled" else loss

    def train(steps: int) -> float:
        started = time.perf_counter()
        for _ in range(steps):
            tokens = torch.randint(VOCABULARY, (SEQUENCE + 1,), device="cuda")
            head(model.model(tokens[None, :-1]).last_hidden_state[0], tokens[1:]).backward()
            optimizer.step()
            optimizer.zero_grad()
        torch.cuda.synchronize()
        return steps * SEQUENCE / (time.perf_counter() - started)

    with sdpa_kernel(WAYS[way]):
        train(WARM_UP_STEPS)
        return train(TIMED_STEPS)


def main(ways: list[str]) -> None:
    if not set(ways) <= set(WAYS):
        sys.exit(__doc__)
    first, rates = ours(), {}
    for way in ways:
        rates[way] = theirs(way)
        print(f"transformers, {way}: {rates[way]:.0f} tokens/s", flush=True)
        gc.collect()
        torch.cuda.empty_cache()
    last = ours()
    print(f"ours on {torch.cuda.get_device_name()}: {first:.0f} and {last:.0f} tokens/s")
    for way, rate in rates.items():
        print(f"our slower run ÷ {way}: {min(first, last) / rate:.3f}")


if __name__ == "__main__":
    main(sys.argv[1:] or list(WAYS))
