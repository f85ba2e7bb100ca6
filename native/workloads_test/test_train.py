"""`train` on the CPU, through its command line."""

import io
import itertools
import json
import math
import os
import resource
import socket
import subprocess
import sys
import tempfile
import unittest
from argparse import Namespace
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from workloads import digest, fit, group, timed
from workloads.__main__ import main
from workloads.seeding import Seeded
from workloads.shapes import SHAPES

HERE = Path(__file__).parent
TRAIN = "-m workloads train --device cpu --digest-steps 4 --seconds 0.01"
Lines = list[dict[str, Any]]


def start(arguments: str, **environment: str) -> subprocess.Popen[str]:
    environment = os.environ | {"PYTHONPATH": str(HERE.parent), "GLOO_SOCKET_IFNAME": "lo"} | environment
    return subprocess.Popen([sys.executable, *arguments.split()], cwd=HERE, env=environment, stdout=subprocess.PIPE, text=True)


def finish(process: subprocess.Popen[str]) -> tuple[int, Lines]:
    output, _ = process.communicate()
    return process.returncode, [json.loads(line) for line in output.splitlines()]


def pick(lines: Lines, event: str, **fields: object) -> Lines:
    found = [line for line in lines if line["event"] == event and fields.items() <= line.items()]
    return sorted(found, key=lambda line: line.get("rank", 0))


def node(number: int, port: int) -> str:
    return f" --nodes 2 --node-rank {number} --master 127.0.0.1:{port}"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


class CommandTest(unittest.TestCase):
    def test_sharded_matches_unsharded(self) -> None:
        """Two nodes of three ranks have uneven shards, replicas of them, and three replicas of each expert."""
        port = free_port()
        for process in [start("sharded_ranks.py --device cpu --ranks 3" + node(number, port)) for number in (0, 1)]:
            code, lines = finish(process)
            self.assertEqual(code, 0, lines)
            self.assertEqual(len(pick(lines, "distance", model="tiny")), 9)
            self.assertEqual(len(pick(lines, "distance", model="tiny-moe", expert_ranks=2)), 9)
            for line in pick(lines, "distance"):
                self.assertLess(max(line["loss"], line["gradients"], line["weights"]), 1e-4, line)

    def test_digests_show_a_flipped_bit(self) -> None:
        code, lines = finish(start(TRAIN + " --phases digest --ranks 3", PLANT_BIT_FLIP="1", PLANT_STUCK_BIT="2"))
        good, again, before_flip, flipped, stuck, stuck_again = (line["digest"] for line in pick(lines, "digest"))
        self.assertEqual((code, lines[-1]), (1, {"event": "end"}))
        self.assertEqual((again, before_flip, stuck_again), (good, good, stuck))
        self.assertNotIn(good, (flipped, stuck))
        for flags, same in ("--layers 1 --sequence 8 --models tiny-moe", True), ("--seed 2", False):
            code, lines = finish(start(f"{TRAIN} --phases digest {flags}"))
            self.assertEqual((code, pick(lines, "digest")[0]["digest"] == good), (0, same), flags)

    def test_a_slow_rank_shows_and_all_stop_together(self) -> None:
        code, lines = finish(start(TRAIN + " --phases sharded --ranks 2 --windows 2 --layers 1", PLANT_SLOW="1"))
        self.assertEqual(code, 0, lines)
        for model, spans in ("tiny", 5), ("tiny-moe", 9):
            fast, slow = pick(lines, "result", model=model)
            self.assertEqual(fast["steps"], slow["steps"])
            self.assertGreater(slow["compute_seconds"]["min"], 0.03 * spans)
            self.assertLess(fast["compute_seconds"]["min"], slow["compute_seconds"]["min"])
            self.assertAlmostEqual(fast["tokens_per_second"], fast["steps"] * fast["sequence"] / fast["seconds"], 3)
            windows = pick(lines, "window", model=model, rank=0)
            self.assertEqual([window["window"] for window in windows], [1, 2])
            self.assertEqual(sum(window["steps"] for window in windows), fast["steps"])

    def test_a_loss_that_is_not_finite_stops_all_ranks(self) -> None:
        code, lines = finish(start(TRAIN + " --phases sharded --ranks 2 --models tiny --seconds 1e6", PLANT_NAN="1"))
        good, bad = pick(lines, "result")
        self.assertEqual((code, good["not_finite"], bad["not_finite"], bad["last_loss"]), (1, 0, 1, None))

    def test_a_rank_that_dies_is_named_and_ends_the_others(self) -> None:
        process = start(TRAIN + " --phases alone --ranks 2 --seconds 1e6")
        assert process.stdout
        for _ in range(2):
            process.stdout.readline()
        os.kill(int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()[1]), 9)
        code, lines = finish(process)
        self.assertEqual((code, lines[-1]["code"], lines[-1]["rank"]), (2, "died", 1))

    def test_a_model_that_does_not_fit_is_refused(self) -> None:
        code, lines = finish(start(TRAIN + " --models tiny --layers 999999999"))
        self.assertEqual(code, 0)
        self.assertEqual([line.get("code", line["event"]) for line in lines], ["device", "digest", "digest", "does_not_fit", "does_not_fit", "end"])

    def test_unlike_nodes_are_refused(self) -> None:
        port = free_port()
        with start(TRAIN + " --phases sharded" + node(0, port)) as first:
            code, lines = finish(start(TRAIN + " --phases sharded --seed 2" + node(1, port)))
            first.terminate()
        self.assertEqual((code, lines[-1]["code"]), (2, "unlike_nodes"))

    def test_an_old_or_missing_torch_is_refused(self) -> None:
        for source, expected in ("__version__ = '2.4.0a0+f70bd71'", "old_torch"), ("raise ImportError('gone')", "no_torch"):
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "torch.py").write_text(source)
                code, lines = finish(start(TRAIN, PYTHONPATH=f"{folder}:{HERE.parent}"))
            self.assertEqual((code, [line["code"] for line in lines]), (2, [expected]))


