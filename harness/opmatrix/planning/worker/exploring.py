"""Shares each operator's explored workloads among the matrices of a run that have the operator."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from opmatrix.base.errors import InputError, Location
from opmatrix.matrix.explore import Exploration
from opmatrix.matrix.load import Matrix
from opmatrix.matrix.yaml_file import MOST_CASES
from opmatrix.planning.request import Request


def exploring(matrix: Matrix, names: Sequence[str], peers: Iterable[Matrix], request: Request) -> Matrix:
    """Returns the matrix with the number of workloads that it draws for each operator.

    Each matrix has its own series of draws, and takes the first ones. If node ids give `names`, the matrix
    draws the run's whole number, so that an id is found whichever matrices ran beside it.
    """
    counts, targets = {}, max((len(suite.targets) for suite in matrix.suites), default=0)
    having = {each.name: {suite.operator.name for suite in each.suites} for each in (*peers, matrix)}
    for op in having[matrix.name]:
        sharing = [matrix.name] if names else sorted(name for name, ops in having.items() if op in ops)
        wanted = not names or any(name.startswith(f"{op}-") for name in names)
        counts[op] = len(range(sharing.index(matrix.name), request.explore * wanted, len(sharing)))
    if (cases := sum(counts.values()) * targets) > MOST_CASES:
        message = (
            f"that adds up to {cases:,} cases to the matrix {matrix.name}, and the limit is {MOST_CASES:,}"
        )
        raise InputError(message, Location(f"{request.option_prefix}explore"))
    return replace(matrix, exploration=Exploration(request.seed, counts))
