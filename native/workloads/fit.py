"""How much memory training needs, and how many layers fit."""

from dataclasses import replace

from workloads.shapes import Shape

# The rest is for CUDA's context, NCCL's buffers and the gaps between allocations.
USABLE_SHARE = 0.85


def training_bytes(shape: Shape, sequence: int, plain: bool = False) -> int:
    """An upper estimate for one GPU, alone or sharded. Every value takes two bytes."""
    state = 4 * shape.weights  # each has a gradient and two moments
    feed_forward = shape.active_experts * (3 * shape.feed_forward + (2 * shape.hidden if shape.experts else 0))
    layer = 5 * shape.hidden + shape.qkv + feed_forward
    activations = sequence * ((shape.layers + 1) * layer + shape.vocabulary)
    if plain:  # Without our kernels, the norms and the loss keep copies in FP32, and the gate keeps its result.
        kept = 8 * shape.hidden + shape.active_experts * shape.feed_forward
        activations += sequence * ((shape.layers + 1) * kept + 6 * shape.vocabulary)
    # FSDP's whole copies of the part in work and of the next, and the buffers to gather and reduce them.
    largest_part = max(shape.vocabulary * shape.hidden, shape.layer_weights(0 if shape.experts else 1))
    return 2 * (state + activations + 4 * largest_part)


def most_layers(shape: Shape, sequence: int, memory_bytes: int, plain: bool = False) -> int:
    """At least one. It goes by the total memory, so that like GPUs train the same model."""
    fitting = (n for n in range(1, shape.layers + 1) if training_bytes(replace(shape, layers=n), sequence, plain) <= USABLE_SHARE * memory_bytes)
    return max(fitting, default=1)
