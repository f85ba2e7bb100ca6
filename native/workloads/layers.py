"""Times cuDNN's convolution and attention in BF16, forward and backward, and holds them to plain arithmetic in FP32."""

import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from workloads import plant
from workloads.compare import worst_row
from workloads.events import Refusal
from workloads.flags import seconds
from workloads.rank import Rank
from workloads.seeding import Seeded

CALLS_A_ROUND = 50
TOLERANCE = 0.05
MEMORY_NEEDED = 6 << 30


@dataclass(frozen=True)
class Layer:
    name: str
    size: str
    inputs: Sequence[Tensor]
    forward: Callable[..., Tensor]
    plain: Callable[..., Tensor]  # the same, for one entry of the batch
    batched: int  # how many of the inputs have a batch. The others are weights.
    operations: int  # forward
    backward_factor: float


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--seconds", type=seconds, default=1.5, help="timed, for each layer and direction")


def run(rank: Rank, flags: Namespace) -> bool:
    if rank.on_npu:
        raise Refusal("bad_flag", "layers tests cuDNN, which an NPU does not have: use train or infer")
    try:
        rank.require_memory("the layers' tensors", MEMORY_NEEDED if rank.on_gpu else 0)
    except Refusal as refusal:
        rank.emit_error(refusal)
        return True
    if rank.on_gpu and not torch.backends.cudnn.is_available():
        raise Refusal("no_gpu", f"PyTorch {torch.__version__} was built without cuDNN: use the default image")
    torch.backends.cudnn.benchmark = True
    seeded, right = Seeded(flags.seed, rank.device), True
    for make in convolution, attention:
        right &= measure(rank, make(seeded, rank.on_gpu), seeded, flags.seconds)
    return right


def convolution(seeded: Seeded, on_gpu: bool) -> Layer:
    """3 by 3, as in the middle of a ResNet. Channels come last, as the tensor cores want them."""
    batch, side, channels = (128, 28, 512) if on_gpu else (2, 6, 16)

    def forward(x: Tensor, weight: Tensor) -> Tensor:
        x, weight = x.permute(0, 3, 1, 2), weight.permute(0, 3, 1, 2)
        if not on_gpu:
            return F.conv2d(x, weight, padding=1).permute(0, 2, 3, 1)
        # Unlike conv2d, this cannot choose another library.
        return torch.cudnn_convolution(x, weight, (1, 1), (1, 1), (1, 1), 1, True, False, False).permute(0, 2, 3, 1)

    def plain(x: Tensor, weight: Tensor) -> Tensor:
        patches = F.pad(x, (0, 0, 1, 1, 1, 1)).unfold(0, 3, 1).unfold(1, 3, 1)
        return torch.einsum("hwcij,kijc->hwk", patches, weight)

    inputs = seeded.normal("images", (batch, side, side, channels), 1), seeded.normal("filters", (channels, 3, 3, channels))
    return Layer("convolution", f"{batch}x{side}x{side}x{channels}", inputs, forward, plain, 1, 2 * batch * side**2 * 9 * channels**2, 2)


def attention(seeded: Seeded, on_gpu: bool) -> Layer:
    """Causal, with Llama 3's heads: four of queries share one of keys and values. It counts as half of the full square."""
    batch, heads, sequence, size = (8, 4, 8192, 128) if on_gpu else (2, 4, 16, 16)

    def forward(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        # With one backend allowed, PyTorch fails rather than choose another.
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION if on_gpu else SDPBackend.FLASH_ATTENTION):
            return F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)

    def plain(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        future = q.new_full((sequence, sequence), -torch.inf).triu_(1)
        return torch.stack([torch.addmm(future, head, k[0].t(), alpha=size**-0.5).softmax(1) @ v[0] for head in q])

    inputs = [seeded.normal(name, (batch, count, sequence, size), 1) for name, count in (("queries", heads), ("keys", 1), ("values", 1))]
    # Backward has five products to forward's two, since it works out the scores again.
    return Layer("attention", f"{batch}x{heads}x{sequence}x{size}", inputs, forward, plain, 3, 2 * batch * heads * sequence**2 * size, 2.5)


def reference(layer: Layer, d_output: Tensor) -> list[Tensor]:
    """The output and then the gradients, in FP32."""
    inputs, outputs = [tensor.detach().float().requires_grad_() for tensor in layer.inputs], []
    for entry, gradient in enumerate(d_output):
        output = layer.plain(*(tensor[entry] for tensor in inputs[: layer.batched]), *inputs[layer.batched :])
        torch.autograd.backward(output, gradient.float())
        outputs.append(output.detach())
    return [torch.stack(outputs), *(tensor.grad for tensor in inputs if tensor.grad is not None)]


def measure(rank: Rank, layer: Layer, seeded: Seeded, limit: float) -> bool:
    inputs = [tensor.detach().requires_grad_() for tensor in layer.inputs]
    output = layer.forward(*inputs)
    d_output = seeded.normal(layer.name + "/gradient", output.shape, 1)
    expected = reference(layer, d_output)

    def timed(direction: str, operations: float, call: Callable[[], Sequence[Tensor]], references: Sequence[Tensor]) -> bool:
        call()  # cuDNN chooses its kernels.
        rounds: list[float] = []
        elapsed, differences = 0.0, []
        while elapsed < limit:
            rank.synchronize()
            started = time.perf_counter()
            for _ in range(CALLS_A_ROUND):
                results = call()
            rank.synchronize()
            rounds.append(time.perf_counter() - started)
            elapsed += rounds[-1]
            plant.not_finite(rank.number, results[0][0, 0, 0])
            differences += [worst_row(*map(_long_rows, pair)) for pair in zip(results, references, strict=True)]
        difference, calls = float(torch.tensor(differences).max()), len(rounds) * CALLS_A_ROUND  # Python's max would drop a NaN.
        what = {"layer": layer.name, "direction": direction, "size": layer.size, "library": "cudnn" if rank.on_gpu else "cpu"}
        times = {"calls": calls, "seconds": elapsed, "quickest": min(rounds) / CALLS_A_ROUND}
        rank.emit("result", **what, **times, tflops=calls * operations / elapsed / 1e12, difference=difference, sample=rank.binding.sample(results[0]))
        return difference <= TOLERANCE

    def backward() -> Sequence[Tensor]:
        return torch.autograd.grad(output, inputs, d_output, retain_graph=True)

    right = timed("forward", layer.operations, lambda: [layer.forward(*layer.inputs)], expected[:1])
    return timed("backward", layer.operations * layer.backward_factor, backward, expected[1:]) and right


def _long_rows(tensor: Tensor) -> Tensor:
    """Joins eight rows. The gradient of a sequence's first query is zero but for rounding, so it cannot be judged alone."""
    return tensor.reshape(-1, 8 * tensor.shape[-1])
