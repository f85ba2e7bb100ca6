"""Compiles our CUDA kernels with NVRTC, a library that comes with PyTorch. No compiler or header is needed."""

import ctypes
from ctypes import byref, c_char_p, c_float, c_longlong, c_size_t, c_void_p
from importlib import resources
from typing import TypeAlias

import torch
from torch import Tensor

Argument: TypeAlias = Tensor | int | float


def c_value(argument: Argument) -> c_void_p | c_longlong | c_float:
    """A kernel takes a tensor as a pointer, an int as a long long, and a float as a float."""
    if isinstance(argument, Tensor):
        return c_void_p(argument.data_ptr())
    return c_longlong(argument) if isinstance(argument, int) else c_float(argument)


class Kernels:
    """The extern "C" kernels of one file of this package, loaded on the current GPU."""

    def __init__(self, file: str) -> None:
        torch.cuda.synchronize()  # Makes the GPU's context current.
        self._driver = ctypes.CDLL("libcuda.so.1")
        self._context, self._module = c_void_p(), c_void_p()
        self._call("cuCtxGetCurrent", byref(self._context))
        self._functions: dict[str, c_void_p] = {}
        source = resources.files("workloads").joinpath(file).read_bytes()
        self._call("cuModuleLoadData", byref(self._module), _compile(source, file))

    def launch(self, name: str, blocks: int, threads: int, *arguments: Argument) -> None:
        """Launches on PyTorch's current stream, so a CUDA graph can capture it."""
        self._call("cuCtxSetCurrent", self._context)  # Autograd's thread starts without one.
        if name not in self._functions:
            self._functions[name] = c_void_p()
            self._call("cuModuleGetFunction", byref(self._functions[name]), self._module, name.encode())
        values = [c_value(argument) for argument in arguments]
        pointers = (c_void_p * len(values))(*map(ctypes.addressof, values))
        stream = c_void_p(torch.cuda.current_stream().cuda_stream)
        self._call("cuLaunchKernel", self._functions[name], blocks, 1, 1, threads, 1, 1, 0, stream, pointers, None)

    def _call(self, function: str, *arguments: object) -> None:
        if status := getattr(self._driver, function)(*arguments):
            text = c_char_p()
            self._driver.cuGetErrorString(status, byref(text))
            raise RuntimeError(f"{function}: {(text.value or b'').decode()} ({status})")


def _compile(source: bytes, file: str) -> bytes:
    nvrtc = ctypes.CDLL(f"libnvrtc.so.{str(torch.version.cuda).split('.')[0]}")
    program, size = c_void_p(), c_size_t()
    nvrtc.nvrtcCreateProgram(byref(program), source, file.encode(), 0, None, None)
    options = (c_char_p * 2)(b"--gpu-architecture=sm_%d%d" % torch.cuda.get_device_capability(), b"--std=c++17")
    failed = nvrtc.nvrtcCompileProgram(program, len(options), options)
    product = "ProgramLog" if failed else "CUBIN"
    getattr(nvrtc, f"nvrtcGet{product}Size")(program, byref(size))
    output = ctypes.create_string_buffer(size.value)
    getattr(nvrtc, f"nvrtcGet{product}")(program, output)
    nvrtc.nvrtcDestroyProgram(byref(program))
    if failed:
        raise RuntimeError(f"NVRTC cannot compile {file} for this GPU; use a newer PyTorch image: {output.value.decode()}")
    return output.raw
