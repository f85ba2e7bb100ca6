"""A command for test_train.py: each rank trains sharded, and compares with one model that takes all ranks' batches."""

import sys
from argparse import ArgumentParser, Namespace
from dataclasses import replace

import torch
from torch import Tensor
from torch.distributed.tensor import DTensor
from workloads import digest, launch, train
from workloads.clock import Clock
from workloads.fused import FusedOps
from workloads.group import Group
from workloads.model import Setup
from workloads.nvrtc import Kernels
from workloads.ops import Ops
from workloads.rank import Rank
from workloads.seeding import Seeded
from workloads.shapes import SHAPES
from workloads.trainer import Trainer


def distance(sharded: Tensor | None, whole: Tensor | None, setup: Setup) -> float:
    assert sharded is not None and whole is not None
    ours = sharded.full_tensor() if isinstance(sharded, DTensor) else sharded
    reference = whole[list(setup.own_experts)] if whole.dim() == 3 else whole
    return float((ours.detach() - reference.detach()).float().norm() / reference.detach().float().norm())


@digest.deterministic()  # Otherwise a rounding on the GPU can change which tokens an expert chooses.
def run(rank: Rank, flags: Namespace) -> bool:
    group = Group(rank, flags)
    # In FP32, rounding is too small to hide a mistake. The GPU's kernels take only BF16.
    ops, dtype = (FusedOps(Kernels("kernels/train.cu")), torch.bfloat16) if rank.on_gpu else (Ops(), torch.float32)
    for name in flags.models:
        shape = replace(SHAPES[name], layers=flags.layers or 2)
        setup = Setup(shape, flags.sequence, Seeded(flags.seed, rank.device, dtype), ops, Clock(rank))
        whole, sharded = Trainer(setup), Trainer(replace(setup, expert_group=group.expert_group(shape)), group)
        for step in range(3):
            if step == 2:
                whole.restart()
                sharded.restart()
            batches = [whole.batch(f"{step}/{number}") for number in range(rank.world)]
            losses = [whole.backward(batch) for batch in batches]
            loss = distance(sharded.backward(batches[rank.number]), losses[rank.number], setup)
            for weight in whole.weights.values():
                assert weight.grad is not None
                weight.grad /= rank.world
            gradients = max(distance(sharded.weights[key].grad, weight.grad, sharded.setup) for key, weight in whole.weights.items())
            whole.update()
            sharded.update()
            weights = max(distance(sharded.weights[key], weight, sharded.setup) for key, weight in whole.weights.items())
            rank.emit("distance", model=name, expert_ranks=sharded.setup.expert_ranks, loss=loss, gradients=gradients, weights=weights)
    group.close()
    return True


if __name__ == "__main__":
    parser = ArgumentParser()
    launch.add_flags(parser)
    train.add_flags(parser)
    flags = parser.parse_args()
    train.prepare(flags)
    sys.exit(launch.run(run, flags))
