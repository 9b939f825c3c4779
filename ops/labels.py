"""How case ids spell the bundled operators' parameters."""

SHORT_NAMES = {"float32": "fp32", "float16": "fp16", "bfloat16": "bf16"}
DTYPE_LABELS = SHORT_NAMES | {
    "float8_e4m3fn": "e4m3",
    "float8_e5m2": "e5m2",
    "float8_e8m0fnu": "e8m0",
    "float4_e2m1fn": "e2m1",
}


def shape_label(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape)) or "scalar"


def axes_label(numbers: tuple[int, ...]) -> str:
    """Spell a number for each axis, or only one number if they are all equal."""
    return shape_label(numbers if len(set(numbers)) > 1 else numbers[:1])


def accumulator_label(accumulator: str) -> str:
    return "" if accumulator == "float32" else f"acc_{SHORT_NAMES[accumulator]}"


def zero_points_label(first: int, second: int) -> str:
    """Spell the zero points of the data and the weights. An id has no minus sign, so `m` stands for one."""
    return label_of(first and f"z{first}", second and f"wz{second}".replace("-", "m"))


def label_of(*words: object) -> str:
    """Join the words with hyphens, leaving out those that are empty or false."""
    return "-".join(map(str, filter(None, words)))
