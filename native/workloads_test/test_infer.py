"""`infer` and `layers` on the CPU, with their checks."""

import json
import math
import os
import unittest
from dataclasses import replace
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from workloads import infer, layers
from workloads.binding import Binding
from workloads.compare import worst_row
from workloads.model import Layer
from workloads.ops import Ops
from workloads.rank import Rank
from workloads.seeding import Seeded
from workloads.serving import Server, Steps
from workloads.shapes import SHAPES

CPU = torch.device("cpu")
PROMPT, NEW_TOKENS = 9, 6


class Forgetful(Steps):
    """Loses the values of the tokens that it decodes."""

    def remember(self, layer: Layer, qkv: Tensor, turns: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        q = super().remember(layer, qkv, turns, keys, values)
        if len(qkv) < PROMPT:
            values.zero_()
        return q


class WithRank(unittest.TestCase):
    def setUp(self) -> None:
        self.lines: list[dict[str, Any]] = []
        self.rank = Rank(0, 1, 1, Binding(1, "cpu-0"), CPU, lambda line: self.lines.append(json.loads(line)))


class InferTest(WithRank):
    def server(self, steps: Steps, batch: int = 3, dtype: torch.dtype = torch.float32) -> Server:
        seeded = Seeded(1, CPU, dtype)
        model = infer.seeded_model(self.rank, SHAPES["tiny"], PROMPT + NEW_TOKENS, seeded)
        # So narrow a model needs larger weights for attention and position to matter as they do in a real one.
        for weight in model.parameters():
            weight.mul_(8 if weight.dim() == 2 else 1)
        return Server(model, steps, seeded.tokens("prompts", (PROMPT, batch), 256), NEW_TOKENS)

    def test_cached_decoding_matches_a_full_pass(self) -> None:
        for batch in 1, 3:
            server = self.server(Steps(Ops()), batch)
            self.assertTrue(infer.measure(self.rank, server, 0))
            self.assertLess(self.lines[-1]["difference"], 1e-5)
            with mock.patch.object(infer, "KEPT_LOGITS", 1):
                greedy = infer.full_pass(server.model, server.tokens, PROMPT).argmax(2)
            self.assertEqual(server.tokens[PROMPT:].tolist(), greedy.tolist())

    def test_rounding_is_allowed(self) -> None:
        self.assertTrue(infer.measure(self.rank, self.server(Steps(Ops()), dtype=torch.bfloat16), 0))

    def test_a_wrong_cache_fails(self) -> None:
        self.assertFalse(infer.measure(self.rank, self.server(Forgetful(Ops())), 0))
        self.assertGreater(self.lines[0]["difference"], infer.TOLERANCE)

    def test_a_step_that_did_not_run_fails(self) -> None:
        server = self.server(Steps(Ops()))
        once = [server.calls[-1]]
        server.calls[-1] = lambda: once and once.pop()()
        self.assertFalse(infer.measure(self.rank, server, 0))
        self.assertEqual(self.lines[0]["unlike_rounds"], 3)

    def test_one_flipped_bit_fails(self) -> None:
        with mock.patch.dict(os.environ, PLANT_BIT_FLIP="0"):
            self.assertFalse(infer.measure(self.rank, self.server(Steps(Ops())), 0))
        self.assertEqual(self.lines[0]["unlike_rounds"], 1)


class LayersTest(WithRank):
    def test_layers_match_their_references(self) -> None:
        seeded = Seeded(1, CPU, torch.float32)
        for make in layers.convolution, layers.attention:
            self.assertTrue(layers.measure(self.rank, make(seeded, False), seeded, 1e-6))
        self.assertEqual([line["difference"] < 1e-5 for line in self.lines], [True] * 4)

    def test_a_wrong_layer_fails_both_ways(self) -> None:
        seeded = Seeded(1, CPU)
        layer = layers.convolution(seeded, False)
        mirrored = replace(layer, forward=lambda x, weight: layer.forward(x, weight.flip(1)))
        self.assertFalse(layers.measure(self.rank, mirrored, seeded, 1e-6))
        self.assertEqual([line["difference"] > layers.TOLERANCE for line in self.lines], [True] * 2)

    def test_a_nan_fails(self) -> None:
        seeded = Seeded(1, CPU)
        with mock.patch.dict(os.environ, PLANT_NAN="0"):
            self.assertFalse(layers.measure(self.rank, layers.attention(seeded, False), seeded, 1e-6))
        self.assertEqual([line["difference"] for line in self.lines], [None] * 2)


class CompareTest(unittest.TestCase):
    def test_one_bad_row_is_not_averaged_away(self) -> None:
        result = torch.ones(1000, 8)
        result[500] = 0
        self.assertAlmostEqual(worst_row(result, torch.ones(1000, 8)), 1, 5)

    def test_a_device_that_gives_only_zeros_does_not_match_itself(self) -> None:
        self.assertTrue(math.isnan(worst_row(torch.zeros(4, 8), torch.zeros(4, 8))))
