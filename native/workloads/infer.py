"""Serves a Llama-shaped model against the clock, and checks its answers."""

import statistics
import time
from argparse import ArgumentParser, Namespace
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from workloads import plant
from workloads.clock import Clock
from workloads.compare import worst_row
from workloads.events import Refusal
from workloads.flags import count, seconds
from workloads.model import Model, Setup
from workloads.npu import NPUOps
from workloads.nvrtc import Kernels
from workloads.ops import Ops
from workloads.rank import Rank
from workloads.seeding import Seeded
from workloads.serving import KEPT_LOGITS, FusedSteps, Server, Steps
from workloads.shapes import SHAPES, Shape
from workloads.timed import spread

BATCHES = (1, 32)
FEWEST_ROUNDS = 3
# BF16 rounds differently when the work is divided differently, and each layer adds to that.
TOLERANCE = 0.2
VALUE_BYTES = 2


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--seconds", type=seconds, default=5, help="timed, for each batch size")
    parser.add_argument("--layers", type=count, help="default: all")


def run(rank: Rank, flags: Namespace) -> bool:
    shape, prompt, new_tokens = (SHAPES["llama3-8b"], 512, 128) if rank.accelerator else (SHAPES["tiny"], 16, 8)
    shape = replace(shape, layers=flags.layers or shape.layers)
    try:
        rank.require_memory(f"serving {shape.name} with {shape.layers} layers", memory_needed(shape, prompt, new_tokens))
    except Refusal as refusal:
        rank.emit_error(refusal)
        return True
    if rank.on_npu:
        torch.use_deterministic_algorithms(True)  # Otherwise its matrix products need not repeat bit for bit.
    model = seeded_model(rank, shape, prompt + new_tokens, Seeded(flags.seed, rank.device))
    steps = FusedSteps(Kernels("kernels/train.cu"), Kernels("kernels/infer.cu")) if rank.on_gpu else Steps(model.setup.ops)
    right = True
    for batch in BATCHES:
        prompts = model.setup.seeded.tokens(f"prompts/{batch}", (prompt, batch), shape.vocabulary)
        right &= measure(rank, Server(model, steps, prompts, new_tokens), flags.seconds)
    return right


def memory_needed(shape: Shape, prompt: int, new_tokens: int) -> int:
    cache = shape.layers * 2 * shape.kv_heads * shape.head_size * (prompt + new_tokens)
    prefill = (4 * shape.feed_forward + 8 * shape.hidden) * prompt
    return VALUE_BYTES * (shape.weights + max(BATCHES) * (cache + prefill)) + (512 << 20)


def seeded_model(rank: Rank, shape: Shape, length: int, seeded: Seeded) -> Model:
    model = Model(Setup(shape, length, seeded, NPUOps() if rank.on_npu else Ops(), Clock(rank))).requires_grad_(False)
    for name, weight in model.named_parameters():
        if weight.dim() == 1:
            weight.fill_(1)
        else:
            weight.copy_(seeded.normal(name, weight.shape))
    return model


def measure(rank: Rank, server: Server, limit: float) -> bool:
    """The first round is not timed. It is held to a full forward pass, and every later round must repeat it bit for bit."""
    if rank.on_gpu:
        server.capture()
    _round(rank, server)
    tokens, logits = server.tokens.clone(), server.logits.clone()
    rounds: list[list[float]] = []
    unlike = 0
    while len(rounds) < FEWEST_ROUNDS or sum(map(sum, rounds)) < limit:
        rounds.append(_round(rank, server))
        plant.bit_flip(rank.number, len(rounds), server.logits)
        unlike += not (server.tokens.equal(tokens) and server.logits.equal(logits))
    plant.not_finite(rank.number, logits)
    server.calls.clear()  # Frees the graphs' memory.
    rank.memory()
    error = worst_row(logits, full_pass(server.model, tokens, server.prompt))
    shape, between = server.model.setup.shape, [step for times in rounds for step in times[1:]]
    rank.emit(
        "result",
        model=shape.name,
        layers=shape.layers,
        batch=server.batch,
        prompt=server.prompt,
        new_tokens=len(logits),
        rounds=len(rounds),
        seconds=sum(map(sum, rounds)),
        decode_seconds=sum(between),
        first_token_seconds=spread([times[0] for times in rounds]),
        between_tokens_seconds=spread(between),
        tokens_per_second=server.batch / statistics.fmean(between),
        difference=error,
        unlike_rounds=unlike,
        sample=rank.binding.sample(logits),
    )
    return error <= TOLERANCE and not unlike


def _round(rank: Rank, server: Server) -> list[float]:
    """The seconds that each token took. The host waits for each, as a server that streams them does."""
    server.forget()
    rank.synchronize()
    times = []
    for call in server.calls:
        started = time.perf_counter()
        call()
        rank.synchronize()
        times.append(time.perf_counter() - started)
    return times


def full_pass(model: Model, tokens: Tensor, prompt: int) -> Tensor:
    """The kept logits for each token after the prompt, by training's forward pass: no cache, no graph and none of our kernels."""
    by_sequence = []
    for sequence in tokens[:-1].t():
        stream = model.embedding(sequence)
        update = torch.zeros_like(stream)
        with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
            for layer in model.layers:
                stream, update = layer(stream, update, model.turns[: len(sequence)])
        _, x = model.setup.ops.add_norm(stream, update, model.head.norm)
        by_sequence.append(F.linear(x[prompt - 1 :], model.head.out[::KEPT_LOGITS]))
    return torch.stack(by_sequence, 1)
