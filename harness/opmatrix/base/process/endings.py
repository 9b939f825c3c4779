"""Makes a hung process show its stack, and describes how a process ended."""

import signal
import time
from contextlib import suppress


def ask_for_stacks(pid: int) -> None:
    """Send SIGTERM to a worker and then to its launcher, if it has one. Each writes its stack and dies."""
    import psutil  # it is slow to import, and seldom needed

    with suppress(psutil.Error):
        worker = psutil.Process(pid)
        for process in (worker, *worker.children()[:1]):
            process.terminate()
            deadline = time.monotonic() + 1
            with suppress(psutil.NoSuchProcess):
                while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                    time.sleep(0.01)


def ending(status: int) -> str:
    """Say in words how a process ended, from a status as `subprocess` gives it."""
    if status >= 0:
        return f"exited with status {status}"
    name = signal.Signals(-status).name if -status in set(signal.Signals) else f"signal {-status}"
    return f"was killed by {name} ({signal.strsignal(-status)})"
