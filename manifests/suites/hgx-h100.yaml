name: hgx-h100
description: Accepts a server with 8 H100 SXM GPUs, 8 InfiniBand ports of 400 Gb/s and 2 TiB of memory.
# Prerequisites, health and the network's configuration are read from the host, and need no entry.
expect:
  gpu: {model: H100 SXM, count: 8}
  rdma:
    - {ports: 8, link: infiniband, rate: 400 Gb/s}
  memory: 2 TiB
table_limits: true
benchmarks:
  # Compute and memory
  - use: host-memory
    limits:
      - metric: bandwidth
        where: {kernel: triad}
        peers: 20%
        peers_warn: 10%
        source: "Not calibrated: one memory channel of eight is 12.5% of a socket's rate."
      - metric: bandwidth
        where: {kernel: triad}
        share: 35%
        share_warn: 45%
        optional: true
        source: "Not calibrated: a triad that writes through the cache should reach 50% to 65% of the DIMMs' channels."
  - use: host-memory-test
  - use: host-gemm
  - use: gemm
    with: {types: [all]}
    limits:
      - &alike
        metric: sustained
        peers: 7%
        peers_warn: 3.5%
        source: The outlier levels in Azure/ai-infrastructure-on-azure.
  - use: sm
  - use: memory
    limits:
      - {<<: *alike, metric: bandwidth}
      - metric: transfer
        min: 43.6 GB/s
        warn: 46 GB/s
        peers: 20%
        peers_warn: 10%
        source: Calibrated with this program on the Gen5 x16 link of H200 SXM cards in virtual machines, at 48.5 to 55 GB/s. One more such machine gave only 41 to 44 from the host.
  - use: nvbandwidth
    with:
      tests: [host_to_device_memcpy_ce, device_to_host_memcpy_ce, device_to_device_memcpy_read_ce, device_to_device_memcpy_write_ce]
    limits:
      - &host
        metric: bandwidth
        where: {test: host_to_device_memcpy_ce}
        min: 42.3 GB/s
        warn: 44.6 GB/s
        source: Calibrated on the Gen5 x16 link of H200 SXM cards in virtual machines, at 47 to 52 GB/s from the host.
      - {<<: *host, where: {test: device_to_host_memcpy_ce}}
      - {<<: *alike, metric: bandwidth, where: {test: device_to_device_memcpy_write_ce}}

  # Drives
  - use: disk-read
    when: drive
    limits:
      - metric: sequential
        share_warn: 15%
        optional: true
        source: "Not calibrated. It only warns, since healthy drives fill very different shares of their links."

  # RDMA, on the ordered ports
  - use: perftest
    with: {tests: [write_bw, read_bw, write_lat], directions: [one-way]}
    limits:
      - &port {metric: bandwidth, where: {test: write_bw}, share: 90%, source: The pass level in Mellanox/ngc_multinode_perf.}
      - {<<: *port, where: {test: read_bw}}
      - metric: latency
        max: 2.5 µs
        warn_only: true
        source: The level in Mellanox/ngc_multinode_perf, whose author calls it rough, so it only warns.
  - use: perftest-cuda
    with: {tests: [write_bw], directions: [one-way]}
    limits:
      - {<<: *port, source: "The GPUDirect pass level in Azure/azurehpc-health-checks, for A100 and H200."}

  # Collectives. The GPU's row in the hardware table has the limits of all but all_reduce, and those of HPL.
  - use: nccl-tests
    limits:
      - metric: busbw
        where: {collective: all_reduce, size: 8 GiB}
        min: 430 GB/s
        warn: 460 GB/s
        source: The pass levels in Azure/azurehpc-health-checks for H200 (431) and H100 (460), at 16 GiB. They need NVLS.
  - use: nccl-tests
    name: nccl-adapters
    table_limits: false
    with: {force_network: true, collectives: [all_reduce]}
    limits:
      - metric: busbw
        where: {size: 8 GiB}
        min: 18 GB/s
        warn: 40 GB/s
        optional: true
        source: "Not calibrated: it fails at the level for 200 Gb/s in Azure/azurehpc-health-checks, and warns at the one that it once had for 400 Gb/s."

  - use: hpl-cuda

  - use: soak
    with: {duration: 5m, host: true}
    limits:
      - {<<: *alike, metric: rate}
      - metric: rate
        share: 75%
        share_warn: 82%
        optional: true
        source: "An H200's soak reaches about 90% of its GEMM. The levels under that are not calibrated."
      - {metric: rate_kept, min: 95%, warn_only: true, source: "Not calibrated, so it only warns."}

cluster:
  - use: tcp
  - use: leaf-switches
  - use: perftest
    with: {tests: [write_bw, write_lat]}
    limits:
      - *port
      - metric: latency
        max: 10 µs
        warn_only: true
        source: The level for 400 Gb/s in scitix/sichek, which gives no message size, so it only warns.
  - use: perftest-cuda
    limits:
      - {<<: *port, source: "The GPUDirect pass level in Azure/azurehpc-health-checks, for A100 and H200."}
  - use: nccl-tests
    with: {collectives: [all_reduce]}
    limits:
      - metric: busbw
        where: {collective: all_reduce, size: 8 GiB}
        min: 340 GB/s
        warn: 370 GB/s
        source: "Not calibrated: 85% of eight ports of 400 Gb/s. Together AI is quoted as expecting about 370 GB/s."
  - use: hpl-cuda
    limits:
      - metric: rate_per_gpu
        min: 36 TFLOPS
        warn_only: true
        source: The low end for H100 systems in the Top500, after glennklockwood.com. It is no pass level, so it only warns.
