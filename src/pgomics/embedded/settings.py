"""The server's configuration: sized to the machine, for few sessions and large queries.

Nothing here weakens durability. `ALTER SYSTEM` overrides any of it.
"""

import os
import shutil
from pathlib import Path

_MB = 1 << 20
_CONTAINER_MEMORY_LIMITS = (
    Path("/sys/fs/cgroup/memory.max"),
    Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"),
)


def tuned_settings(memory_mb: int, cores: int) -> dict[str, str | int | float]:
    return {
        "shared_buffers": f"{min(memory_mb // 8, 2048)}MB",
        "effective_cache_size": f"{memory_mb // 2}MB",
        "work_mem": f"{max(min(memory_mb // 64, 256), 4)}MB",
        "maintenance_work_mem": f"{min(memory_mb // 16, 1024)}MB",
        "temp_buffers": f"{max(min(memory_mb // 64, 256), 8)}MB",
        "wal_buffers": "64MB",
        # A bulk write is a third faster if the WAL writer keeps up and writes each file once.
        "wal_writer_delay": "10ms",
        "wal_init_zero": "off",
        "max_wal_size": "4GB",
        "checkpoint_timeout": "15min",
        "random_page_cost": 1.1,
        "max_worker_processes": cores + 8,
        "max_parallel_workers": cores,
        "max_parallel_workers_per_gather": min(cores, 8),
        # Generated queries have thousands of expressions, which take longer to compile than to run.
        "jit": "off",
        # A client that was killed should not leave its analysis running.
        "client_connection_check_interval": "1s",
    }


def configuration_text() -> str:
    settings = tuned_settings(_memory_mb(), _cores())
    # Containers give /dev/shm 64 MB, which one parallel hash join fills.
    if os.path.isdir("/dev/shm") and shutil.disk_usage("/dev/shm").total < 1024 * _MB:
        settings["dynamic_shared_memory_type"] = "sysv"
    lines = (f"{name} = '{value}'\n" for name, value in settings.items())
    return "# Rewritten at each start; use ALTER SYSTEM.\n" + "".join(lines)


def _memory_mb() -> int:
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = (path.read_text().strip() for path in _CONTAINER_MEMORY_LIMITS if path.exists())
    return min([physical, *(int(limit) for limit in limits if limit.isdigit())]) // _MB


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
