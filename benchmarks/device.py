"""Where the benchmarks run, and how much memory they take there."""

import resource
import sys

import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
DTYPE = torch.bfloat16 if DEVICE == "cuda" else torch.float32


def peak_gb() -> float:
    """The most memory that this process has held, on the GPU if there is one."""
    if DEVICE == "cuda":
        return torch.cuda.max_memory_allocated() / 1e9
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_per_unit / 1e9
