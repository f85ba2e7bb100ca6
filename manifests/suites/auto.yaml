name: auto
description: Tests whatever hardware it finds. It checks no order and sets no speed limit.
benchmarks:
  - use: gemm
    when: gpu
