name: auto
description: Tests whatever hardware it finds. It checks no order and sets no speed limit.
benchmarks:
  - use: host-memory
  - use: host-gemm
  - use: host-tcp
  - use: gemm
    when: gpu
