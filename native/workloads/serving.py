"""Greedy generation with a key-value cache, from the weights of model.py."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from workloads.fused import PACK, FusedOps, Launcher
from workloads.model import FeedForward, Layer, Model
from workloads.ops import Ops
from workloads.shapes import NORM_EPSILON

# Of each step's logits, one in so many is kept to be checked.
KEPT_LOGITS = 31


class Steps:
    """The steps of a layer in plain PyTorch. A tensor has one row for each token."""

    def __init__(self, ops: Ops) -> None:
        self.ops = ops

    def normed_product(self, stream: Tensor, norm: Tensor, matrix: Tensor) -> Tensor:
        return F.linear(F.rms_norm(stream, norm.shape, norm, NORM_EPSILON), matrix)

    def gated_product(self, stream: Tensor, norm: Tensor, gate_up: Tensor) -> Tensor:
        return self.ops.swiglu(self.normed_product(stream, norm, gate_up))

    def add_product(self, stream: Tensor, x: Tensor, matrix: Tensor) -> None:
        stream.addmm_(x, matrix.t())

    def remember(self, layer: Layer, qkv: Tensor, turns: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """Writes the keys and values to their place in the cache, and returns the queries."""
        q, k, v = self.ops.rotate(qkv, turns, layer.setup.shape)
        keys.copy_(k)
        values.copy_(v)
        return q


class FusedSteps(Steps):
    """The same with the kernels of train.cu. For a single token, those of infer.cu take the place of cuBLAS."""

    ROWS, THREADS = 4, 128  # of a block of infer.cu

    def __init__(self, train: Launcher, infer: Launcher) -> None:
        super().__init__(FusedOps(train))
        self.train, self.infer = train, infer

    def normed_product(self, stream: Tensor, norm: Tensor, matrix: Tensor) -> Tensor:
        if len(stream) > 1:
            return super().normed_product(stream, norm, matrix)
        return self._normed("normed_product", stream, norm, matrix, len(matrix))

    def gated_product(self, stream: Tensor, norm: Tensor, gate_up: Tensor) -> Tensor:
        if len(stream) > 1:
            return super().gated_product(stream, norm, gate_up)
        return self._normed("gated_product", stream, norm, gate_up, len(gate_up) // 2)

    def add_product(self, stream: Tensor, x: Tensor, matrix: Tensor) -> None:
        if len(stream) > 1:
            super().add_product(stream, x, matrix)
        else:
            self.infer.launch("add_product", len(matrix) // self.ROWS, self.THREADS, x, matrix, stream, x.shape[1] // PACK)

    def _normed(self, kernel: str, stream: Tensor, norm: Tensor, matrix: Tensor, outputs: int) -> Tensor:
        result = stream.new_empty(1, outputs)
        self.infer.launch(kernel, len(matrix) // self.ROWS, self.THREADS, stream, norm, matrix, result, len(norm) // PACK, NORM_EPSILON)
        return result

    def remember(self, layer: Layer, qkv: Tensor, turns: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        shape = layer.setup.shape
        q, head = qkv.new_empty(len(qkv), shape.heads, shape.head_size), shape.head_size // PACK
        self.train.launch("rotate", len(qkv), shape.qkv // PACK, qkv, q, keys, values, turns, len(qkv), shape.heads * head, shape.kv_heads * head, head, 0)
        return q


class Server:
    """Answers one batch of prompts. Tensors are ordered by position and then by sequence, so a step's part of each is contiguous."""

    def __init__(self, model: Model, steps: Steps, prompts: Tensor, new_tokens: int) -> None:
        self.model, self.steps, shape = model, steps, model.setup.shape
        self.prompt, self.batch = prompts.shape
        length, like = self.prompt + new_tokens, model.head.out
        self.tokens = torch.cat((prompts, prompts.new_zeros(new_tokens, self.batch)))
        self.logits = like.new_zeros(new_tokens, self.batch, len(range(0, shape.vocabulary, KEPT_LOGITS)))
        self.cache = like.new_zeros(shape.layers, 2, length, self.batch, shape.kv_heads, shape.head_size)
        self.turns = model.turns[:length, None].repeat(1, self.batch, 1, 1)
        # One call for each new token. The first is the prefill.
        self.calls: list[Callable[[], object]] = [partial(self._advance, 0, self.prompt)]
        self.calls += [partial(self._advance, at, at + 1) for at in range(self.prompt, length - 1)]

    def capture(self) -> None:
        """Makes each call a CUDA graph of its own, so that attention reads just the filled part of the cache."""
        stream, pool, graphs = torch.cuda.Stream(), torch.cuda.graph_pool_handle(), []
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            for call in self.calls[:2]:  # Libraries set themselves up at first use, which a graph cannot hold.
                call()
            torch.cuda.synchronize()
            torch.cuda.empty_cache()
            for call in self.calls:
                graphs.append(torch.cuda.CUDAGraph())
                graphs[-1].capture_begin(pool)
                call()
                graphs[-1].capture_end()
        self.calls = [graph.replay for graph in graphs]

    def forget(self) -> None:
        """Clears the answers, so that a step that did not run cannot pass on those of the last round."""
        for tensor in self.tokens[self.prompt :], self.logits, self.cache:
            tensor.zero_()

    @torch.no_grad()
    def _advance(self, start: int, stop: int) -> None:
        """Reads the tokens from start to stop, and chooses the next."""
        model, steps = self.model, self.steps
        stream = model.embedding(self.tokens[start:stop].flatten())
        for layer, cache in zip(model.layers, self.cache, strict=True):
            assert isinstance(layer, Layer) and isinstance(layer.feed_forward, FeedForward)
            steps.add_product(stream, self._attend(layer, stream, cache, start, stop), layer.out)
            steps.add_product(stream, steps.gated_product(stream, layer.feed_forward_norm, layer.feed_forward.gate_up), layer.feed_forward.down)
        logits = steps.normed_product(stream[-self.batch :], model.head.norm, model.head.out)
        torch.argmax(logits, 1, out=self.tokens[stop])
        self.logits[stop - self.prompt] = logits[:, ::KEPT_LOGITS]

    def _attend(self, layer: Layer, stream: Tensor, cache: Tensor, start: int, stop: int) -> Tensor:
        keys, values = cache[:, start:stop].flatten(1, 2)
        qkv = self.steps.normed_product(stream, layer.attention_norm, layer.qkv)
        q = self.steps.remember(layer, qkv, self.turns[start:stop].flatten(0, 1), keys, values)
        q, k, v = (part.permute(1, 2, 0, 3) for part in (q.unflatten(0, (-1, self.batch)), *cache[:, :stop]))
        # cuDNN would build a plan for every length.
        with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
            attended = F.scaled_dot_product_attention(q, k, v, is_causal=start == 0, enable_gqa=True)
        return attended.permute(2, 0, 1, 3).reshape(stream.shape).contiguous()
