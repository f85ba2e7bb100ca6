"""The models' sizes."""

from dataclasses import dataclass

ROPE_BASE = 500_000.0
NORM_EPSILON = 1e-5


@dataclass(frozen=True)
class Shape:
    name: str
    layers: int
    hidden: int
    feed_forward: int
    heads: int
    kv_heads: int
    vocabulary: int
    experts: int = 0  # 0 in a dense model
    active_experts: int = 1  # how many of them work on a token, on average

    @property
    def head_size(self) -> int:
        return self.hidden // self.heads

    @property
    def qkv(self) -> int:
        """The width of the queries, keys and values side by side."""
        return (self.heads + 2 * self.kv_heads) * self.head_size

    def layer_weights(self, feed_forwards: int) -> int:
        return self.hidden * (self.qkv + self.hidden + self.experts + feed_forwards * 3 * self.feed_forward)

    @property
    def weights(self) -> int:
        """All matrix weights, with the embedding and the output layer."""
        return self.layers * self.layer_weights(max(self.experts, 1)) + 2 * self.vocabulary * self.hidden

    @property
    def active_weights(self) -> int:
        """The weights that one token is multiplied by. The embedding is only looked up."""
        return self.layers * self.layer_weights(self.active_experts) + self.vocabulary * self.hidden

    def training_operations(self, sequence: int) -> int:
        """Operations for one token, forward and backward. Causal attention counts as half."""
        return 6 * self.active_weights + 6 * self.layers * self.hidden * sequence


SHAPES = {
    shape.name: shape
    for shape in (
        Shape("llama3-8b", 32, 4096, 14336, 32, 8, 128256),
        Shape("llama3-70b", 80, 8192, 28672, 64, 8, 128256),
        Shape("moe-8x7b", 32, 4096, 14336, 32, 8, 32000, experts=8, active_experts=2),
        Shape("tiny", 2, 64, 128, 4, 2, 256),
        Shape("tiny-moe", 2, 64, 128, 4, 2, 256, experts=4, active_experts=2),
    )
}
