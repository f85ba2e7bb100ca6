"""Trains Llama-shaped models in BF16: a check for silent corruption, then each device alone, then all together."""

import gc
from argparse import ArgumentParser, Namespace
from dataclasses import replace

from workloads import digest, fit, timed
from workloads.clock import Clock
from workloads.events import Refusal
from workloads.flags import count, seconds, some_of
from workloads.fused import FusedOps
from workloads.group import Group, add_group_flags, listen
from workloads.model import Setup
from workloads.npu import NPUOps
from workloads.nvrtc import Kernels
from workloads.ops import Ops
from workloads.rank import Rank
from workloads.seeding import Seeded
from workloads.shapes import SHAPES, Shape
from workloads.trainer import Trainer

PHASES = ("digest", "alone", "sharded")
GPU_MODELS, CPU_MODELS = ("llama3-8b", "llama3-70b", "moe-8x7b"), ("tiny", "tiny-moe")
GPU_SEQUENCE, CPU_SEQUENCE = 8192, 32
FEWEST_DIGEST_STEPS = 4


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--phases", type=some_of(PHASES), default=list(PHASES))
    parser.add_argument("--models", type=some_of(SHAPES))
    parser.add_argument("--layers", type=count, help="default: as many as fit the memory")
    parser.add_argument("--sequence", type=count, help="tokens for each rank in a step")
    parser.add_argument("--seconds", type=seconds, default=8.0, help="timed, for each model and phase")
    parser.add_argument("--windows", type=int, default=0, help="how often to report within those seconds")
    parser.add_argument("--digest-steps", type=count, default=32)
    add_group_flags(parser)


def prepare(flags: Namespace) -> None:
    """Runs once on a node, before its ranks start."""
    models, sequence = (GPU_MODELS, GPU_SEQUENCE) if flags.device != "cpu" else (CPU_MODELS, CPU_SEQUENCE)
    flags.models, flags.sequence = flags.models or list(models), flags.sequence or sequence
    if flags.device == "cpu" and not set(flags.models) <= set(CPU_MODELS):
        raise Refusal("bad_flag", "the CPU trains only " + " and ".join(CPU_MODELS))
    if flags.sequence % 8:
        raise Refusal("bad_flag", "--sequence must be a multiple of 8")
    if flags.windows < 0:
        raise Refusal("bad_flag", "--windows must be 0 or more")
    if flags.digest_steps < FEWEST_DIGEST_STEPS:
        raise Refusal("bad_flag", f"--digest-steps must be {FEWEST_DIGEST_STEPS} or more")
    if "sharded" in flags.phases:
        listen(flags)


def run(rank: Rank, flags: Namespace) -> bool:
    gc.freeze()  # Otherwise the collector walks all of PyTorch now and then, and that step is slow.
    ops = FusedOps(Kernels("kernels/train.cu")) if rank.on_gpu else NPUOps() if rank.on_npu else Ops()
    shape, sequence = (digest.GPU_SHAPE, digest.GPU_SEQUENCE) if rank.accelerator else (SHAPES["tiny"], CPU_SEQUENCE)
    setup = Setup(shape, sequence, Seeded(flags.seed, rank.device), ops, Clock(rank))
    right = True
    if "digest" in flags.phases and _has_room(rank, shape, sequence, None):
        right = digest.run(rank, setup, flags.digest_steps)
    group = Group(rank, flags) if "sharded" in flags.phases else None
    for name in flags.models:
        shape = _fitted(rank, SHAPES[name], flags, group)
        setup = replace(setup, shape=shape, sequence=flags.sequence)
        if "alone" in flags.phases and _has_room(rank, shape, flags.sequence, None):
            right &= timed.run(rank, Trainer(setup), flags.seconds, flags.windows)
        if group and _has_room(rank, shape, flags.sequence, group):
            right &= timed.run(rank, Trainer(replace(setup, expert_group=group.expert_group(shape)), group), flags.seconds, flags.windows)
    if group:
        group.close()
    return right


def _fitted(rank: Rank, shape: Shape, flags: Namespace, group: Group | None) -> Shape:
    """The same layers alone and sharded, so that their rates can be compared."""
    layers = flags.layers or fit.most_layers(shape, flags.sequence, rank.memory()[1], rank.on_npu)
    return replace(shape, layers=-int(group.highest(-layers)[0]) if group else layers)


def _has_room(rank: Rank, shape: Shape, sequence: int, group: Group | None) -> bool:
    """Says why not, if not. The other models can still run."""
    gc.collect()  # FSDP's hooks keep the last model in cycles.
    what, full = f"training {shape.name} (layers: {shape.layers}, sequence: {sequence})", -1
    try:
        rank.require_memory(what, fit.training_bytes(shape, sequence, rank.on_npu))
    except Refusal as refusal:
        rank.emit_error(refusal)
        full = rank.number
    any_full = int(group.highest(full)[0]) if group else full
    if full < 0 <= any_full:
        rank.emit_error(Refusal("does_not_fit", f"{what} does not fit on rank {any_full}: see its message"))
    return any_full < 0
