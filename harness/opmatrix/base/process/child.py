"""The main loop of a worker process, which calls the functions of one module for its owner."""

import faulthandler
import gc
import os
import signal
import sys
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection

from opmatrix.base.errors import InputError
from opmatrix.base.process import clock
from opmatrix.base.process.bytecode import restart_if_stale
from opmatrix.base.process.importing import Withholder, import_module
from opmatrix.base.process.notes import keep_notes


def serve(channel: Connection, notes: int | None) -> None:
    # In its own process group, the worker can be killed with all that a kernel starts, and gets no Ctrl-C.
    if os.getpgrp() != os.getpid():
        os.setpgid(0, 0)
    if notes is None:
        faulthandler.enable()
        faulthandler.register(signal.SIGTERM, chain=True)
    else:
        keep_notes(notes)
    channel.send(("returned", os.getpid()))
    clock.report_to(channel.send)
    module, python_path = channel.recv()
    sys.path[:] = python_path or sys.path
    sys.meta_path.insert(0, Withholder())
    with suppress(Exception):  # the first call tries again, and reports it
        import_module(module)
    while True:
        function, arguments = channel.recv()
        try:
            reply = ("returned", getattr(import_module(module), function)(*arguments))
        except InputError as error:
            reply = ("refused", error)
        except BaseException as error:  # a kernel's sys.exit() must not end the worker
            reply = ("raised", (f"{type(error).__name__}: {error}".strip(), _user_traceback(error)))
        sys.stdout.flush()
        sys.stderr.flush()
        channel.send(reply)


def _user_traceback(error: BaseException) -> str:
    """Format a traceback from its first frame outside the harness, or whole if it has no such frame."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    names = [frame.f_globals.get("__name__", "") for frame in frames]
    ours = [name == __name__ or (name.startswith("opmatrix.") and ".ops." not in name) for name in names]
    start = ours.index(False) if False in ours else 0
    return "".join(traceback.format_list(traceback.extract_tb(error.__traceback__)[start:]))


if __name__ == "__main__":
    restart_if_stale()
    gc.set_threshold(20_000)  # by default, collections take a tenth of the time of importing PyTorch
    os.set_inheritable(descriptor := int(sys.argv[1]), False)
    try:
        serve(Connection(descriptor), int(sys.argv[2]) if sys.argv[2:] else None)
    except (EOFError, ConnectionError, KeyboardInterrupt):
        sys.exit(0)
