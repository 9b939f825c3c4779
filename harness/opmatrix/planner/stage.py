"""Gives the plan its way to a CPU: with this machine's QEMU, if the request asks for it."""

import functools

from opmatrix.errors import Location, located
from opmatrix.host.emulators import check_model, find_emulators
from opmatrix.host.model import Host
from opmatrix.plan.fit import Fit, Fitter, anywhere
from opmatrix.planner.request import Request


def fit_for(host: Host, request: Request) -> Fit:
    option, model = f"{request.option_prefix}emulate", request.emulated_cpu
    if model:
        with located(Location(f"{option}-cpu")):
            check_model(model)
    emulators = (
        functools.cache(lambda arch: find_emulators(arch, model)) if request.emulate or model else None
    )
    fit = Fitter(host, emulators, "" if request.packing else option).fit
    return functools.cache(anywhere(fit) if request.packing and request.targets else fit)
