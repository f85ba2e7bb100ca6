"""`train` and `infer` with --device npu, against the stand-in for torch_npu."""

import unittest
from dataclasses import replace
from unittest import mock

import torch
from test_train import HERE, Lines, finish, pick, start
from workloads import fit
from workloads.binding import Binding
from workloads.clock import Clock
from workloads.npu import NPUOps
from workloads.ops import Ops, rotary_turns
from workloads.rank import Rank
from workloads.seeding import Seeded
from workloads.shapes import SHAPES

TRAIN = "train --models tiny,tiny-moe --sequence 32 --digest-steps 4 --seconds 0.01"


def on_npus(command: str, ids: str, **environment: str) -> tuple[int, Lines]:
    machine = {"PYTHONPATH": f"{HERE.parent}:{HERE / 'stand_in'}", "STAND_IN_NPUS": str(ids.count(",") + 1)}
    return finish(start(f"small_models.py {command} --device npu --npus {ids}", **machine | environment))


class CommandTest(unittest.TestCase):
    def test_training_names_each_npu_by_its_physical_id(self) -> None:
        code, lines = on_npus(TRAIN, "2,5", PLANT_BIT_FLIP="1", PLANT_SLOW="1")
        self.assertEqual((code, lines[-1]), (1, {"event": "end"}))
        devices = [(line["uuid"], line["name"], line["torch_npu"]) for line in pick(lines, "device")]
        self.assertEqual(devices, [("npu-2", "Ascend910B3 at 0", "2.9.0"), ("npu-5", "Ascend910B3 at 1", "2.9.0")])
        self.assertEqual([len({line["digest"] for line in pick(lines, "digest", uuid=npu)}) for npu in ("npu-2", "npu-5")], [1, 2])
        for line in pick(lines, "digest"):
            self.assertLess(line["losses"][-1], line["losses"][0])
        self.assertEqual(len(pick(lines, "result", phase="sharded", ranks=2, not_finite=0, peak_bytes=1 << 20)), 4)
        for line in pick(lines, "result", uuid="npu-5"):
            self.assertTrue(0.03 < line["compute_seconds"]["min"] <= line["step_seconds"]["max"], line)

    def test_serving_checks_its_answers(self) -> None:
        code, lines = on_npus("infer --seconds 0.01 --layers 1", "3")
        self.assertEqual(code, 0, lines)
        self.assertEqual(len(pick(lines, "result", uuid="npu-3", prompt=512, unlike_rounds=0)), 1)

    def test_what_cannot_run_is_an_error_and_no_wrong_result(self) -> None:
        for ids, environment, cause, words in (
            ("0", {"PYTHONPATH": str(HERE.parent)}, "no_torch_npu", "torch_npu cannot be loaded"),
            ("4", {"STAND_IN_NPUS": "8"}, "no_npu", "sees 8 NPUs, and --npus names 1"),
            ("0", {"STAND_IN_NO_BF16": "1"}, "no_npu", "no BF16"),
            ("0", {"STAND_IN_LACKS": "silu"}, "failed", "aten::silu"),
            ("1,0", {}, "bad_flag", "lowest first"),
        ):
            with self.subTest(words):
                code, lines = on_npus(TRAIN + " --phases digest", ids, **environment)
                self.assertEqual((code, lines[-1]["code"]), (2, cause))
                self.assertIn(words, lines[-1]["message"])


class GPUTest(unittest.TestCase):
    def test_a_gpu_makes_the_same_calls_on_cuda(self) -> None:
        rank = Rank(0, 1, 1, Binding(1, "GPU-0"), torch.device("cuda", 0), print)
        with mock.patch.object(torch, "cuda") as cuda:
            cuda.mem_get_info.return_value = 1, 2
            cuda.current_stream().record_event().elapsed_time.return_value = 250
            clock = Clock(rank)
            clock.mark()
            clock.mark()
            self.assertEqual((clock.take(), rank.memory()), (0.25, (1, 2)))
        cuda.Event.assert_called_with(enable_timing=True)
        cuda.synchronize.assert_called_once_with()
        cuda.empty_cache.assert_called_once_with()


class OpsTest(unittest.TestCase):
    def test_they_equal_those_of_the_cpu(self) -> None:
        shape, seeded = SHAPES["tiny"], Seeded(1, torch.device("cpu"), torch.float32)
        qkv, turns = seeded.normal("qkv", (8, shape.qkv), 1), rotary_turns(shape, 8, seeded.device)
        torch.testing.assert_close(NPUOps().rotate(qkv, turns, shape), Ops().rotate(qkv, turns, shape))
        states = []
        for ops in NPUOps(), Ops():
            weight, mean, square = seeded.normal("weight", [64]), torch.zeros(64), torch.zeros(64)
            for step in (1, 2, 3):
                ops.adamw(weight, seeded.normal(f"gradient/{step}", [64]), mean, square, step)
            states.append((weight, mean, square))
        torch.testing.assert_close(states[0], states[1], rtol=1e-5, atol=1e-8)

    def test_plain_pytorch_is_fitted_with_room_for_its_copies(self) -> None:
        shape = SHAPES["llama3-8b"]
        self.assertLess(fit.most_layers(shape, 8192, 64 << 30, True), fit.most_layers(shape, 8192, 64 << 30))
        self.assertLess(fit.training_bytes(replace(shape, layers=1), 4096, True), 29 << 30)
