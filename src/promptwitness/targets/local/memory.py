"""How much memory a device has free."""

import ctypes
import platform
from pathlib import Path

import psutil
import torch

_CONTAINER = Path("/sys/fs/cgroup/memory.max")


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        unused = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return int(torch.cuda.mem_get_info(device)[0] + unused)
    if device.type == "mps":
        return int(torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory())
    free: int = psutil.virtual_memory().available
    # A container sees its host's memory, and is killed without warning when it passes its own limit.
    if _CONTAINER.exists() and (limit := _CONTAINER.read_text().strip()).isdigit():
        return min(free, int(limit) - int(psutil.Process().memory_info().rss))
    return free


def hand_back() -> None:
    """Return freed memory to the system.

    glibc keeps it otherwise, gigabytes of it in a long run. It then counts as taken, and batches shrink.
    """
    if platform.system() == "Linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)


def ran_out(error: BaseException) -> bool:
    """Whether an error is a lack of memory. Only CUDA has an exception of its own for that."""
    message = str(error)
    return isinstance(error, MemoryError) or "out of memory" in message or "can't allocate memory" in message
