"""Other machines, from what their operating systems report. None of this ran on that hardware."""

import json
import platform
from pathlib import Path

import pytest

from opmatrix.base.errors import InputError
from opmatrix.machine import cpuinfo, cpus, detect, limits, nvidia
from opmatrix.machine.host import Gpu
from opmatrix.machine.profiles import PROFILES, load_profile
from opmatrix.results.listing import host_json

X86 = "fpu sse sse2 pni ssse3 fma cx16 sse4_1 sse4_2 movbe popcnt avx f16c abm bmi1 avx2 bmi2 pku"
AVX512 = f"{X86} avx512f avx512dq avx512cd avx512bw avx512vl"
AMX = f"{AVX512} avx512_bf16 avx512_vnni avx512_fp16 amx_bf16 amx_tile amx_int8"
ARM = "fp asimd evtstrm aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm lrcpc asimddp"
APPLE = {"floatingpoint": 1, "neon": 1, "arm.FEAT_DotProd": 1, "arm.FEAT_FP16": 1, "armv8_crc32": 1}
WATCHED = {
    *("avx2", "avx512f", "avx512_bf16", "avx512_vnni", "avx512_fp16", "amx_bf16", "lzcnt"),
    *("neon", "dotprod", "fp16", "i8mm", "bf16", "sve", "sve2", "sme", "sme2"),
}


def cpuinfo_text(key, *cores):
    return "".join(
        f"processor\t: {n}\n{key}\t: {flags}\nvmx flags\t: ept\n\n" for n, flags in enumerate(cores)
    )


def sysctl(optional):
    return "".join(f"hw.optional.{key}: {value}\n" for key, value in optional.items())


def watched(arch, found):
    return " ".join(name for name in cpus.usable(arch, found.features) if name in WATCHED)


@pytest.mark.parametrize(
    ("arch", "text", "expected"),
    [
        ("x86_64", cpuinfo_text("flags", X86, X86), "lzcnt avx2"),
        (
            "x86_64",
            cpuinfo_text("flags", AMX),
            "lzcnt avx2 avx512f avx512_vnni avx512_bf16 avx512_fp16 amx_bf16",
        ),
        ("aarch64", cpuinfo_text("Features", "fp asimd evtstrm crc32 cpuid"), "neon"),
        ("aarch64", cpuinfo_text("Features", ARM), "neon fp16 dotprod"),
        (
            "aarch64",
            cpuinfo_text("Features", f"{ARM} sve sve2 svebf16 i8mm bf16"),
            "neon fp16 dotprod i8mm bf16 sve sve2",
        ),
        ("aarch64", cpuinfo_text("Features", f"{ARM} sve2 bf16 sme"), "neon fp16 dotprod bf16 sme"),
        ("aarch64", cpuinfo_text("Features", ARM, "fp asimd"), "neon"),
    ],
    ids=["avx2", "amx", "cortex-a72", "neoverse-n1", "neoverse-n2", "vm-with-sve2-alone", "unlike-cores"],
)
def test_linux(arch, text, expected):
    assert watched(arch, cpuinfo.from_cpuinfo(arch, text)) == expected


@pytest.mark.parametrize(
    ("arch", "text", "expected"),
    [
        ("aarch64", sysctl(APPLE | {"arm.FEAT_BF16": 0, "arm.FEAT_SME": 0}), "neon fp16 dotprod"),
        (
            "aarch64",
            sysctl(APPLE | {f"arm.FEAT_{name}": 1 for name in ("BF16", "I8MM", "SME", "SME2")}),
            "neon fp16 dotprod i8mm bf16 sme sme2",
        ),
        (
            "x86_64",
            "machdep.cpu.features: SSE2 SSE3 SSSE3 FMA SSE4.1 SSE4.2 AVX1.0 F16C\n"
            "machdep.cpu.leaf7_features: BMI1 AVX2\nmachdep.cpu.extfeatures: LZCNT\nhw.optional.avx512f: 0",
            "lzcnt avx2",
        ),
    ],
    ids=["m1", "m4", "intel"],
)
def test_macos(arch, text, expected):
    assert watched(arch, cpuinfo.from_sysctl(arch, text)) == expected


