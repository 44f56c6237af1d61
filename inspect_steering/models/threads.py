"""Handing the CPU's cores from one thread to another."""

import ctypes
import sys

OMP_PAUSE_SOFT = 1


def release_helper_threads() -> None:
    """End the OpenMP threads that torch keeps for this thread. They start again when it needs them.

    Each thread that has run torch keeps helpers of its own. With more of them than cores, GNU OpenMP puts all to
    sleep between operations, and small ones take over twice as long.
    """
    import torch

    # Torch loads its OpenMP library for the whole process.
    if sys.platform == "linux" and torch.backends.openmp.is_available():
        getattr(ctypes.CDLL(None), "omp_pause_resource_all", lambda kind: None)(OMP_PAUSE_SOFT)
