"""The element types, described without NumPy so that planning need not import it."""

from dataclasses import dataclass

from opmatrix.errors import unknown


@dataclass(frozen=True)
class DType:
    name: str
    short: str
    """The spelling in case ids."""
    aliases: tuple[str, ...]
    itemsize: int
    precision: int
    """Significand bits, the implicit one included."""
    min_exponent: int
    max_exponent: int


DTYPES = {
    dtype.name: dtype
    for dtype in (
        DType("float32", "fp32", ("f32", "float"), 4, 24, -126, 127),
        DType("float16", "fp16", ("f16", "half"), 2, 11, -14, 15),
        DType("bfloat16", "bf16", (), 2, 8, -126, 127),
    )
}
SPELLINGS = {
    spelling: dtype.name
    for dtype in DTYPES.values()
    for spelling in (dtype.name, dtype.short, *dtype.aliases)
}


def dtype_name(spelling: object) -> str:
    if not isinstance(spelling, str):
        raise ValueError(f"expected one of {', '.join(DTYPES)}")
    if name := SPELLINGS.get(spelling.strip().lower()):
        return name
    raise ValueError(unknown("dtype", spelling, [*DTYPES, *(dtype.short for dtype in DTYPES.values())]))