def test_a_mac_is_put_together(monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    monkeypatch.setattr(platform, "machine", lambda: "arm64")
    reading = sysctl(APPLE) + "machdep.cpu.brand_string: Apple M1\n"
    monkeypatch.setattr(detect, "output_of", lambda program, *_: reading if "sysctl" in program else "")
    mac = detect.detect_hardware()
    assert (mac.os, mac.arch, mac.cpu, mac.gpus) == (
        "darwin",
        "aarch64",
        "Apple M1",
        (Gpu("metal", "Apple M1"),),
    )
    assert mac.features == ("fp", "neon", "crc", "fp16", "dotprod")


@pytest.mark.parametrize("granted", [True, False])
def test_amx_counts_only_if_the_kernel_grants_it(monkeypatch, granted):
    monkeypatch.setattr(platform, "system", lambda: "Linux")
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    monkeypatch.setattr(
        Path, "read_text", lambda path: cpuinfo_text("flags", AMX) if path.name == "cpuinfo" else ""
    )
    monkeypatch.setattr(cpuinfo, "request_amx", lambda: granted)
    assert ("amx_bf16" in detect.detect_hardware().features) == granted


@pytest.mark.parametrize(
    ("groups", "files", "cores", "memory"),
    [
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, 8, 1000),
        ("0::/", {"cpu.max": "250000 100000", "memory.max": "500"}, 2, 500),
        ("0::/", {"cpu.max": "50000 100000"}, 1, 1000),
        (
            "0::/a/b",
            {"a/cpu.max": "300000 100000", "a/b/cpu.max": "max 100000", "a/memory.max": "300"},
            3,
            300,
        ),
        (
            "4:memory:/docker/x\n2:cpu,cpuacct:/docker/x",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": "400000",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": "700",
            },
            4,
            700,
        ),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8, 1000),
        ("", {}, 8, 1000),
    ],
    ids=["v2-free", "v2", "v2-fraction", "v2-ancestor", "v1-container", "v1-free", "none"],
)
def test_cgroups(tmp_path, groups, files, cores, memory):
    for name, text in {
        "proc/self/cgroup": groups,
        **{f"sys/fs/cgroup/{k}": v for k, v in files.items()},
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert (limits.usable_cores(8, tmp_path), limits.usable_memory(1000, tmp_path)) == (cores, memory)


@pytest.mark.parametrize(
    ("visible", "archs"),
    [
        ("1, 0", ["sm_121", "sm_90"]),
        ("MIG-GPU-bb22/1/0", ["sm_121"]),
        ("1", ["sm_121"]),
        ("GPU-aa", ["sm_90"]),
        ("", []),
        ("-1", []),
        ("0,7,1", ["sm_90"]),
    ],
)
def test_gpus_where_cuda_cannot_be_asked(visible, archs):
    listing = "GPU-aa11, NVIDIA H100 PCIe, 9.0, 81559\nGPU-bb22, NVIDIA GB10, 12.1, [N/A]\n"
    cards = nvidia.read_listing(listing)
    assert [cards[each].arch for each in nvidia.select(cards, visible.split(","))] == archs


def test_hiding_a_feature_hides_what_depends_on_it(monkeypatch):
    monkeypatch.setenv(detect.DISABLE_FEATURES, "AVX2, sve")
    host = detect.hide_as_asked(PROFILES["x86-avx512"])
    assert {"avx2", "avx512f", "avx512_bf16"} <= set(host.hidden)
    assert [name for name in host.features if name.startswith("avx")] == ["avx"]


def test_hiding_an_unknown_feature(monkeypatch):
    monkeypatch.setenv(detect.DISABLE_FEATURES, "avx521f")
    with pytest.raises(InputError, match=r"^OPMATRIX_DISABLE_FEATURES: .* did you mean 'avx512f'"):
        detect.hide_as_asked(PROFILES["x86-avx512"])


class TestProfileFiles:
    @pytest.fixture
    def load(self, tmp_path):
        def load(text, encoding="utf-8"):
            (tmp_path / "host.json").write_text(text, encoding)
            return load_profile(str(tmp_path / "host.json"))

        return load

    @pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
    def test_round_trip(self, load, host, encoding):
        for each in (host, *PROFILES.values()):
            assert load(json.dumps(host_json(each)), encoding) == each

    @pytest.mark.parametrize(
        ("change", "message"),
        [
            ({"version": 2}, "reads host format 1, not 2"),
            ({"feature": []}, "did you mean 'features'"),
            ({"features": ["neom"]}, "did you mean 'neon'"),
            ({"arch": "arch64"}, "did you mean 'aarch64'"),
            ({"cores": "many"}, "cores: "),
        ],
    )
    def test_refusals(self, load, change, message):
        with pytest.raises(InputError, match=f"host.json: .*{message}"):
            load(json.dumps(host_json(PROFILES["aarch64"]) | change))

    def test_broken_json_has_a_line(self, load):
        with pytest.raises(InputError, match=r"host\.json:2: not valid JSON"):
            load('{"version": 1,\n]')
