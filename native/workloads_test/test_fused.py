"""Our kernels against plain autograd in FP32. They run on the GPU if there is one, and otherwise are compiled for the CPU."""

import ctypes
import subprocess
import tempfile
import unittest
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor
from workloads import ops
from workloads.binding import Binding
from workloads.clock import Clock
from workloads.fused import NORM_BLOCKS, WIDEST_NORM, FusedOps
from workloads.model import Setup
from workloads.nvrtc import Argument, Kernels, c_value
from workloads.ops import Ops, rotary_turns
from workloads.rank import Rank
from workloads.seeding import Seeded
from workloads.shapes import SHAPES
from workloads.trainer import Trainer

ON_GPU = torch.cuda.is_available()
DEVICE = torch.device("cuda" if ON_GPU else "cpu")
SEEDED = Seeded(1, DEVICE)
ROUNDING = 2**-8  # of one value in BF16


class KernelsOnCPU:
    def __init__(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run(["g++", "-O1", "-shared", "-fPIC", "-o", f"{folder}/kernels.so", Path(__file__).with_name("on_cpu.cpp")], check=True)
            self._library = ctypes.CDLL(f"{folder}/kernels.so")

    def launch(self, name: str, blocks: int, threads: int, *arguments: Argument) -> None:
        for block in range(blocks):
            self._library.set_block(block, blocks)
            getattr(self._library, name)(*map(c_value, arguments))


def distance(ours: Tensor, reference: Tensor) -> float:
    return float((ours.detach().float() - reference.detach().float()).norm() / reference.detach().float().norm())


class FusedTest(unittest.TestCase):
    fused: FusedOps

    @classmethod
    def setUpClass(cls) -> None:
        cls.fused = FusedOps(Kernels("kernels/train.cu") if ON_GPU else KernelsOnCPU())

    def compare(self, call: Callable[..., Sequence[Tensor]], *sizes: Sequence[int], deviation: float = 1) -> None:
        """Holds the results, and the gradients of all inputs, to one rounding."""
        found = []
        for version, dtype in (self.fused, torch.bfloat16), (Ops(), torch.float32):
            inputs = [SEEDED.normal(f"input {i}", size, deviation).to(dtype).requires_grad_() for i, size in enumerate(sizes)]
            results = call(version, *(tensor.clone() for tensor in inputs))
            upstream = [SEEDED.normal(f"gradient {i}", result.shape, 1).to(result.dtype) for i, result in enumerate(results)]
            found.append([*results, *torch.autograd.grad(results, inputs, upstream)])
        for number, (ours, reference) in enumerate(zip(*found, strict=True)):
            self.assertLess(distance(ours, reference), ROUNDING, f"tensor {number} of {sizes}")

    def test_add_norm(self) -> None:
        for rows, width in (3, 8), (NORM_BLOCKS + 5, 72), (9, WIDEST_NORM):
            self.compare(lambda version, *inputs: version.add_norm(*inputs), (rows, width), (rows, width), [width])

    def test_every_shape_fits_the_norm(self) -> None:
        self.assertLessEqual(max(shape.hidden for shape in SHAPES.values()), WIDEST_NORM)

    def test_rotate(self) -> None:
        for shape in SHAPES.values():
            turns = rotary_turns(shape, 19, DEVICE)
            self.compare(lambda version, qkv, turns=turns, shape=shape: version.rotate(qkv, turns, shape), (19, shape.qkv))

    def test_swiglu(self) -> None:
        for size in (5, 16), (2, 3, 2 * 14336):
            for deviation in 1, 100:
                self.compare(lambda version, gate_up: [version.swiglu(gate_up)], size, deviation=deviation)

    def test_cross_entropy(self) -> None:
        for vocabulary in 8, 128256:
            targets = SEEDED.tokens("targets", [7], vocabulary)
            targets[0], targets[1] = 0, vocabulary - 1
            for deviation in 1, 100:
                self.compare(lambda version, logits, to=targets: [version.cross_entropy(logits, to)], (7, vocabulary), deviation=deviation)

    def test_a_logit_that_is_not_finite_reaches_the_loss(self) -> None:
        for bad in torch.nan, torch.inf:
            logits = SEEDED.normal("logits", (4, 4096))
            logits[2, 77] = bad
            self.assertFalse(self.fused.cross_entropy(logits, torch.zeros(4, dtype=torch.int64, device=DEVICE)).isfinite())

    def test_adamw(self) -> None:
        # Sizes and offsets as uneven shards have them. The weights are small, so that rounding does not hide an update.
        for size, offset in (5000, 0), (683, 0), (4096, 3):
            weight = SEEDED.normal("weight", [size], ops.LEARNING_RATE)
            mean, square = torch.zeros_like(weight), torch.zeros_like(weight)
            reference = weight.float().requires_grad_()
            optimizer = torch.optim.AdamW([reference], ops.LEARNING_RATE, (ops.BETA1, ops.BETA2), ops.ADAM_EPSILON, ops.WEIGHT_DECAY)
            for step in 1, 2, 3:
                gradient = SEEDED.normal(f"gradient {step}", [size + offset])[offset:]
                self.fused.adamw(weight, gradient, mean, square, step)
                reference.grad = gradient.float()
                optimizer.step()
            state = optimizer.state[reference]
            for ours, theirs in (weight, reference), (mean, state["exp_avg"]), (square, state["exp_avg_sq"]):
                self.assertLess(distance(ours, theirs), 2 * ROUNDING, (size, offset))

    def test_whole_model(self) -> None:
        """Both run in BF16 here. Every expert takes every token, or a rounding would change which it chooses."""
        dense, experts = (SHAPES[name] for name in (("llama3-8b", "moe-8x7b") if ON_GPU else ("tiny", "tiny-moe")))
        for shape in replace(dense, layers=2), replace(experts, layers=1, experts=2):
            setup = Setup(shape, 2048 if ON_GPU else 32, SEEDED, self.fused, Clock(Rank(0, 1, 1, Binding(1, ""), DEVICE, print)))
            ours, plain = Trainer(setup), Trainer(replace(setup, ops=Ops()))
            tokens = ours.batch("tokens")
            self.assertLess(distance(ours.backward(tokens), plain.backward(tokens)), 1e-3)
            for name, weight in ours.weights.items():
                reference = plain.weights[name].grad
                assert weight.grad is not None and reference is not None
                self.assertLess(distance(weight.grad, reference), 0.05, f"{shape.name} {name}")
