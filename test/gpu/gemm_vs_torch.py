#!/usr/bin/env python3
"""Measures the appliance's sustained BF16 rate beside PyTorch's, in turns, on the first GPU.

Both get the same shape, standard normal inputs, warm-up and duration. PyTorch
is timed in two memory layouts, and the faster one counts.

usage: gemm_vs_torch.py APPLIANCE [ROUNDS]
"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import torch

SIDE, WARMUP, SECONDS = 8192, 2, 10
SUITE = f"""
name: side-by-side
benchmarks:
  - use: gemm
    with: {{types: [bf16], m: {SIDE}, n: {SIDE}, k: {SIDE}, warmup: {WARMUP}s, duration: {SECONDS}s}}
"""


def torch_rate(transposed: bool) -> float:
    a, b, c = (torch.randn(SIDE, SIDE, device="cuda", dtype=torch.bfloat16) for _ in range(3))
    if transposed:
        b = b.T

    def repeat_for(seconds: float) -> float:
        start = torch.cuda.Event(enable_timing=True)
        end = torch.cuda.Event(enable_timing=True)
        start.record()
        products, elapsed = 0, 0.0
        while elapsed < seconds:
            for _ in range(200):
                torch.matmul(a, b, out=c)
            products += 200
            end.record()
            end.synchronize()
            elapsed = float(start.elapsed_time(end)) / 1e3
        return 2.0 * SIDE * SIDE * SIDE * products / elapsed / 1e12

    repeat_for(WARMUP)
    return repeat_for(SECONDS)


def appliance_rate(appliance: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        suite = Path(folder, "suite.yaml")
        suite.write_text(SUITE)
        command = [appliance, "run", "--offline", "--json", "--engine", "docker", "--suite", str(suite), "--bundle", f"{folder}/out.tgz"]
        report = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return float(report["measurements"][0]["value"])


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    ours, theirs = [], []
    for _ in range(int(sys.argv[2]) if len(sys.argv) > 2 else 3):
        layouts = [torch_rate(False), torch_rate(True)]
        theirs.append(max(layouts))
        ours.append(appliance_rate(sys.argv[1]))
        print(f"PyTorch A·B {layouts[0]:.1f}, A·Bᵀ {layouts[1]:.1f}; appliance {ours[-1]:.1f} TFLOPS", flush=True)
    median_ours, median_theirs = statistics.median(ours), statistics.median(theirs)
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}: medians {median_ours:.1f} against {median_theirs:.1f}")
    print(f"ratio {median_ours / median_theirs:.3f}")


if __name__ == "__main__":
    main()
