"""Picks a kernel's instructions out of LLVM's assembly."""

import re

_COMMENTS = {"x86_64": re.compile(r"#.*"), "aarch64": re.compile(r"(//|;).*")}
_LABEL = re.compile(r'\s*("[^"]*"|[\w.$@]+):')
_LOCAL_LABEL = re.compile(r"\.?L|ltmp|\d")
# TVM puts these into every module, and they are no part of the kernel. With +fullfp16 the conversions hold
# an `fmov` of a half, and with AVX the routine that raises an error clears its stack with a ymm register.
_TVMS_OWN = re.compile(r"_+(trunc[sd]fhf2|extendhfsf2|gnu_[fh]2[fh]_ieee|tvm_set_raised_\d+)")


def instructions(arch: str, assembly: str) -> list[str]:
    """Return each distinct instruction, with single spaces, and without labels, directives or comments."""
    found: dict[str, None] = {}
    ours = True
    for line in assembly.splitlines():
        if label := _LABEL.match(line):
            line = line[label.end() :]
            if not _LOCAL_LABEL.match(label[1]):
                ours = not _TVMS_OWN.fullmatch(label[1])
        words = _COMMENTS[arch].sub("", line).split()
        if ours and words and not words[0].startswith("."):
            found[" ".join(words)] = None
    return list(found)
