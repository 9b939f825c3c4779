"""benchdnn's drivers, with their options and defaults. It also tells which driver a problem is for."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from opmatrix.commands.importing.onednn.primitive import ALGORITHMS, algorithm_name
from opmatrix.commands.importing.onednn.problem import has_keys, has_shapes, read_shapes


class Driver(NamedTuple):
    kind: str
    """The primitive that it runs."""
    form: str
    """The form of its problems, as `form_of` names it."""
    defaults: Mapping[str, str]
    """Each option that can change a row, with its default."""


def _driver(kind: str, form: str, defaults: str) -> Driver:
    return Driver(kind, form, dict(each.split("=") for each in defaults.split()))


_WEIGHTED = "dt=f32 cfg= bia-dt=undef stag=any wtag=any dtag=any strides="
_PAIR = "sdt=f32 ddt=f32 stag=abx dtag=any"
DRIVERS = {
    "conv": _driver("convolution", "convolution", f"dir=FWD_B mb=0 alg= {_WEIGHTED}"),
    "deconv": _driver("deconvolution", "convolution", f"dir=FWD_B mb=0 alg= {_WEIGHTED}"),
    "ip": _driver("inner_product", "channels", f"dir=FWD_B mb=0 {_WEIGHTED}"),
    "pool": _driver("pooling", "window", "dir=FWD_D mb=0 dt=f32 cfg= tag=abx alg=max"),
    "matmul": _driver("matmul", "shapes", f"{_WEIGHTED} bia-mask=2 encoding= grouped="),
    "binary": _driver("binary", "shapes", f"{_PAIR} alg=add strides="),
    "reduction": _driver("reduction", "shapes", f"{_PAIR} alg=sum p= eps="),
    "eltwise": _driver("eltwise", "shape", "dir=FWD_D mb=0 dt=f32 tag=abx alg=relu alpha=0 beta=0"),
    "softmax": _driver("softmax", "shape", f"dir=FWD_D mb=0 {_PAIR} dt= tag= alg=softmax axis=1"),
    "lnorm": _driver("layer_normalization", "shape", "dir=FWD_D dt=f32 tag=abx ss-dt=f32 flags="),
    "reorder": _driver("reorder", "shape", f"{_PAIR} dtag=abx strides= oflag="),
}
_OTHERS = "bnorm brgemm concat gnorm graph lrn prelu resampling rnn sdpa shuffle sum zeropad"
NAMES = (*DRIVERS, *_OTHERS.split())


def form_of(problem: str) -> str:
    if has_shapes(problem):
        return "shapes" if ":" in problem else "shape"
    if not has_keys(problem):
        return ""
    if re.search("k[dhw]", problem):
        return "convolution" if "oc" in problem else "window"
    return "channels" if "oc" in problem else "image"


def driver_of_folder(path: Path) -> str:
    """Name the driver of a file in oneDNN's own tree, where each driver has a folder under `inputs`."""
    named = (each.name for each in path.absolute().parents if each.parent.name == "inputs")
    return next((name for name in named if name in NAMES), "")


def likely_drivers(problem: str, options: Mapping[str, Sequence[str]], file: Path) -> list[str]:
    """List the drivers that could run a problem with these options, since a batch file seldom names one."""
    names = [name for name, each in DRIVERS.items() if each.form == form_of(problem)]
    hints = {file.absolute().parent.name, *re.split(r"[\W_]", file.name.lower())}
    known = options.keys() & {option for each in DRIVERS.values() for option in each.defaults}

    def has_algorithm(name: str) -> bool:
        kind = DRIVERS[name].kind
        return any(algorithm_name(kind, it) in ALGORITHMS.get(kind, ()) for it in options.get("alg", ()))

    def is_usual(name: str) -> bool:
        if name != "matmul":
            return name == "conv"
        a, b = read_shapes(problem, problem.count(":") + 1)[:2]
        return len(a) == len(b) > 1 and a[-1] == b[-2]

    for test in (
        lambda name: known <= DRIVERS[name].defaults.keys(),
        hints.__contains__,
        has_algorithm,
        is_usual,
    ):
        names = list(filter(test, names)) or names
    return names
