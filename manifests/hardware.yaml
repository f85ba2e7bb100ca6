# What devices are rated at. docs/reference/hardware.md describes the keys.
# Rates are dense. FP64 is the tensor cores' rate where they have one, since cuBLAS uses it.
gpus:
  - id: 10de:1db1
    model: V100 SXM2 16GB
    sms: 80
    rates:
      fp64: {per_clock: 64, mhz: 1530}
      fp32: {per_clock: 128, mhz: 1530}
      fp16: {per_clock: 1024, mhz: 1530}
    memory: 16 GB
    memory_gb_per_s: 900
    nvlink: {links: 6, gb_per_s: 300}
    pcie_generation: 3
    pcie_width: 16
    watts: 300
    source: >-
      ID: pci.ids.
      Datasheet figures second-hand, from stas00/ml-engineering and community tables; per-clock rates and clocks derived from them.
      Recalled, not checked: PCIe link.
    limits:
      - {benchmark: gemm, metric: sustained, share_warn: 55%, optional: true, source: &rated "Not calibrated: a share of the theoretical rate, so it only warns."}
      - {benchmark: memory, metric: bandwidth, share_warn: 75%, source: *rated}
  - id: 10de:1db5
    model: V100 SXM2 32GB
    sms: 80
    rates:
      fp64: {per_clock: 64, mhz: 1530}
      fp32: {per_clock: 128, mhz: 1530}
      fp16: {per_clock: 1024, mhz: 1530}
    memory: 32 GB
    memory_gb_per_s: 900
    nvlink: {links: 6, gb_per_s: 300}
    pcie_generation: 3
    pcie_width: 16
    watts: 300
    source: >-
      ID: pci.ids.
      Datasheet figures second-hand, from stas00/ml-engineering and community tables; per-clock rates and clocks derived from them.
      Recalled, not checked: PCIe link.
    limits:
      - {benchmark: gemm, metric: sustained, share_warn: 55%, optional: true, source: *rated}
      - {benchmark: memory, metric: bandwidth, share_warn: 75%, source: *rated}
  - id: 10de:20b0
    model: A100 SXM 40GB
    sms: 108
    rates:
      fp64: {per_clock: 128, mhz: 1410}
      fp32: {per_clock: 128, mhz: 1410}
      tf32: {per_clock: 1024, mhz: 1410}
      fp16: {per_clock: 2048, mhz: 1410}
      bf16: {per_clock: 2048, mhz: 1410}
      int8: {per_clock: 4096, mhz: 1410}
    memory: 40 GB
    memory_gb_per_s: 1555
    nvlink: {links: 12, gb_per_s: 600}
    pcie_generation: 4
    pcie_width: 16
    watts: 400
    source: >-
      ID: NVIDIA's open-gpu-kernel-modules README.
      Datasheet figures second-hand, from stas00/ml-engineering and community tables; per-clock rates and clocks derived from them.
      Recalled, not checked: PCIe link.
    limits:
      - {benchmark: gemm, metric: sustained, share_warn: 60%, optional: true, source: *rated}
      - {benchmark: memory, metric: bandwidth, share_warn: 75%, source: *rated}
      - {benchmark: nvbandwidth, gpus: 8, metric: bandwidth, where: {test: device_to_device_memcpy_read_ce}, min: 235 GB/s, source: &p2p "Not calibrated: the pass level in Azure/azurehpc-health-checks."}
      - {benchmark: nvbandwidth, gpus: 8, metric: bandwidth, where: {test: device_to_device_memcpy_read_ce}, peers: 7%, peers_warn: 3.5%, source: &pairs "Not calibrated: the outlier levels in Azure/ai-infrastructure-on-azure. Behind NVSwitches all pairs are alike."}
      - {benchmark: nccl-tests, gpus: 8, metric: busbw, where: {collective: all_reduce, size: 8 GiB}, min: 220 GB/s, warn_only: true, source: "Not calibrated: 95% of the lowest A100 80GB figure at 8 GiB in Azure/AI-benchmarking-guide, so it only warns."}
      - {benchmark: hpl-cuda, metric: rate_per_gpu, min: 11 TFLOPS, warn_only: true, source: &hpl "Not calibrated: the low end of Top500 results for each GPU, second-hand from glennklockwood.com, so it only warns."}
  - id: 10de:20b2
    model: A100 SXM 80GB
    sms: 108
    rates:
      fp64: {per_clock: 128, mhz: 1410}
      fp32: {per_clock: 128, mhz: 1410}
      tf32: {per_clock: 1024, mhz: 1410}
      fp16: {per_clock: 2048, mhz: 1410}
      bf16: {per_clock: 2048, mhz: 1410}
      int8: {per_clock: 4096, mhz: 1410}
    memory: 80 GB
    memory_gb_per_s: 2039
    nvlink: {links: 12, gb_per_s: 600}
    pcie_generation: 4
    pcie_width: 16
    watts: 400
    source: >-
      ID: NVIDIA's open-gpu-kernel-modules README.
      Datasheet figures second-hand, from stas00/ml-engineering and community tables; per-clock rates and clocks derived from them.
      Recalled, not checked: PCIe link.
    limits:
      - {benchmark: gemm, metric: sustained, share_warn: 60%, optional: true, source: *rated}
      - {benchmark: memory, metric: bandwidth, share_warn: 75%, source: *rated}
      - {benchmark: gemm, metric: sustained, where: {type: bf16}, min: 176 TFLOPS, source: &gross "Not calibrated: two thirds of the PyTorch figure in zzc0721/torch-performance-test-data, so it catches only a gross fault."}
      - {benchmark: memory, metric: bandwidth, where: {kernel: triad}, min: 1530 GB/s, source: "Not calibrated: 90% of the A100 80GB figure in Azure/AI-benchmarking-guide."}
      - {benchmark: nvbandwidth, gpus: 8, metric: bandwidth, where: {test: device_to_device_memcpy_read_ce}, min: 238 GB/s, source: *p2p}
      - {benchmark: nvbandwidth, gpus: 8, metric: bandwidth, where: {test: device_to_device_memcpy_read_ce}, peers: 7%, peers_warn: 3.5%, source: *pairs}
      - {benchmark: nccl-tests, gpus: 8, metric: busbw, where: {collective: all_reduce, size: 8 GiB}, min: 220 GB/s, warn_only: true, source: "Not calibrated: 95% of the lowest A100 80GB figure at 8 GiB in Azure/AI-benchmarking-guide, so it only warns."}
      - {benchmark: hpl-cuda, metric: rate_per_gpu, min: 11 TFLOPS, warn_only: true, source: *hpl}
      - {benchmark: nccl-tests, gpus: 8, metric: busbw, where: {collective: all_gather, size: 8 GiB}, min: 185 GB/s, warn: 200 GB/s, source: &a100ring "Not calibrated: 80% of the A100's all_reduce in Azure/AI-benchmarking-guide, which these about equal where there is no NVLS, and 5% less for alltoall."}
      - {benchmark: nccl-tests, gpus: 8, metric: busbw, where: {collective: reduce_scatter, size: 8 GiB}, min: 185 GB/s, warn: 200 GB/s, source: *a100ring}
      - {benchmark: nccl-tests, gpus: 8, metric: busbw, where: {collective: broadcast, size: 8 GiB}, min: 185 GB/s, warn: 200 GB/s, source: *a100ring}
      - {benchmark: nccl-tests, gpus: 8, metric: busbw, where: {collective: alltoall, size: 8 GiB}, min: 175 GB/s, warn: 190 GB/s, source: *a100ring}
      - {benchmark: nccl-tests, gpus: 8, metric: busbw, where: {collective: sendrecv, size: 8 GiB}, min: 125 GB/s, warn: 175 GB/s, source: &sendrecv "Not calibrated, and no figure was found: it fails at two thirds of the level for all_gather, and warns where alltoall fails."}
      - {benchmark: hpl-cuda, gpus: 8, metric: rate_per_gpu, min: 9.9 TFLOPS, warn: 11 TFLOPS, source: "Not calibrated: 10% under the low end of Top500 results for the A100, second-hand from glennklockwood.com. One node is faster than a cluster."}
  - id: 10de:20b5
    model: A100 PCIe 80GB
    sms: 108
    rates:
      fp64: {per_clock: 128, mhz: 1410}
      fp32: {per_clock: 128, mhz: 1410}
      tf32: {per_clock: 1024, mhz: 1410}
      fp16: {per_clock: 2048, mhz: 1410}
      bf16: {per_clock: 2048, mhz: 1410}
      int8: {per_clock: 4096, mhz: 1410}
    memory: 80 GB
    memory_gb_per_s: 1935
    nvlink: {links: 12, gb_per_s: 600, bridge: true}
    pcie_generation: 4
    pcie_width: 16
    watts: 300
    source: >-
      ID: NVIDIA's open-gpu-kernel-modules README.
      Datasheet figures second-hand, from stas00/ml-engineering and community tables; per-clock rates and clocks derived from them.
      Recalled, not checked: NVLink, PCIe link.
    limits:
      - {benchmark: gemm, metric: sustained, share_warn: 55%, optional: true, source: *rated}
      - {benchmark: memory, metric: bandwidth, share_warn: 75%, source: *rated}
  - id: 10de:20f1
    model: A100 PCIe 40GB
    sms: 108
    rates:
      fp64: {per_clock: 128, mhz: 1410}
      fp32: {per_clock: 128, mhz: 1410}
      tf32: {per_clock: 1024, mhz: 1410}
      fp16: {per_clock: 2048, mhz: 1410}
      bf16: {per_clock: 2048, mhz: 1410}
      int8: {per_clock: 4096, mhz: 1410}
    memory: 40 GB
    memory_gb_per_s: 1555
    nvlink: {links: 12, gb_per_s: 600, bridge: true}
    pcie_generation: 4
    pcie_width: 16
    watts: 250
    source: >-
      ID: NVIDIA's open-gpu-kernel-modules README.
      Datasheet figures second-hand, from stas00/ml-engineering and community tables; per-clock rates and clocks derived from them.
      Recalled, not checked: memory rate, NVLink, PCIe link, power.
    limits:
      - {benchmark: gemm, metric: sustained, share_warn: 55%, optional: true, source: *rated}
      - {benchmark: memory, metric: bandwidth, share_warn: 75%, source: *rated}
  - id: 10de:20f3
    model: A800 SXM 80GB
    sms: 108
    rates:
      fp64: {per_clock: 128, mhz: 1410}
      fp32: {per_clock: 128, mhz: 1410}
      tf32: {per_clock: 1024, mhz: 1410}
      fp16: {per_clock: 2048, mhz: 1410}
      bf16: {per_clock: 2048, mhz: 1410}
      int8: {per_clock: 4096, mhz: 1410}
    memory: 80 GB
    memory_gb_per_s: 2039
    nvlink: {links: 8, gb_per_s: 400}
    pcie_generation: 4
    pcie_width: 16
    watts: 400
    source: >-
      ID: NVIDIA's open-gpu-kernel-modules README.
      An A100 SXM 80GB with fewer NVLinks; second-hand, from citsjtu2020/LLM-Prof and users' reports.
      Not confirmed: NVLink count (derived from 400 GB/s), PCIe link. The water-cooled one takes 500 W.
    limits:
      - {benchmark: gemm, metric: sustained, share_warn: 55%, optional: true, source: *rated}
      - {benchmark: memory, metric: bandwidth, share_warn: 75%, source: *rated}
      - {benchmark: nvbandwidth, gpus: 8, metric: bandwidth, where: {test: device_to_device_memcpy_read_ce}, peers: 7%, peers_warn: 3.5%, source: *pairs}
  - id: 10de:20f5
    model: A800 PCIe 80GB
    sms: 108
    rates:
      fp64: {per_clock: 128, mhz: 1410}
      fp32: {per_clock: 128, mhz: 1410}
      tf32: {per_clock: 1024, mhz: 1410}
      fp16: {per_clock: 2048, mhz: 1410}
      bf16: {per_clock: 2048, mhz: 1410}
      int8: {per_clock: 4096, mhz: 1410}
    memory: 80 GB
    memory_gb_per_s: 1935
    nvlink: {links: 8, gb_per_s: 400, bridge: true}
    pcie_generation: 4
    pcie_width: 16
    watts: 300
    source: >-
      ID: NVIDIA's open-gpu-kernel-modules README.
      Power: NVIDIA's DCGM. Not confirmed: SMs, rates, memory rate and PCIe link, which are the A100 PCIe 80GB's, and NVLink.
    limits:
      - {benchmark: gemm, metric: sustained, share_warn: 55%, optional: true, source: *rated}
      - {benchmark: memory, metric: bandwidth, share_warn: 75%, source: *rated}
  - id: 10de:2204
    model: RTX 3090
    sms: 82
    rates:
      fp64: {per_clock: 4, mhz: 1695}
      fp32: {per_clock: 256, mhz: 1695}
      tf32: {per_clock: 256, mhz: 1695}
      fp16: {per_clock: 512, mhz: 1695}
      fp16_accumulate: {per_clock: 1024, mhz: 1695}
      bf16: {per_clock: 512, mhz: 1695}
      int8: {per_clock: 2048, mhz: 1695}
    memory: 24 GB
    memory_gb_per_s: 936
    nvlink: {links: 4, gb_per_s: 112.5, bridge: true}
    pcie_generation: 4
    pcie_width: 16
    watts: 350
    boosts_past_rating: true
    source: >-
      ID: NVIDIA's open-gpu-kernel-modules README.
      Datasheet figures second-hand, from stas00/ml-engineering and community tables; per-clock rates and clocks derived from them.
      Recalled, not checked: TF32, FP16 and BF16 with FP32 sums, memory size, NVLink, PCIe link.
    limits:
      - {benchmark: gemm, metric: sustained, share_warn: 40%, optional: true, source: *rated}
      - {benchmark: memory, metric: bandwidth, share_warn: 65%, source: *rated}
  - id: 10de:2321
    model: H100 NVL
    sms: 132
    rates:
      fp64: {per_clock: 256, mhz: 1785}
      fp32: {per_clock: 256, mhz: 1785}
      tf32: {per_clock: 2048, mhz: 1545}
      fp16: {per_clock: 4096, mhz: 1545}
      bf16: {per_clock: 4096, mhz: 1545}
      fp8: {per_clock: 8192, mhz: 1545}
      int8: {per_clock: 8192, mhz: 1545}
    memory: 94 GB
    memory_gb_per_s: 3900
    nvlink: {links: 12, gb_per_s: 600, bridge: true}
    pcie_generation: 5
    pcie_width: 16
    watts: 400
    source: >-
      ID: NVIDIA's open-gpu-kernel-modules README.
      Datasheet figures second-hand, from stas00/ml-engineering and community tables; per-clock rates and clocks derived from them.
      Recalled, not checked: SMs, FP32 and FP64 clock, memory size, PCIe link. Power can be set from 350 W.
    limits:
      - {benchmark: gemm, metric: sustained, share_warn: 40%, optional: true, source: *rated}
      - {benchmark: memory, metric: bandwidth, share_warn: 75%, source: *rated}
  - id: 10de:2322
    model: H800 PCIe
    sms: 114
    rates:
      fp64: {per_clock: 4, mhz: 1755}
      fp32: {per_clock: 256, mhz: 1755}
      tf32: {per_clock: 2048, mhz: 1620}
      fp16: {per_clock: 4096, mhz: 1620}
      bf16: {per_clock: 4096, mhz: 1620}
      fp8: {per_clock: 8192, mhz: 1620}
      int8: {per_clock: 8192, mhz: 1620}
    memory: 80 GB
    memory_gb_per_s: 2000
    nvlink: {links: 8, gb_per_s: 400, bridge: true}
    pcie_generation: 5
    pcie_width: 16
    watts: 350
    source: >-
      ID: NVIDIA's open-gpu-kernel-modules README.
      SMs, clock, memory and power: second-hand, from users' reports and arXiv 2402.13499.
      Not confirmed: the rates, which are the H100 PCIe's with the H800's cap on FP64; NVLink; PCIe link.
    limits:
      - {benchmark: gemm, metric: sustained, share_warn: 40%, optional: true, source: *rated}
      - {benchmark: memory, metric: bandwidth, share_warn: 75%, source: *rated}
  - id: 10de:2324
    model: H800 SXM
    sms: 132
    rates:
      fp64: {per_clock: 4, mhz: 1980}
      fp32: {per_clock: 256, mhz: 1980}
      tf32: {per_clock: 2048, mhz: 1830}
      fp16: {per_clock: 4096, mhz: 1830}
      bf16: {per_clock: 4096, mhz: 1830}
      fp8: {per_clock: 8192, mhz: 1830}
      int8: {per_clock: 8192, mhz: 1830}
    memory: 80 GB
    memory_gb_per_s: 3350
    nvlink: {links: 8, gb_per_s: 400}
    pcie_generation: 5
    pcie_width: 16
    watts: 700
    source: >-
      ID: NVIDIA's open-gpu-kernel-modules README.
      Datasheet figures second-hand, from stas00/ml-engineering and community tables; per-clock rates and clocks derived from them.
      Recalled, not checked: SMs, FP32, the cap on FP64 tensor cores, memory size, PCIe link.
    limits:
      - {benchmark: gemm, metric: sustained, share_warn: 50%, optional: true, source: *rated}
      - {benchmark: memory, metric: bandwidth, share_warn: 75%, source: *rated}
      - {benchmark: nvbandwidth, gpus: 8, metric: bandwidth, where: {test: device_to_device_memcpy_read_ce}, peers: 7%, peers_warn: 3.5%, source: *pairs}
  - id: 10de:2329
    model: H20
    sms: 78
    rates:
      fp64: {per_clock: 6.5, mhz: 1980}
      fp32: {per_clock: 256, mhz: 1980}
      tf32: {per_clock: 512, mhz: 1850}
      fp16: {per_clock: 1024, mhz: 1850}
      bf16: {per_clock: 1024, mhz: 1850}
      fp8: {per_clock: 2048, mhz: 1850}
      int8: {per_clock: 2048, mhz: 1850}
    memory: 96 GB
    memory_gb_per_s: 4000
    nvlink: {links: 18, gb_per_s: 900}
    pcie_generation: 5
    pcie_width: 16
    watts: 500
    source: >-
      ID: NVIDIA's open-gpu-kernel-modules README.
      Datasheet figures second-hand, from stas00/ml-engineering and community tables; per-clock rates and clocks derived from them.
      Recalled, not checked: FP32 per clock and its clock (39.5 TFLOPS, where 44 is quoted), NVLink count, PCIe link. FP64 is capped; its per-clock rate only restates the quoted 1 TFLOPS.
    limits:
      - {benchmark: gemm, metric: sustained, share_warn: 50%, optional: true, source: *rated}
      - {benchmark: memory, metric: bandwidth, share_warn: 75%, source: *rated}
      - {benchmark: nvbandwidth, gpus: 8, metric: bandwidth, where: {test: device_to_device_memcpy_read_ce}, peers: 7%, peers_warn: 3.5%, source: *pairs}
  - id: 10de:232c
    model: H20-3e
    sms: 78
    rates:
      fp64: {per_clock: 6.5, mhz: 1980}
      fp32: {per_clock: 256, mhz: 1980}
      tf32: {per_clock: 512, mhz: 1850}
      fp16: {per_clock: 1024, mhz: 1850}
      bf16: {per_clock: 1024, mhz: 1850}
      fp8: {per_clock: 2048, mhz: 1850}
      int8: {per_clock: 2048, mhz: 1850}
    memory: 141 GB
    memory_gb_per_s: 4800
    nvlink: {links: 18, gb_per_s: 900}
    pcie_generation: 5
    pcie_width: 16
    watts: 500
    source: >-
      ID: NVIDIA's open-gpu-kernel-modules README.
      FP16, FP8, INT8, memory size, NVLink rate, PCIe generation and power: ai-dynamo/aiconfigurator. SMs and memory rate: users' reports.
      Not confirmed: FP64, FP32, TF32 and the NVLink count, which are the H20's.
    limits:
      - {benchmark: gemm, metric: sustained, share_warn: 50%, optional: true, source: *rated}
      - {benchmark: memory, metric: bandwidth, share_warn: 75%, source: *rated}
      - {benchmark: nvbandwidth, gpus: 8, metric: bandwidth, where: {test: device_to_device_memcpy_read_ce}, peers: 7%, peers_warn: 3.5%, source: *pairs}
  - id: 10de:2330
    model: H100 SXM
    sms: 132
    rates:
      fp64: {per_clock: 256, mhz: 1980}
      fp32: {per_clock: 256, mhz: 1980}
      tf32: {per_clock: 2048, mhz: 1830}
      fp16: {per_clock: 4096, mhz: 1830}
      bf16: {per_clock: 4096, mhz: 1830}
      fp8: {per_clock: 8192, mhz: 1830}
      int8: {per_clock: 8192, mhz: 1830}
    memory: 80 GB
    memory_gb_per_s: 3350
    nvlink: {links: 18, gb_per_s: 900}
    pcie_generation: 5
    pcie_width: 16
    watts: 700
    source: >-
      ID: NVIDIA's open-gpu-kernel-modules README.
      Datasheet figures second-hand, from stas00/ml-engineering and community tables; per-clock rates and clocks derived from them.
      Recalled, not checked: memory size, PCIe link.
    limits:
      - {benchmark: gemm, metric: sustained, where: {type: fp64}, min: 46.5 TFLOPS, warn: 49.1 TFLOPS, source: &follows "Not calibrated on an H100. It follows from the H200 SXM, which has the same chip and power: fails 10% and warns 5% under the lowest figure there."}
      - {benchmark: gemm, metric: sustained, where: {type: fp32}, min: 44.6 TFLOPS, warn: 47.1 TFLOPS, source: *follows}
      - {benchmark: gemm, metric: sustained, where: {type: tf32}, min: 330 TFLOPS, warn: 349 TFLOPS, source: *follows}
      - {benchmark: gemm, metric: sustained, where: {type: fp16}, min: 605 TFLOPS, warn: 638 TFLOPS, source: *follows}
      - {benchmark: gemm, metric: sustained, where: {type: bf16}, min: 631 TFLOPS, warn: 666 TFLOPS, source: *follows}
      - {benchmark: gemm, metric: sustained, where: {type: fp8}, min: 1125 TFLOPS, warn: 1188 TFLOPS, source: *follows}
      - {benchmark: gemm, metric: sustained, where: {type: int8}, min: 1270 TOPS, warn: 1340 TOPS, source: *follows}
      - {benchmark: memory, metric: bandwidth, where: {kernel: copy}, min: 2610 GB/s, warn: 2755 GB/s, source: &stream "Not calibrated: 90% and 95% of the H100 figure in Azure/AI-benchmarking-guide."}
      - {benchmark: memory, metric: bandwidth, where: {kernel: triad}, min: 2670 GB/s, warn: 2820 GB/s, source: *stream}
      - {benchmark: memory, metric: bandwidth, where: {kernel: read}, share_warn: 80%, source: *rated}
      - {benchmark: memory, metric: bandwidth, where: {kernel: write}, share_warn: 80%, source: *rated}
      - {benchmark: linpack, metric: rate, min: 36.9 TFLOPS, warn: 41.4 TFLOPS, source: "Not calibrated on an H100. It follows from the H200 SXM, with room for slower memory: 10% under its figures at N = 49152 (fail) and N = 90112 (warn)."}
      - {benchmark: nvbandwidth, gpus: 8, metric: bandwidth, where: {test: device_to_device_memcpy_read_ce}, min: 335 GB/s, source: *p2p}
      - {benchmark: nvbandwidth, gpus: 8, metric: bandwidth, where: {test: device_to_device_memcpy_read_ce}, peers: 7%, peers_warn: 3.5%, source: *pairs}
      - {benchmark: nccl-tests, gpus: 8, metric: busbw, where: {collective: all_reduce, size: 8 GiB}, min: 330 GB/s, warn: 431 GB/s, source: &nvls "Not calibrated: 90% of the H200 figure without NVLS in stas00/ml-engineering. It warns under the H200 pass level in Azure/azurehpc-health-checks."}
      - {benchmark: hpl-cuda, metric: rate_per_gpu, min: 36 TFLOPS, warn_only: true, source: *hpl}
      - {benchmark: nccl-tests, gpus: 8, metric: busbw, where: {collective: all_gather, size: 8 GiB}, min: 329 GB/s, warn: 347 GB/s, source: &ring "Not calibrated: 90% and 95% of the mean of six DGX H100s in mit-orcd/orcd-benchmarks."}
      - {benchmark: nccl-tests, gpus: 8, metric: busbw, where: {collective: reduce_scatter, size: 8 GiB}, min: 329 GB/s, warn: 347 GB/s, source: *ring}
      - {benchmark: nccl-tests, gpus: 8, metric: busbw, where: {collective: broadcast, size: 8 GiB}, min: 329 GB/s, warn: 347 GB/s, source: *ring}
      - {benchmark: nccl-tests, gpus: 8, metric: busbw, where: {collective: sendrecv, size: 8 GiB}, min: 329 GB/s, warn: 347 GB/s, source: *ring}
      - {benchmark: nccl-tests, gpus: 8, metric: busbw, where: {collective: alltoall, size: 8 GiB}, min: 313 GB/s, warn: 330 GB/s, source: *ring}
      - {benchmark: hpl-cuda, gpus: 8, metric: rate_per_gpu, min: 39 TFLOPS, warn: 41.2 TFLOPS, source: "Not calibrated: 90% and 95% of the lowest figure for eight H100s, 43.4 TFLOPS in dmonakhov/hpc-benchmarks-efa."}
  - id: 10de:2331
    model: H100 PCIe
    sms: 114
    rates:
      fp64: {per_clock: 256, mhz: 1755}
      fp32: {per_clock: 256, mhz: 1755}
      tf32: {per_clock: 2048, mhz: 1620}
      fp16: {per_clock: 4096, mhz: 1620}
      bf16: {per_clock: 4096, mhz: 1620}
      fp8: {per_clock: 8192, mhz: 1620}
      int8: {per_clock: 8192, mhz: 1620}
    memory: 80 GB
    memory_gb_per_s: 2000
    nvlink: {links: 12, gb_per_s: 600, bridge: true}
    pcie_generation: 5
    pcie_width: 16
    watts: 350
    source: >-
      ID: NVIDIA's open-gpu-kernel-modules README.
      Datasheet figures second-hand, from stas00/ml-engineering and community tables; per-clock rates and clocks derived from them.
      Recalled, not checked: memory size, NVLink, PCIe link.
    limits:
      - {benchmark: gemm, metric: sustained, share_warn: 40%, optional: true, source: *rated}
      - {benchmark: memory, metric: bandwidth, share_warn: 75%, source: *rated}
  - id: 10de:2335
    model: H200 SXM
    sms: 132
    rates:
      fp64: {per_clock: 256, mhz: 1980}
      fp32: {per_clock: 256, mhz: 1980}
      tf32: {per_clock: 2048, mhz: 1830}
      fp16: {per_clock: 4096, mhz: 1830}
      bf16: {per_clock: 4096, mhz: 1830}
      fp8: {per_clock: 8192, mhz: 1830}
      int8: {per_clock: 8192, mhz: 1830}
    memory: 141 GB
    memory_gb_per_s: 4800
    nvlink: {links: 18, gb_per_s: 900}
    pcie_generation: 5
    pcie_width: 16
    watts: 700
    source: >-
      ID: NVIDIA's open-gpu-kernel-modules README.
      Datasheet figures second-hand, from stas00/ml-engineering and community tables; per-clock rates and clocks derived from them.
      Recalled, not checked: memory size, PCIe link.
    limits:
      - {benchmark: gemm, metric: sustained, where: {type: fp64}, min: 46.5 TFLOPS, warn: 49.1 TFLOPS, source: &own "Calibrated with this program on H200 SXM cards in five virtual machines (700 W, driver 580): fails 10% and warns 5% under the lowest figure."}
      - {benchmark: gemm, metric: sustained, where: {type: fp32}, min: 44.6 TFLOPS, warn: 47.1 TFLOPS, source: *own}
      - {benchmark: gemm, metric: sustained, where: {type: tf32}, min: 330 TFLOPS, warn: 349 TFLOPS, source: *own}
      - {benchmark: gemm, metric: sustained, where: {type: fp16}, min: 605 TFLOPS, warn: 638 TFLOPS, source: *own}
      - {benchmark: gemm, metric: sustained, where: {type: bf16}, min: 631 TFLOPS, warn: 666 TFLOPS, source: *own}
      - {benchmark: gemm, metric: sustained, where: {type: fp8}, min: 1125 TFLOPS, warn: 1188 TFLOPS, source: *own}
      - {benchmark: gemm, metric: sustained, where: {type: int8}, min: 1270 TOPS, warn: 1340 TOPS, source: *own}
      - {benchmark: memory, metric: bandwidth, where: {kernel: copy}, min: 3861 GB/s, warn: 4075 GB/s, source: *own}
      - {benchmark: memory, metric: bandwidth, where: {kernel: triad}, min: 3946 GB/s, warn: 4165 GB/s, source: *own}
      - {benchmark: memory, metric: bandwidth, where: {kernel: read}, min: 4141 GB/s, warn: 4371 GB/s, source: *own}
      - {benchmark: memory, metric: bandwidth, where: {kernel: write}, min: 4233 GB/s, warn: 4468 GB/s, source: *own}
      - {benchmark: linpack, metric: rate, min: 41.4 TFLOPS, warn: 43.7 TFLOPS, source: "Calibrated with this program on an H200 SXM (700 W, driver 580): fails 10% and warns 5% under 46.0 TFLOPS at N = 90112. A smaller N is slower."}
      - {benchmark: nvbandwidth, gpus: 8, metric: bandwidth, where: {test: device_to_device_memcpy_read_ce}, min: 335 GB/s, source: *p2p}
      - {benchmark: nvbandwidth, gpus: 8, metric: bandwidth, where: {test: device_to_device_memcpy_read_ce}, peers: 7%, peers_warn: 3.5%, source: *pairs}
      - {benchmark: nccl-tests, gpus: 8, metric: busbw, where: {collective: all_reduce, size: 8 GiB}, min: 330 GB/s, warn: 431 GB/s, source: *nvls}
      - {benchmark: hpl-cuda, metric: rate_per_gpu, min: 36 TFLOPS, warn_only: true, source: *hpl}
      - {benchmark: nccl-tests, gpus: 8, metric: busbw, where: {collective: all_gather, size: 8 GiB}, min: 329 GB/s, warn: 347 GB/s, source: *ring}
      - {benchmark: nccl-tests, gpus: 8, metric: busbw, where: {collective: reduce_scatter, size: 8 GiB}, min: 329 GB/s, warn: 347 GB/s, source: *ring}
      - {benchmark: nccl-tests, gpus: 8, metric: busbw, where: {collective: broadcast, size: 8 GiB}, min: 329 GB/s, warn: 347 GB/s, source: *ring}
      - {benchmark: nccl-tests, gpus: 8, metric: busbw, where: {collective: sendrecv, size: 8 GiB}, min: 329 GB/s, warn: 347 GB/s, source: *ring}
      - {benchmark: nccl-tests, gpus: 8, metric: busbw, where: {collective: alltoall, size: 8 GiB}, min: 313 GB/s, warn: 330 GB/s, source: *ring}
      - {benchmark: hpl-cuda, gpus: 8, metric: rate_per_gpu, min: 41.7 TFLOPS, warn: 44 TFLOPS, source: "Not calibrated: 90% and 95% of the lowest H200 figure, 46.4 TFLOPS in mit-orcd/orcd-benchmarks."}
  - id: 10de:233b
    model: H200 NVL
    sms: 132
    rates:
      fp64: {per_clock: 256, mhz: 1785}
      fp32: {per_clock: 256, mhz: 1785}
      tf32: {per_clock: 2048, mhz: 1545}
      fp16: {per_clock: 4096, mhz: 1545}
      bf16: {per_clock: 4096, mhz: 1545}
      fp8: {per_clock: 8192, mhz: 1545}
      int8: {per_clock: 8192, mhz: 1545}
    memory: 141 GB
    memory_gb_per_s: 4800
    nvlink: {links: 18, gb_per_s: 900, bridge: true}
    pcie_generation: 5
    pcie_width: 16
    watts: 600
    source: >-
      ID: NVIDIA's open-gpu-kernel-modules README.
      Datasheet figures second-hand, from stas00/ml-engineering and community tables; per-clock rates and clocks derived from them.
      Recalled, not checked: FP64, memory size, NVLink, PCIe link.
    limits:
      - {benchmark: gemm, metric: sustained, share_warn: 40%, optional: true, source: *rated}
      - {benchmark: memory, metric: bandwidth, share_warn: 75%, source: *rated}
  - id: 10de:2342
    model: GH200 96GB
    sms: 132
    rates:
      fp64: {per_clock: 256, mhz: 1980}
      fp32: {per_clock: 256, mhz: 1980}
      tf32: {per_clock: 2048, mhz: 1830}
      fp16: {per_clock: 4096, mhz: 1830}
      bf16: {per_clock: 4096, mhz: 1830}
      fp8: {per_clock: 8192, mhz: 1830}
      int8: {per_clock: 8192, mhz: 1830}
    memory: 96 GB
    memory_gb_per_s: 4000
    nvlink: {links: 18, gb_per_s: 900, bridge: true}
    watts: 900
    source: >-
      ID: NVIDIA's open-gpu-kernel-modules README.
      Memory, FP16 and FP8: second-hand, from stas00/ml-engineering. The power is the whole module's.
      Not confirmed: SMs, the other rates and NVLink, which are the H100 SXM's. Most servers leave the links unwired.
      It has no PCIe link here, since data reaches its Grace processor over NVLink-C2C.
    limits:
      - {benchmark: gemm, metric: sustained, share_warn: 50%, optional: true, source: *rated}
      - {benchmark: memory, metric: bandwidth, share_warn: 75%, source: *rated}
  - id: 10de:2348
    model: GH200 144GB
    sms: 132
    rates:
      fp64: {per_clock: 256, mhz: 1980}
      fp32: {per_clock: 256, mhz: 1980}
      tf32: {per_clock: 2048, mhz: 1830}
      fp16: {per_clock: 4096, mhz: 1830}
      bf16: {per_clock: 4096, mhz: 1830}
      fp8: {per_clock: 8192, mhz: 1830}
      int8: {per_clock: 8192, mhz: 1830}
    memory: 144 GB
    memory_gb_per_s: 4900
    nvlink: {links: 18, gb_per_s: 900, bridge: true}
    watts: 900
    source: >-
      ID: NVIDIA's open-gpu-kernel-modules README.
      FP16 and FP8: second-hand, from stas00/ml-engineering, which gives 4800 GB/s. The power is the whole module's.
      Not confirmed: 4900 GB/s (recalled); SMs, the other rates and NVLink, which are the H100 SXM's. Most servers leave the links unwired.
      It has no PCIe link here, since data reaches its Grace processor over NVLink-C2C.
    limits:
      - {benchmark: gemm, metric: sustained, share_warn: 50%, optional: true, source: *rated}
      - {benchmark: memory, metric: bandwidth, share_warn: 75%, source: *rated}
  - id: 10de:2684
    model: RTX 4090
    sms: 128
    rates:
      fp64: {per_clock: 4, mhz: 2520}
      fp32: {per_clock: 256, mhz: 2520}
      tf32: {per_clock: 256, mhz: 2520}
      fp16: {per_clock: 512, mhz: 2520}
      fp16_accumulate: {per_clock: 1024, mhz: 2520}
      bf16: {per_clock: 512, mhz: 2520}
      fp8: {per_clock: 1024, mhz: 2520}
      int8: {per_clock: 2048, mhz: 2520}
    memory: 24 GB
    memory_gb_per_s: 1008
    nvlink: {links: 0}
    pcie_generation: 4
    pcie_width: 16
    watts: 450
    boosts_past_rating: true
    source: >-
      ID: NVIDIA's open-gpu-kernel-modules README.
      Datasheet figures second-hand, from stas00/ml-engineering and community tables; per-clock rates and clocks derived from them.
      Recalled, not checked: FP64, TF32, FP16, BF16 and FP8 with FP32 sums, memory size, PCIe link.
    limits:
      - {benchmark: gemm, metric: sustained, share_warn: 40%, optional: true, source: *rated}
      - {benchmark: memory, metric: bandwidth, share_warn: 65%, source: *rated}
  - id: 10de:2685
    model: RTX 4090 D
    sms: 114
    rates:
      fp64: {per_clock: 4, mhz: 2520}
      fp32: {per_clock: 256, mhz: 2520}
      tf32: {per_clock: 256, mhz: 2520}
      fp16: {per_clock: 512, mhz: 2520}
      fp16_accumulate: {per_clock: 1024, mhz: 2520}
      bf16: {per_clock: 512, mhz: 2520}
      fp8: {per_clock: 1024, mhz: 2520}
      int8: {per_clock: 2048, mhz: 2520}
    memory: 24 GB
    memory_gb_per_s: 1008
    nvlink: {links: 0}
    pcie_generation: 4
    pcie_width: 16
    watts: 425
    boosts_past_rating: true
    source: >-
      ID: NVIDIA's open-gpu-kernel-modules README.
      Second-hand, from community tables; per-clock rates and clocks derived from them.
      Not confirmed: TF32, INT8, FP16 with FP16 sums and the PCIe link, which follow the RTX 4090.
    limits:
      - {benchmark: gemm, metric: sustained, share_warn: 40%, optional: true, source: *rated}
      - {benchmark: memory, metric: bandwidth, share_warn: 65%, source: *rated}
  - id: 10de:26b5
    model: L40
    sms: 142
    rates:
      fp64: {per_clock: 4, mhz: 2490}
      fp32: {per_clock: 256, mhz: 2490}
      tf32: {per_clock: 256, mhz: 2490}
      fp16: {per_clock: 512, mhz: 2490}
      bf16: {per_clock: 512, mhz: 2490}
      fp8: {per_clock: 1024, mhz: 2490}
      int8: {per_clock: 1024, mhz: 2490}
    memory: 48 GB
    memory_gb_per_s: 864
    nvlink: {links: 0}
    pcie_generation: 4
    pcie_width: 16
    watts: 300
    source: >-
      ID: NVIDIA's open-gpu-kernel-modules README.
      Tensor rates, memory and PCIe generation: NVIDIA's TensorRT-LLM. Power: NVIDIA's DCGM. SMs and FP64: community tables.
    limits:
      - {benchmark: gemm, metric: sustained, share_warn: 40%, optional: true, source: *rated}
      - {benchmark: memory, metric: bandwidth, share_warn: 65%, source: *rated}
  - id: 10de:26b9
    model: L40S
    sms: 142
    rates:
      fp64: {per_clock: 4, mhz: 2520}
      fp32: {per_clock: 256, mhz: 2520}
      tf32: {per_clock: 512, mhz: 2520}
      fp16: {per_clock: 1024, mhz: 2520}
      bf16: {per_clock: 1024, mhz: 2520}
      fp8: {per_clock: 2048, mhz: 2520}
      int8: {per_clock: 2048, mhz: 2520}
    memory: 48 GB
    memory_gb_per_s: 864
    nvlink: {links: 0}
    pcie_generation: 4
    pcie_width: 16
    watts: 350
    source: >-
      ID: NVIDIA's open-gpu-kernel-modules README.
      Datasheet figures second-hand, from stas00/ml-engineering and community tables; per-clock rates and clocks derived from them.
      Recalled, not checked: memory size, PCIe link.
    limits:
      - {benchmark: gemm, metric: sustained, share_warn: 40%, optional: true, source: *rated}
      - {benchmark: memory, metric: bandwidth, share_warn: 65%, source: *rated}
  - id: 10de:26ba
    model: L20
    sms: 92
    rates:
      fp64: {per_clock: 4, mhz: 2520}
      fp32: {per_clock: 256, mhz: 2520}
      tf32: {per_clock: 256, mhz: 2520}
      fp16: {per_clock: 512, mhz: 2520}
      bf16: {per_clock: 512, mhz: 2520}
      fp8: {per_clock: 1024, mhz: 2520}
      int8: {per_clock: 1024, mhz: 2520}
    memory: 48 GB
    memory_gb_per_s: 864
    nvlink: {links: 0}
    pcie_generation: 4
    pcie_width: 16
    watts: 350
    source: >-
      ID: NVIDIA's open-gpu-kernel-modules README.
      Tensor rates, memory and PCIe generation: NVIDIA's TensorRT-LLM. Power: NVIDIA's DCGM. SMs: users' reports.
      Not confirmed: FP64 and FP32, which follow the L40.
    limits:
      - {benchmark: gemm, metric: sustained, share_warn: 40%, optional: true, source: *rated}
      - {benchmark: memory, metric: bandwidth, share_warn: 65%, source: *rated}
  - id: 10de:2901
    model: B200 SXM
    sms: 148
    rates:
      fp64: {per_clock: 128, mhz: 1965}
      fp32: {per_clock: 256, mhz: 1965}
      tf32: {per_clock: 4096, mhz: 1860}
      fp16: {per_clock: 8192, mhz: 1860}
      bf16: {per_clock: 8192, mhz: 1860}
      fp8: {per_clock: 16384, mhz: 1860}
      int8: {per_clock: 16384, mhz: 1860}
    memory: 180 GB
    memory_gb_per_s: 7700
    nvlink: {links: 18, gb_per_s: 1800}
    pcie_generation: 5
    pcie_width: 16
    watts: 1000
    source: >-
      ID: NVIDIA's DCGM.
      Datasheet figures second-hand, from stas00/ml-engineering and community tables; per-clock rates and clocks derived from them.
      Recalled, not checked: memory size, PCIe link. Some tables give 80 TFLOPS FP32 and 8000 GB/s.
    limits:
      - {benchmark: gemm, metric: sustained, share_warn: 50%, optional: true, source: *rated}
      - {benchmark: memory, metric: bandwidth, share_warn: 75%, source: *rated}
      - {benchmark: gemm, metric: sustained, where: {type: bf16}, min: 1130 TFLOPS, source: *gross}
      - {benchmark: memory, metric: bandwidth, where: {kernel: triad}, min: 4072 GB/s, source: "Not calibrated: the B200 floor in NVIDIA/DCGM, so it catches only a gross fault."}
      - {benchmark: nvbandwidth, gpus: 8, metric: bandwidth, where: {test: device_to_device_memcpy_read_ce}, peers: 7%, peers_warn: 3.5%, source: *pairs}
      - {benchmark: nccl-tests, gpus: 8, metric: busbw, where: {collective: all_reduce, size: 8 GiB}, min: 754 GB/s, warn_only: true, source: "Not calibrated: 90% of the figure in stas00/ml-engineering, so it only warns."}
      - {benchmark: nccl-tests, gpus: 8, metric: busbw, where: {collective: all_gather, size: 8 GiB}, min: 545 GB/s, warn: 590 GB/s, source: &b200ring "Not calibrated: 80% of the B200's all_reduce without NVLS in stas00/ml-engineering, which these about equal, and 5% less for alltoall."}
      - {benchmark: nccl-tests, gpus: 8, metric: busbw, where: {collective: reduce_scatter, size: 8 GiB}, min: 545 GB/s, warn: 590 GB/s, source: *b200ring}
      - {benchmark: nccl-tests, gpus: 8, metric: busbw, where: {collective: broadcast, size: 8 GiB}, min: 545 GB/s, warn: 590 GB/s, source: *b200ring}
      - {benchmark: nccl-tests, gpus: 8, metric: busbw, where: {collective: alltoall, size: 8 GiB}, min: 515 GB/s, warn: 560 GB/s, source: *b200ring}
      - {benchmark: nccl-tests, gpus: 8, metric: busbw, where: {collective: sendrecv, size: 8 GiB}, min: 365 GB/s, warn: 515 GB/s, source: *sendrecv}
      - {benchmark: hpl-cuda, gpus: 8, metric: rate_per_gpu, min: 20 TFLOPS, warn: 22 TFLOPS, source: "Not calibrated, and no figure is published: 54% of the FP64 rate, where the H100's limit is 58%."}
  - id: 10de:2941
    model: GB200
    sms: 152
    rates:
      fp64: {per_clock: 128, mhz: 2062}
      fp32: {per_clock: 256, mhz: 2062}
      tf32: {per_clock: 4096, mhz: 2010}
      fp16: {per_clock: 8192, mhz: 2010}
      bf16: {per_clock: 8192, mhz: 2010}
      fp8: {per_clock: 16384, mhz: 2010}
      int8: {per_clock: 16384, mhz: 2010}
    memory: 186 GB
    memory_gb_per_s: 8000
    nvlink: {links: 18, gb_per_s: 1800}
    watts: 1200
    source: >-
      ID: NVIDIA's open-gpu-kernel-modules README.
      Clock and power: nvidia-smi output in NVIDIA/k8s-test-infra. FP16, FP8, memory rate and NVLink: ai-dynamo/aiconfigurator. SMs: users' reports.
      Not confirmed: FP64, FP32, TF32 and INT8, which follow the B200; memory size (the driver shows 189471 MiB).
      It has no PCIe link here, since data reaches its Grace processor over NVLink-C2C.
    limits:
      - {benchmark: gemm, metric: sustained, share_warn: 50%, optional: true, source: *rated}
      - {benchmark: memory, metric: bandwidth, share_warn: 75%, source: *rated}
  - id: 10de:2b85
    model: RTX 5090
    sms: 170
    rates:
      fp64: {per_clock: 4, mhz: 2407}
      fp32: {per_clock: 256, mhz: 2407}
      tf32: {per_clock: 256, mhz: 2407}
      fp16: {per_clock: 512, mhz: 2407}
      fp16_accumulate: {per_clock: 1024, mhz: 2407}
      bf16: {per_clock: 512, mhz: 2407}
      fp8: {per_clock: 1024, mhz: 2407}
      int8: {per_clock: 2048, mhz: 2407}
    memory: 32 GB
    memory_gb_per_s: 1792
    nvlink: {links: 0}
    pcie_generation: 5
    pcie_width: 16
    watts: 575
    boosts_past_rating: true
    source: >-
      ID: NVIDIA's open-gpu-kernel-modules README.
      Second-hand, from NVIDIA's RTX Blackwell whitepaper and community tables; per-clock rates and clocks derived from them.
      Not confirmed: TF32, INT8, FP16 with FP16 sums, PCIe link.
    limits:
      - {benchmark: gemm, metric: sustained, share_warn: 40%, optional: true, source: *rated}
      - {benchmark: memory, metric: bandwidth, share_warn: 65%, source: *rated}
  - id: 10de:2bb1
    model: RTX PRO 6000 Blackwell Workstation Edition
    sms: 188
    rates:
      fp64: {per_clock: 4, mhz: 2617}
      fp32: {per_clock: 256, mhz: 2617}
      tf32: {per_clock: 512, mhz: 2617}
      fp16: {per_clock: 1024, mhz: 2617}
      bf16: {per_clock: 1024, mhz: 2617}
      fp8: {per_clock: 2048, mhz: 2617}
      int8: {per_clock: 2048, mhz: 2617}
    memory: 96 GB
    memory_gb_per_s: 1792
    nvlink: {links: 0}
    pcie_generation: 5
    pcie_width: 16
    watts: 600
    boosts_past_rating: true
    source: >-
      ID: NVIDIA's open-gpu-kernel-modules README.
      SMs, FP64, FP32, memory, PCIe generation and power: second-hand, from the press and community tables.
      Not confirmed: the tensor rates, which are the Server Edition's for each clock cycle.
    limits:
      - {benchmark: gemm, metric: sustained, share_warn: 40%, optional: true, source: *rated}
      - {benchmark: memory, metric: bandwidth, share_warn: 65%, source: *rated}
  - id: 10de:2bb4
    model: RTX PRO 6000 Blackwell Max-Q Workstation Edition
    sms: 188
    rates:
      fp64: {per_clock: 4, mhz: 2280}
      fp32: {per_clock: 256, mhz: 2280}
      tf32: {per_clock: 512, mhz: 2280}
      fp16: {per_clock: 1024, mhz: 2280}
      bf16: {per_clock: 1024, mhz: 2280}
      fp8: {per_clock: 2048, mhz: 2280}
      int8: {per_clock: 2048, mhz: 2280}
    memory: 96 GB
    memory_gb_per_s: 1792
    nvlink: {links: 0}
    pcie_generation: 5
    pcie_width: 16
    watts: 300
    boosts_past_rating: true
    source: >-
      ID: NVIDIA's open-gpu-kernel-modules README.
      SMs, FP64, memory and power: second-hand, from the press and community tables.
      Not confirmed: the tensor rates, which are the Server Edition's for each clock cycle; PCIe link.
    limits:
      - {benchmark: gemm, metric: sustained, share_warn: 40%, optional: true, source: *rated}
      - {benchmark: memory, metric: bandwidth, share_warn: 65%, source: *rated}
  - id: 10de:2bb5
    model: RTX PRO 6000 Blackwell Server Edition
    sms: 188
    rates:
      fp64: {per_clock: 4, mhz: 2430}
      fp32: {per_clock: 256, mhz: 2430}
      tf32: {per_clock: 512, mhz: 2430}
      fp16: {per_clock: 1024, mhz: 2430}
      bf16: {per_clock: 1024, mhz: 2430}
      fp8: {per_clock: 2048, mhz: 2430}
      int8: {per_clock: 2048, mhz: 2430}
    memory: 96 GB
    memory_gb_per_s: 1597
    nvlink: {links: 0}
    pcie_generation: 5
    pcie_width: 16
    watts: 600
    source: >-
      ID: NVIDIA's open-gpu-kernel-modules README.
      Clock, BF16, FP8, INT8, PCIe link and power: ai-dynamo/aiconfigurator. SMs and memory rate: quotations of its datasheet.
      Not confirmed: FP64, TF32. FP32 is quoted as 120 TFLOPS. Some tables give the Workstation Edition's 1792 GB/s.
    limits:
      - {benchmark: gemm, metric: sustained, share_warn: 40%, optional: true, source: *rated}
      - {benchmark: memory, metric: bandwidth, share_warn: 65%, source: *rated}
  - id: 10de:3182
    model: B300 SXM
    sms: 148
    rates:
      fp64: {per_clock: 4, mhz: 2032}
      fp32: {per_clock: 256, mhz: 2032}
      tf32: {per_clock: 4096, mhz: 1860}
      fp16: {per_clock: 8192, mhz: 1860}
      bf16: {per_clock: 8192, mhz: 1860}
      fp8: {per_clock: 16384, mhz: 1860}
      int8: {per_clock: 512, mhz: 2032}
    memory: 288 GB
    memory_gb_per_s: 7750
    nvlink: {links: 18, gb_per_s: 1800}
    pcie_generation: 6
    pcie_width: 16
    watts: 1100
    source: >-
      ID: NVIDIA's open-gpu-kernel-modules README.
      FP16, FP8, INT8, memory, NVLink, PCIe generation and power: ai-dynamo/aiconfigurator. SMs: users' reports. FP64: glennklockwood.com.
      FP64 and INT8 are far below the B200's. Not confirmed: FP32, TF32, the highest clock.
    limits:
      - {benchmark: gemm, metric: sustained, share_warn: 50%, optional: true, source: *rated}
      - {benchmark: memory, metric: bandwidth, share_warn: 75%, source: *rated}
      - {benchmark: nvbandwidth, gpus: 8, metric: bandwidth, where: {test: device_to_device_memcpy_read_ce}, peers: 7%, peers_warn: 3.5%, source: *pairs}
  - id: 10de:31c2
    model: GB300
    sms: 152
    rates:
      fp64: {per_clock: 4, mhz: 2070}
      fp32: {per_clock: 256, mhz: 2070}
      tf32: {per_clock: 4096, mhz: 2010}
      fp16: {per_clock: 8192, mhz: 2010}
      bf16: {per_clock: 8192, mhz: 2010}
      fp8: {per_clock: 16384, mhz: 2010}
      int8: {per_clock: 524, mhz: 2070}
    memory: 288 GB
    memory_gb_per_s: 8000
    nvlink: {links: 18, gb_per_s: 1800}
    watts: 1400
    source: >-
      ID: NVIDIA's open-gpu-kernel-modules README.
      Clock and power: nvidia-smi output in NVIDIA/k8s-test-infra. FP16, FP8, INT8, memory rate and NVLink: ai-dynamo/aiconfigurator. SMs: users' reports.
      Not confirmed: FP64, FP32 and TF32, which follow the B300; memory size (the driver shows 284208 MiB).
      It has no PCIe link here, since data reaches its Grace processor over NVLink-C2C.
    limits:
      - {benchmark: gemm, metric: sustained, share_warn: 50%, optional: true, source: *rated}
      - {benchmark: memory, metric: bandwidth, share_warn: 75%, source: *rated}
