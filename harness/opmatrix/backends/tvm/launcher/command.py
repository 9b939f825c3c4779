"""The command that starts a launcher."""

from collections.abc import Sequence
from pathlib import Path

from opmatrix.backends.tvm.launcher.compiler import system_root


def launcher_command(launcher: bytes, folder: Path, arch: str, emulator: Sequence[str]) -> list[str]:
    """Write the launcher into a folder, and return its command. The folder can be deleted once it runs."""
    program = folder / "launcher"
    program.write_bytes(launcher)
    program.chmod(0o700)
    return [*emulator, "-L", str(system_root(arch)), str(program)] if emulator else [str(program)]
