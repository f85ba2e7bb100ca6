"""Prints, as JSON, what an image needs of this Python to run PyTorch."""

import importlib.util
import json
import sys
import sysconfig
from pathlib import Path

import torch

# PyTorch and what it imports. Only its wheels for CUDA have "nvidia".
MODULES = "torch torchgen functorch nvidia sympy mpmath networkx jinja2 markupsafe filelock fsspec typing_extensions"


def places(module: str) -> list[Path]:
    spec = importlib.util.find_spec(module)
    return [Path(place) for place in spec.submodule_search_locations or [str(spec.origin)]] if spec else []


def math_kernels() -> list[Path]:
    """MKL opens the kernels for its processor only as it runs."""
    loaded = [Path(line.split(maxsplit=5)[-1]) for line in Path("/proc/self/maps").read_text().splitlines()]
    return [file for folder in {lib.parent for lib in loaded if lib.name.startswith("libmkl_")} for file in folder.glob("libmkl_*.so.*")]


packages = [place for module in MODULES.split() for place in places(module)]
standard = Path(sysconfig.get_path("stdlib"))
files = packages + math_kernels() + [file for file in standard.iterdir() if file.name not in ("site-packages", "dist-packages", "test")]
libraries = [Path(torch.__file__).parent / "lib"] + [lib for place in places("nvidia") for lib in sorted(place.glob("*/lib"))]
found = {"files": sorted(files), "libraries": libraries, "path": sorted({package.parent for package in packages}, key=str)}
json.dump({"program": Path(sys.executable).resolve(), "home": sys.base_prefix, **found}, sys.stdout, default=str)
