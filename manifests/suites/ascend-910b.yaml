name: ascend-910b
description: Accepts the inventory, health and links of a server with 8 Ascend 910B NPUs. NPU compute is not tested unless you add it.
expect:
  npu: {model: Ascend 910B, count: 8, rate: 200 Gb/s}
benchmarks:
  - use: host-memory
  - use: host-memory-test
  - use: host-gemm
  - use: disk-read
    when: drive
    limits:
      - metric: sequential
        share_warn: 15%
        optional: true
        source: "Not calibrated. It only warns, since healthy drives fill very different shares of their links."
  # The NPUs' own ports are no RDMA devices of the host, so there may be no port to measure.
  - use: perftest-ascend
    with: {directions: [one-way], skip_uncabled: true}
    limits: &ports
      - metric: bandwidth
        where: {test: write_bw}
        share_warn: 90%
        peers: 20%
        peers_warn: 7%
        optional: true
        source: "Not calibrated, and no figure is published for Ascend: the share is the pass level in Mellanox/ngc_multinode_perf, and only warns."
cluster:
  - use: tcp
  - use: perftest-ascend
    with: {skip_uncabled: true}
    limits: *ports
