"""Says in a result how a large case was checked."""

import math

from opmatrix.oracle.folding.fold import Fold
from opmatrix.oracle.folding.tiling import Sampled


def how_checked(fold: Fold, shortened: bool) -> str:
    """Describe how a large case was checked. `shortened` is true if a check lost some of its launches."""
    tile = "x".join(map(str, fold.small.output().shape))
    tiled = fold.small.output().shape != fold.output.shape
    parts = ["every output was judged" + f", in blocks of up to {tile} whose inputs repeat" * tiled]
    for name, tiling in fold.inputs.items():
        if sampled := [each for each in tiling.axes if isinstance(each, Sampled)]:
            kept, terms = math.prod(it.kept for it in sampled), math.prod(it.extent for it in sampled)
            parts.append(
                f"{name} holds {tiling.background:g} but for a sample of {kept:,} of each {terms:,} terms, "
                "with every edge and both sides of 2^31 and 2^32 bytes and elements"
            )
    if shortened:
        parts.append("the checks had only a few of their launches")
    return "; ".join(parts)