npus:
  - id: 19e5:d500
    model: Ascend 310P
    source: "ID: Huawei's hicann/driver. No rate is confirmed."
  - id: 19e5:d802
    model: Ascend 910B
    fp16_tflops: 320
    int8_tops: 640
    memory: 64 GB
    link_gb_per_s: 392
    watts: 400
    source: >-
      ID: recalled. Figures second-hand, from Arthur Chiao's GPU data sheets; no Huawei datasheet was found.
      Sub-models share the ID and differ (FP16 is quoted from 256 to 376), so each has its own row.
  - id: 19e5:d802
    model: Ascend 910B1
    chip: 910B1
    cores: 24
    mhz: 1850
    fp16_tflops: 386
    int8_tops: 772
    memory: 64 GB
    memory_gb_per_s: 1600
    link_gb_per_s: 392
    peer_gb_per_s: 28
    source: &derived >-
      Cores, clock and memory: Huawei's hicann/runtime. Memory and link rates: Huawei's Ascend/msmodeling.
      Not confirmed: FP16, which is cores × clock × 8704 as on the 910B2 and 910B3, and INT8, which is twice that.
  - id: 19e5:d802
    model: Ascend 910B2
    chip: 910B2
    cores: 24
    mhz: 1800
    fp16_tflops: 376
    int8_tops: 752
    memory: 64 GB
    memory_gb_per_s: 1600
    link_gb_per_s: 392
    peer_gb_per_s: 28
    source: &modelled >-
      Cores, clock and memory: Huawei's hicann/runtime. FP16, memory and link rates: Huawei's Ascend/msmodeling.
      INT8 is taken as twice FP16.
  - id: 19e5:d802
    model: Ascend 910B2C
    chip: 910B2C
    cores: 24
    mhz: 1800
    fp16_tflops: 376
    int8_tops: 752
    memory: 64 GB
    memory_gb_per_s: 1600
    link_gb_per_s: 392
    peer_gb_per_s: 28
    source: *modelled
  - id: 19e5:d802
    model: Ascend 910B3
    chip: 910B3
    cores: 20
    mhz: 1800
    fp16_tflops: 313
    int8_tops: 626
    memory: 64 GB
    memory_gb_per_s: 1600
    link_gb_per_s: 392
    peer_gb_per_s: 28
    source: *modelled
  - id: 19e5:d802
    model: Ascend 910B4
    chip: 910B4
    cores: 20
    mhz: 1500
    fp16_tflops: 261
    int8_tops: 522
    memory: 32 GB
    memory_gb_per_s: 800
    link_gb_per_s: 392
    peer_gb_per_s: 28
    source: *derived
  - id: 19e5:d803
    model: Ascend A3 910C
    memory: 64 GB
    link_gb_per_s: 392
    source: "ID: Huawei's hicann/driver. Memory and link rate: Huawei's Ascend/msmodeling."
  - id: 19e5:d803
    model: Ascend A3 9391/9392
    cores: 24
    mhz: 1850
    fp16_tflops: 386
    int8_tops: 772
    memory: 64 GB
    memory_gb_per_s: 1600
    link_gb_per_s: 392
    peer_gb_per_s: 196
    source: *derived
  - id: 19e5:d803
    model: Ascend A3 9381/9382
    cores: 24
    mhz: 1800
    fp16_tflops: 376
    int8_tops: 752
    memory: 64 GB
    memory_gb_per_s: 1600
    link_gb_per_s: 392
    peer_gb_per_s: 196
    source: *modelled
  - id: 19e5:d803
    model: Ascend A3 9372
    cores: 20
    mhz: 1800
    fp16_tflops: 313
    int8_tops: 626
    memory: 64 GB
    memory_gb_per_s: 1600
    link_gb_per_s: 392
    peer_gb_per_s: 196
    source: *derived
  - id: 19e5:d803
    model: Ascend A3 9362
    cores: 20
    mhz: 1500
    fp16_tflops: 261
    int8_tops: 522
    memory: 64 GB
    memory_gb_per_s: 1600
    link_gb_per_s: 392
    peer_gb_per_s: 196
    source: *derived
