"""Shortens the header of OpenCL's built-in functions, which PoCL parses anew for every program.

The header has some 15,000 declarations, and takes longer than all the rest of a small kernel's build. PoCL
skips it if its guard is defined. The program then starts with PoCL's own copy, less the functions that the
program doesn't name. Every overload of the others remains, so the machine code is the same.
"""

import functools
import re
from pathlib import Path

from opmatrix.backends.tvm.reuse import loaded

_GUARD = "_OPENCL_H_"
SKIP = f"-D{_GUARD}"
"""The build option that goes with a program from `with_own_header`."""

# PoCL has included opencl-c-base.h already.
_NEEDLESS = re.compile(r'/\*.*?\*/|//[^\n]*|#include "opencl-c-base\.h"', re.DOTALL)
_DECLARATION = re.compile(r"^([\w ]+ __ovld [\w ]*?(\w+) ?\([^;#]*\);\n)", re.MULTILINE)


def with_own_header(text: str) -> str | None:
    """Return the program with the declarations that it needs, or None if PoCL's header isn't found."""
    if not (pieces := _pieces()):
        return None
    named = set(re.findall(r"\w+", text))
    triples = zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True)
    kept = "".join(declaration + after if name in named else after for declaration, name, after in triples)
    return f"#undef {_GUARD}\n{pieces[0]}{kept}\n#line 1\n{text}"


@functools.cache
def _pieces() -> list[str]:
    """Split the header into its start and then, for each declaration, its text, its name and what follows."""
    libraries = [Path(each) for each in loaded.library_files() if Path(each).name.startswith("libpocl.so")]
    places = (
        each.parent / up / "share/pocl/include/opencl-c.h" for each in libraries for up in ("..", "../..")
    )
    if len(libraries) != 1 or not (header := next(filter(Path.exists, places), None)):
        return []
    return _DECLARATION.split(_NEEDLESS.sub("", header.read_text()))
