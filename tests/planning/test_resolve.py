"""Against the real LLVM's tables. The hosts are profiles, not that hardware."""

import re
from dataclasses import replace

import pytest

from equipment import HARDWARE
from opmatrix import Site
from opmatrix.api.registry import REGISTRY
from opmatrix.api.targets import parse_target
from opmatrix.backends.tvm.targets.spelling import CPU_ALIASES
from opmatrix.base.errors import InputError
from opmatrix.machine import cpus
from opmatrix.machine.detect import hide
from opmatrix.machine.host import Gpu
from opmatrix.machine.profiles import PROFILES
from opmatrix.planning.resolve import TargetResolver


@pytest.fixture
def resolve(backends, monkeypatch):
    names = {"python": {"mine"}, "tvm": {"winograd"}}
    monkeypatch.setattr(REGISTRY, "names", lambda backend: names.get(backend, set()))

    def resolve(spelling, on="x86-avx2"):
        tvm = backends.compilers
        profile = backends.host(on) if isinstance(on, str) else replace(on, libraries=on.libraries | tvm)
        return TargetResolver(backends, Site(profile)).resolve(parse_target(spelling))

    return resolve


@pytest.mark.parametrize(
    ("spelling", "runs_on"),
    [
        ("llvm", set(PROFILES)),
        ("llvm -opt-level=0 -num-cores=4", set(PROFILES)),
        ("llvm -mcpu=native", set(PROFILES)),
        ("llvm -device=arm_cpu", {"aarch64", "aarch64-sve", "macos-arm64"}),
        ("llvm -keys=arm_cpu -mattr=+fp", {"aarch64", "aarch64-sve", "macos-arm64"}),
        ("llvm -mtriple=aarch64-linux-gnu -mattr=+v8.2a,+dotprod", {"aarch64", "aarch64-sve"}),
        ("llvm -mattr=+sve", {"aarch64-sve"}),
        ("llvm -mattr=+i8mm,+bf16", {"aarch64-sve"}),
        ("llvm -mcpu=apple-m1", {"macos-arm64"}),
        ("llvm -mattr=+v9.2a,+sme", set()),
        ("raspberry-pi/4b-aarch64", {"aarch64", "aarch64-sve"}),
        ("llvm -mtriple=x86_64-- -mcpu=core-avx2", {"x86-avx2", "x86-avx512", "x86-amx", "cuda"}),
        ("llvm -mcpu=skylake-avx512 -mattr=-f16c,-avx512f", {"x86-avx2", "x86-avx512", "x86-amx", "cuda"}),
        ("llvm -mcpu=skylake-avx512", {"x86-avx512", "x86-amx"}),
        ("llvm -mcpu=skylake -mattr=+avx512f", {"x86-avx512", "x86-amx"}),
        ("llvm -mattr=+avx512_bf16", {"x86-avx512", "x86-amx"}),
        ("llvm -mcpu=sapphirerapids", {"x86-amx"}),
        ("llvm -mcpu=bdver2", set()),
        ("llvm -mtriple=i386-pc-linux-gnu", set()),
        ("llvm -mtriple=armv8l-linux-gnu -mattr=+neon -device=arm_cpu", set()),
        ("llvm -mtriple=arm64-linux-android -model=snapdragon835", set()),
        ("llvm -mtriple=x86_64-apple-darwin-macho", set()),
        ("llvm -libs=mkl", set()),
        ("cuda", {"cuda"}),
        ("cuda -libs=cudnn", set()),
        ("opencl", {"cuda"}),
        ("metal", set()),
        ("mkl -threading=GNU", {"x86-avx2", "x86-avx512", "x86-amx", "cuda"}),
        ("onednn -isa=avx512_core_bf16", {"x86-avx512", "x86-amx"}),
        ("mine -mtriple=aarch64-linux-gnu", {"aarch64", "aarch64-sve"}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_where_a_target_runs(resolve, spelling, runs_on):
    assert {name for name in PROFILES if not resolve(spelling, name).unavailable} == runs_on


@pytest.mark.parametrize(
    ("on", "first", "second", "same"),
    [
        ("aarch64", "llvm", "llvm -device=arm_cpu", True),
        ("macos-arm64", "llvm", "llvm -device=arm_cpu", True),
        ("aarch64", "llvm", "llvm -mtriple=aarch64-linux-gnu -mattr=+neon", True),
        ("aarch64", "llvm -mattr=+v8.2a,+dotprod", "llvm -mattr=+neon,+v8.2a,+dotprod", True),
        ("aarch64", "llvm", "llvm -mattr=+dotprod", False),
        ("x86-avx2", "llvm", "llvm -device=arm_cpu", False),
        ("x86-avx2", "llvm", "llvm -keys=x86,cpu -mtriple=x86_64-pc-linux-gnu -mcpu=x86-64 -model=any", True),
        ("x86-avx2", "llvm -mcpu=haswell", "llvm -mcpu=haswell -mattr=+avx2", True),
        ("x86-avx2", "llvm -mcpu=haswell", "llvm -mcpu=native", True),
        ("x86-avx2", "llvm", "llvm -mcpu=native", False),
        ("x86-avx2", "llvm", "llvm -kernel=winograd", False),
        ("x86-avx2", "llvm", "llvm -opt-level=0", False),
        ("x86-avx512", "llvm -mcpu=skylake-avx512", "llvm -mcpu=cascadelake", False),
    ],
)
def test_identity(resolve, on, first, second, same):
    assert (resolve(first, on).identity == resolve(second, on).identity) == same


@pytest.mark.parametrize(
    "spelling", ["llvm", "llvm -mcpu=native", "llvm -device=arm_cpu -mattr=+fp16", "mine"]
)
def test_a_resolved_target_means_the_same_everywhere(resolve, spelling):
    there = resolve(spelling, "aarch64")
    here = resolve(str(there.target), "x86-avx2")
    assert (here.target, here.identity, here.needs) == (there.target, there.identity, there.needs)
    assert "needs an aarch64 CPU" in here.unavailable


def test_hidden_features_are_named_and_native_avoids_them(resolve):
    lesser = hide(PROFILES["x86-avx512"], frozenset(["avx512f"]))
    assert re.match(
        r"needs avx512f, .* OPMATRIX_DISABLE_FEATURES hides", resolve("llvm -mcpu=skx", lesser).unavailable
    )
    native = resolve("llvm -mcpu=native", lesser)
    assert not native.unavailable
    assert {name for name in native.needs if name.startswith("avx")} == {"avx", "avx2"}


def test_hidden_features_are_told_from_absent_ones(resolve):
    lesser = hide(PROFILES["x86-avx2"], frozenset(["avx2"]))
    assert resolve("llvm -mattr=+avx512f", lesser).unavailable == (
        "needs avx512f, which this CPU lacks, and avx2, which OPMATRIX_DISABLE_FEATURES hides; "
        "use a machine that has them"
    )


def test_crypto_is_needed_only_when_asked_for(resolve):
    pi = replace(PROFILES["aarch64"], features=("fp", "neon", "crc"))
    assert not resolve("llvm -mcpu=cortex-a72", pi).unavailable
    assert resolve("llvm -mcpu=cortex-a72 -mattr=+aes", pi).unavailable.startswith("needs aes")


@pytest.mark.parametrize(
    ("spelling", "message"),
    [
        ("lvm", "unknown target 'lvm'; did you mean 'llvm'?"),
        ("mien", "did you mean 'mine'?"),
        ("nvidia/nvidia-a10O", "did you mean 'nvidia/nvidia-a10"),
        ("llvm -mcpu=skylake-avx521", "unknown CPU 'skylake-avx521'; did you mean 'skylake-avx512'?"),
        ("llvm -mcpu=haswell -device=arm_cpu", "unknown CPU 'haswell'"),
        ("llvm -mattr=+dotprd", "unknown CPU feature 'dotprd'; did you mean 'dotprod'?"),
        ("llvm -mcpu=haswell -mattr=+sve", "unknown CPU feature 'sve' for x86_64"),
        ("llvm -mcup=haswell", "unknown option 'mcup' for llvm; did you mean 'mcpu'?"),
        ("cuda -ach=sm_80", "did you mean 'arch'?"),
        ("llvm -num-cores=many", "-num-cores takes a whole number"),
        ("llvm -device=arm-cpu", "did you mean 'arm_cpu'?"),
        ("llvm -device=arm_cpu -mtriple=x86_64-linux-gnu", "contradicts"),
        ("llvm -mtriple=arch64-linux-gnu", "did you mean 'aarch64'?"),
        ("llvm -kernel=winogard", "did you mean 'winograd'?"),
        ("llvm -keys=arm_cpuu", "did you mean 'arm_cpu'?"),
        ("llvm -mtriple=-", "names no architecture"),
        ("llvm -opt-level=9", "-opt-level takes 0, 1, 2 or 3"),
        ("llvm -mcpu=i386", "i386 is no 64-bit CPU"),
        ("cuda -arch=sm80", "-arch takes a name such as sm_80"),
        ("mkl -threading=tbb", "unknown threading layer 'tbb' for mkl; choose from gnu, intel, sequential"),
        ("onednn -isa=avx512core", "did you mean 'avx512_core'?"),
        (
            "mkl -instructions=avx512e1",
            "unknown instruction set 'avx512e1' for mkl; did you mean 'avx512_e1'",
        ),
        ("mkl -foo=1", "unknown option 'foo' for mkl"),
        ("mine -mcpu=haswell", "unknown option 'mcpu' for mine"),
    ],
)
def test_refusals(resolve, spelling, message):
    with pytest.raises(InputError, match=re.escape(message)):
        resolve(spelling)


def test_cpu_aliases_are_llvms_own(toolchain):
    for alias, name in CPU_ALIASES.items():
        assert toolchain.features("x86_64-linux-gnu", alias) == toolchain.features("x86_64-linux-gnu", name)


@pytest.mark.parametrize("arch", cpus.FEATURES)
def test_feature_names_and_dependencies_are_llvms_own(toolchain, arch):
    for feature in cpus.FEATURES[arch]:
        implied = toolchain.features(f"{arch}-linux-gnu", "", [f"+{feature.llvm}"])
        assert {feature.llvm, *(cpus.find_feature(arch, name).llvm for name in feature.depends)} <= implied


def test_this_host_runs_what_llvm_says_it_is(toolchain, host):
    """The operating system's flags and LLVM's reading of the CPU are independent."""
    if host.arch != "x86_64":
        pytest.skip(f"{HARDWARE}an x86 CPU, the only kind that LLVM reads itself")
    llvm = {each.name for each in cpus.FEATURES["x86_64"] if each.llvm in toolchain.description.host_features}
    assert set(host.features) <= llvm  # a kernel may withhold a feature that the CPU has
    assert llvm & {"avx2", "fma", "avx512f", "avx512_vnni", "avx512_bf16"} <= set(host.features)


@pytest.mark.parametrize(
    ("arch", "gpu", "executes"),
    [
        ("sm_80", "sm_90", True),
        ("sm_90", "sm_80", False),
        ("sm_90a", "sm_90", True),
        ("sm_90a", "sm_100", False),
        ("sm_100f", "sm_103", True),
        ("sm_100f", "sm_120", False),
    ],
)
def test_cuda_is_only_compiled_for_a_gpu_that_the_host_lacks(resolve, arch, gpu, executes):
    host = replace(PROFILES["cuda"], gpus=(Gpu("cuda", "GPU", gpu),), libraries={"nvcc": "13.0"})
    resolved = resolve(f"cuda -arch={arch}", host)
    assert (resolved.unavailable, not resolved.compile_only) == ("", executes)
    assert "no longer compiles for sm_70" in resolve("cuda -arch=sm_70", host).unavailable


@pytest.mark.parametrize(
    ("arch", "driver", "runtime", "nvcc", "cause"),
    [
        ("sm_90", "12.8", "13", "12.8", "TVM's runtime needs CUDA 13"),
        ("sm_90", "12.8", "12", "13.0", "can't load code from nvcc 13.0"),
        (
            "sm_80",
            "13.0",
            "13",
            "13.2",
            "can't compile nvcc 13.2's PTX for sm_80 on this GPU; use -arch=sm_90",
        ),
        ("sm_90", "13.0", "13", "13.2", ""),
        ("sm_80", "12.10", "12", "12.9", ""),
        ("sm_80", "13.0", "13", "assumed", ""),
    ],
)
def test_cuda_is_only_compiled_under_a_driver_that_is_too_old(resolve, arch, driver, runtime, nvcc, cause):
    libraries = {"cuda-driver": driver, "tvm-cudart": runtime, "nvcc": nvcc}
    host = replace(PROFILES["cuda"], gpus=(Gpu("cuda", "GPU", "sm_90"),), libraries=libraries)
    resolved = resolve(f"cuda -arch={arch}", host)
    assert (resolved.unavailable, bool(resolved.compile_only)) == ("", bool(cause))
    assert cause in resolved.compile_only


def test_an_arch_that_nvcc_lacks_is_unavailable_unless_no_gpu_has_it(resolve):
    host = replace(PROFILES["cuda"], libraries={"nvcc": "12.4"}, nvcc_archs=("sm_80", "sm_90"))
    assert "nvcc 12.4 doesn't know sm_100a" in resolve("cuda -arch=sm_100a", host).unavailable
    assert [resolve(f"cuda -arch={each}", host).unavailable for each in ("sm_90a", "sm_900")] == ["", ""]


def test_onednn_stops_at_bfloat16_where_a_virtual_machine_hides_avx_vnni(resolve):
    whole = replace(PROFILES["x86-amx"], libraries={"onednn": "3.2"})
    host = replace(whole, features=tuple(each for each in whole.features if each != "avx_vnni"))
    assert resolve("onednn", whole).target.text("isa") == "avx512_core_amx"
    assert resolve("onednn", host).target.text("isa") == "avx512_core_bf16"
    for isa in ("avx512_core_fp16", "avx512_core_amx", "avx512_core_amx_fp16"):
        assert resolve(f"onednn -isa={isa}", host).unavailable.startswith("needs avx_vnni")


def test_a_library_that_would_not_run_says_what_would(resolve):
    assert resolve("llvm -libs=mkl").unavailable.endswith("use the target mkl")
    old = replace(PROFILES["x86-avx2"], libraries={"onednn": "libdnnl.so.2"})
    assert "only the system's older libdnnl.so.2" in resolve("onednn", old).unavailable
    assert resolve("onednn", "x86-avx512").target.text("isa") == "avx512_core_bf16"