infiniband:
  - {name: EDR, lane_gbit_per_s: 25, source: "Recalled from the InfiniBand Trade Association's roadmap: 100 Gb/s on four lanes."}
  - {name: HDR, lane_gbit_per_s: 50, source: "Recalled from the InfiniBand Trade Association's roadmap: 200 Gb/s on four lanes."}
  - {name: NDR, lane_gbit_per_s: 100, source: "Recalled from the InfiniBand Trade Association's roadmap: 400 Gb/s on four lanes."}
  - {name: XDR, lane_gbit_per_s: 200, source: "Recalled from the InfiniBand Trade Association's roadmap: 800 Gb/s on four lanes."}
pcie:
  - {generation: 3, lane_gbit_per_s: 7.877, source: "Recalled from PCI-SIG's specification: 8 GT/s, 128b/130b coding."}
  - {generation: 4, lane_gbit_per_s: 15.754, source: "Recalled from PCI-SIG's specification: 16 GT/s, 128b/130b coding."}
  - {generation: 5, lane_gbit_per_s: 31.508, source: "Recalled from PCI-SIG's specification: 32 GT/s, 128b/130b coding."}
  - {generation: 6, lane_gbit_per_s: 60.5, source: "Recalled from PCI-SIG's specification: 64 GT/s, 242 bytes of each 256-byte flit."}
