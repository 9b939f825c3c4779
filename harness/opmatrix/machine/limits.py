"""The CPU quota and memory limit of this process's cgroups, version 1 or 2."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath


def usable_cores(allowed: int, root: Path = Path("/")) -> int:
    """Return `allowed`, or fewer cores if a quota says so. A fraction rounds down, but not to zero."""
    cores = [allowed]
    for folder in _folders(root, "cpu"):
        match _words(folder / "cpu.max") or _words(folder / "cpu.cfs_quota_us", folder / "cpu.cfs_period_us"):
            case [quota, period] if quota.isdigit():
                cores.append(int(quota) // int(period))
    return max(1, min(cores))


def usable_memory(physical: int, root: Path = Path("/")) -> int:
    limits = [
        int(word)
        for folder in _folders(root, "memory")
        for word in _words(folder / "memory.max", folder / "memory.limit_in_bytes")
        if word.isdigit()
    ]
    return min([physical, *limits])


def _folders(root: Path, controller: str) -> Iterator[Path]:
    """Yield the folders of this process's cgroup and its ancestors, any of which may hold the limit."""
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = PurePosixPath(path.lstrip("/"))
            for each in (group, *group.parents):
                yield root / "sys/fs/cgroup" / controllers / each


def _words(*paths: Path) -> list[str]:
    return [word for path in paths for word in _text(path).split()]


def _text(path: Path) -> str:
    with suppress(OSError):
        return path.read_text()
    return ""
