#!/usr/bin/env python3
"""Measures the programs of native/ beside their peers, in turns, on the first GPU.

It prints a row for each target of docs/reference/figures.md. PROGRAMS is a folder that build.sh has filled.
`sustained` and `shape` need PyTorch, `transfers` needs nvbandwidth on PATH, and the last three need a Docker engine.
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

Json = dict[str, Any]

SIDE, WARMUP, SECONDS = 8192, 2, 6
H200_NOMINAL_GBPS = 4800


def row(what: str, figure: float, target: str, beside: str) -> None:
    print(f"| {what} | {figure:.4g} | {target} | {beside} |", flush=True)


def ratio_row(what: str, ours: list[float], theirs: list[float], target: str) -> None:
    def spread(values: list[float]) -> str:
        return f"{median(values):.5g} ({min(values):.5g} to {max(values):.5g})"

    row(what, median(ours) / median(theirs), target, f"{spread(ours)} against {spread(theirs)}")


def torch_rate(kind: str, transposed: bool, m: int = SIDE, n: int = SIDE, k: int = SIDE) -> float:
    """Gives PyTorch the same inputs, sums, result type, warm-up and duration as gemm."""
    import torch

    dtype = {"fp16": torch.float16, "bf16": torch.bfloat16, "fp8": torch.float8_e4m3fn}[kind]
    a = torch.randn(m, k, device="cuda").to(dtype)
    b = torch.randn((n, k) if transposed or kind == "fp8" else (k, n), device="cuda").to(dtype)
    c = torch.empty(m, n, device="cuda", dtype=torch.bfloat16 if kind == "fp8" else dtype)
    one = torch.ones((), device="cuda")

    def product() -> None:
        if kind == "fp8":  # It has one layout only.
            torch._scaled_mm(a, b.T, one, one, out_dtype=c.dtype, out=c)
        else:
            torch.matmul(a, b.T if transposed else b, out=c)

    def repeat_for(seconds: float) -> float:
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        products, elapsed = 0, 0.0
        while elapsed < seconds:
            for _ in range(200):
                product()
            products += 200
            end.record()
            end.synchronize()
            elapsed = float(start.elapsed_time(end)) / 1e3
        return 2.0 * m * n * k * products / elapsed / 1e12

    repeat_for(WARMUP)
    return repeat_for(SECONDS)


class Targets:
    def __init__(self, programs: Path, appliance: str, keep: Path, types: list[str]) -> None:
        self.programs, self.appliance, self.keep, self.types = programs, appliance, keep, types

    def program(self, name: str, *flags: object) -> list[Json]:
        output = subprocess.check_output([self.programs / name, *map(str, flags)], text=True)
        with open(self.keep / "programs.jsonl", "a") as log:
            log.write(output)
        return [json.loads(line) for line in output.splitlines()]

    def gemm(self, kind: str, *flags: object) -> dict[str, Json]:
        lines = self.program("gemm", "--types", kind, "--warmup", WARMUP, "--seconds", SECONDS, *flags)
        return {line["event"]: line for line in lines}

    def run(self, name: str, entries: list[Json], engine: str = "docker") -> Json:
        suite = self.keep / "suite.yaml"
        suite.write_text(json.dumps({"name": name, "benchmarks": entries}))
        flags = ["--offline", "--json", "--force", "--engine", engine, "--suite", str(suite), "--bundle", f"{self.keep}/{name}.tgz"]
        report: Json = json.loads(subprocess.check_output([self.appliance, "run", *flags]))
        return report

    def sustained(self) -> None:
        """Five tuned runs of each type. The second and fourth have the peers beside them."""
        for kind in self.types:
            runs, square, theirs = [], [], []
            for turn in range(5):
                runs.append(self.gemm(kind, "--seed", turn))
                if turn % 2 == 1:
                    theirs.append(torch_rate(kind, transposed=turn == 3))
                    square.append(self.gemm(kind, "--m", SIDE)["result"]["tflops"])
            tuned = [run["result"]["tflops"] for run in runs]
            ratio_row(f"{kind}, tuned ÷ PyTorch's faster run", tuned, [max(theirs)], "1.03")
            ratio_row(f"{kind}, {SIDE}³ ÷ PyTorch's faster run", square, [max(theirs)], "1.00")
            row(f"{kind}, range of five runs, %", 100 * (max(tuned) - min(tuned)) / median(tuned), "1", f"PyTorch {theirs}")
            peak = sorted((run["peak"] for run in runs), key=lambda line: line["tflops"])[2]
            row(f"{kind}, median peak", peak["tflops"], "965.8" if kind == "fp16" else "", f"{peak['clock_mhz']:.0f} MHz")

    def shape(self) -> None:
        """PyTorch at the shape that tuning chose, and at the usual square. Its rows are our columns."""
        for kind in self.types:
            ours, same, square = [], [], []
            for transposed in (False, True):
                result = self.gemm(kind)["result"]
                ours.append(result["tflops"])
                same.append(torch_rate(kind, transposed, result["n"], result["m"], result["k"]))
                square.append(torch_rate(kind, transposed))
            ratio_row(f"{kind}, tuned ÷ PyTorch's faster run at our shape", ours, [max(same)], "")
            ratio_row(f"{kind}, tuned ÷ PyTorch's faster run at {SIDE}³", ours, [max(square)], "1.03")

    def bandwidths(self, tests: str) -> dict[str, float]:
        return {line["kernel"]: line["gbps"] for line in self.program("memory", "--tests", tests) if line["event"] == "bandwidth"}

    def hbm(self) -> None:
        runs = [self.bandwidths("bandwidth") for _ in range(3)]
        ratio_row("copy ÷ cudaMemcpy", [run["copy"] for run in runs], [run["memcpy"] for run in runs], "1.00")
        ratio_row("read ÷ an H200's nominal", [run["read"] for run in runs], [H200_NOMINAL_GBPS], "0.95")

    def transfers(self) -> None:
        ours, theirs = [], []
        for _ in range(5):
            ours.append(self.bandwidths("host")["h2d"])
            output = subprocess.check_output(["nvbandwidth", "-t", "host_to_device_memcpy_ce"], text=True)
            theirs.append(next(float(line.split()[-1]) for line in output.splitlines() if line.startswith("SUM")))
        ratio_row("host to device ÷ nvbandwidth", ours, theirs, "0.98")

    def linpack(self) -> None:
        rates: dict[str, list[float]] = {"lookahead": [], "cusolver": []}
        for solver in ("cusolver", "lookahead", "lookahead", "cusolver"):
            rates[solver].append(self.program("linpack", "--n", 90112, "--solver", solver)[1]["tflops"])
        ratio_row("linpack ÷ cuSOLVER, N = 90112", rates["lookahead"], rates["cusolver"], "1.08")

    def container(self) -> None:
        """One shape and algorithm for both, so that tuning plays no part."""
        chosen = self.gemm("bf16", "--seconds", 0, "--warmup", 0)["result"]
        fixed = {"type": "bf16", "algorithm": chosen["configuration"]} | {side: chosen[side] for side in "mnk"}
        rates: dict[str, list[float]] = {"docker": [], "process": []}
        for engine in ("docker", "process", "process", "docker", "docker", "process"):
            report = self.run("container", [{"use": "gemm", "with": {"types": ["bf16"], "fixed": [fixed]}}], engine)
            rates[engine].append(value(report, "sustained"))
        ratio_row("container ÷ bare process", rates["docker"], rates["process"], "0.995 to 1.005")

    def defaults(self) -> None:
        started = time.monotonic()
        self.run("defaults", [{"use": "gemm", "with": {"types": ["all"]}}, {"use": "memory"}, {"use": "linpack"}])
        row("gemm of all types, memory and linpack, s", time.monotonic() - started, "150", "the whole `appliance run`")

    def soak(self) -> None:
        report = self.run("soak", [{"use": "soak", "with": {"duration": "30s"}}])
        row("soak, % of the power limit", value(report, "power_share"), "97", report["verdict"])


def value(report: Json, metric: str) -> float:
    return next(float(m["value"]) for m in report["measurements"] if m["metric"] == metric)


def main() -> None:
    parts: dict[str, Callable[[Targets], None]] = {
        part.__name__: part
        for part in (
            Targets.sustained, Targets.shape, Targets.hbm, Targets.transfers,
            Targets.linpack, Targets.container, Targets.defaults, Targets.soak,
        )
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, metavar="PROGRAMS")
    parser.add_argument("--appliance", default="bin/appliance")
    parser.add_argument("--keep", type=Path, help="a folder for the raw output and the bundles")
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--types", nargs="+", default=["bf16", "fp16", "fp8"], help="those of `sustained`")
    options = parser.parse_args()
    print("| Measure | Figure | Target | Beside it |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        targets = Targets(options.programs, options.appliance, options.keep or Path(scratch), options.types)
        for name in options.only:
            parts[name](targets)


if __name__ == "__main__":
    main()
