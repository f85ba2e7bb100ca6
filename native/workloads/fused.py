"""Ops in BF16 with the kernels of kernels/train.cu, so that a step's time goes to the matrix products."""

from typing import Any, Protocol

import torch
from torch import Tensor
from torch.autograd import Function

from workloads.nvrtc import Argument
from workloads.ops import ADAM_EPSILON, BETA1, BETA2, LEARNING_RATE, WEIGHT_DECAY, Ops
from workloads.shapes import NORM_EPSILON, Shape

PACK = 8  # values that a thread loads at once
THREADS = 256
WIDEST_NORM = 8192
NORM_BLOCKS = 1024


class Launcher(Protocol):
    def launch(self, name: str, blocks: int, threads: int, *arguments: Argument) -> None: ...


class FusedOps(Ops):
    def __init__(self, kernels: Launcher) -> None:
        self.kernels = kernels

    def add_norm(self, stream: Tensor, update: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        assert len(weight) <= WIDEST_NORM
        total, normed = _AddNorm.apply(self.kernels, stream.contiguous(), update.contiguous(), weight)
        return total, normed

    def rotate(self, qkv: Tensor, turns: Tensor, shape: Shape) -> tuple[Tensor, Tensor, Tensor]:
        q, k, v = _Rotate.apply(self.kernels, qkv.contiguous(), turns, shape)
        return q, k, v

    def swiglu(self, gate_up: Tensor) -> Tensor:
        result: Tensor = _SwiGLU.apply(self.kernels, gate_up.contiguous())
        return result

    def cross_entropy(self, logits: Tensor, targets: Tensor) -> Tensor:
        loss: Tensor = _CrossEntropy.apply(self.kernels, logits.contiguous(), targets.contiguous())
        return loss

    def adamw(self, weight: Tensor, gradient: Tensor, mean: Tensor, square: Tensor, step: int) -> None:
        tensors = weight, gradient, mean, square
        packs, rest = divmod(weight.numel(), PACK)
        if rest or not packs or any(tensor.data_ptr() % 16 or not tensor.is_contiguous() for tensor in tensors):
            # FSDP's shards are uneven on six GPUs, for example.
            super().adamw(*tensors, step)
            return
        keep, step_size, root_correction = 1 - LEARNING_RATE * WEIGHT_DECAY, LEARNING_RATE / (1 - BETA1**step), (1 - BETA2**step) ** -0.5
        blocks = -(-packs // THREADS)
        self.kernels.launch("adamw", blocks, THREADS, *tensors, packs, keep, BETA1, BETA2, step_size, root_correction, ADAM_EPSILON)


def _size(tensor: Tensor) -> tuple[int, int]:
    """Rows, and packs in a row."""
    assert tensor.dtype == torch.bfloat16 and tensor.shape[-1] % PACK == 0
    return tensor.numel() // tensor.shape[-1], tensor.shape[-1] // PACK


class _AddNorm(Function):
    @staticmethod
    def forward(ctx: Any, kernels: Launcher, stream: Tensor, update: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        rows, width = _size(stream)
        total, normed, scales = torch.empty_like(stream), torch.empty_like(stream), stream.new_empty(rows, dtype=torch.float32)
        kernels.launch("add_norm", rows, THREADS, stream, update, weight, total, normed, scales, rows, width, NORM_EPSILON)
        ctx.kernels = kernels
        ctx.save_for_backward(total, weight, scales)
        return total, normed

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, Tensor, Tensor, Tensor]:
        total, weight, scales = ctx.saved_tensors
        d_total, d_normed = (gradient.contiguous() for gradient in gradients)
        rows, width = _size(total)
        blocks = min(rows, NORM_BLOCKS)
        d_input, d_weights = torch.empty_like(total), scales.new_empty(blocks, len(weight))
        ctx.kernels.launch("add_norm_backward", blocks, 2 * THREADS, d_total, d_normed, total, weight, scales, d_input, d_weights, rows, width)
        return None, d_input, d_input, d_weights.sum(0).to(weight.dtype)


class _Rotate(Function):
    @staticmethod
    def forward(ctx: Any, kernels: Launcher, qkv: Tensor, turns: Tensor, shape: Shape) -> tuple[Tensor, ...]:
        rows, _ = _size(qkv)
        parts = tuple(qkv.new_empty(rows, heads, shape.head_size) for heads in (shape.heads, shape.kv_heads, shape.kv_heads))
        head = shape.head_size // PACK
        ctx.kernels, ctx.size, ctx.rest = kernels, qkv.shape, (turns, rows, shape.heads * head, shape.kv_heads * head, head)
        kernels.launch("rotate", rows, THREADS, qkv, *parts, *ctx.rest, 0)
        return parts

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, Tensor, None, None]:
        d_qkv = gradients[0].new_empty(ctx.size)
        ctx.kernels.launch("rotate", len(d_qkv), THREADS, d_qkv, *(gradient.contiguous() for gradient in gradients), *ctx.rest, 1)
        return None, d_qkv, None, None


class _SwiGLU(Function):
    @staticmethod
    def forward(ctx: Any, kernels: Launcher, gate_up: Tensor) -> Tensor:
        result = gate_up.new_empty(*gate_up.shape[:-1], gate_up.shape[-1] // 2)
        rows, width = _size(result)
        kernels.launch("swiglu", rows, THREADS, gate_up, result, rows, width)
        ctx.kernels = kernels
        ctx.save_for_backward(gate_up)
        return result

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        (gate_up,), (d_result,) = ctx.saved_tensors, gradients
        d_gate_up = torch.empty_like(gate_up)
        rows, width = _size(d_result)
        ctx.kernels.launch("swiglu_backward", rows, THREADS, d_result.contiguous(), gate_up, d_gate_up, rows, width)
        return None, d_gate_up


class _CrossEntropy(Function):
    @staticmethod
    def forward(ctx: Any, kernels: Launcher, logits: Tensor, targets: Tensor) -> Tensor:
        rows, width = _size(logits)
        log_sums = logits.new_empty(rows, dtype=torch.float32)
        kernels.launch("log_sum_exp", rows, THREADS, logits, log_sums, rows, width)
        ctx.kernels = kernels
        ctx.save_for_backward(logits, log_sums, targets)
        return (log_sums - logits.gather(1, targets[:, None])[:, 0]).mean()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, Tensor, None]:
        logits, log_sums, targets = ctx.saved_tensors
        rows, width = _size(logits)
        ctx.kernels.launch("cross_entropy_backward", rows, THREADS, logits, log_sums, targets, gradients[0], rows, width)
        return None, logits, None
