"""Model workloads: a Llama-shaped model with seeded random weights. They need only PyTorch."""
