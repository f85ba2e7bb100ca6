"""The check for silent corruption: training that must repeat bit for bit."""

import hashlib
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from workloads import plant
from workloads.model import Setup
from workloads.rank import Rank
from workloads.shapes import Shape
from workloads.trainer import Trainer

# Fixed, so that a digest does not depend on the memory. It fits a GPU of 16 GB.
GPU_SHAPE, GPU_SEQUENCE = Shape("digest", 2, 4096, 14336, 32, 8, 32000), 4096


def checksum(tensor: Tensor) -> Tensor:
    """Sums the bits as 64-bit integers, by row and by column. Any one wrong value changes both sums."""
    words = torch.atleast_2d(tensor.detach()).view(torch.int64)
    rows, columns = words.sum(1), words.sum(0)
    sums = torch.cat((rows, columns))
    # Each half of a sum gets an odd factor of its own, so that errors in two places do not cancel.
    halves = sums.view(torch.int32).long()
    places = torch.arange(len(halves), device=halves.device)
    return torch.stack(((halves * (2 * places + 1)).sum(), (halves * (2 * places * places + 1)).sum()))


@contextmanager
def deterministic() -> Iterator[None]:
    torch.use_deterministic_algorithms(True)
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


def run(rank: Rank, setup: Setup, steps: int) -> bool:
    """Trains on one batch from the same start, twice. Returns whether both agree, and the loss fell."""
    digests, learned = set(), True
    with deterministic():
        trainer = Trainer(setup)
        for repeat in (1, 2):
            started = time.perf_counter()
            digest, losses = _train(rank, trainer, steps, repeat)
            rank.emit(
                "digest",
                repeat=repeat,
                model=setup.shape.name,
                layers=setup.shape.layers,
                sequence=setup.sequence,
                steps=steps,
                seed=str(setup.seeded.seed),
                digest=digest,
                losses=losses,
                seconds=time.perf_counter() - started,
            )
            digests.add(digest)
            learned = learned and all(map(math.isfinite, losses)) and losses[-1] < losses[0]
    return len(digests) == 1 and learned


def _train(rank: Rank, trainer: Trainer, steps: int, repeat: int) -> tuple[str, list[float]]:
    trainer.restart()
    tokens, weights = trainer.batch("digest"), trainer.weights.values()
    losses, sums = [], []
    for step in range(steps):
        if step == steps // 2:
            plant.bit_flip(rank.number, repeat, trainer.model.head.out)
        losses.append(trainer.backward(tokens).item())
        # A small error in a gradient can be rounded away in the weights, so the gradients count too.
        sums += [checksum(weight.grad) for weight in weights if weight.grad is not None]
        trainer.update()
        trainer.setup.clock.take()
    sums += map(checksum, weights)
    return hashlib.sha256(repr((losses, torch.cat(sums).tolist())).encode()).hexdigest(), losses
