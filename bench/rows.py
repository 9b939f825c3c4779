"""The conv2d workloads that both sides run."""

from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

import yaml

Row = dict[str, Any]

DTYPES = ["float32", "float16"]
_MATRIX = Path(__file__).parents[1] / "matrices" / "conv2d.yaml"
_DEFAULTS = {"batch": 1, "stride": 1, "padding": 0, "dilation": 1, "bias": False, "relu": False}


def read_rows() -> list[Row]:
    """The distinct shapes of TVM's former conv2d NCHW test, with every parameter spelled out."""
    suites = takewhile(
        lambda each: each["name"] != "miniatures", yaml.safe_load(_MATRIX.read_text())["suites"]
    )
    rows = [_DEFAULTS | row for suite in suites for row in suite["workloads"]]
    return [row for index, row in enumerate(rows) if row not in rows[:index]]


def sample(rows: Sequence[Row], count: int) -> list[Row]:
    """The middle row of each of `count` equal bands, from the cheapest rows to the dearest."""
    if count >= len(rows):
        return list(rows)
    ranked = sorted(rows, key=_products)
    return [ranked[(2 * band + 1) * len(rows) // (2 * count)] for band in range(count)]


def _products(row: Row) -> float:
    """Roughly: padding is left out."""
    channels = row["batch"] * row["in_channels"] * row["out_channels"]
    return float(channels * (row["kernel"] * row["size"] / row["stride"]) ** 2)