class PartsTest(unittest.TestCase):
    def test_bad_flags_are_refused_by_name(self) -> None:
        for flags, cause in {
            "--seconds nan": "--seconds",
            "--seconds 0": "--seconds",
            "--layers -1": "--layers",
            "--sequence 12": "multiple of 8",
            "--windows -1": "--windows",
            "--digest-steps 1": "4 or more",
            "--models llama3-8b": "the CPU trains only",
            "--models Tiny": "'Tiny' is not one of",
            "--phases alone,": "'' is not one of",
            "--nodes 2": "--master",
            "--nodes 2 --master 127.0.0.1": "HOST:PORT",
            "--phases alone --node-rank 1": "--node-rank",
            "--phases alone --device cuda --gpus a,a": "twice",
            "--second 1": "unrecognized",
        }.items():
            with redirect_stdout(io.StringIO()) as output:
                code = main(["train", "--device", "cpu", *flags.split()])
            line = json.loads(output.getvalue())
            self.assertEqual((code, line["code"]), (2, "bad_flag"), flags)
            self.assertIn(cause, line["message"])

    def test_shapes_have_the_published_sizes(self) -> None:
        for name, billions in ("llama3-8b", 8.03), ("llama3-70b", 70.55), ("moe-8x7b", 46.70):
            self.assertAlmostEqual(SHAPES[name].weights / 1e9, billions, 2)
        self.assertEqual(replace(SHAPES["llama3-8b"], layers=8).training_operations(8192), 15_231_614_976)

    def test_layers_are_fitted(self) -> None:
        for shape in SHAPES["llama3-8b"], SHAPES["llama3-70b"], SHAPES["moe-8x7b"]:
            layers = fit.most_layers(shape, 8192, 80 << 30)
            sizes = [fit.training_bytes(replace(shape, layers=n), 8192) for n in (layers, layers + 1)]
            self.assertTrue(sizes[0] <= fit.USABLE_SHARE * (80 << 30) < sizes[1], shape.name)
            self.assertEqual([fit.most_layers(shape, 8192, memory) for memory in (1, 1 << 50)], [1, shape.layers])

    def test_experts_keep_to_the_rails(self) -> None:
        for nodes, each in itertools.product(range(1, 18), (1, 4, 6, 8)):
            layout = group.expert_layout(8, nodes, each)
            self.assertEqual(sorted(layout.flatten().tolist()), list(range(nodes * each)))
            self.assertEqual(len(layout), math.gcd(8, nodes * each))
            self.assertEqual(len(set((layout[:, 0] // each).tolist())), math.gcd(8, nodes))
            for ranks in layout.tolist() + layout.t().tolist():
                on_nodes, rails = {rank // each for rank in ranks}, {rank % each for rank in ranks}
                self.assertEqual(ranks, sorted(node * each + rail for node in on_nodes for rail in rails), (nodes, each))

    def test_rank_0_may_hold_as_many_sockets_as_allowed(self) -> None:
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, most))
        group.listen(Namespace(nodes=1024, master=("127.0.0.1", 1)))
        self.assertEqual(resource.getrlimit(resource.RLIMIT_NOFILE), (most, most))

    def test_a_checksum_changes_with_any_bit_and_with_the_order(self) -> None:
        values = Seeded(1, torch.device("cpu")).normal("values", (3, 8))
        others = [values.flip(0), values.flip(1), -values]
        for bit in range(16 * values.numel()):
            others.append(values.clone())
            others[-1].view(-1).view(torch.uint8)[bit // 8] ^= 1 << bit % 8
        for other in others:
            self.assertFalse(digest.checksum(other).equal(digest.checksum(values)))

    def test_spread(self) -> None:
        found = timed.spread(range(100, 0, -1))
        self.assertEqual([found[key] for key in ("min", "median", "p95", "max")], [1, 50.5, 95, 100])
