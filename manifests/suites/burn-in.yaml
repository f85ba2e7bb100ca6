name: burn-in
description: Loads all GPUs, CPUs and DRAM together for 24 hours, and tests the memory before and after. It checks no order.
table_limits: true
benchmarks:
  - use: host-memory-test
    with: {duration: 10m}
  - use: memory
    limits:
      - &alike
        metric: bandwidth
        peers: 10%
        peers_warn: 5%
        source: "Not calibrated: the 7% and 3.5% outlier levels in Azure/ai-infrastructure-on-azure, widened for any kind of host."
  - use: soak
    with: {duration: 24h, host: true}
    limits:
      - {<<: *alike, metric: rate}
      - {metric: rate_kept, min: 95%, warn_only: true, source: "Not calibrated, so it only warns."}
  - use: sm
    with: {duration: 30s}
  - use: memory
    name: memory-after
    limits: [*alike]
