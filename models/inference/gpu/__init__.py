"""Running on an NVIDIA GPU: engines, their cache, and their check against the CPU."""
