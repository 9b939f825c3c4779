"""Names the cause of an illegal instruction."""

from collections.abc import Set

from opmatrix.base.process.recorder import WorkerRecord
from opmatrix.machine.feature_words import features_in, readable_features
from opmatrix.machine.needs import listed


def illegal_instruction(record: WorkerRecord, arch: str, needs: Set[str]) -> str:
    """Explain a SIGILL, or return "" if there was none.

    `needs` holds the CPU features that were declared. The instruction may need one that wasn't.
    """
    feature: str | None = ""
    if record.instruction:
        family, feature = _x86(record.instruction) if arch == "x86_64" else _aarch64(record.instruction)
        seen = f"illegal instruction: the bytes {record.instruction.hex(' ')} start {family}"
    elif "Fatal Python error: Illegal instruction" in record.stacks:  # under QEMU, only faulthandler runs
        seen = "illegal instruction: its bytes weren't recorded, so it may be a trap or an instruction"
    else:
        return ""
    if feature is None:
        return f"{seen}, so no CPU feature is missing; look for a failed assertion or undefined behaviour"
    had = features_in(arch, record.feature_words) if record.feature_words else readable_features(arch)
    if not (missing := ({*needs, feature} & readable_features(arch)) - had):
        return f"{seen} that this CPU lacks; build for this CPU, or say what the code needs with 'requires'"
    remedy = "build for that CPU, or say what the code needs with 'requires'"
    if missing <= needs:
        names = listed(missing).replace(" ", "")
        remedy = f"if an emulator or a virtual machine hides them, set OPMATRIX_DISABLE_FEATURES={names}"
    return f"{seen}. The code needs {listed(missing)}, which the CPU that ran it lacks; {remedy}"


def _x86(code: bytes) -> tuple[str, str | None]:
    """Return an instruction's family, and the feature that the whole family needs, or `None` for a trap."""
    if code.startswith((b"\x0f\x0b", b"\x0f\xb9")):
        return "a trap that the compiler put there", None
    if code[0] == 0x62:
        return "an AVX-512 instruction", "avx512f"
    if code[0] in b"\xc4\xc5":
        return "an instruction of AVX or of a later extension", "avx"
    return "an instruction", ""


def _aarch64(code: bytes) -> tuple[str, str | None]:
    word = int.from_bytes(code, "little")
    group = word >> 25 & 0b1111
    if word >> 16 == 0:
        return "a trap that the compiler put there", None
    if group == 0b0010:
        return "an SVE instruction", "sve"
    if group == 0 and word >> 31:
        return "an SME instruction", "sme"
    return "an instruction", ""
